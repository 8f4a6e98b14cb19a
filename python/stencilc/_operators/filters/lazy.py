"""The functions of `ndimage` whose results on a Dask array depend on cells at any distance."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..._lazy.tasks import chunk_edges
from ..._memory.lending import library_of
from .arguments import FilterError

Label = Callable[[Any], tuple[Any, int]]


def in_one_task(function: Callable[..., Sequence[Any]], arrays: Sequence[Any]) -> list[Any]:
    """`function` gets the whole arrays. Its results get the first one's chunks on their last axes."""
    import dask
    import dask.array as da

    x = arrays[0]
    chunk_edges("array", x)
    # On arrays with no cells, it refuses bad arguments now and tells the results' types.
    metas = function(*(array._meta for array in arrays))
    results = dask.delayed(function, pure=True)(*arrays)
    leads = [meta.shape[: meta.ndim - x.ndim] for meta in metas]
    return [
        da.from_delayed(results[i], lead + x.shape, meta=meta).rechunk(lead + x.chunks)
        for i, (meta, lead) in enumerate(zip(metas, leads, strict=True))
    ]


class _Summary(NamedTuple):
    """Of a chunk's own labels."""

    firsts: NDArray[Any]  # Where each one's first cell lies in the whole array, in C order.
    faces: list[tuple[NDArray[Any], NDArray[Any]]]  # The first and last planes along each axis.


def _summary(label: Label, chunk: Any, corner: Sequence[int], shape: Sequence[int]) -> _Summary:
    labels, count = label(chunk)
    labels = labels.get() if library_of(labels) == "cupy" else labels
    firsts = np.searchsorted(np.maximum.accumulate(labels.ravel()), np.arange(1, count + 1))
    index = tuple(
        own + start for own, start in zip(np.unravel_index(firsts, labels.shape), corner, strict=True)
    )
    faces = [(labels.take([0], axis), labels.take([-1], axis)) for axis in range(labels.ndim)]
    return _Summary(np.ravel_multi_index(index, shape), faces)


def _contacts(
    low: NDArray[Any], high: NDArray[Any], axis: int, structure: NDArray[Any]
) -> list[NDArray[Any]]:
    """The pairs of labels that touch between two neighbouring planes."""
    pairs = []
    for entry in np.argwhere(structure.take([2], axis)):
        steps = [0 if other == axis else int(own) - 1 for other, own in enumerate(entry)]
        a, b = (
            plane[
                tuple(
                    slice(max(sign * step, 0), n + min(sign * step, 0))
                    for step, n in zip(steps, plane.shape, strict=True)
                )
            ]
            for plane, sign in ((low, -1), (high, 1))
        )
        both = (a != 0) & (b != 0)
        pairs.append(np.stack([a[both], b[both]]))
    return pairs


def _numbering(
    summaries: list[_Summary], blocks: tuple[int, ...], structure: NDArray[Any], dtype: np.dtype[Any]
) -> tuple[list[NDArray[Any]], int]:
    """For each chunk, the final label of each of its own; and how many there are."""
    # Pieces are numbered from 1 in the order of their first cells.
    firsts = np.concatenate([summary.firsts for summary in summaries])
    pieces = np.empty(len(firsts), np.int64)
    pieces[np.argsort(firsts)] = np.arange(1, len(firsts) + 1)
    ends = np.cumsum([len(summary.firsts) for summary in summaries])
    numbers = [np.concatenate([[0], own]) for own in np.split(pieces, ends[:-1])]

    def plane(axis: int, block: int, side: int) -> NDArray[Any]:
        places = np.arange(len(summaries)).reshape(blocks).take([block], axis)
        faces = np.empty(places.shape, object)
        for at, place in np.ndenumerate(places):
            faces[at] = numbers[place][summaries[place].faces[axis][side]]
        return np.block(faces.tolist())

    pairs = [np.zeros((2, 0), np.int64)]
    for axis, count in enumerate(blocks):
        for block in range(1, count):
            pairs += _contacts(plane(axis, block - 1, 1), plane(axis, block, 0), axis, structure)
    links, root = np.concatenate(pairs, axis=1), np.arange(len(firsts) + 1)
    while links.size:
        np.minimum.at(root, links.max(0), links.min(0))
        while not np.array_equal(root, higher := root[root]):
            root = higher
        links = root[links]
        links = links[:, links[0] != links[1]]
    final = np.cumsum(root == np.arange(len(root)))[root] - 1
    total = int(final.max())
    if not np.array_equal(final.astype(dtype), final):
        raise FilterError(f"there are {total} labels, which an output of {dtype} cannot hold")
    return [final[own].astype(dtype) for own in numbers], total


