"""Maps a kernel over Dask arrays, a patch for each chunk."""

from __future__ import annotations

import copy
from typing import Any, NamedTuple

import numpy as np

from .. import _core
from .._errors import ArgumentError
from .._language.declarations import Field
from .._lazy.tasks import chunk_edges, refuse_lazy, task_name
from .._lazy.windows import Corner, Ranges, map_windows, place_in
from .._memory.array import Table, adopted, copied
from .._memory.labels import dimensions_of, relabelled, unlabelled
from .._memory.lending import HOST, Loans, is_lazy, library_of, scalar_of
from .._memory.results import device_of, empty_beside
from .._types import DTYPES
from .call import Call, check_labels
from .compiled import Compiled


class _Map(NamedTuple):
    kernel: Compiled
    grid: tuple[int, ...]
    shape: tuple[int, ...]  # With the last faces, if some field has them.
    steps: int
    first_step: int
    given: list[str]  # The fields on the grid that have arrays, and below those that are written.
    written: list[str]
    others: dict[str, Any]
    # Windows hold all fields alike: one that has fewer entries with zeros around its box, and a movie with
    # its rows last.
    boxes: dict[str, tuple[slice, ...]]
    movies: dict[str, int]
    draw_offset: int = 0

    def patch(self, low: Corner, high: Corner) -> _core.Patch:
        return _core.Patch(self.kernel.core, self.grid, low, high, self.steps)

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
        spans = self.spans(low, high) if self.boxes else []
        for name, box in self.boxes.items():
            own[name] = own[name][
                tuple(
                    slice(place_in(ranges, cut.start), place_in(ranges, cut.stop))
                    for ranges, cut in zip(spans, box, strict=True)
                )
            ]
        for name in self.movies:
            own[name] = np.moveaxis(own[name], len(self.shape), 0)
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
        states = patch.run(call.named, self.first_step, call.loans.stream, self.draw_offset)
        call.loans.finish()
        shape = windows[0].shape[: len(self.shape)]
        return *(arrays[name] for name in self.written), *(
            np.broadcast_to(value, shape) for _, value in states
        )


def _widened(array: Any, box: tuple[slice, ...], shape: tuple[int, ...]) -> Any:
    """The entries that statements see, in their box among zeros."""
    import dask.array as da

    array, components = array[tuple(slice(cut.stop - cut.start) for cut in box)], array.shape[len(shape) :]
    if array.size == 0:
        return da.zeros_like(array, shape=shape + components, chunks="auto")
    around = [(cut.start, size - cut.stop) for cut, size in zip(box, shape, strict=True)]
    return da.pad(array, around + [(0, 0)] * len(components))


def _work_chunks(array: Any, shape: tuple[int, ...], ordered: tuple[int, ...]) -> dict[int, tuple[int, ...]]:
    """The array's own chunks, with any last face in the last one, and ordered axes whole."""
    edges = [
        [edge for edge in own[:-1] if edge < size]
        for own, size in zip(chunk_edges("array", array), shape, strict=False)
    ]
    return {
        axis: (size,) if axis in ordered or size == 0 else tuple(np.diff([*edges[axis], size]).tolist())
        for axis, size in enumerate(shape)
    }


def _with_repeats(array: Any, shape: tuple[int, ...]) -> Any:
    """Adds the last faces, which along an axis that wraps are the first again."""
    import dask.array as da

    for axis, size in enumerate(shape):
        if array.shape[axis] < size:
            array = da.concatenate([array, da.take(array, [0], axis)], axis)
    return array


def _misfit(
    field: Field, has: tuple[int, ...], needs: tuple[int, ...], model: Field, grid: tuple[int, ...]
) -> ArgumentError:
    if field.is_strip:
        return ArgumentError(
            f"the array for the strip '{field.name}' has shape {has}, but its box has shape {needs}"
        )
    if field.rank > len(grid):
        return ArgumentError(f"the movie '{field.name}' has shape {has}, but the grid has shape {needs}")
    close = len(has) >= len(needs) and all(abs(a - b) <= 1 for a, b in zip(has, needs, strict=False))
    return ArgumentError(
        f"the arrays must share their first {len(grid)} axes, but '{field.name}' has shape {has}, "
        f"and needs {needs} beside '{model.name}'"
        + ("\n  note: declare a staggered field with 'faces' and its axes" if close else "")
    )


def _kept(kernel: Compiled, name: str, value: Any) -> Any:
    """An argument that is not on the grid, as it is now. Later changes to it must not reach the tasks."""
    if name not in kernel.fields and name not in kernel.tables:
        return scalar_of(name, value) if name in kernel.names else value
    array = (
        np.asarray(value) if name in kernel.tables and isinstance(value, list | tuple) else unlabelled(value)
    )
    context, device = kernel.options.context, device_of(array)
    Loans(context).view(name, array)  # Refuses it by its own name.
    if device != HOST and library_of(array):
        return copy.deepcopy(array)
    return adopted(copied(array, device, context), context)


