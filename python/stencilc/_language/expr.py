"""Expressions, and the operators that build them."""

from __future__ import annotations

import numbers
import operator
import sys
from collections.abc import Callable
from typing import Any, NoReturn, TypeAlias

import numpy as np

from .. import _core
from .._checks import checked, shown
from .._core import Let as _CoreLet
from .._errors import ArgumentError, ProgramError
from .._types import Dims, dims

# These turn other libraries' objects into expressions, or else return None. Doing so takes fields and
# parameters, which are built on this module, so `foreign.py` adds them.
CONVERTERS: list[Callable[[Any], Expr | None]] = []
CHOOSE = "to choose between expressions, write stencilc.select(condition, a, b)"


class Expr:
    """An expression, which has a value at each cell and never changes.

    Build one from fields, parameters and numbers with Python's operators. `&`, `|` and `~` stand for the
    language's `and`, `or` and `not`. Numbers in it are exact, and are rounded once to the type that they
    meet.
    """

    # NumPy's numbers must leave mixed arithmetic to us.
    __array_ufunc__ = None
    # Indexing never ends, so it must not be taken for a sequence.
    __iter__ = None

    def __init__(self, core: _core.Expr, operands: tuple[Expr, ...] = ()) -> None:
        if not isinstance(core, _core.Expr):
            raise ArgumentError(f"Expr() is not for direct use; to convert {shown(core)}, call as_expr")
        self._core = core
        self._operands = operands

    def __getitem__(self, offset: Dims) -> Expr:
        """Returns the expression at a neighbouring cell: `u[1, 0]` moves every access by that offset."""
        return Expr(self._core.shifted(dims(offset, "an offset")), (self,))

    def __call__(self, *index: int) -> Expr:
        """Returns a component of a field, or an element of a parameter table."""
        return Expr(self._core.component(dims(index, "a component")), (self,))

    def at(self, *index: ExprLike) -> Expr:
        """Returns the value of a field, an expression or an array variable at computed coordinates."""
        own = tuple(map(as_expr, index))
        return Expr(self._core.at([each._core for each in own]), (self, *own))

    @property
    def real(self) -> Expr:
        """The real part of a complex expression."""
        return apply("real", self)

    @property
    def imag(self) -> Expr:
        """The imaginary part of a complex expression."""
        return apply("imag", self)

    def conjugate(self) -> Expr:
        """Returns the complex conjugate."""
        return apply("conj", self)

    conj = conjugate

    def __repr__(self) -> str:
        return self._core.text()

    __str__ = __repr__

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

    def __xor__(self, other: object) -> NoReturn:
        raise ArgumentError("in Python, write ** for a power, and bit_xor for an exclusive or")

    __rxor__ = __xor__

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


# Fractions, NumPy's numbers and SymPy's expressions count too.
ExprLike: TypeAlias = Expr | float | Any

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


def as_expr(value: ExprLike) -> Expr:
    """Converts a number or a SymPy expression, whose free symbols become parameters."""
    if isinstance(value, Expr):
        return value
    for convert in CONVERTERS:
        if (converted := convert(value)) is not None:
            return converted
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
    raise ProgramError(f"{shown(value)} cannot be part of an expression")


class Access(Expr):
    """What SymPy holds as a symbol. `uses` has the name and identity of each declaration in it."""

    def __init__(self, core: _core.Expr, uses: list[tuple[str, str]]) -> None:
        super().__init__(core)
        self.uses = uses


@checked
class Let(Expr):
    """A named expression, like the language's `let`.

    If it is listed among the statements, it keeps the values that its fields have at that place.
    """

    _core: _CoreLet

    def __init__(self, name: str, value: ExprLike) -> None:
        own = as_expr(value)
        super().__init__(_core.Let(name, own._core), (own,))
        self._name = name
        self._written_out = False

    def __repr__(self) -> str:
        return f"<stencilc.Let {self._name} = {self._operands[0]}>"
