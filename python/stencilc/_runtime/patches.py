"""Maps a kernel over Dask arrays, a patch for each chunk."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from .. import _core
from .._errors import ArgumentError
from .._lazy.tasks import chunk_edges, is_lazy, refuse_lazy, task_name, unlabelled
from .._lazy.windows import Corner, Ranges, map_windows, place_in
from .._memory.array import Table
from .._memory.lending import Loans
from .._memory.results import empty_beside
from .._types import DTYPES
from .call import Call
from .compiled import Compiled


class _Map(NamedTuple):
    kernel: Compiled
    shape: tuple[int, ...]
    steps: int
    first_step: int
    given: list[str]  # The fields on the grid that have arrays, and below those that are written.
    written: list[str]
    others: dict[str, Any]
    # Windows hold these like any other field: a strip with zeros around its box, a movie with its rows last.
    strips: dict[str, tuple[slice, ...]]
    movies: dict[str, int]
    draw_offset: int = 0

    def patch(self, low: Corner, high: Corner) -> _core.Patch:
        return _core.Patch(self.kernel.core, self.shape, low, high, self.steps)

    def spans(self, low: Corner, high: Corner) -> list[Ranges]:
        return list(map(self.patch(low, high).ranges, range(len(self.shape))))

    def empty(self, name: str, model: Any, shape: tuple[int, ...]) -> Any:
        field = next(field for field in self.kernel.program._core.fields() if field.name == name)
        rows = [self.movies[name]] if name in self.movies else []
        return empty_beside(
            model, (*shape, *rows, *field.components), DTYPES[field.type], self.kernel.options.context
        )

    def arrays(self, windows: list[Any]) -> dict[str, Any]:
        arrays = dict(zip(self.given, windows, strict=True))
        for name in self.written:
            if name not in arrays:
                arrays[name] = self.empty(name, windows[0], windows[0].shape[: len(self.shape)])
                arrays[name][...] = 0
        return arrays

    def call(self, low: Corner, high: Corner, arrays: dict[str, Any]) -> Call:
        own = dict(arrays)
        for name in self.movies:
            own[name] = np.moveaxis(own[name], len(self.shape), 0)
        spans = self.spans(low, high) if self.strips else []
        for name, box in self.strips.items():
            own[name] = own[name][
                tuple(
                    slice(place_in(ranges, cut.start), place_in(ranges, cut.stop))
                    for ranges, cut in zip(spans, box, strict=True)
                )
            ]
        return Call(self.kernel, {**own, **self.others})

    def check(self, metas: list[tuple[Any, tuple[int, ...]]]) -> None:
        """On the window of one cell, from each array's meta and components."""
        low, high = (0,) * len(self.shape), (1,) * len(self.shape)
        shape = tuple(sum(stop - start for start, stop in ranges) for ranges in self.spans(low, high))
        context = self.kernel.options.context
        windows = [
            empty_beside(meta, shape + tail, meta.dtype.newbyteorder("="), context) for meta, tail in metas
        ]
        self.patch(low, high).check(self.call(low, high, self.arrays(windows)).named, self.first_step)

    def compute(self, low: Corner, high: Corner, windows: list[Any]) -> tuple[Any, ...]:
        patch, arrays = self.patch(low, high), self.arrays(windows)
        call = self.call(low, high, arrays)
        patch.run(call.named, self.first_step, call.loans.stream, self.draw_offset)
        call.loans.finish()
        return tuple(arrays[name] for name in self.written)


def _widened(name: str, strip: Any, box: tuple[slice, ...], grid: tuple[int, ...]) -> Any:
    import dask.array as da

    shape, components = tuple(cut.stop - cut.start for cut in box), strip.shape[len(grid) :]
    if strip.shape[: len(grid)] != shape:
        raise ArgumentError(
            f"the array for the strip '{name}' has shape {strip.shape}, but its box has shape {shape}"
        )
    if strip.size == 0:
        return da.zeros_like(strip, shape=grid + components, chunks="auto")
    around = [(cut.start, size - cut.stop) for cut, size in zip(box, grid, strict=True)]
    return da.pad(strip, around + [(0, 0)] * len(components))


def map_kernel(
    kernel: Compiled, arguments: dict[str, Any], steps: int, first_step: int | None
) -> dict[str, Any]:
    import dask.array as da

    on_grid = _core.grid_fields(kernel.core)
    arrays = {name: unlabelled(value) for name, value in arguments.items() if name in on_grid}
    others = {name: value for name, value in arguments.items() if name not in on_grid}
    for name, value in others.items():
        refuse_lazy(name, value)
    fields = {field.name: field for field in kernel.program.fields if field.name in on_grid}
    rank = min(field.rank for field in fields.values())
    full = [name for name, field in fields.items() if field.rank == rank and not field.is_strip]
    given = sorted(arrays, key=lambda name: not (name in full and is_lazy(arrays[name])))
    if not given or given[0] not in full or not is_lazy(arrays[given[0]]):
        raise ArgumentError(f"one of the fields {', '.join(full)} must be a Dask array")
    if tables := [name for name, value in arguments.items() if isinstance(value, Table)]:
        raise ArgumentError(
            f"'{tables[0]}' is a Table, which cannot be sent to other processes; give its array"
        )
    lazy = [
        arrays[name] if is_lazy(arrays[name]) else da.from_array(arrays[name], asarray=False)
        for name in given
    ]
    chunk_edges("array", lazy[0])
    for name, array in zip(given, lazy, strict=True):
        # What an eager call refuses in an array, such as a mask, is refused in the chunks.
        Loans(kernel.options.context).view(name, array._meta)
    shape = lazy[0].shape[:rank]
    bounds = {name: int(value) for name, value in others.items() if isinstance(value, int | np.integer)}
    strips = {name: field.box_on(shape, **bounds) for name, field in fields.items() if field.is_strip}
    movies = {}
    for name in on_grid:
        if (
            name not in arrays
            and name not in full
            and (name not in strips or not kernel.program.writes(name))
        ):
            raise ArgumentError(f"no array was given for the field '{name}'")
    for place, (name, array) in enumerate(zip(given, lazy, strict=True)):
        if name in strips:
            lazy[place] = _widened(name, array, strips[name], shape)
        elif name not in full:
            if array.shape[1 : rank + 1] != shape:
                raise ArgumentError(
                    f"the movie '{name}' has shape {array.shape}, but the grid has shape {shape}"
                )
            movies[name], lazy[place] = array.shape[0], da.moveaxis(array, 0, rank)
    written = [name for name in on_grid if kernel.program.writes(name)]
    # Later changes to the caller's tables must not reach the tasks.
    others = {
        name: value.copy() if isinstance(value, np.ndarray) else value for name, value in others.items()
    }
    own = _Map(kernel, shape, steps, first_step or 0, given, written, others, strips, movies)
    if all(own.shape):
        own.check([(array._meta, array.shape[rank:]) for array in lazy])
    own = own._replace(draw_offset=_core.take_draws(kernel.core, steps, first_step))
    metas = [own.empty(name, lazy[0]._meta, (0,) * rank) for name in written]
    options = kernel.options
    identity = (kernel.program.text, options.target, options.math, options.flush_subnormals, *own[1:])
    results = map_windows(
        lazy, own.spans, own.compute, metas, task_name(kernel.program.name, *identity), rank
    )
    return {
        name: result[strips[name]]
        if name in strips
        else da.moveaxis(result, rank, 0)
        if name in movies
        else result
        for name, result in zip(written, results, strict=True)
    }
