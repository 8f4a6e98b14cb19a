"""Expressions, and the fields and parameters that they are made of."""

from __future__ import annotations

import numbers
import operator
import sys
from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np

from .. import _core
from .._core import Counter as _CoreCounter
from .._core import Field as _CoreField
from .._core import Let as _CoreLet
from .._core import Param as _CoreParam
from .._core import Reduction as _CoreReduction
from .._core import Var as _CoreVar
from .._errors import ArgumentError, ProgramError
from .._memory.context import default_context
from .._memory.lending import Loans
from .._types import DTYPES, Dims, dims, type_name
from .origins import Builders, from_pystencils

# Also fractions, NumPy's numbers and SymPy's expressions.
ExprLike: TypeAlias = "Expr | float | Any"
CHOOSE = "to choose between expressions, write stencilc.select(condition, a, b)"


class Expr:
    """An immutable expression. Numbers in it are exact, and are rounded once to the type that they meet.

    `&`, `|` and `~` stand for the language's `and`, `or` and `not`.
    """

    # NumPy's numbers must leave mixed arithmetic to us.
    __array_ufunc__ = None
    # Indexing never ends, so it must not be taken for a sequence.
    __iter__ = None

    def __init__(self, core: _core.Expr, operands: tuple[Expr, ...] = ()) -> None:
        self._core = core
        self._operands = operands

    def __getitem__(self, offset: Dims) -> Expr:
        """The expression with every access moved by `offset`."""
        return Expr(self._core.shifted(dims(offset, "an offset")), (self,))

    def __call__(self, *index: int) -> Expr:
        """A component of a field, or an element of a parameter table."""
        return Expr(self._core.component(dims(index, "a component")), (self,))

    def at(self, *index: ExprLike) -> Expr:
        """The value of a field, an expression or an array var at computed coordinates."""
        own = tuple(map(as_expr, index))
        return Expr(self._core.at([each._core for each in own]), (self, *own))

    @property
    def real(self) -> Expr:
        return apply("real", self)

    @property
    def imag(self) -> Expr:
        return apply("imag", self)

    def conjugate(self) -> Expr:
        return apply("conj", self)

    conj = conjugate

    def __repr__(self) -> str:
        return self._core.text()

    def __array_function__(self, function: Any, types: Any, args: Any, kwargs: Any) -> Any:
        if function is np.where:
            raise ProgramError(f"np.where needs the values of arrays; {CHOOSE}")
        return np.empty(0).__array_function__(function, (np.ndarray,), args, kwargs)

    def __bool__(self) -> bool:
        raise ProgramError(
            "an expression has a value at each cell, so Python cannot branch on it; "
            "use select, min, max, &, | and ~"
        )

    def __hash__(self) -> int:
        return id(self)

    def _sympy_(self) -> Any:
        from .symbolic import to_sympy

        for part in parts_of(self):
            if isinstance(part, Let):
                part._written_out = True
        return to_sympy(self._core, Access)

    def __pos__(self) -> Expr:
        return self

    def __neg__(self) -> Expr:
        return apply("neg", self)

    def __invert__(self) -> Expr:
        return apply("not", self)

    def __abs__(self) -> Expr:
        return apply("abs", self)

    def __eq__(self, other: ExprLike) -> Expr:  # type: ignore[override]
        return apply("==", self, other) if _is_operand(other) else NotImplemented

    def __ne__(self, other: ExprLike) -> Expr:  # type: ignore[override]
        return apply("!=", self, other) if _is_operand(other) else NotImplemented

    def __add__(self, other: ExprLike) -> Expr:
        return _infix("+", self, other)

    def __radd__(self, other: ExprLike) -> Expr:
        return _infix("+", other, self)

    def __sub__(self, other: ExprLike) -> Expr:
        return _infix("-", self, other)

    def __rsub__(self, other: ExprLike) -> Expr:
        return _infix("-", other, self)

    def __mul__(self, other: ExprLike) -> Expr:
        return _infix("*", self, other)

    def __rmul__(self, other: ExprLike) -> Expr:
        return _infix("*", other, self)

    def __truediv__(self, other: ExprLike) -> Expr:
        return _infix("/", self, other)

    def __rtruediv__(self, other: ExprLike) -> Expr:
        return _infix("/", other, self)

    def __floordiv__(self, other: ExprLike) -> Expr:
        return _infix("//", self, other)

    def __rfloordiv__(self, other: ExprLike) -> Expr:
        return _infix("//", other, self)

    def __mod__(self, other: ExprLike) -> Expr:
        return _infix("%", self, other)

    def __rmod__(self, other: ExprLike) -> Expr:
        return _infix("%", other, self)

    def __pow__(self, other: ExprLike) -> Expr:
        return _infix("pow", self, other)

    def __rpow__(self, other: ExprLike) -> Expr:
        return _infix("pow", other, self)

    def __and__(self, other: ExprLike) -> Expr:
        return _infix("and", self, other)

    def __rand__(self, other: ExprLike) -> Expr:
        return _infix("and", other, self)

    def __or__(self, other: ExprLike) -> Expr:
        return _infix("or", self, other)

    def __ror__(self, other: ExprLike) -> Expr:
        return _infix("or", other, self)

    def __lt__(self, other: ExprLike) -> Expr:
        return _infix("<", self, other)

    def __le__(self, other: ExprLike) -> Expr:
        return _infix("<=", self, other)

    def __gt__(self, other: ExprLike) -> Expr:
        return _infix(">", self, other)

    def __ge__(self, other: ExprLike) -> Expr:
        return _infix(">=", self, other)


