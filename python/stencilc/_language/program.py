"""Statements, and the programs that they make."""

from __future__ import annotations

import itertools
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, Literal, NamedTuple, TypeAlias

from .. import _core
from .._errors import ProgramError
from .._types import Dims, dims
from .expr import Expr, ExprLike, Field, Let, Param, Reduction, Var, as_slices, is_sympy
from .names import Names
from .origins import from_pystencils, is_instance

# A Statement, a Let, a SymPy equation or assignment, a pystencils rule, or any nesting of lists of them.
Statements: TypeAlias = Any


class Statement:
    """One line of a program. It is built when the program is, since its symbols may be named before it."""

    def __init__(self, build: Callable[[Names], _core.Statement]) -> None:
        self._build = build


def _convert(value: ExprLike, names: Names) -> Expr:
    own = names.as_expr(value)
    names.check_reads(own)
    return own


def _target(value: ExprLike, names: Names) -> Expr:
    own = names.as_expr(value)
    names.note_write(own)
    return own


def assign(target: ExprLike, value: ExprLike) -> Statement:
    """`target = value`, for a field, one of its components or a state. For a SymPy symbol it is a `let`."""

    def build(names: Names) -> _core.Statement:
        converted = _convert(value, names)
        is_field = hasattr(target, "identity") or from_pystencils(target, "Access")
        if is_sympy(target) and getattr(target, "is_Symbol", False) and not is_field:
            let = names.symbols[target] = Let(str(target), converted)
            return _core.Statement.let(let._core)
        return _core.Statement.assign(_target(target, names)._core, converted._core)

    return Statement(build)


def next(target: ExprLike, value: ExprLike) -> Statement:
    """`next target = value`: stored at the end of the step."""
    return Statement(
        lambda names: _core.Statement.next(names.as_expr(target)._core, _convert(value, names)._core)
    )


def declare(item: Field | Param) -> Statement:
    """Makes it an argument of the program even if nothing uses it."""
    core = _core.Statement.field(item._core) if isinstance(item, Field) else _core.Statement.param(item._core)
    return Statement(lambda _: core)


def _sides(value: Any, what: str) -> tuple[Any, Any]:
    if isinstance(value, Constant | Robin | str) or not isinstance(value, Sequence):
        return value, value
    if len(value) != 2:
        raise ProgramError(f"an axis has two sides, so {what} cannot take {value!r} for one")
    return value[0], value[1]


def ghost(*layers: int | tuple[int, int]) -> Statement:
    """The program's ghost layers: one entry for all axes, or one for each. A pair is (low, high)."""
    pairs = [dims(_sides(entry, "ghost"), "ghost") for entry in layers]

    def build(names: Names) -> _core.Statement:
        names.has_ghost = True
        return _core.Statement.ghost([(low, high) for low, high in pairs])

    return Statement(build)


class Constant(NamedTuple):
    """The border that gives this value, which may be any expression."""

    value: ExprLike = 0


class Dirichlet(Constant):
    """The field has this value halfway to the next cell out."""


class Neumann(Constant):
    """The field rises by this much for each cell outwards."""


class Robin(NamedTuple):
    """`a` times the field at the wall, plus `b` times its rise for each cell outwards, is `c`."""

    a: ExprLike
    b: ExprLike
    c: ExprLike = 0


Border: TypeAlias = str | Constant | Robin


def boundary(field: Field | Any, *borders: Border | tuple[Border, Border]) -> Statement:
    """What reads outside a field give: one entry for all axes, or one for each. A pair is (low, high).

    The modes are "constant" or `Constant(value)`, "wrap", "reflect", "symmetric", "edge", "none",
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


def over(region: Any, *body: Statements, parity: int | None = None) -> Statement:
    """Runs statements over slices such as `np.s_[1:-1:2, 0]`, or over the cells that a field lists."""

    def build(names: Names) -> _core.Statement:
        if isinstance(region, Field):
            return _core.Statement.over([], parity, region._core, _build(body, names))
        ranges = as_slices(region, lambda bound: _convert(bound, names))
        return _core.Statement.over(ranges, parity, None, _build(body, names))

    return Statement(build)


def inject(target: ExprLike, series: Field, at: Field, scale: ExprLike = 1) -> Statement:
    """Adds this step's value of the series at each point of `at`, spread linearly, times `scale`."""

    def build(names: Names) -> _core.Statement:
        factor = _convert(scale, names)
        return _core.inject(_target(target, names)._core, series._core, at._core, factor._core)

    return Statement(build)


