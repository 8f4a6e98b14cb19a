"""Ordered blocks, implicit column solves and Runge-Kutta steps."""

from __future__ import annotations

from typing import Literal, TypeAlias

from .. import _core
from .._checks import checked
from .expr import Expr, ExprLike, as_expr
from .statements import Statement, Statements, _build, _convert, builder

Method: TypeAlias = Literal["euler", "heun", "ssprk3", "rk4"]


@builder
def forward(axis: int, *body: Statements) -> Statement:
    """Takes the planes along an axis from the first to the last, and runs all of `body` on each."""
    return Statement(lambda names: _core.forward(axis, _build(body, names)))


@builder
def backward(axis: int, *body: Statements) -> Statement:
    """Takes the planes along an axis from the last to the first, and runs all of `body` on each."""
    return Statement(lambda names: _core.backward(axis, _build(body, names)))


@checked
def tridiagonal(lower: ExprLike, diagonal: ExprLike, upper: ExprLike, rhs: ExprLike, axis: int) -> Expr:
    """Returns the x for which `lower * x[-1] + diagonal * x + upper * x[1] = rhs` along an axis.

    It must be the whole value of an `assign` or a `next`. The system is cyclic if that target wraps.
    """
    a, b, c, d = operands = tuple(map(as_expr, (lower, diagonal, upper, rhs)))
    return Expr(_core.tridiagonal(a._core, b._core, c._core, d._core, axis), operands)


@builder
def integrate(method: Method, dt: ExprLike, *body: Statements) -> Statement:
    """Takes one Runge-Kutta step of size `dt` for the fields and states that `body` gives a `rate`.

    The body runs once for each of the method's stages.
    """
    return Statement(lambda names: _core.integrate(method, _convert(dt, names)._core, _build(body, names)))


@builder
def rate(target: ExprLike, value: ExprLike, adds: bool = False) -> Statement:
    """Gives the time derivative of a field or a state, within `integrate`.

    With `adds`, the value is a further term of a rate that has been given before.
    """
    return Statement(
        lambda names: _core.rate(names.as_expr(target)._core, _convert(value, names, target)._core, adds)
    )
