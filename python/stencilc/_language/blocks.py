"""`each` blocks and what stands in them, and scans."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Literal, Protocol, TypeAlias

from .. import _core
from .._errors import ProgramError
from .declarations import Counter, Field, Var
from .expr import ExprLike
from .names import Names
from .statements import Statement, Statements, _build, _convert, _target, builder

Fold: TypeAlias = Literal["sum", "product", "min", "max"]
# `stop`, or `(first, stop)`.
Range: TypeAlias = ExprLike | tuple[ExprLike, ExprLike]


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


@builder
def each(cells: Field | Sequence[Range], *body: Statements) -> Statement:
    """Runs statements for each cell of a field, or of a list of ranges, in any order and in parallel.

    Within the block, `index` gives the coordinates. A range is `stop` or `(first, stop)`.
    """
    if isinstance(cells, Field):
        return Statement(lambda names: _core.each_cell(cells._core, _build(body, names)))
    if not isinstance(cells, Sequence):
        raise ProgramError("each takes a field, or a list with one range for each axis")
    return Statement(
        lambda names: _core.each([_bounds(entry, names) for entry in cells], _build(body, names))
    )


@builder
def if_(condition: ExprLike, *body: Statements, else_: Statements = ()) -> Statement:
    """Runs `body` for the cells of an `each` block where the condition holds, and `else_` for the others."""
    return Statement(
        lambda names: _core.if_(_convert(condition, names)._core, _build(body, names), _build(else_, names))
    )


@builder
def while_(condition: ExprLike, *body: Statements) -> Statement:
    """Repeats `body` for a cell of an `each` block while the condition holds."""
    return Statement(lambda names: _core.while_(_convert(condition, names)._core, _turns(body, names)))


@builder
def for_(counter: Counter, turns: Range, *body: Statements, reverse: bool = False) -> Statement:
    """Runs `body` for each value of the counter, in a loop within an `each` block.

    `turns` is `stop` or `(first, stop)`, and may be known only at run time. With `reverse` it counts down.
    """
    return Statement(
        lambda names: _core.for_(counter._core, *_bounds(turns, names), _turns(body, names), reverse)
    )


@builder
def break_() -> Statement:
    """Leaves the innermost `while_` or `for_`."""
    return Statement(lambda _: _core.break_())


_ATOMIC = """The element belongs to a field of 32- or 64-bit integers, and no other cell of the `each`
block can come between the read and the write. The variable `old` gets the value that the element had."""


class _Atomic(Protocol):
    def __call__(self, element: ExprLike, *operands: ExprLike, old: Var | None = None) -> Statement: ...


def _atomic(name: str, action: str) -> _Atomic:
    def update(element: ExprLike, *operands: ExprLike, old: Var | None = None) -> Statement:
        return Statement(
            lambda names: _core.atomic(
                name,
                _target(element, names)._core,
                [_convert(operand, names)._core for operand in operands],
                None if old is None else old._core,
            )
        )

    update.__name__ = update.__qualname__ = name
    update.__doc__ = f"{action}\n\n{_ATOMIC}"
    return builder(update)


atomic_add = _atomic("atomic_add", "Adds a value to an element atomically.")
atomic_min = _atomic("atomic_min", "Lowers an element atomically to a value, if that is less.")
atomic_max = _atomic("atomic_max", "Raises an element atomically to a value, if that is greater.")
atomic_and = _atomic("atomic_and", "Clears atomically the bits of an element that a value lacks.")
atomic_or = _atomic("atomic_or", "Sets atomically the bits of an element that a value has.")
atomic_xor = _atomic("atomic_xor", "Flips atomically the bits of an element that a value has.")
atomic_exchange = _atomic("atomic_exchange", "Replaces an element atomically by a value.")
atomic_compare_exchange = _atomic(
    "atomic_compare_exchange", "Replaces an element atomically by the second value, if it equals the first."
)


@builder
def scan(
    target: ExprLike,
    value: ExprLike,
    op: Fold = "sum",
    axis: int = 0,
    exclusive: bool = False,
    reverse: bool = False,
) -> Statement:
    """Assigns the running totals of `value` along an axis of the whole array, in the target's type.

    With `exclusive`, a cell's own value is left out of its total. With `reverse`, the totals start at the
    last cell.
    """

    def build(names: Names) -> _core.Statement:
        converted = _convert(value, names)
        return _core.scan(_target(target, names)._core, converted._core, op, axis, exclusive, reverse)

    return Statement(build)
