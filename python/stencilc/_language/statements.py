"""Statements, and how they are built from the many things that may stand for one."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple, ParamSpec, TypeAlias

from .. import _core
from .._checks import SYMPTOMS, PublicCall, checked
from .._errors import ProgramError
from .._types import Count, count_of, dims
from .declarations import Field, Param, Reduction, Var, as_slices
from .expr import Expr, ExprLike, Let, is_sympy
from .names import Names
from .origins import from_pystencils, is_instance

P = ParamSpec("P")
# A Statement, a Let, a SymPy equation or assignment, a pystencils rule, or any nesting of lists of them.
Statements: TypeAlias = Any


def _written(value: Any) -> str:
    """An argument of a builder, as the user would write it."""
    if isinstance(value, list):
        return f"[{', '.join(map(_written, value))}]"
    return str(value) if isinstance(value, Expr) else repr(value)


class Statement:
    """One line or block of a program, which `assign`, `next`, `over` and the other builders return.

    It is checked when a `Program` is made of it, since the statements before it may name its symbols.
    """

    def __init__(self, build: Callable[[Names], _core.Statement | list[_core.Statement]]) -> None:
        if not callable(build):
            raise ProgramError("Statement() is not for direct use; call assign, next or another builder")
        self._make = build
        self._call: PublicCall | None = None

    def _build(self, names: Names) -> list[_core.Statement]:
        try:
            made = self._make(names)
            return made if isinstance(made, list) else [made]
        except SYMPTOMS as error:
            if self._call is not None:
                self._call.blame(error)
            raise

    def __repr__(self) -> str:
        if self._call is None:
            return "<stencilc.Statement>"
        _, function, arguments, keywords = self._call
        parts = [
            *map(_written, arguments),
            *(f"{name}={_written(value)}" for name, value in keywords.items()),
        ]
        return f"{function.__name__}({', '.join(parts)})"


def _as_given(value: Any) -> Any:
    """Statements are built later, and perhaps twice. By then a list may differ, and a generator be spent."""
    if type(value) is tuple:
        return tuple(map(_as_given, value))
    return list(map(_as_given, value)) if isinstance(value, list | Iterator) else value


def builder(function: Callable[P, Statement]) -> Callable[P, Statement]:
    """Decorates a public function whose statement remembers the call, to be shown and to be blamed."""
    make = checked(function)

    @functools.wraps(function)
    def remembering(*arguments: P.args, **keywords: P.kwargs) -> Statement:
        own, named = _as_given(arguments), {name: _as_given(value) for name, value in keywords.items()}
        statement = make(*own, **named)
        statement._call = PublicCall(f"{function.__name__}()", function, own, named)
        return statement

    return remembering


def _convert(value: ExprLike, names: Names, target: ExprLike | None = None) -> Expr:
    own = names.as_expr(value, target)
    names.check_reads(own)
    return own


def _target(value: ExprLike, names: Names) -> Expr:
    own = names.as_expr(value)
    names.note_write(own)
    return own


def _define(symbol: Any, value: Any, names: Names) -> list[_core.Statement]:
    """Lets a SymPy symbol stand for a value.

    `sympy.cse` may have taken `k**2` out of `a * k * k`, so a polynomial of integers goes back to where it is
    used. More lets keep the values that its variables have here.
    """
    import sympy

    from .regrouped import POLYNOMIAL, is_integer, variables_of

    let, statements = Let(str(symbol), _convert(value, names)), []
    if isinstance(value, POLYNOMIAL) and is_integer(let):
        whole = value.xreplace(names.polynomials)
        kept = {part: sympy.Dummy(f"{symbol}_{i}") for i, part in enumerate(variables_of(whole))}
        statements = _build([assign(own, part) for part, own in kept.items()], names)
        names.polynomials[symbol] = whole.xreplace(kept)
    else:
        names.polynomials.pop(symbol, None)
    names.symbols[symbol] = let
    return [*statements, _core.Statement.let(let._core)]


@builder
def assign(target: ExprLike, value: ExprLike) -> Statement:
    """Makes the statement `target = value`, for a field, one of its components or a state.

    If the target is a SymPy symbol, the statement is a `let`.
    """

    def build(names: Names) -> _core.Statement | list[_core.Statement]:
        is_field = hasattr(target, "identity") or from_pystencils(target, "Access")
        if is_sympy(target) and getattr(target, "is_Symbol", False) and not is_field:
            return _define(target, value, names)
        converted = _convert(value, names, target)
        return _core.Statement.assign(_target(target, names)._core, converted._core)

    return Statement(build)


@builder
def next(target: ExprLike, value: ExprLike) -> Statement:
    """Makes the statement `next target = value`, whose values are stored at the end of the step.

    Until then, all reads of the target see its old values.
    """
    return Statement(
        lambda names: _core.Statement.next(names.as_expr(target)._core, _convert(value, names, target)._core)
    )


@builder
def declare(item: Field | Param) -> Statement:
    """Makes a field or a parameter an argument of the program, even if no statement uses it."""
    core = _core.Statement.field(item._core) if isinstance(item, Field) else _core.Statement.param(item._core)
    return Statement(lambda _: core)


def _sides(value: Any, what: str) -> tuple[Any, Any]:
    if isinstance(value, Constant | Robin | str) or not isinstance(value, Sequence):
        return value, value
    if len(value) != 2:
        raise ProgramError(f"an axis has two sides, so {what} cannot take {value!r} for one")
    return value[0], value[1]


@builder
def ghost(*layers: int | tuple[int, int]) -> Statement:
    """Says how many outer layers of cells the statements leave unwritten.

    Give one entry for all axes, or one for each. An entry is a number, or a pair for the low and the high
    side.
    """
    pairs = [dims(_sides(entry, "ghost"), "ghost") for entry in layers]

    def build(names: Names) -> _core.Statement:
        names.has_ghost = True
        return _core.Statement.ghost([(low, high) for low, high in pairs])

    return Statement(build)


class Constant(NamedTuple):
    """The border at which every cell outside the array has this value, which may be any expression."""

    value: ExprLike = 0
    """A number or an expression."""


class Dirichlet(Constant):
    """The wall at which the field has this value. The wall lies halfway to the next cell out."""


class Neumann(Constant):
    """The wall at which the field rises by this value for each cell outwards."""


class Robin(NamedTuple):
    """The wall at which `a` times the field, plus `b` times its rise for each cell outwards, is `c`."""

    a: ExprLike
    """The weight of the field's value."""
    b: ExprLike
    """The weight of its outward slope."""
    c: ExprLike = 0
    """What the two terms add up to."""


