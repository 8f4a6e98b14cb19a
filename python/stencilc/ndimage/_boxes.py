"""Boxes for means, minima and maxima, which are lines along one axis after another."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from .._operators.filters.arguments import Integers, Modes, as_mode, as_size, center_of, per_axis
from .._operators.filters.steps import Step, Window


def box_line(operation: int, axis: int, size: Any, mode: Any, origin: Any) -> Step:
    size = size if type(size) is int and 0 < size < 2**62 else as_size(size)
    return Step(operation, Window((size,), (axis,), (center_of(size, origin),)), (as_mode(mode),))


def box(operation: int, axes: Sequence[int], size: Any, mode: Modes, origin: Integers) -> list[Step]:
    """A size of 0 or 1 leaves its axis out."""
    count = len(axes)
    settings = per_axis("size", size, count), per_axis("mode", mode, count), per_axis("origin", origin, count)
    return [
        box_line(operation, axis, n, m, o)
        for axis, n, m, o in zip(axes, *settings, strict=True)
        if not 0 <= n <= 1
    ]
