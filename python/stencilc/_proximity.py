"""The nearest target of each pixel of a raster."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import lru_cache
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from . import _core
from ._context import Context, default_context
from ._errors import ArgumentError
from ._lazy import is_lazy
from ._lending import Loans, number_of
from ._options import Options
from ._results import device_of, empty_beside, handed_back, target_for
from ._types import Dims, dims

OUTPUTS = {"distance": "f4", "allocation": "f4", "direction": "f4", "place": "i8"}


class Nearest(NamedTuple):
    """Of each pixel's nearest target. Where none counts they are NaN, and `place` is -1."""

    distance: Any
    allocation: Any
    direction: Any
    place: Any  # The target's row-major index.


@lru_cache(maxsize=32)
def _engine(options: Options) -> _core.Proximity:
    return _core.Proximity(options.core())


class Query(NamedTuple):
    """All but the raster. It can be pickled, for Dask's workers."""

    x: NDArray[np.float64]
    y: NDArray[np.float64]
    target_values: NDArray[np.float64]
    max_distance: float
    metric: str
    chunk: tuple[int, ...]
    options: Options

    def engine(self, pixels: Any) -> _core.Proximity:
        return _engine(self.options._replace(target=self.options.target or target_for(pixels)))

    def core(self, stream: int = 0) -> _core.ProximityOptions:
        view = Loans(self.options.context).view
        return _core.ProximityOptions(
            view("x", self.x),
            view("y", self.y),
            view("target_values", self.target_values),
            self.max_distance,
            self.metric,
            self.chunk,
            stream,
        )


def _numbers(name: str, values: Any) -> NDArray[np.float64]:
    """A copy on the host."""
    values = getattr(values, "values", values) if hasattr(values, "dims") else values
    if not isinstance(values, np.ndarray) and hasattr(values, "tolist"):
        values = values.tolist()
    array = np.atleast_1d(values)
    if array.ndim != 1 or array.dtype.kind not in "biuf":
        raise ArgumentError(
            f"'{name}' takes a list of real numbers, not {array.dtype} of shape {array.shape}"
        )
    return array.astype(np.float64)


def _axis(raster: Any, name: str, given: Any, axis: int) -> NDArray[np.float64]:
    if hasattr(raster, "dims") and (given is None or isinstance(given, str)):
        dimension = raster.dims[axis]
        if given is None:
            given = dimension if dimension in raster.coords else None
        elif given not in raster.coords and given != dimension:
            raise ArgumentError(f"the raster has no coordinate '{given}'")
        if given is not None and raster[given].dims != (dimension,):
            raise ArgumentError(
                f"'{name}' must run along the raster's axis {axis}, '{dimension}', but is '{given}'"
            )
        given = None if given is None else raster[given]
    numbers = _numbers(name, () if given is None else given)
    if given is not None and len(numbers) != raster.shape[axis]:
        raise ArgumentError(
            f"'{name}' has {len(numbers)} coordinates, but the raster has shape {tuple(raster.shape)}"
        )
    return numbers


def _search(pixels: Any, query: Query, wanted: Sequence[str], out: Any) -> list[Any]:
    if is_lazy(pixels):
        from ._lazy_proximity import search_lazily

        if out is not None or query.chunk:
            raise ArgumentError("a Dask array has its own chunks, and takes neither 'chunks' nor 'out'")
        return search_lazily(pixels, query, wanted)
    context = query.options.context
    loans = Loans(context, device_of(pixels), None, [pixels])
    source = loans.view("raster", pixels)
    results = (
        [empty_beside(pixels, source.shape, OUTPUTS[name], context) for name in wanted]
        if out is None
        else [out]
    )
    views = {name: loans.view("out", result) for name, result in zip(wanted, results, strict=True)}
    query.engine(pixels).run(source, [views.get(name) for name in OUTPUTS], query.core(loans.stream))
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

    `x` and `y` are the coordinates of the columns and rows: numbers, or for a DataArray their names, which
    default to its dimensions. Targets are the finite non-zero pixels, or those among `target_values`. The
    metrics are "euclidean", "manhattan" and "great_circle"; `distance_metric` is another name for `metric`.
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
        if labelled and x is None and y is None and tuple(raster.dims) in (("x", "y"), ("lon", "lat")):
            raise ArgumentError(
                f"the raster's dimensions are {raster.dims}; transpose it so that rows run along y"
            )
        query = Query(
            _axis(raster, "x", x, 1),
            _axis(raster, "y", y, 0),
            _numbers("target_values", () if target_values is None else target_values),
            math.inf if max_distance is None else number_of("max_distance", max_distance),
            str(distance_metric or metric),
            dims(chunks, "'chunks'") * (2 if isinstance(chunks, int | np.integer) else 1),
            Options(target, "exact", "", threads, False, context or default_context()),
        )
        results = _search(raster.data if labelled else raster, query, wanted, out)
        if labelled:
            results = [type(raster)(each, raster.coords, raster.dims, attrs=raster.attrs) for each in results]
        return results[0] if len(wanted) == 1 else Nearest(*results)

    run.__name__ = run.__qualname__ = name
    run.__doc__ = summary + _ARGUMENTS
    return run


proximity = _operator(
    "proximity", ["distance"], "The distance to the nearest target, as f32; NaN if none counts."
)
allocation = _operator(
    "allocation", ["allocation"], "The nearest target's value, as f32; NaN if none counts."
)
direction = _operator(
    "direction",
    ["direction"],
    "The bearing of the nearest target: +x is 90, +y 180, -x 270, -y 360, and itself 0.",
)
nearest = _operator(
    "nearest", list(OUTPUTS), "Proximity, allocation, direction and the target's place, in one search."
)