Border: TypeAlias = str | Constant | Robin


@builder
def boundary(field: Field, *borders: Border | tuple[Border, Border]) -> Statement:
    """Says what a read outside a field's array gives.

    Give one border for all axes, or one for each. A pair gives the low and the high side of an axis. The
    borders are "constant" or `Constant(value)`, "wrap", "reflect", "symmetric", "edge", "none",
    `Dirichlet(value)`, `Neumann(slope)` and `Robin(a, b, c)`.
    """

    def side(border: Border, names: Names) -> tuple[str, list[_core.Expr]]:
        if not isinstance(border, Constant | Robin):
            return str(border), [_convert(0, names)._core]
        return type(border).__name__.lower(), [_convert(value, names)._core for value in border]

    pairs = [_sides(entry, "boundary") for entry in borders]

    def build(names: Names) -> _core.Statement:
        own = names.as_field(field)
        names.bordered.add(own.name)
        return _core.Statement.boundary(own._core, [(side(a, names), side(b, names)) for a, b in pairs])

    return Statement(build)


@builder
def over(region: Any, *body: Statements, parity: int | None = None) -> Statement:
    """Runs statements over slices such as `np.s_[1:-1:2, 0]`, or over the cells that a field lists.

    With a `parity` of 0 or 1, they run only on the cells of one colour of a chequerboard.
    """

    def build(names: Names) -> _core.Statement:
        if isinstance(region, Field):
            return _core.Statement.over([], parity, region._core, _build(body, names))
        ranges = as_slices(region, lambda bound: _convert(bound, names))
        return _core.Statement.over(ranges, parity, None, _build(body, names))

    return Statement(build)


@builder
def inject(target: ExprLike, series: Field, at: Field, scale: ExprLike = 1) -> Statement:
    """Adds this step's value of `series`, times `scale`, to the target at each source.

    The field `at` has the sources' positions. Each value is spread linearly over the cells around its source.
    """

    def build(names: Names) -> _core.Statement:
        factor = _convert(scale, names, target)
        return _core.inject(_target(target, names)._core, series._core, at._core, factor._core)

    return Statement(build)


@builder
def record(series: Field, value: ExprLike, at: Field | None = None, every: Count | None = None) -> Statement:
    """Stores the value at each receiver in this step's row of `series`.

    The field `at` has the receivers' positions, at which the value is interpolated linearly. Without `at` it
    records snapshots: row k gets the value on the whole grid in step k * `every`.
    """
    if at is None:
        stride = 1 if every is None else count_of(every, "'every'")
        return Statement(
            lambda names: _core.snapshot(series._core, _convert(value, names, series)._core, stride)
        )
    if every is not None:
        raise ProgramError("points are recorded in every step; 'every' is for whole snapshots")
    return Statement(lambda names: _core.record(series._core, _convert(value, names, series)._core, at._core))


def _flat(item: Statements) -> Iterator[Any]:
    # What `sympy.cse` gives is one statement.
    is_pair = isinstance(item, tuple) and len(item) == 2 and is_sympy(item[0]) and item[0].is_Symbol
    if is_pair or from_pystencils(item) or isinstance(item, str | bytes) or not isinstance(item, Iterable):
        yield item
    else:
        for part in item:
            yield from _flat(part)


def _build(items: Statements, names: Names) -> list[_core.Statement]:
    def may_join_rule(item: Any) -> bool:
        return is_instance(item, "sympy", "AssignmentBase") or from_pystencils(item, "Node")

    statements = []
    for joins, run in itertools.groupby(_flat(items), may_join_rule):
        group = list(run)
        if joins:
            from .pystencils_rules import build_rule, is_rule

            if is_rule(group):
                statements += build_rule(group, names, exports=True)
                continue
        statements += [statement for item in group for statement in _build_one(item, names)]
    return statements


def _build_one(item: Any, names: Names) -> list[_core.Statement]:
    if from_pystencils(item) and not (is_sympy(item) or from_pystencils(item, "Field")):
        from .pystencils_rules import build_rule

        return build_rule(getattr(item, "all_assignments", [item]), names, exports=False)
    if isinstance(item, Statement):
        return item._build(names)
    if isinstance(item, Let):
        names.check_reads(item._operands[0])
        names.note_let(item)
        return [_core.Statement.let(item._core)]
    if isinstance(item, Var | Reduction):
        names.check_reads(item._value)
        return [item._core.statement()]
    if hasattr(item, "lhs") and getattr(item, "rel_op", "==") == "==" and getattr(item, "op", ":=") == ":=":
        return _build(assign(item.lhs, item.rhs), names)
    if isinstance(item, tuple):
        return _build(assign(*item), names)
    raise ProgramError(f"{item!r} is not a statement; write assign(target, value) or next(target, value)")