_ARITHMETIC: dict[str, Callable[..., Any]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": operator.truediv,
    "pow": operator.pow,
}


def parts_of(root: Expr, into_lets: bool = True) -> list[Expr]:
    """The expression and all that it was built from, once each."""
    found, pending = {id(root): root}, [root]
    while pending:
        last = pending.pop()
        if isinstance(last, Let) and not into_lets:
            continue
        fresh = {id(part): part for part in last._operands if id(part) not in found}
        found |= fresh
        pending += fresh.values()
    return list(found.values())


def is_sympy(value: object) -> bool:
    return isinstance(value, getattr(sys.modules.get("sympy"), "Basic", ()))


def _is_operand(value: object) -> bool:
    return isinstance(value, Expr | numbers.Complex | np.bool_) or is_sympy(value)


def _infix(op: str, a: ExprLike, b: ExprLike) -> Expr:
    if not (_is_operand(a) and _is_operand(b)):
        return NotImplemented  # type: ignore[no-any-return]
    if op in _ARITHMETIC and (is_sympy(a) or is_sympy(b)):
        # A derivation stays in SymPy until it is assigned.
        sympify = sys.modules["sympy"].sympify
        return _ARITHMETIC[op](sympify(a), sympify(b))  # type: ignore[no-any-return]
    return apply(op, a, b)


def apply(op: str, *operands: ExprLike) -> Expr:
    own = tuple(map(as_expr, operands))
    return Expr(_core.apply(op, [operand._core for operand in own]), own)


def _integer(value: int) -> Expr:
    if -(2**63) <= value < 2**64:
        return Expr((_core.Expr.signed if value < 0 else _core.Expr.unsigned)(value))
    high, low = divmod(value, 2**62)
    return _integer(high) * 2**62 + low


def from_sympy(value: Any, names: dict[Any, Expr]) -> Expr:
    """`names` says what symbols stand for. It gains a parameter for each that it lacks."""
    from .pystencils_terms import Terms
    from .symbolic import translate

    def named(symbol: Any) -> Expr:
        if from_pystencils(symbol):
            return Terms(BUILDERS, names).leaf(symbol)  # type: ignore[no-any-return]
        return names.setdefault(symbol, Param(symbol.name, "i64" if symbol.is_integer else None))

    return translate(value, as_expr, named, apply)


def field_from_pystencils(field: Any, names: dict[Any, Expr]) -> Field:
    from .pystencils_terms import Terms

    return Terms(BUILDERS, names).field(field)  # type: ignore[no-any-return]