def _whole_numbers(kernel: Compiled, given: dict[str, Any]) -> dict[str, int]:
    """The values of the integer parameters, which may bound strips."""
    names = [param.name for param in kernel.program._core.params() if (param.type or "f")[0] in "iub"]
    numbers = {name: given[name] for name in names if isinstance(given.get(name), int | float)}
    return {name: int(number) for name, number in numbers.items() if float(number).is_integer()}


def map_kernel(
    kernel: Compiled, arguments: dict[str, Any], steps: int, first_step: int | None
) -> dict[str, Any]:
    import dask.array as da

    on_grid = _core.grid_fields(kernel.core)
    check_labels(kernel, dimensions_of(arguments))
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
    others = {name: _kept(kernel, name, value) for name, value in others.items()}
    lazy = [
        arrays[name] if is_lazy(arrays[name]) else da.from_array(arrays[name], asarray=False)
        for name in given
    ]
    chunk_edges("array", lazy[0])
    for name, array in zip(given, lazy, strict=True):
        # What an eager call refuses in an array, such as a mask, is refused in the chunks.
        Loans(kernel.options.context).view(name, array._meta)
    grid = tuple(size - (axis in fields[given[0]].faces) for axis, size in enumerate(lazy[0].shape[:rank]))
    entries = {name: tuple(_core.entries_on(kernel.core, name, grid)) for name in on_grid}
    shape = tuple(map(max, grid, *entries.values()))
    bounds = _whole_numbers(kernel, others)
    boxes = {name: tuple(slice(0, size) for size in entries[name]) for name in on_grid}
    shapes = {}  # As the caller has them.
    for name, field in fields.items():
        if name not in arrays and name not in full and not (field.is_strip and kernel.program.writes(name)):
            raise ArgumentError(f"no array was given for the field '{name}'")
        shapes[name] = field.shape_on(grid, **bounds)[:rank] if field.rank == rank else entries[name]
        if field.is_strip:
            cuts = zip(field.box_on(grid, **bounds), entries[name], strict=True)
            boxes[name] = tuple(slice(cut.start, min(cut.stop, size)) for cut, size in cuts)
    boxes = {name: box for name, box in boxes.items() if box != tuple(slice(0, size) for size in shape)}
    chunks = _work_chunks(lazy[0], shape, kernel.program.ordered_axes)
    movies = {}
    for place, (name, array) in enumerate(zip(given, lazy, strict=True)):
        if fields[name].rank > rank:
            movies[name], lazy[place] = array.shape[0], da.moveaxis(array, 0, rank)
        if lazy[place].shape[:rank] != shapes[name]:
            raise _misfit(fields[name], array.shape, shapes[name], fields[given[0]], grid)
        if name in boxes or shapes[name] != shape:
            lazy[place] = _widened(
                lazy[place], boxes.get(name, tuple(slice(0, size) for size in shape)), shape
            )
    if shape != grid or kernel.program.ordered_axes:
        lazy[0] = lazy[0].rechunk(chunks)
    written = [name for name in on_grid if kernel.program.writes(name)]
    own = _Map(kernel, grid, shape, steps, first_step or 0, given, written, others, boxes, movies)
    if all(own.shape):
        own.check([(array._meta, array.shape[rank:]) for array in lazy])
    own = own._replace(draw_offset=_core.take_draws(kernel.core, steps, first_step))
    metas = [own.empty(name, lazy[0]._meta, (0,) * rank) for name in written]
    types = {param.name: param.type for param in kernel.program._core.params()}
    metas += [np.empty((0,) * rank, DTYPES[types[name] or "f64"]) for name in kernel.program.states]
    options = kernel.options
    identity = (kernel.program.text, options.target, options.math, options.flush_subnormals, *own[1:])
    maps = map_windows(lazy, own.spans, own.compute, metas, task_name(kernel.program.name, *identity), rank)
    results = {}
    for name, result in zip(written, maps, strict=False):
        own_entries = _with_repeats(result[boxes[name]] if name in boxes else result, shapes[name])
        results[name] = da.moveaxis(own_entries, rank, 0) if name in movies else own_entries
        # A field that was not given takes the grid's labels.
        if (model := arguments.get(name, arguments[given[0]])).shape == results[name].shape:
            results[name] = relabelled(results[name], model)
    # Each chunk has computed the same states.
    for name, result in zip(kernel.program.states if all(shape) else [], maps[len(written) :], strict=False):
        results[name] = result[(0,) * rank]
    return results
