"""Minima, maxima, medians and other ranks. A window that holds a NaN gives NaN."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from .._checks import checked
from .._operators.filters.arguments import (
    Axes,
    Axis,
    FilterError,
    Image,
    Integers,
    Modes,
    as_size,
    as_table,
    modes_of,
    per_axis,
    warn,
    window_of,
    with_footprint,
)
from .._operators.filters.outputs import apply_filter
from .._operators.filters.steps import MAXIMUM, MINIMUM, RANK, Step, Term
from ._boxes import box, box_line


def check_size_and_footprint(size: Any, footprint: Any) -> None:
    if size is not None and footprint is not None:
        warn("ignoring size because footprint is set")


def extreme(
    operation: int,
    image: Image,
    size: Any,
    footprint: Any,
    structure: Any,
    mode: Modes,
    origin: Integers,
    axes: Axes,
    mirrors: bool = False,
) -> list[Step]:
    """A minimum less the structure's heights, or a maximum plus them. A dilation `mirrors` its window."""
    own = image.real().axes(axes)
    marks = None if footprint is None else as_table("footprint", footprint).astype(bool, copy=False)
    if marks is not None and not (count := np.count_nonzero(marks)):
        raise FilterError("'footprint' has no cells")
    if structure is None and (marks is None or count == marks.size):
        if marks is None and size is None:
            raise FilterError("give 'size' or 'footprint'")
        steps = box(operation, own, size if marks is None else marks.shape, mode, origin)
        return [step._replace(window=step.window.mirrored()) for step in steps] if mirrors else steps
    heights = np.empty(0) if structure is None else as_table("structure", structure).astype(float)
    shape = heights.shape if marks is None else marks.shape
    window = window_of("structure" if marks is None else "footprint", shape, image, own, origin)
    if structure is not None and heights.shape != shape:
        raise FilterError(f"'structure' has the shape {heights.shape}, but 'footprint' has {shape}")
    window = window if marks is None else with_footprint(window, marks)
    weights = heights.ravel()[::-1] if mirrors else -heights
    return [
        Step(
            operation,
            window.mirrored() if mirrors else window,
            modes_of(mode, own, window),
            weights.tobytes(),
        )
    ]


@checked
def minimum_filter(
    input: Any,
    size: Integers | None = None,
    footprint: Any = None,
    output: Any = None,
    mode: Modes = "reflect",
    cval: Any = 0.0,
    origin: Integers = 0,
    *,
    axes: Axes = None,
) -> Any:
    """Returns the least value in the box or the footprint around each cell."""
    check_size_and_footprint(size, footprint)
    image = Image(input)
    return apply_filter(
        image, output, cval, [Term(extreme(MINIMUM, image, size, footprint, None, mode, origin, axes))]
    )


@checked
def maximum_filter(
    input: Any,
    size: Integers | None = None,
    footprint: Any = None,
    output: Any = None,
    mode: Modes = "reflect",
    cval: Any = 0.0,
    origin: Integers = 0,
    *,
    axes: Axes = None,
) -> Any:
    """Returns the greatest value in the box or the footprint around each cell."""
    check_size_and_footprint(size, footprint)
    image = Image(input)
    return apply_filter(
        image, output, cval, [Term(extreme(MAXIMUM, image, size, footprint, None, mode, origin, axes))]
    )


@checked
def minimum_filter1d(
    input: Any,
    size: int,
    axis: Axis = -1,
    output: Any = None,
    mode: Modes = "reflect",
    cval: Any = 0.0,
    origin: int = 0,
) -> Any:
    """Returns the moving minimum along one axis."""
    image = Image(input).real()
    return apply_filter(
        image, output, cval, (Term((box_line(MINIMUM, image.axis(axis), size, mode, origin),)),)
    )


@checked
def maximum_filter1d(
    input: Any,
    size: int,
    axis: Axis = -1,
    output: Any = None,
    mode: Modes = "reflect",
    cval: Any = 0.0,
    origin: int = 0,
) -> Any:
    """Returns the moving maximum along one axis."""
    image = Image(input).real()
    return apply_filter(
        image, output, cval, (Term((box_line(MAXIMUM, image.axis(axis), size, mode, origin),)),)
    )


def _ranked(
    input: Any,
    rank_of: Callable[[int], int],
    size: Any,
    footprint: Any,
    output: Any,
    mode: Modes,
    cval: Any,
    origin: Integers,
    axes: Axes,
) -> Any:
    """`rank_of` takes the number of the window's cells."""
    check_size_and_footprint(size, footprint)
    image = Image(input).real()
    own = image.axes(axes)
    if footprint is not None:
        marks = as_table("footprint", footprint)
        window = with_footprint(window_of("footprint", marks.shape, image, own, origin), marks)
        count = int(np.count_nonzero(marks))
    elif size is not None:
        shape = [as_size(operator.index(each)) for each in per_axis("size", size, len(own))]
        window, count = window_of("size", shape, image, own, origin), math.prod(shape)
    else:
        raise FilterError("give 'size' or 'footprint'")
    rank = rank_of(count)
    if not -count <= rank < count:
        raise FilterError(f"a window of {count} cells has no rank {rank}")
    rank %= count
    operation = MINIMUM if rank == 0 else MAXIMUM if rank == count - 1 else RANK
    return apply_filter(
        image, output, cval, [Term([Step(operation, window, modes_of(mode, own, window), b"", rank)])]
    )


@checked
def rank_filter(
    input: Any,
    rank: int,
    size: Integers | None = None,
    footprint: Any = None,
    output: Any = None,
    mode: Modes = "reflect",
    cval: Any = 0.0,
    origin: Integers = 0,
    *,
    axes: Axes = None,
) -> Any:
    """Returns the value at this place in each sorted window. A negative rank counts from the greatest."""
    own = operator.index(rank)
    return _ranked(input, lambda _: own, size, footprint, output, mode, cval, origin, axes)


@checked
def median_filter(
    input: Any,
    size: Integers | None = None,
    footprint: Any = None,
    output: Any = None,
    mode: Modes = "reflect",
    cval: Any = 0.0,
    origin: Integers = 0,
    *,
    axes: Axes = None,
) -> Any:
    """Returns the middle value of each window, or the upper of two middle values."""
    return _ranked(input, lambda count: count // 2, size, footprint, output, mode, cval, origin, axes)


@checked
def percentile_filter(
    input: Any,
    percentile: float,
    size: Integers | None = None,
    footprint: Any = None,
    output: Any = None,
    mode: Modes = "reflect",
    cval: Any = 0.0,
    origin: Integers = 0,
    *,
    axes: Axes = None,
) -> Any:
    """Returns this percentile of each window. A negative percentile counts down from 100."""
    if not -100 <= percentile <= 100:
        raise FilterError(f"'percentile' must be from -100 to 100, not {percentile}")
    share = percentile + 100.0 if percentile < 0 else percentile
    return _ranked(
        input,
        lambda count: min(int(count * share / 100.0), count - 1),
        size,
        footprint,
        output,
        mode,
        cval,
        origin,
        axes,
    )