def as_expr(value: ExprLike) -> Expr:
    """From a number or a SymPy expression, whose free symbols become parameters."""
    if isinstance(value, Expr):
        return value
    if is_sympy(value):
        return from_sympy(value, {})
    if isinstance(value, bool | np.bool_):
        return _integer(1) == int(value)
    if isinstance(value, numbers.Integral):
        return _integer(int(value))
    if isinstance(value, numbers.Rational):
        return _integer(int(value.numerator)) / int(value.denominator)
    if isinstance(value, numbers.Real):
        return Expr(_core.Expr.real(float(value)))
    if isinstance(value, numbers.Complex):
        return apply("complex", value.real, value.imag)
    if from_pystencils(value, "Field"):
        return field_from_pystencils(value, {})
    raise ProgramError(f"a {type(value).__name__} cannot be part of an expression")


_Slice: TypeAlias = tuple[_core.Expr | None, _core.Expr | None, int, bool]


def as_slices(box: Any, convert: Callable[[ExprLike], Expr] = as_expr) -> list[_Slice]:
    """From what `np.s_[1:-1:2, 0]` gives."""

    def bound(value: ExprLike | None) -> _core.Expr | None:
        return None if value is None else convert(value)._core

    return [
        (
            bound(axis.start),
            bound(axis.stop),
            dims(1 if axis.step is None else axis.step, "a slice's step")[0],
            False,
        )
        if isinstance(axis, slice)
        else (bound(axis), None, 1, True)
        for axis in (box if isinstance(box, tuple | list) else [box])
    ]


class Field(Expr):
    """A named array. As an expression it is the value at the cell.

    Give it a `rank`, or a fixed `shape`. A `temp` belongs to the runtime, and lives for one step.
    A profile runs `along` some axes of the statements that read it. A strip covers only the box `within`,
    such as `np.s_[-20:, :]`. A staggered field has one entry more than there are cells along its `faces`.
    """

    _core: _CoreField

    def __init__(
        self,
        name: str,
        dtype: Any = "f64",
        rank: int = 0,
        *,
        shape: Dims = (),
        components: Dims = (),
        layout: str = "c",
        strides: Dims = (),
        temp: bool = False,
        along: Dims = (),
        within: Any = (),
        faces: Dims = (),
    ) -> None:
        axes, box = dims(along, "along"), as_slices(within)
        form = (
            type_name(dtype),
            rank or len(dims(shape, "shape")) or len(axes) or len(box),
            dims(shape, "shape"),
            dims(components, "components"),
            layout,
            dims(strides, "strides"),
            temp,
        )
        super().__init__(_core.Field(name, *form, axes, box, dims(faces, "faces")))

    @classmethod
    def like(cls, name: str, array: Any, component_axes: int = 0) -> Field:
        """A field with the type, shape and strides of an array, whose last axes may be components.

        Given a field in place of an array, it makes a temp with that field's type, shape and borders.
        """
        if isinstance(array, Field):
            return cls._of(_core.Field.like(name, array._core))
        view = Loans(default_context()).in_place(name, array)
        rank = len(view.shape) - component_axes
        if component_axes < 0 or rank < 1:
            raise ArgumentError(
                f"an array of shape {tuple(view.shape)} cannot have {component_axes} component axes"
            )
        return cls(
            name, view.type, shape=view.shape[:rank], components=view.shape[rank:], strides=view.strides
        )

    @classmethod
    def _of(cls, core: _CoreField) -> Field:
        field = cls.__new__(cls)
        Expr.__init__(field, core)
        return field

    @property
    def name(self) -> str:
        return self._core.name

    @property
    def dtype(self) -> np.dtype[Any]:
        return DTYPES[self._core.type]

    @property
    def rank(self) -> int:
        return self._core.rank

    @property
    def shape(self) -> tuple[int, ...]:
        """Empty unless it is fixed."""
        return tuple(self._core.shape)

    @property
    def components(self) -> tuple[int, ...]:
        return tuple(self._core.components)

    @property
    def along(self) -> tuple[int, ...]:
        """Empty unless it is a profile."""
        return tuple(self._core.along)

    @property
    def faces(self) -> tuple[int, ...]:
        """The axes along which it is staggered."""
        return tuple(self._core.faces)

    @property
    def is_strip(self) -> bool:
        return self._core.is_strip

    def shape_on(self, grid: Dims, /, **parameters: int) -> tuple[int, ...]:
        """The shape of its array on a grid, components included. A strip's box may need `parameters`."""
        values = [(name, dims([value], f"'{name}'")[0]) for name, value in parameters.items()]
        return (*self._core.shape_on(dims(grid, "the grid"), values), *self.components)

    def box_on(self, grid: Dims, /, **parameters: int) -> tuple[slice, ...]:
        """The cells of a grid that it covers, which are all unless it is a strip. Faces are one more."""
        values = [(name, dims([value], f"'{name}'")[0]) for name, value in parameters.items()]
        return tuple(map(slice, *self._core.box_on(dims(grid, "the grid"), values)))

    def extent(self, axis: int) -> Expr:
        """The size of its array along an axis."""
        return Expr(self._core.extent(axis), (self,))

    def origin(self, axis: int) -> Expr:
        """The coordinate of its array's first cell."""
        return Expr(self._core.origin(axis), (self,))