def _final_labels(label: Label, chunk: Any, table: NDArray[Any]) -> Any:
    labels = label(chunk)[0]
    return np.asarray(table, like=labels)[labels]


def _blocks(x: Any) -> tuple[Any, list[tuple[Any, tuple[int, ...]]]]:
    """The array without its empty chunks, and each chunk with its first cell."""
    chunk_edges("array", x)
    own = x.rechunk(tuple(tuple(size for size in sizes if size) for sizes in x.chunks))
    corners = itertools.product(*(edges[:-1] for edges in chunk_edges("array", own)))
    return own, list(zip(own.to_delayed().ravel(), corners, strict=True))


def label_chunks(label: Label, x: Any, structure: NDArray[Any], dtype: np.dtype[Any]) -> tuple[Any, Any]:
    """Labels each chunk alone, joins the labels that meet on the faces, and labels each chunk again."""
    import dask
    import dask.array as da

    meta = label(x._meta)[0].astype(dtype)
    if x.size == 0:
        return da.zeros_like(x, dtype), da.zeros((), dtype=int)
    own, blocks = _blocks(x)
    summaries = [dask.delayed(_summary, pure=True)(label, chunk, corner, x.shape) for chunk, corner in blocks]
    joined = dask.delayed(_numbering, pure=True)(summaries, own.numblocks, structure, dtype)
    tables, results = joined[0], np.empty(own.numblocks, object)
    for place, ((chunk, _), shape) in enumerate(zip(blocks, itertools.product(*own.chunks), strict=True)):
        task = dask.delayed(_final_labels, pure=True)(label, chunk, tables[place])
        results[np.unravel_index(place, own.numblocks)] = da.from_delayed(task, shape, meta=meta)
    return da.block(results.tolist()).rechunk(x.chunks), da.from_delayed(
        dask.delayed(np.int64, pure=True)(joined[1]), (), np.int64
    )


def _chunk_boxes(
    find: Callable[[Any], list[Any]], chunk: Any, corner: Sequence[int]
) -> tuple[int, NDArray[Any], NDArray[Any]]:
    boxes = find(chunk)
    found = [number for number, box in enumerate(boxes) if box is not None]
    ends = np.array([[(cut.start, cut.stop) for cut in boxes[number]] for number in found], np.int64)
    return len(boxes), np.array(found, np.int64), ends.reshape(-1, len(corner), 2) + np.array(corner)[:, None]


def find_in_chunks(find: Callable[[Any], list[Any]], x: Any) -> list[Any]:
    """`find_objects`, which gives a list and so computes the chunks now."""
    import dask

    if x.size == 0:
        return find(x._meta)
    parts = dask.compute(*(dask.delayed(_chunk_boxes)(find, *block) for block in _blocks(x)[1]))
    count = max(part[0] for part in parts)
    starts, stops = np.tile(x.shape, (count, 1)), np.zeros((count, x.ndim), np.int64)
    for _, numbers, ends in parts:
        starts[numbers] = np.minimum(starts[numbers], ends[..., 0])
        stops[numbers] = np.maximum(stops[numbers], ends[..., 1])
    return [
        tuple(map(slice, low, high)) if high[0] else None
        for low, high in zip(starts.tolist(), stops.tolist(), strict=True)
    ]
