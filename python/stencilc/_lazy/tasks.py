"""Checks Dask arrays, and makes them from tasks. Dask is imported only once one is given."""

from __future__ import annotations

import itertools
import math
from collections.abc import Sequence
from typing import Any

from .._errors import ArgumentError
from .._memory.labels import unlabelled
from .._memory.lending import is_lazy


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