def fields(declaration: str) -> list[Field]:
    """As the language has it after `field`: `u, f = fields("u, f(9): f32[2D] layout soa")`."""
    return [Field._of(core) for core in _core.fields(declaration)]


class Param(Expr):
    """A value, or a small table, given at run time. With no type it takes each statement's float type."""

    _core: _CoreParam

    def __init__(
        self, name: str, dtype: Any = None, default: ExprLike | None = None, shape: Dims = ()
    ) -> None:
        value = None if default is None else as_expr(default)._core
        super().__init__(
            _core.Param(name, None if dtype is None else type_name(dtype), value, dims(shape, "shape"))
        )

    @classmethod
    def _of(cls, core: _CoreParam) -> Param:
        param = cls.__new__(cls)
        Expr.__init__(param, core)
        return param

    @property
    def name(self) -> str:
        return self._core.name

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self._core.shape)


def state(name: str, dtype: Any = "f64", first: ExprLike | None = 0) -> Param:
    """A scalar that statements may assign to, and that lives across steps.

    It is given its first value like a parameter, and a run's result has its last.
    """
    return Param._of(_core.state(name, type_name(dtype), None if first is None else as_expr(first)._core))


BUILDERS = Builders(Expr, Field, Param, as_expr, apply)


class Access(Expr):
    """What SymPy holds as a symbol. `uses` has the name and identity of each declaration in it."""

    def __init__(self, core: _core.Expr, uses: list[tuple[str, str]]) -> None:
        super().__init__(core)
        self.uses = uses


class Let(Expr):
    """A named expression. Listed among the statements, it means the values at that place."""

    _core: _CoreLet

    def __init__(self, name: str, value: ExprLike) -> None:
        own = as_expr(value)
        super().__init__(_core.Let(name, own._core), (own,))
        self._name = name
        self._written_out = False


class Var(Expr):
    """A variable of one cell of an `each`. Listing it among the statements declares it; `assign` changes it.

    With a `size` it is an array, whose elements are `var.at(k)`.
    """

    _core: _CoreVar

    def __init__(self, name: str, initial: ExprLike, dtype: Any = None, size: int = 0) -> None:
        self._value = as_expr(initial)
        super().__init__(
            _core.Var(name, self._value._core, None if dtype is None else type_name(dtype), size)
        )


class Counter(Expr):
    """What `for_` counts with."""

    _core: _CoreCounter

    def __init__(self, name: str) -> None:
        super().__init__(_core.Counter(name))


class Reduction(Expr):
    """Listed among the statements, it combines `value` over the region by "sum", "product", "min" or "max".

    As an expression it is the result, for later statements.
    """

    _core: _CoreReduction

    def __init__(self, name: str, op: str, value: ExprLike) -> None:
        self._value = as_expr(value)
        super().__init__(_core.Reduction(name, op, self._value._core))
