"""`median` and `rank`, of several values or of a window."""

from __future__ import annotations

from typing import Any

from .. import _core
from .._checks import checked
from .._errors import ProgramError
from .._types import Dims, dims
from .expr import Expr, ExprLike, as_expr
from .functions import weights_of


def _ranked(
    k: int | None,
    values: tuple[ExprLike, ...],
    size: Dims | None,
    footprint: Any,
    center: Dims | None,
    axes: Dims | None,
) -> Expr:
    own = tuple(map(as_expr, values))
    cells = [value._core for value in own]
    if any(option is not None for option in (size, footprint, center, axes)):
        if len(own) != 1 or (size is None) == (footprint is None):
            raise ProgramError("give several values, or one expression with a size or a footprint")
        place = dims(center, "center"), dims(axes, "axes")
        if footprint is None:
            cells = _core.box_values(cells[0], dims(size, "size"), *place)
        else:
            cells = _core.window_values(cells[0], weights_of(footprint), *place)
    return Expr(_core.rank(cells, len(cells) // 2 if k is None else dims([k], "the rank")[0]), own)


@checked
def median(
    *values: ExprLike,
    size: Dims | None = None,
    footprint: Any = None,
    center: Dims | None = None,
    axes: Dims | None = None,
) -> Expr:
    """Returns the middle one of several values, or of one expression in a box or a footprint.

    Of two middle values it takes the upper, and a NaN among the values gives NaN. `center` and `axes` place
    the window as they do for `correlate`.
    """
    return _ranked(None, values, size, footprint, center, axes)


@checked
def rank(
    k: int,
    *values: ExprLike,
    size: Dims | None = None,
    footprint: Any = None,
    center: Dims | None = None,
    axes: Dims | None = None,
) -> Expr:
    """Returns the kth least of the values that `median` would take, counting from 0.

    A negative k counts from the greatest.
    """
    return _ranked(k, values, size, footprint, center, axes)
