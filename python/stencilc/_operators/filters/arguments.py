"""Reads the arguments of `ndimage` as SciPy does.

A message has the words by which programs know SciPy's, where its own tests look for them.
"""

from __future__ import annotations

import operator
import sys
import warnings
from collections.abc import Iterable, Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from ..._errors import ArgumentError
from ..._lazy.tasks import refuse_lazy
from ..._memory.labels import is_labelled, unlabelled
from ..._memory.lending import is_lazy, library_of, needs_copy, number_of, refuse_masked
from ..._types import dtype_of
from .steps import BORDERS, Window

Modes: TypeAlias = str | Sequence[str]
Integers: TypeAlias = int | Sequence[int]
# A DataArray's axes may go by name.
Axis: TypeAlias = int | str
Axes: TypeAlias = Axis | Sequence[Axis] | None

_MODES = {
    name: BORDERS.index(border)
    for name, border in {
        "reflect": "symmetric",
        "grid-mirror": "symmetric",
        "mirror": "reflect",
        "nearest": "edge",
        "wrap": "wrap",
        "grid-wrap": "wrap",
        "constant": "constant",
        "grid-constant": "constant",
    }.items()
}
_SINGLE = (int, float, str, type(None))


class FilterError(ArgumentError, RuntimeError):
    """SciPy raises a RuntimeError for some bad arguments, and a ValueError or a TypeError for others."""


class AxisError(FilterError, np.exceptions.AxisError):
    """SciPy raises NumPy's error for some bad axes, and an IndexError for a structure's bad origin."""


def warn(message: str) -> None:
    """At the user's own line."""
    frame, level = sys._getframe(), 1
    while frame.f_back and frame.f_globals.get("__name__", "").startswith("stencilc."):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, UserWarning, stacklevel=level)


def as_array(name: str, given: Any) -> Any:
    """Another library's array as it is, and all else as NumPy's."""
    own = unlabelled(given)
    is_foreign = hasattr(own, "__dlpack__") or hasattr(own, "__cuda_array_interface__")
    if is_lazy(own) or (is_foreign and library_of(own) != "numpy"):
        return own
    refuse_masked(name, own)
    array = np.asarray(own)
    return array.astype(array.dtype.newbyteorder("=")) if needs_copy(array) else array


class Image:
    """A filter's input."""

    __slots__ = ("data", "dtype", "is_lazy", "labels", "ndim")

    def __init__(self, given: Any) -> None:
        self.labels: Any = None
        if type(given) is np.ndarray and given.dtype.isnative:
            self.data: Any = given
            self.dtype: np.dtype[Any] = given.dtype
            self.is_lazy = False
        else:
            self.data = as_array("input", given)
            self.dtype = dtype_of(self.data.dtype).newbyteorder("=")
            self.is_lazy = is_lazy(self.data)
            self.labels = given if is_labelled(given) else None
        self.ndim = len(self.data.shape)

    def real(self) -> Image:
        """Itself, for the filters that need an order."""
        if self.dtype.kind == "c":
            raise FilterError("this filter takes no complex numbers")
        return self

    def axis(self, axis: Any) -> int:
        if self.labels is not None and axis in self.labels.dims:
            return int(self.labels.dims.index(axis))
        if isinstance(axis, str):
            known = "is not a DataArray" if self.labels is None else f"has the dimensions {self.labels.dims}"
            raise AxisError(f"there is no axis {axis!r}: the input {known}")
        number = operator.index(axis)
        if not -self.ndim <= number < self.ndim:
            raise AxisError(f"the axis {number} is out of range for an array of {self.ndim} axes")
        return number % self.ndim

    def axes(self, axes: Axes) -> Sequence[int]:
        if axes is None:
            return range(self.ndim)
        given = list(axes) if isinstance(axes, Iterable) and not isinstance(axes, str) else [axes]
        own = (_Named if any(isinstance(axis, str) for axis in given) else list)(map(self.axis, given))
        if len(set(own)) != len(own):
            raise AxisError(f"axes must be unique, but are {tuple(own)}")
        return own


class _Named(list[int]):
    """Axes that were given by name. A table's axes are then in the order of the names."""


def as_cval(cval: Any) -> int | float | complex:
    """A whole number stays exact, for arrays of 64-bit integers."""
    refuse_lazy("cval", cval)
    if np.iscomplexobj(cval):
        return complex(cval)
    return number_of("cval", cval.item() if hasattr(cval, "item") else cval)


def as_table(name: str, given: Any) -> NDArray[Any]:
    """On the host."""
    if type(given) in (np.ndarray, list):
        return np.asarray(given)
    refuse_lazy(name, given)
    own = as_array(name, given)
    if library_of(own) == "numpy":
        return own  # type: ignore[no-any-return]
    return np.asarray(own.to_host() if hasattr(own, "to_host") else own.tolist())


def per_axis(name: str, value: Any, count: int) -> list[Any]:
    if type(value) in _SINGLE:
        return [value] * count
    refuse_lazy(name, value)
    values = list(value) if not isinstance(value, str) and np.iterable(value) else [value] * count
    if len(values) != count:
        raise FilterError(
            f"'{name}' has {len(values)} values for {count} axes, "
            "but a sequence argument must have length equal to input rank"
        )
    return values


def as_mode(mode: Any) -> int:
    try:
        return _MODES[mode]
    except (KeyError, TypeError):
        raise FilterError(f"'mode' is {mode!r}, but must be one of {', '.join(_MODES)}") from None


def as_size(size: Any) -> int:
    refuse_lazy("size", size)
    if not 1 <= size < 2**62:
        raise FilterError(f"'size' must be from 1 to 2**62, not {size}")
    return int(size)


def center_of(size: int, origin: Any) -> int:
    center: int = size // 2 + operator.index(origin)
    if not 0 <= center < size:
        raise AxisError(
            f"'origin' is {origin}, but for the size {size} it must be "
            f"from {-(size // 2)} to {(size - 1) // 2}"
        )
    return center


def window_of(name: str, shape: Sequence[int], image: Image, axes: Sequence[int], origin: Any) -> Window:
    if len(shape) != len(axes):
        raise FilterError(f"{name}.ndim ({len(shape)}) must match len(axes) ({len(axes)})")
    if 0 in shape:
        raise FilterError(f"'{name}' has the shape {tuple(shape)}, and so no entries")
    # SciPy gives a table's axes to the array's in rising order, and so it does origins for all axes.
    own = axes if type(axes) is not list else sorted(axes)
    if type(origin) is int and origin == 0:
        return Window(shape, own, [size // 2 for size in shape])
    origins = per_axis("origin", origin, len(axes))
    if len(axes) < image.ndim:
        origins = [origins[axes.index(axis)] for axis in own]
    return Window(shape, own, list(map(center_of, shape, origins)))


def modes_of(mode: Modes, axes: Sequence[int], window: Window) -> list[int]:
    """For each of the window's axes."""
    if type(mode) is str:
        return [as_mode(mode)] * len(axes)
    modes = per_axis("mode", mode, len(axes))
    return [as_mode(modes[axes.index(axis)]) for axis in window.axes]


def with_footprint(window: Window, footprint: NDArray[Any]) -> Window:
    return Window(window.shape, window.axes, window.center, footprint.astype(bool, copy=False).tobytes())
