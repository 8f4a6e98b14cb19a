"""xarray's DataArrays, whose labels are taken off on the way in and put back on the way out."""

from __future__ import annotations

import sys
from collections.abc import Hashable, Mapping
from typing import Any

from .._errors import ArgumentError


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


def dimensions_of(arrays: Mapping[str, Any]) -> dict[str, tuple[Hashable, ...]]:
    """For those that are DataArrays."""
    return {name: array.dims for name, array in arrays.items() if is_labelled(array)}


def check_dimensions(arrays: Mapping[str, Any]) -> None:
    check_order(dimensions_of(arrays))


def check_order(dimensions: Mapping[str, tuple[Hashable, ...]]) -> None:
    """Arrays meet by position, so DataArrays must have the dimensions that they share in one order."""
    labelled = list(dimensions.items())
    for place, (name, own) in enumerate(labelled):
        for other, dims in labelled[:place]:
            if [dim for dim in own if dim in dims] != [dim for dim in dims if dim in own]:
                raise ArgumentError(
                    f"'{other}' has the dimensions {dims}, but '{name}' has {own}; transpose one of them"
                )
