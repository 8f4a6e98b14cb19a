"""Maps eager functions over Dask arrays, a window at a time. Dask is imported only once one is given."""

from __future__ import annotations

import bisect
import functools
import itertools
import math
import operator
import sys
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeAlias

from ._context import default_context
from ._errors import ArgumentError
from ._lending import refuse_masked
from ._results import empty_beside

Corner: TypeAlias = tuple[int, ...]
# The ranges [start, stop) of one axis that make up a window, in ascending order.
Ranges: TypeAlias = list[tuple[int, int]]
Spans: TypeAlias = Callable[[Corner, Corner], list[Ranges]]
Compute: TypeAlias = Callable[[Corner, Corner, list[Any]], tuple[Any, ...]]


def is_lazy(array: Any) -> bool:
    return isinstance(array, getattr(sys.modules.get("dask.array"), "Array", ()))


def unlabelled(array: Any) -> Any:
    """The Dask array behind a DataArray. All else comes back as it is."""
    return array.data if hasattr(array, "dims") and is_lazy(getattr(array, "data", None)) else array


def refuse_lazy(name: str, value: Any) -> None:
    """For what the call itself must read or write."""
    if isinstance(value, list | tuple):
        for item in value:
            refuse_lazy(name, item)
    elif is_lazy(unlabelled(value)):
        raise ArgumentError(f"'{name}' cannot be a Dask array")


def chunk_edges(name: str, array: Any) -> list[list[int]]:
    """Where the chunks of each axis start, and where the last one ends."""
    if any(map(math.isnan, array.shape)):
        raise ArgumentError(f"the {name}'s chunk sizes are unknown; call compute_chunk_sizes()")
    return [list(itertools.accumulate(sizes, initial=0)) for sizes in array.chunks]


def from_tasks(key: str, tasks: dict[Any, Any], sources: Sequence[Any], chunks: Any, meta: Any) -> Any:
    """The Dask array whose chunks are the tasks (key, i, j, ...), which may read those of `sources`."""
    import dask.array as da
    from dask.highlevelgraph import HighLevelGraph

    return da.Array(HighLevelGraph.from_collections(key, tasks, dependencies=sources), key, chunks, meta=meta)


def task_name(label: str, *identity: Any) -> str:
    from dask.base import tokenize

    return f"{label}-{tokenize(*identity)}"


class Overlap(NamedTuple):
    """How many cells a window needs on each side of its chunk, along one axis."""

    before: int = 0
    after: int = 0
    wraps: bool = False

    @staticmethod
    def under(mode: str, before: int, after: int) -> Overlap:
        """For reads that reach so far, under a border mode."""
        if mode in ("reflect", "symmetric"):
            # A read past one end lands as far to the other side.
            before = after = max(before, after)
        return Overlap(before, after, mode == "wrap")

    def ranges(self, low: int, high: int, size: int) -> Ranges:
        """A wrapped window is the axis less its middle, so that the true borders stay at its ends."""
        start, stop = low - self.before, high + self.after
        if not self.wraps or (start >= 0 and stop <= size):
            return [(max(start, 0), min(stop, size))]
        if stop - start >= size:
            return [(0, size)]
        return [(0, stop % size), (start % size, size)]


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


def _run(job: _Job, low: Corner, high: Corner, plans: list[list[list[_Piece]]], *chunks: list[Any]) -> Any:
    shape = tuple(map(operator.sub, high, low))
    if all(shape):
        blocks = job.compute(low, high, list(map(_assembled, job.inputs, plans, chunks)))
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
    and returns the chunk of each result. It must pickle, and `name` must differ wherever it or `spans` does:
    see `task_name`.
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
        plans, keys = [], []
        if all(map(operator.lt, low, high)):
            ranges = spans(low, high)
            for array, own in zip(arrays, edges, strict=True):
                plan = list(map(_pieces, own, [*ranges, *([(0, size)] for size in array.shape[rank:])]))
                plans.append(plan)
                keys.append([(array.name, *(p.chunk for p in pieces)) for pieces in itertools.product(*plan)])
        # Dask does not look into a partial, so it takes nothing in there for a key or a task.
        tasks[at] = (functools.partial(_run, job, low, high, plans), *keys)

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


class _Filter(NamedTuple):
    function: Callable[[Any], Any]
    overlaps: Sequence[Overlap]
    shape: tuple[int, ...]

    def spans(self, low: Corner, high: Corner) -> list[Ranges]:
        return list(map(Overlap.ranges, self.overlaps, low, high, self.shape))

    def compute(self, low: Corner, high: Corner, windows: list[Any]) -> tuple[Any, ...]:
        starts = map(place_in, self.spans(low, high), low)
        crop = tuple(slice(start, start + b - a) for start, a, b in zip(starts, low, high, strict=True))
        return (self.function(windows[0])[crop],)


def map_filter(x: Any, function: Callable[[Any], Any], overlaps: Sequence[Overlap], name: str) -> Any:
    """`function(x)`, lazily, where that keeps the shape and applies its own border modes."""
    # On an array with no cells, it refuses bad arguments now and tells the result's type.
    meta = function(x._meta)
    own = _Filter(function, overlaps, x.shape)
    return map_windows([x], own.spans, own.compute, [meta], name, x.ndim)[0]
