"""xarray's DataArrays, whose labels are taken off on the way in and put back on the way out."""

from __future__ import annotations

import sys
from collections.abc import Hashable, Mapping
from typing import Any, TypeAlias

from .._errors import ArgumentError

# A DataArray's dimensions in order, each with the index of its coordinates, or None.
Dimensions: TypeAlias = dict[Hashable, Any]


def is_labelled(array: Any) -> bool:
    return isinstance(array, getattr(sys.modules.get("xarray"), "DataArray", ()))


def unlabelled(array: Any) -> Any:
    """The array behind a DataArray. All else comes back as it is."""
    if not is_labelled(array):
        return array
    # One that is still in its file is read into the DataArray itself, so that writes are not lost.
    return (array.load() if array.chunks is None else array).data


def relabelled(result: Any, model: Any) -> Any:
    """With the model's dimensions, coordinates, name and attributes, if it is a DataArray."""
    if not is_labelled(model):
        return result
    return type(model)(result, model.coords, model.dims, model.name, model.attrs)


def dimensions_of(arrays: Mapping[str, Any]) -> dict[str, Dimensions]:
    """For those that are DataArrays."""
    labelled = {name: array for name, array in arrays.items() if is_labelled(array)}
    return {name: {dim: array.indexes.get(dim) for dim in array.dims} for name, array in labelled.items()}


def check_dimensions(arrays: Mapping[str, Any]) -> None:
    check_order(dimensions_of(arrays))


def _is_reordered(first: Any, second: Any) -> bool:
    """Whether two indexes have the same coordinates, but in other places."""
    if first is None or second is None or len(first) != len(second) or first.equals(second):
        return False
    return set(first) == set(second)


def check_order(dimensions: Mapping[str, Dimensions]) -> None:
    """Arrays meet by position, so DataArrays must have what they share in one order."""
    labelled = list(dimensions.items())
    for place, (name, own) in enumerate(labelled):
        for other, dims in labelled[:place]:
            if [dim for dim in own if dim in dims] != [dim for dim in dims if dim in own]:
                raise ArgumentError(
                    f"'{other}' has the dimensions {tuple(dims)}, but '{name}' has {tuple(own)}; "
                    "transpose one of them"
                )
            for dim, index in own.items():
                if _is_reordered(index, dims.get(dim)):
                    raise ArgumentError(
                        f"'{other}' and '{name}' have the coordinates of {dim!r} in different orders; "
                        "put them in one order with reindex_like() or sortby()"
                    )
