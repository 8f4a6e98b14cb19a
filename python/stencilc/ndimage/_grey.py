"""Grey morphology. A structure gives the footprint's cells heights."""

from __future__ import annotations

from typing import Any

import numpy as np

from .._checks import checked
from .._operators.filters.arguments import Axes, FilterError, Image, Integers, Modes
from .._operators.filters.calls import is_array, output_type
from .._operators.filters.outputs import apply_filter
from .._operators.filters.steps import ADD, MAXIMUM, MINIMUM, SUBTRACT, SUBTRACT_FROM, Step, Term
from .._types import dtype_of
from ._ranks import check_size_and_footprint, extreme


class _Element:
    """An input and a structuring element."""

    def __init__(
        self, input: Any, size: Any, footprint: Any, structure: Any, mode: Modes, origin: Integers, axes: Axes
    ) -> None:
        if size is None and footprint is None and structure is None:
            raise FilterError("give 'size', 'footprint' or 'structure'")
        check_size_and_footprint(size, footprint)
        self.image = Image(input)
        self._settings = (self.image, size, footprint, structure, mode, origin, axes)

    def erosion(self) -> list[Step]:
        return extreme(MINIMUM, *self._settings)

    def dilation(self) -> list[Step]:
        return extreme(MAXIMUM, *self._settings, mirrors=True)

    def check_difference(self, output: Any, takes_truths: bool) -> None:
        """NumPy's rules for a subtraction into the output."""
        own = self.image.dtype
        result = dtype_of(output.dtype) if is_array(output) else output_type(self.image, output)
        if not np.can_cast(own, result, "same_kind") or (result.kind == "b" and not takes_truths):
            raise FilterError(f"a difference of {own} cannot go into an output of {result}")


@checked
def grey_erosion(
    input: Any,
    size: Integers | None = None,
    footprint: Any = None,
    structure: Any = None,
    output: Any = None,
    mode: Modes = "reflect",
    cval: Any = 0.0,
    origin: Integers = 0,
    *,
    axes: Axes = None,
) -> Any:
    """Returns the minimum over each window, after the structure's heights are subtracted."""
    own = _Element(input, size, footprint, structure, mode, origin, axes)
    return apply_filter(own.image, output, cval, [Term(own.erosion())])


@checked
def grey_dilation(
    input: Any,
    size: Integers | None = None,
    footprint: Any = None,
    structure: Any = None,
    output: Any = None,
    mode: Modes = "reflect",
    cval: Any = 0.0,
    origin: Integers = 0,
    *,
    axes: Axes = None,
) -> Any:
    """Returns the maximum over each mirrored window, after the structure's heights are added."""
    own = _Element(input, size, footprint, structure, mode, origin, axes)
    return apply_filter(own.image, output, cval, [Term(own.dilation())])


@checked
def grey_opening(
    input: Any,
    size: Integers | None = None,
    footprint: Any = None,
    structure: Any = None,
    output: Any = None,
    mode: Modes = "reflect",
    cval: Any = 0.0,
    origin: Integers = 0,
    *,
    axes: Axes = None,
) -> Any:
    """Erodes and then dilates, which removes small bright features."""
    own = _Element(input, size, footprint, structure, mode, origin, axes)
    return apply_filter(own.image, output, cval, [Term(own.dilation())], prelude=own.erosion())


@checked
def grey_closing(
    input: Any,
    size: Integers | None = None,
    footprint: Any = None,
    structure: Any = None,
    output: Any = None,
    mode: Modes = "reflect",
    cval: Any = 0.0,
    origin: Integers = 0,
    *,
    axes: Axes = None,
) -> Any:
    """Dilates and then erodes, which removes small dark features."""
    own = _Element(input, size, footprint, structure, mode, origin, axes)
    return apply_filter(own.image, output, cval, [Term(own.erosion())], prelude=own.dilation())


@checked
def white_tophat(
    input: Any,
    size: Integers | None = None,
    footprint: Any = None,
    structure: Any = None,
    output: Any = None,
    mode: Modes = "reflect",
    cval: Any = 0.0,
    origin: Integers = 0,
    *,
    axes: Axes = None,
) -> Any:
    """Returns the input minus its opening."""
    own = _Element(input, size, footprint, structure, mode, origin, axes)
    own.check_difference(output, True)
    return apply_filter(
        own.image, output, cval, [Term(own.dilation()), Term((), SUBTRACT_FROM)], prelude=own.erosion()
    )


@checked
def black_tophat(
    input: Any,
    size: Integers | None = None,
    footprint: Any = None,
    structure: Any = None,
    output: Any = None,
    mode: Modes = "reflect",
    cval: Any = 0.0,
    origin: Integers = 0,
    *,
    axes: Axes = None,
) -> Any:
    """Returns the closing minus the input."""
    own = _Element(input, size, footprint, structure, mode, origin, axes)
    own.check_difference(output, True)
    return apply_filter(
        own.image, output, cval, [Term(own.erosion()), Term((), SUBTRACT)], prelude=own.dilation()
    )


@checked
def morphological_gradient(
    input: Any,
    size: Integers | None = None,
    footprint: Any = None,
    structure: Any = None,
    output: Any = None,
    mode: Modes = "reflect",
    cval: Any = 0.0,
    origin: Integers = 0,
    *,
    axes: Axes = None,
) -> Any:
    """Returns the dilation minus the erosion. As in SciPy, only an array counts as `output`."""
    own, output = (
        _Element(input, size, footprint, structure, mode, origin, axes),
        output if is_array(output) else None,
    )
    own.check_difference(output, False)
    return apply_filter(
        own.image, output, cval, [Term(()), Term(own.erosion(), SUBTRACT)], prelude=own.dilation()
    )


@checked
def morphological_laplace(
    input: Any,
    size: Integers | None = None,
    footprint: Any = None,
    structure: Any = None,
    output: Any = None,
    mode: Modes = "reflect",
    cval: Any = 0.0,
    origin: Integers = 0,
    *,
    axes: Axes = None,
) -> Any:
    """Returns the dilation plus the erosion, minus twice the input.

    As in SciPy, only an array counts as `output`.
    """
    own, output = (
        _Element(input, size, footprint, structure, mode, origin, axes),
        output if is_array(output) else None,
    )
    own.check_difference(output, False)
    terms = [Term(()), Term(own.erosion(), ADD), Term((), SUBTRACT), Term((), SUBTRACT)]
    return apply_filter(own.image, output, cval, terms, prelude=own.dilation())
