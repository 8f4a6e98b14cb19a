"""Maps eager functions over Dask arrays, a window at a time."""

from __future__ import annotations

import bisect
import functools
import itertools
import operator
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeAlias

from .._errors import ArgumentError
from .._memory.context import default_context
from .._memory.lending import refuse_masked
from .._memory.results import empty_beside
from .tasks import chunk_edges, from_tasks, task_name

Corner: TypeAlias = tuple[int, ...]
# The ranges [start, stop) of one axis that make up a window, in ascending order.
Ranges: TypeAlias = list[tuple[int, int]]
Spans: TypeAlias = Callable[[Corner, Corner], list[Ranges]]
Compute: TypeAlias = Callable[[Corner, Corner, list[Any]], tuple[Any, ...]]


def place_in(ranges: Ranges, index: int) -> int:
    """Where a cell of the axis lies in the window."""
    return sum(min(stop, index) - start for start, stop in ranges if start < index)


class _Piece(NamedTuple):
    """What one chunk gives to a window, along one axis."""

    chunk: int
    source: slice
    target: slice


def _pieces(edges: list[int], ranges: Ranges) -> list[_Piece]:
    pieces, filled = [], 0
    for start, stop in ranges:
        while start < stop:
            # Of the chunks that start here, only the last has cells.
            chunk = bisect.bisect_right(edges, start) - 1
            first, size = start - edges[chunk], min(stop, edges[chunk + 1]) - start
            pieces.append(_Piece(chunk, slice(first, first + size), slice(filled, filled + size)))
            start, filled = start + size, filled + size
    return pieces


def _empty(model: Any, shape: Sequence[int], dtype: Any) -> Any:
    return empty_beside(model, shape, dtype, default_context())


def _assembled(meta: Any, axes: list[list[_Piece]], chunks: Sequence[Any]) -> Any:
    shape = [pieces[-1].target.stop if pieces else 0 for pieces in axes]
    window = _empty(chunks[0] if chunks else meta, shape, meta.dtype.newbyteorder("="))
    for pieces, chunk in zip(itertools.product(*axes), chunks, strict=True):
        refuse_masked("chunk", chunk)
        window[tuple(piece.target for piece in pieces)] = chunk[tuple(piece.source for piece in pieces)]
    return window


class _Job(NamedTuple):
    """What all tasks of one map share."""

    compute: Compute
    inputs: list[Any]  # The metas of the arrays, and below of the results.
    outputs: list[Any]


def _run(
    job: _Job, low: Corner, high: Corner, starts: Corner, plans: list[list[list[_Piece]]], *chunks: list[Any]
) -> Any:
    """`starts` says where the chunk [low, high) lies in its window."""
    shape = tuple(map(operator.sub, high, low))
    if all(shape):
        results = job.compute(low, high, list(map(_assembled, job.inputs, plans, chunks)))
        crop = tuple(slice(start, start + size) for start, size in zip(starts, shape, strict=True))
        blocks = tuple(result[crop] for result in results)
    else:
        blocks = tuple(_empty(meta, shape + meta.shape[len(shape) :], meta.dtype) for meta in job.outputs)
    return blocks[0] if len(job.outputs) == 1 else blocks


def map_windows(
    arrays: Sequence[Any], spans: Spans, compute: Compute, metas: Sequence[Any], name: str, rank: int
) -> tuple[Any, ...]:
    """One lazy array for each of `metas`, with the chunks that `arrays[0]` has on its first `rank` axes.

    The arrays share the sizes of those axes, and may be chunked in any way. Further axes are components:
    windows hold all of them, and a result has its meta's, `meta.shape[rank:]`, in one chunk.
    For each chunk [low, high) that has cells, `spans(low, high)` gives the window's ranges on each axis, now.
    Later `compute(low, high, windows)` gets a new C-ordered window of each array, which it may write to,
    and returns that window of each result, of which only the chunk is kept. It must pickle, and `name` must
    differ wherever it or `spans` does: see `task_name`.
    """
    edges = [chunk_edges("array", array) for array in arrays]
    if any(array.ndim < rank or array.shape[:rank] != arrays[0].shape[:rank] for array in arrays):
        shapes = ", ".join(str(array.shape) for array in arrays)
        raise ArgumentError(f"the arrays must share their first {rank} axes, but have the shapes {shapes}")
    job = _Job(compute, [array._meta for array in arrays], list(metas))
    kinds = [(type(meta).__module__, meta.dtype.str, meta.shape[rank:]) for meta in metas]
    key = task_name(name, [array.name for array in arrays], kinds, rank)

    tasks: dict[Corner, tuple[Any, ...]] = {}
    for at in itertools.product(*map(range, arrays[0].numblocks[:rank])):
        low, high = (tuple(edges[0][axis][i + side] for axis, i in enumerate(at)) for side in (0, 1))
        starts: Corner = ()
        plans, keys = [], []
        if all(map(operator.lt, low, high)):
            ranges = spans(low, high)
            starts = tuple(map(place_in, ranges, low))
            for array, own in zip(arrays, edges, strict=True):
                plan = list(map(_pieces, own, [*ranges, *([(0, size)] for size in array.shape[rank:])]))
                plans.append(plan)
                keys.append([(array.name, *(p.chunk for p in pieces)) for pieces in itertools.product(*plan)])
        # Dask does not look into a partial, so it takes nothing in there for a key or a task.
        tasks[at] = (functools.partial(_run, job, low, high, starts, plans), *keys)

    def result(own: str, meta: Any, blocks: dict[Corner, Any], shared: dict[Any, Any]) -> Any:
        components = meta.shape[rank:]
        layer = {(own, *at, *(0 for _ in components)): task for at, task in blocks.items()}
        chunks = (*arrays[0].chunks[:rank], *((size,) for size in components))
        return from_tasks(own, {**shared, **layer}, arrays, chunks, meta)

    if len(metas) == 1:
        return (result(key, metas[0], tasks, {}),)
    shared = {(key, *at): task for at, task in tasks.items()}
    return tuple(
        result(f"{key}-{place}", meta, {at: (operator.getitem, (key, *at), place) for at in tasks}, shared)
        for place, meta in enumerate(metas)
    )
