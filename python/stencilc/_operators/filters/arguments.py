"""Reads the arguments of `ndimage` as SciPy does."""

from __future__ import annotations

import operator
from collections.abc import Iterable, Sequence
from typing import Any, Literal, TypeAlias

import numpy as np
from numpy.typing import NDArray

from ..._errors import ArgumentError
from ..._lazy.tasks import is_lazy, refuse_lazy, unlabelled
from ..._memory.lending import library_of, number_of, refuse_masked
from .programs import Pass

Modes: TypeAlias = str | Sequence[str]
Integers: TypeAlias = int | Sequence[int]
Kind: TypeAlias = Literal["sum", "line", "mean", "min", "max"]

_BORDERS = {
    "reflect": "symmetric",
    "grid-mirror": "symmetric",
    "mirror": "reflect",
    "nearest": "edge",
    "wrap": "wrap",
    "grid-wrap": "wrap",
    "constant": "constant",
    "grid-constant": "constant",
}


class FilterError(ArgumentError, RuntimeError):
    """SciPy raises a RuntimeError for some bad arguments, and a ValueError or a TypeError for others."""


class AxisError(FilterError, np.exceptions.AxisError):
    """SciPy raises NumPy's error for some bad axes."""


def as_cval(cval: Any) -> int | float | complex:
    """A whole number stays exact, for arrays of 64-bit integers."""
    refuse_lazy("cval", cval)
    if np.iscomplexobj(cval):
        return complex(cval)
    own = cval.item() if hasattr(cval, "item") else cval
    return own if isinstance(own, int) else number_of("cval", own)


def as_input(input: Any) -> Any:
    if is_lazy(lazy := unlabelled(input)):
        return lazy
    if library_of(input) != "numpy" and (
        hasattr(input, "__dlpack__") or hasattr(input, "__cuda_array_interface__")
    ):
        return input
    refuse_masked("input", input)
    array = np.asarray(input)
    return np.require(array, array.dtype.newbyteorder("="), "A")


def as_table(weights: Any, name: str = "weights") -> NDArray[Any]:
    refuse_lazy(name, weights)
    refuse_masked(name, weights)
    table = np.asarray(weights.tolist() if library_of(weights) not in ("", "numpy") else weights)
    return table.astype(complex if table.dtype.kind == "c" else float)


def as_axes(axes: Integers | None, rank: int) -> list[int]:
    given = range(rank) if axes is None else axes if isinstance(axes, Iterable) else [axes]
    own = [operator.index(axis) for axis in given]
    if any(not -rank <= axis < rank for axis in own) or len({axis % rank for axis in own}) != len(own):
        raise AxisError(f"an array of {rank} axes does not have the distinct axes {tuple(own)}")
    return [axis % rank for axis in own]


def per_axis(value: Any, axes: list[int], name: str) -> list[Any]:
    refuse_lazy(name, value)
    values = list(value) if not isinstance(value, str) and np.iterable(value) else [value] * len(axes)
    if len(values) != len(axes):
        raise FilterError(f"'{name}' takes one value, or one for each of {len(axes)} axes, not {len(values)}")
    return values


def make_pass(
    kind: Kind,
    table: NDArray[Any],
    axes: list[int],
    rank: int,
    mode: Modes,
    origin: Integers = 0,
    flip: bool = False,
) -> Pass:
    if table.ndim != len(axes) or table.size == 0:
        raise FilterError(f"a filter along {len(axes)} axes cannot have the shape {table.shape}")
    if not isinstance(mode, str) or mode not in _BORDERS:
        raise FilterError(f"'mode' is {mode!r}, but must be one of {', '.join(_BORDERS)}")
    shape, center = [1] * rank, [0] * rank
    # As in SciPy, the table's axes go to the array's in rising order, and so do origins for all axes.
    for axis, size in zip(sorted(axes), table.shape, strict=True):
        shape[axis] = size
    for axis, shift in zip(
        range(rank) if len(axes) == rank else axes, per_axis(origin, axes, "origin"), strict=True
    ):
        size = shape[axis]
        center[axis] = size // 2 + operator.index(shift)
        if not 0 <= center[axis] < size:
            raise FilterError(
                f"'origin' is {shift}, but for the size {size} it must be "
                f"from {-(size // 2)} to {(size - 1) // 2}"
            )
        center[axis] = size - 1 - center[axis] if flip else center[axis]
    weights = tuple((np.flip(table) if flip else table).ravel().tolist())
    return Pass(kind, tuple(shape), tuple(center), (_BORDERS[mode],) * rank, weights)
