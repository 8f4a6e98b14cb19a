"""`each` blocks and what stands in them, and scans."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Literal, Protocol, TypeAlias

from .. import _core
from .._errors import ProgramError
from .expr import Counter, ExprLike, Field, Var
from .names import Names
from .program import Statement, Statements, _build, _convert, _target

Fold: TypeAlias = Literal["sum", "product", "min", "max"]
# `stop`, or `(first, stop)`.
Range: TypeAlias = "ExprLike | tuple[ExprLike, ExprLike]"


def _bounds(entry: Range, names: Names) -> tuple[_core.Expr, _core.Expr]:
    bounds = entry if isinstance(entry, tuple | list) else (0, entry)
    if len(bounds) != 2:
        raise ProgramError(f"a range is stop or (first, stop), not {entry!r}")
    return _convert(bounds[0], names)._core, _convert(bounds[1], names)._core


def _turns(body: Statements, names: Names) -> list[_core.Statement]:
    """A loop's body. Its reads also follow the writes of the turn before."""
    first = _build(body, names)
    if names.overwritten:
        _build(body, names)
    return first


def each(cells: Field | Sequence[Range], *body: Statements) -> Statement:
    """Runs statements for each cell of a field, or of a list of ranges, in any order and in parallel.

    `index` gives the coordinates. A range is `stop` or `(first, stop)`.
    """
    if isinstance(cells, Field):
        return Statement(lambda names: _core.each_cell(cells._core, _build(body, names)))
    if not isinstance(cells, Sequence):
        raise ProgramError("each takes a field, or a list with one range for each axis")
    return Statement(
        lambda names: _core.each([_bounds(entry, names) for entry in cells], _build(body, names))
    )


def if_(condition: ExprLike, *body: Statements, else_: Statements = ()) -> Statement:
    """Within `each`: runs `body` for the cells where the condition holds, and `else_` for the others."""
    return Statement(
        lambda names: _core.if_(_convert(condition, names)._core, _build(body, names), _build(else_, names))
    )


def while_(condition: ExprLike, *body: Statements) -> Statement:
    """Within `each`: repeats `body` for a cell while the condition holds."""
    return Statement(lambda names: _core.while_(_convert(condition, names)._core, _turns(body, names)))


def for_(counter: Counter, turns: Range, *body: Statements, reverse: bool = False) -> Statement:
    """A loop at run time. `turns` is `stop` or `(first, stop)`, which `reverse` takes from the last."""
    return Statement(
        lambda names: _core.for_(counter._core, *_bounds(turns, names), _turns(body, names), reverse)
    )


def break_() -> Statement:
    """Leaves the innermost `while_` or `for_`."""
    return Statement(lambda _: _core.break_())


class _Atomic(Protocol):
    def __call__(self, element: ExprLike, *operands: ExprLike, old: Var | None = None) -> Statement: ...


def _atomic(name: str) -> _Atomic:
    def update(element: ExprLike, *operands: ExprLike, old: Var | None = None) -> Statement:
        """Updates an element of a 32- or 64-bit integer field as one step. `old` gets what it held."""
        return Statement(
            lambda names: _core.atomic(
                name,
                _target(element, names)._core,
                [_convert(operand, names)._core for operand in operands],
                None if old is None else old._core,
            )
        )

    return update


atomic_add = _atomic("atomic_add")
atomic_min = _atomic("atomic_min")
atomic_max = _atomic("atomic_max")
atomic_and = _atomic("atomic_and")
atomic_or = _atomic("atomic_or")
atomic_xor = _atomic("atomic_xor")
atomic_exchange = _atomic("atomic_exchange")
atomic_compare_exchange = _atomic("atomic_compare_exchange")


def scan(
    target: ExprLike,
    value: ExprLike,
    op: Fold = "sum",
    axis: int = 0,
    exclusive: bool = False,
    reverse: bool = False,
) -> Statement:
    """`target = scan(value)`: running totals along an axis of the whole array, in the target's type."""

    def build(names: Names) -> _core.Statement:
        converted = _convert(value, names)
        return _core.scan(_target(target, names)._core, converted._core, op, axis, exclusive, reverse)

    return Statement(build)
