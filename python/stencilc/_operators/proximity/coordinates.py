"""The axes of a raster: which is x and which is y, and their coordinates."""

from __future__ import annotations

import numbers
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..._errors import ArgumentError
from ..._memory.lending import number_of, refuse_masked

# In lower case: the values of the CF attributes `axis`, `standard_name` and `units`, and usual names.
_WORDS = {
    "x": "x lon long longitude rlon nav_lon grid_longitude projection_x_coordinate east easting eastings "
    "degrees_east degree_east degrees_e degree_e degreese degreee",
    "y": "y lat latitude rlat nav_lat grid_latitude projection_y_coordinate north northing northings "
    "degrees_north degree_north degrees_n degree_n degreesn degreen",
}
_AXES = {word: axis for axis, words in _WORDS.items() for word in words.split()}


def _axis_of(raster: Any, dimension: Any) -> str:
    """'x', 'y', or nothing if the dimension does not say."""
    attributes = raster[dimension].attrs
    words = [*map(attributes.get, ("axis", "standard_name", "units")), dimension, attributes.get("long_name")]
    return next(filter(None, (_AXES.get(str(word).lower()) for word in words)), "")


def is_transposed(raster: Any, x: Any, y: Any) -> bool:
    """Whether x is a DataArray's first axis. Coordinates that the caller names decide, and else its own."""
    for given, dimension in zip((x, y), raster.dims, strict=True):
        known = isinstance(given, str) and (given in raster.coords or given in raster.dims)
        along: Any = getattr(raster[given] if known else given, "dims", ())
        if len(along) == 1 and along[0] in raster.dims:
            return bool(along[0] == dimension)
    first, second = (_axis_of(raster, dimension) for dimension in raster.dims)
    return first != second and (first == "x" or second == "y")


def _on_host(name: str, values: Any) -> Any:
    refuse_masked(name, values)
    values = getattr(values, "values", values) if hasattr(values, "dims") else values
    return values.tolist() if not isinstance(values, np.ndarray) and hasattr(values, "tolist") else values


def _list_of_reals(name: str, values: Any) -> NDArray[Any]:
    array = np.atleast_1d(values)
    if array.ndim != 1 or array.dtype.kind not in "biuf":
        raise ArgumentError(
            f"'{name}' takes a list of real numbers, not {array.dtype} of shape {array.shape}"
        )
    return array


def real_numbers(name: str, values: Any) -> tuple[int | float, ...]:
    """Whole numbers stay exact, even beside fractions."""
    values = _on_host(name, values)
    if not (isinstance(values, list | tuple) and all(isinstance(each, numbers.Real) for each in values)):
        values = _list_of_reals(name, values).tolist()
    return tuple(number_of(name, each) for each in values)


def coordinates(raster: Any, name: str, given: Any, axis: int) -> NDArray[np.float64]:
    """A copy on the host. It is empty where they are 0, 1, 2 and so on."""
    if hasattr(raster, "dims") and (given is None or isinstance(given, str)):
        dimension = raster.dims[axis]
        if given is None:
            given = dimension if dimension in raster.coords else None
        elif given not in raster.coords and given not in raster.dims:
            raise ArgumentError(f"the raster has no coordinate '{given}'")
        if given is not None and raster[given].dims != (dimension,):
            raise ArgumentError(
                f"'{name}' must run along the raster's axis {axis}, '{dimension}', but is '{given}'"
            )
        given = None if given is None else raster[given]
    own = _list_of_reals(name, () if given is None else _on_host(name, given)).astype(np.float64)
    if given is not None and len(own) != raster.shape[axis]:
        raise ArgumentError(
            f"'{name}' has {len(own)} coordinates, but the raster has shape {tuple(raster.shape)}"
        )
    return own
