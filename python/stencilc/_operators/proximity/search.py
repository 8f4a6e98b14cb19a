"""The entry points, and searches of whole arrays."""

from __future__ import annotations

import itertools
import math
from collections.abc import Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np

from ... import _core
from ..._checks import checked
from ..._errors import ArgumentError
from ..._memory.context import Context, default_context
from ..._memory.lending import Loans, is_lazy, needs_copy, number_of
from ..._memory.results import device_of, empty_beside, handed_back
from ..._runtime.options import Options
from ..._types import Dims, dims
from .coordinates import coordinates, is_transposed, real_numbers
from .query import OUTPUTS, Query, output_views


class Nearest(NamedTuple):
    """What `nearest` finds for each pixel. Where no target counts, the floats are NaN and `place` is -1."""

    distance: Any
    """The distance to the nearest target."""
    allocation: Any
    """That target's value."""
    direction: Any
    """That target's bearing, in degrees."""
    place: Any
    """That target's row-major index."""


def _search_copies(pixels: Any, query: Query, outputs: dict[str, Any]) -> None:
    """For arrays that must be converted, and may be larger than memory: only chunks of them are copied."""
    engine, options, context = query.engine(pixels), query.core(), query.options.context
    options.check(pixels.shape)
    for array in outputs.values():
        if np.shape(array) != pixels.shape or np.may_share_memory(array, pixels):
            raise ArgumentError(f"'out' must have the shape {pixels.shape}, and not overlap the raster")

    def part(array: Any, window: Sequence[int]) -> Any:
        row, col, rows, cols = window
        return array[row : row + rows, col : col + cols]

    def read(_: int, window: Sequence[int]) -> _core.View:
        return Loans(context).view("raster", part(pixels, window))

    (height, width), (rows, cols) = pixels.shape, query.chunk
    windows = [
        (row, col, min(rows, height - row), min(cols, width - col))
        for row, col in itertools.product(range(0, height, rows), range(0, width, cols))
    ]
    surveys = [engine.survey(read(0, window), window[0], window[1], options) for window in windows]
    for window in windows:
        loans = Loans(context)
        views = output_views(loans, {name: part(array, window) for name, array in outputs.items()})
        engine.solve(pixels.shape, window, surveys, read, views, options)
        loans.finish()


def _search_transposed(pixels: Any, query: Query, wanted: Sequence[str], out: Any) -> list[Any]:
    """For a raster whose first axis is x."""
    query = query._replace(chunk=query.chunk[::-1])
    results = [each.T for each in _search(pixels.T, query, wanted, None if out is None else out.T)]
    if "place" in wanted:
        (xs, ys), place = pixels.shape, results[-1]
        results[-1] = place % max(xs, 1) * ys * (place >= 0) + place // max(xs, 1)
    return results


def _search(pixels: Any, query: Query, wanted: Sequence[str], out: Any) -> list[Any]:
    if is_lazy(pixels):
        from .lazy import search_lazily

        if out is not None or query.chunk:
            raise ArgumentError("a Dask array has its own chunks, and takes neither 'chunks' nor 'out'")
        return search_lazily(pixels, query, wanted)
    context = query.options.context
    loans = Loans(context, device_of(pixels), None, [pixels])
    results = (
        [empty_beside(pixels, pixels.shape, OUTPUTS[name], context) for name in wanted]
        if out is None
        else [out]
    )
    outputs = dict(zip(wanted, results, strict=True))
    if query.chunk and any(map(needs_copy, [pixels, *results])):
        _search_copies(pixels, query, outputs)
    else:
        source = loans.view("raster", pixels)
        query.engine(pixels).run(source, output_views(loans, outputs), query.core(loans.stream))
        loans.finish()
    return results if out is not None else [handed_back(result, pixels) for result in results]


class _Operator(Protocol):
    def __call__(
        self,
        raster: Any,
        x: Any = None,
        y: Any = None,
        target_values: Any = (),
        max_distance: float | None = math.inf,
        metric: str = "euclidean",
        *,
        distance_metric: str | None = None,
        chunks: Dims = (),
        out: Any = None,
        target: str = "",
        threads: int = 0,
        context: Context | None = None,
    ) -> Any: ...


_ARGUMENTS = """

    `x` and `y` are the coordinates of the columns and rows: numbers, or for a DataArray their names. Those
    default to its dimensions, whose names and CF attributes tell which is x, in either order.
    Targets are the finite non-zero pixels, or those among `target_values`. The metrics are "euclidean",
    "manhattan" and "great_circle"; `distance_metric` is another name for `metric`.
    It runs where the raster is. With `chunks=(rows, columns)` it takes that much at a time, and a `target` on
    a GPU takes arrays on the host. A Dask array gives a lazy result.
    """


def _operator(name: str, wanted: Sequence[str], summary: str) -> _Operator:
    def run(
        raster: Any,
        x: Any = None,
        y: Any = None,
        target_values: Any = (),
        max_distance: float | None = math.inf,
        metric: str = "euclidean",
        *,
        distance_metric: str | None = None,
        chunks: Dims = (),
        out: Any = None,
        target: str = "",
        threads: int = 0,
        context: Context | None = None,
    ) -> Any:
        raster = np.asarray(raster) if isinstance(raster, list | tuple) else raster
        if len(getattr(raster, "shape", ())) != 2:
            raise ArgumentError(f"a raster has 2 axes, not the shape {tuple(getattr(raster, 'shape', ()))}")
        if out is not None and len(wanted) > 1:
            raise ArgumentError(f"{name} gives several arrays, so it takes no 'out'")
        labelled = hasattr(raster, "dims")
        transposed = labelled and is_transposed(raster, x, y)
        query = Query(
            coordinates(raster, "x", x, 0 if transposed else 1),
            coordinates(raster, "y", y, 1 if transposed else 0),
            real_numbers("target_values", () if target_values is None else target_values),
            math.inf if max_distance is None else number_of("max_distance", max_distance),
            str(distance_metric or metric),
            dims(chunks, "'chunks'") * (2 if isinstance(chunks, int | np.integer) else 1),
            Options(target, "exact", "", threads, False, context or default_context()),
        )
        search = _search_transposed if transposed else _search
        results = search(raster.data if labelled else raster, query, wanted, out)
        if labelled:
            results = [type(raster)(each, raster.coords, raster.dims, attrs=raster.attrs) for each in results]
        return results[0] if len(wanted) == 1 else Nearest(*results)

    run.__name__ = run.__qualname__ = name
    run.__doc__ = summary + _ARGUMENTS
    return checked(run)


proximity = _operator(
    "proximity",
    ["distance"],
    "Returns each pixel's distance to the nearest target as f32, or NaN if none counts.",
)
allocation = _operator(
    "allocation",
    ["allocation"],
    "Returns the value of each pixel's nearest target as f32, or NaN if none counts.",
)
direction = _operator(
    "direction",
    ["direction"],
    "Returns the nearest target's bearing: +x is 90, +y is 180, -x is 270, -y is 360, and a target has 0.",
)
nearest = _operator(
    "nearest",
    list(OUTPUTS),
    "Returns the proximity, the allocation, the direction and the target's place, from one search.",
)