def record(series: Field, value: ExprLike, at: Field | None = None, every: int | None = None) -> Statement:
    """Stores the value, interpolated linearly at each point of `at`, in this step's row of the series.

    With no points, row k gets the value on the whole grid in step k * `every`.
    """
    if at is None:
        stride = dims([1 if every is None else every], "'every'")[0]
        return Statement(lambda names: _core.snapshot(series._core, _convert(value, names)._core, stride))
    if every is not None:
        raise ProgramError("points are recorded in every step; 'every' is for whole snapshots")
    return Statement(lambda names: _core.record(series._core, _convert(value, names)._core, at._core))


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
        return [item._build(names)]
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
    raise ProgramError(f"{item!r} is no statement; write assign(target, value) or next(target, value)")


class Program:
    """A checked program, from the text language or from statements."""

    def __init__(self, source: str | Statements, name: str = "kernel") -> None:
        if isinstance(source, _core.Program):
            self._core = source
        elif isinstance(source, str):
            self._core = _core.Program.parse(source, name)
        else:
            names = Names()
            statements = _build(source, names)
            if names.rules:
                from .pystencils_rules import give_regions

                statements = give_regions(statements, names)
            self._core = _core.Program(statements, name)

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Program:
        """Reads a `.stencil` file."""
        return cls(_core.Program.load(os.fspath(path)))

    @property
    def name(self) -> str:
        return self._core.name

    @property
    def text(self) -> str:
        """The program in the text language."""
        return self._core.text()

    @property
    def fields(self) -> list[Field]:
        """Those that a caller binds; temps are not among them."""
        return [Field._of(core) for core in self._core.fields()]

    @property
    def params(self) -> list[Param]:
        return [Param._of(core) for core in self._core.params()]

    @property
    def reductions(self) -> list[str]:
        return self._core.reductions()

    @property
    def states(self) -> list[str]:
        """Those that it assigns to. They are among the `params` too."""
        return self._core.states()

    @property
    def ordered_axes(self) -> tuple[int, ...]:
        """The axes whose planes it takes in order, along which a grid cannot be split."""
        return tuple(self._core.ordered_axes())

    @property
    def is_exact(self) -> bool:
        """Whether all targets give the same bits: it calls no transcendental function."""
        return self._core.is_exact()

    def adjoint(self, wrt: Iterable[str] | str) -> Program:
        """One step backwards, which adds up the derivatives by `wrt`. `Kernel.vjp` runs it."""
        return Program(self._core.adjoint([wrt] if isinstance(wrt, str) else list(wrt)))

    def reads(self, field: str) -> bool:
        return self._core.reads(field)

    def writes(self, field: str) -> bool:
        return self._core.writes(field)

    def __str__(self) -> str:
        return self.text

    def __reduce__(self) -> tuple[type[Program], tuple[str, str]]:
        return Program, (self.text, self.name + ".stencil")


def as_program(source: Program | str | os.PathLike[str] | Statements) -> Program:
    if isinstance(source, Program):
        return source
    if isinstance(source, os.PathLike) or (
        isinstance(source, str) and source.endswith(".stencil") and "\n" not in source
    ):
        return Program.load(source)
    return Program(source)


def periodic_copy(
    field: Field,
    directions: Iterable[Dims] | Literal["all"] = "all",
    ghost_layers: int = 1,
    thickness: int = 0,
) -> Program:
    """The program that fills ghost layers from the opposite side, in these directions or in all."""
    own: Sequence[Sequence[int]] = (
        _core.all_directions(field.rank)
        if isinstance(directions, str) and directions == "all"
        else [dims(each, "a direction") for each in directions]
    )
    return Program(_core.periodic_copy(field._core, own, ghost_layers, thickness))
