"""Maps a kernel over Dask arrays, a patch for each chunk."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from .. import _core
from .._errors import ArgumentError
from .._lazy.tasks import chunk_edges, is_lazy, refuse_lazy, task_name, unlabelled
from .._lazy.windows import Corner, Ranges, map_windows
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
    draw_offset: int = 0

    def patch(self, low: Corner, high: Corner) -> _core.Patch:
        return _core.Patch(self.kernel.core, self.shape, low, high, self.steps)

    def spans(self, low: Corner, high: Corner) -> list[Ranges]:
        return list(map(self.patch(low, high).ranges, range(len(self.shape))))

    def empty(self, name: str, model: Any, shape: tuple[int, ...]) -> Any:
        field = next(field for field in self.kernel.program._core.fields() if field.name == name)
        return empty_beside(
            model, (*shape, *field.components), DTYPES[field.type], self.kernel.options.context
        )

    def arrays(self, windows: list[Any]) -> dict[str, Any]:
        arrays = dict(zip(self.given, windows, strict=True))
        for name in self.written:
            if name not in arrays:
                arrays[name] = self.empty(name, windows[0], windows[0].shape[: len(self.shape)])
                arrays[name][...] = 0
        return arrays

    def check(self, metas: list[tuple[Any, tuple[int, ...]]]) -> None:
        """On the window of one cell, from each array's meta and components."""
        low, high = (0,) * len(self.shape), (1,) * len(self.shape)
        shape = tuple(sum(stop - start for start, stop in ranges) for ranges in self.spans(low, high))
        context = self.kernel.options.context
        windows = [
            empty_beside(meta, shape + tail, meta.dtype.newbyteorder("="), context) for meta, tail in metas
        ]
        self.patch(low, high).check(
            Call(self.kernel, {**self.arrays(windows), **self.others}).named, self.first_step
        )

    def compute(self, low: Corner, high: Corner, windows: list[Any]) -> tuple[Any, ...]:
        patch, arrays = self.patch(low, high), self.arrays(windows)
        call = Call(self.kernel, {**arrays, **self.others})
        patch.run(call.named, self.first_step, call.loans.stream, self.draw_offset)
        call.loans.finish()
        return tuple(arrays[name] for name in self.written)


def map_kernel(
    kernel: Compiled, arguments: dict[str, Any], steps: int, first_step: int | None
) -> dict[str, Any]:
    import dask.array as da

    on_grid = _core.grid_fields(kernel.core)
    arrays = {name: unlabelled(value) for name, value in arguments.items() if name in on_grid}
    others = {name: value for name, value in arguments.items() if name not in on_grid}
    for name, value in others.items():
        refuse_lazy(name, value)
    given = sorted(arrays, key=lambda name: not is_lazy(arrays[name]))
    if not given or not is_lazy(arrays[given[0]]):
        raise ArgumentError(f"one of the fields {', '.join(on_grid)} must be a Dask array")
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
    rank = next(field.rank for field in kernel.program._core.fields() if field.name == given[0])
    written = [name for name in on_grid if kernel.program.writes(name)]
    # Later changes to the caller's tables must not reach the tasks.
    others = {
        name: value.copy() if isinstance(value, np.ndarray) else value for name, value in others.items()
    }
    own = _Map(kernel, lazy[0].shape[:rank], steps, first_step or 0, given, written, others)
    if all(own.shape):
        own.check([(array._meta, array.shape[rank:]) for array in lazy])
    own = own._replace(draw_offset=_core.take_draws(kernel.core, steps, first_step))
    metas = [own.empty(name, lazy[0]._meta, (0,) * rank) for name in written]
    options = kernel.options
    identity = (kernel.program.text, options.target, options.math, options.flush_subnormals, *own[1:])
    results = map_windows(
        lazy, own.spans, own.compute, metas, task_name(kernel.program.name, *identity), rank
    )
    return dict(zip(written, results, strict=True))
