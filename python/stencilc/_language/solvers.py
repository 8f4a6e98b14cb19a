"""Ordered blocks, implicit column solves and Runge-Kutta steps."""

from __future__ import annotations

from typing import Literal, TypeAlias

from .. import _core
from .expr import Expr, ExprLike, as_expr
from .program import Statement, Statements, _build, _convert

Method: TypeAlias = Literal["euler", "heun", "ssprk3", "rk4"]


def forward(axis: int, *body: Statements) -> Statement:
    """Takes the planes along an axis from the first to the last, and runs all of `body` on each."""
    return Statement(lambda names: _core.forward(axis, _build(body, names)))


def backward(axis: int, *body: Statements) -> Statement:
    """Takes the planes along an axis from the last to the first, and runs all of `body` on each."""
    return Statement(lambda names: _core.backward(axis, _build(body, names)))


def tridiagonal(lower: ExprLike, diagonal: ExprLike, upper: ExprLike, rhs: ExprLike, axis: int) -> Expr:
    """The x for which `lower * x[-1] + diagonal * x + upper * x[1] = rhs` along an axis.

    It must be the whole value of an `assign` or a `next`. The system is cyclic if that target wraps.
    """
    a, b, c, d = operands = tuple(map(as_expr, (lower, diagonal, upper, rhs)))
    return Expr(_core.tridiagonal(a._core, b._core, c._core, d._core, axis), operands)


def integrate(method: Method, dt: ExprLike, *body: Statements) -> Statement:
    """One step of size `dt` for what `body` gives a `rate`. The body runs once for each of the stages."""
    return Statement(lambda names: _core.integrate(method, _convert(dt, names)._core, _build(body, names)))


def rate(target: ExprLike, value: ExprLike, adds: bool = False) -> Statement:
    """Within `integrate`: the time derivative of a field or a state, or with `adds` a further term of it."""
    return Statement(
        lambda names: _core.rate(names.as_expr(target)._core, _convert(value, names)._core, adds)
    )
