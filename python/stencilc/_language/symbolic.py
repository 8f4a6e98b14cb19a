"""To and from SymPy. There, sums, lets and shifts are written out, and each access is a symbol.

This module loads SymPy, so it is imported on first use. Its caller says how expressions are built.
"""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Iterable
from functools import partial, reduce
from typing import Any, NoReturn, TypeVar

import sympy
from sympy.codegen import cfunctions

from .. import _core
from .._errors import ProgramError
from .origins import from_pystencils
from .regrouped import Widener

Node = TypeVar("Node")
Result = TypeVar("Result")


class _SmoothCast(sympy.Function):  # type: ignore[misc]
    def fdiff(self, argindex: int = 1) -> Any:
        return sympy.S.One


class f32(_SmoothCast):
    is_real = True


class f64(_SmoothCast):
    is_real = True


class c64(_SmoothCast):
    pass


class c128(_SmoothCast):
    pass


_SAME = [
    "exp",
    "log",
    "erf",
    "erfc",
    "floor",
    "sin",
    "cos",
    "tan",
    "asin",
    "acos",
    "atan",
    "atan2",
    "sinh",
    "cosh",
    "tanh",
    "asinh",
    "acosh",
    "atanh",
]
_FUNCTIONS: dict[str, Any] = {
    **{name: getattr(sympy, name) for name in _SAME},
    **{
        name: getattr(cfunctions, name)
        for name in ("exp2", "expm1", "log2", "log10", "log1p", "hypot", "fma")
    },
    "abs": sympy.Abs,
    "sign": sympy.sign,
    "real": sympy.re,
    "imag": sympy.im,
    "conj": sympy.conjugate,
    "angle": sympy.arg,
    "ceil": sympy.ceiling,
    "cbrt": cfunctions.Cbrt,
    "%": sympy.Mod,
    "min": sympy.Min,
    "max": sympy.Max,
    "<": sympy.Lt,
    "<=": sympy.Le,
    ">": sympy.Gt,
    ">=": sympy.Ge,
    "==": sympy.Eq,
    "!=": sympy.Ne,
    "and": sympy.And,
    "or": sympy.Or,
    "not": sympy.Not,
}
# SymPy knows nothing of these, but sees their arguments. It takes the casts to floats for smooth.
_FUNCTIONS |= {
    name: sympy.Function(name, real=True)
    for name in (
        *("//", "trunc", "round", "copysign", "bool", "i8", "i16", "i32", "i64", "u8", "u16", "u32", "u64"),
        *("bit_and", "bit_or", "bit_xor", "bit_not", "shift_left", "shift_right"),
        *("popcount", "leading_zeros", "trailing_zeros", "isnan", "isinf", "isfinite", "fmin", "fmax"),
    )
} | {"f32": f32, "f64": f64, "c64": c64, "c128": c128}
_NAMES = {function: name for name, function in _FUNCTIONS.items()}


def _negation(condition: Any) -> Any:
    """SymPy would turn `not x < 0` into `x >= 0`, which differs for a NaN."""
    if isinstance(condition, sympy.And | sympy.Or):
        return (sympy.Or if condition.func is sympy.And else sympy.And)(*map(_negation, condition.args))
    sides = condition.args if isinstance(condition, sympy.Lt | sympy.Le | sympy.Gt | sympy.Ge) else ()
    return sympy.Or(~condition, *(_equality(sympy.Ne, side, side) for side in sides))


def _equality(relation: Any, a: Any, b: Any) -> Any:
    """`x != x` is a test for NaN, which SymPy would take for false."""
    return relation(_FUNCTIONS["isnan"](a), 0) if a == b and a.free_symbols else relation(a, b)


_TO_SYMPY: dict[str, Callable[..., Any]] = {
    **_FUNCTIONS,
    "not": _negation,
    "==": partial(_equality, sympy.Eq),
    "!=": partial(_equality, sympy.Ne),
    "+": sympy.Add,
    "-": operator.sub,
    "*": operator.mul,
    "/": operator.truediv,
    "pow": operator.pow,
    "neg": operator.neg,
    "sqrt": sympy.sqrt,
    "complex": lambda re, im: re + sympy.I * im,
    "clamp": lambda x, low, high: sympy.Min(sympy.Max(x, low), high),
    "select": lambda condition, a, b: sympy.Piecewise((a, condition), (b, True)),
}


# With these, the last bit of an operand can change the result by much.
_STEPWISE = (
    *(sympy.floor, sympy.ceiling, sympy.sign, sympy.Heaviside, sympy.Mod, sympy.Rel),
    *(
        _FUNCTIONS[name]
        for name in ("//", "trunc", "round", "i8", "i16", "i32", "i64", "u8", "u16", "u32", "u64")
    ),
)


def _fold(
    root: Node, parts: Callable[[Node], Iterable[Node]], make: Callable[[Node, list[Result]], Result]
) -> Result:
    """Visits each node once, and without recursion: sums of thousands of terms are common."""
    done: dict[int, Result] = {}
    stack = [root]
    while stack:
        node = stack[-1]
        waiting = [part for part in parts(node) if id(part) not in done]
        stack.extend(waiting)
        if not waiting and id(stack.pop()) not in done:
            done[id(node)] = make(node, [done[id(part)] for part in parts(node)])
    return done[id(root)]


class Leaf(sympy.Symbol):  # type: ignore[misc]
    """An access, a parameter or another part that has no operands, as a symbol."""

    __slots__ = ("expr", "identity")

    def __new__(cls, expr: Any) -> Leaf:
        kind = "complex" if expr._core.is_complex() else "real"
        leaf: Leaf = sympy.Symbol.__xnew__(cls, repr(expr), **{kind: True})
        leaf.expr = expr
        # It tells apart two that print alike, as those do that are too long to print in full.
        leaf.identity = str(expr.uses) + (str(id(expr)) if "(...)" in leaf.name else "")
        return leaf

    def _hashable_content(self) -> tuple[Any, ...]:
        return (*super()._hashable_content(), self.identity)

    def __getnewargs_ex__(self) -> tuple[tuple[Any], dict[str, Any]]:
        return (self.expr,), {}

    def __deepcopy__(self, memo: object) -> Leaf:
        return self


class _OffsetError(ProgramError, TypeError):
    pass


def _refuse_offset(expression: Any, offset: object) -> NoReturn:
    if not expression.has(Leaf):
        raise TypeError(f"'{type(expression).__name__}' object is not subscriptable")
    raise _OffsetError(
        f"{expression} is SymPy's, since it has a SymPy symbol or function, and so it takes no offset; "
        "move the fields, as in a * u[1], or make it ours first, as in sc.Let('g', a * u)[1]"
    )


# `(a * u)[1]` asks SymPy's product for an item, so only that class can say what to write in its place.
for _kind in sympy.Add, sympy.Mul, sympy.Pow, sympy.Function, Leaf:
    _kind.__getitem__, _kind._iterable = _refuse_offset, False


def _number(value: _core.Expr, exact: bool) -> Any:
    text, rounded = value.text(), value.number()
    if text in ("true", "false"):
        return sympy.Integer(text == "true")
    if "/" in text or text.lstrip("-").isdigit() or (exact and math.isfinite(rounded or 0)):
        return sympy.Rational(text)
    return sympy.Float(rounded)


def _operand(name: str, place: int, value: Any) -> Any:
    """The language takes numbers for conditions and conditions for numbers. SymPy does neither."""
    if name in ("and", "or", "not") or (name == "select" and place == 0):
        return sympy.Ne(value, 0) if isinstance(value, sympy.Expr) else value
    return value if isinstance(value, sympy.Expr) else sympy.Piecewise((1, value), (0, True))


def to_sympy(expr: _core.Expr, access: Callable[[_core.Expr, list[tuple[str, str]]], object]) -> Any:
    """`access(part, uses)` makes what a `Leaf` holds."""
    done: list[Any] = []
    for name, operands, value, uses in _core.operations(expr):
        if value is None:
            done.append(_TO_SYMPY[name](*(_operand(name, i, done[at]) for i, at in enumerate(operands))))
        else:
            done.append(Leaf(access(value, uses)) if name == "leaf" else _number(value, name == "weight"))
    return done[-1]


def translate(
    value: Any,
    number: Callable[[float], Result],
    symbol: Callable[[Any], Result],
    apply: Callable[..., Result],
    to_float: bool = False,
) -> Result:
    """Builds a SymPy expression again from numbers, symbols and the language's operations, by name.

    `symbol` also gets the nodes that pystencils adds. With `to_float`, the value is to be stored as a float.
    """
    # SymPy writes a / b as a * b^-1, which would round twice. So b is kept, by the id of its power.
    divisors: dict[int, Result] = {}

    def power(node: Any, base: Result, exponent: Result) -> Result:
        if not (node.exp.is_Rational and node.exp.q <= 2):
            return apply("pow", base, exponent)
        root = base if node.exp.q == 1 else apply("sqrt", base)
        whole = root if abs(node.exp.p) == 1 else apply("pow", root, abs(int(node.exp.p)))
        if node.exp.p >= 0:
            return whole
        divisors[id(node)] = whole
        return apply("/", 1, whole)

    def product(node: Any, factors: list[Result]) -> Result:
        above = [own for part, own in zip(node.args, factors, strict=True) if id(part) not in divisors]
        below = [divisors[id(part)] for part in node.args if id(part) in divisors]
        top = reduce(partial(apply, "*"), above) if above else number(1)
        return apply("/", top, reduce(partial(apply, "*"), below)) if below else top

    def divided(node: Any, own: Result) -> Result:
        """SymPy holds n / 49 as 1/49 times n, which in floats is below 1 for n = 49."""
        if not isinstance(node, sympy.Add | sympy.Mul):
            return own
        terms = [term.as_coeff_Mul(rational=True) for term in sympy.Add.make_args(node)]
        below = math.lcm(*(factor.q for factor, _ in terms))
        if below.bit_count() == 1 or below > 2**24:
            return own
        # The factors are floats, so that integers do not wrap around.
        above = [
            apply("*", number(float(factor * below)), translate(rest, number, symbol, apply, to_float=True))
            for factor, rest in terms
        ]
        return apply("/", reduce(partial(apply, "+"), above), below)

    def convert(node: Any, operands: list[Any]) -> Any:
        if isinstance(node, _STEPWISE):
            operands = list(map(divided, node.args, operands))
        if isinstance(node, sympy.Derivative | sympy.Subs):
            raise ProgramError(
                f"SymPy has left a derivative open, which the language cannot compute: {node}; for a finite "
                "difference along an axis, write sc.diff(u, axis, spacing=h) or sc.laplacian(u)"
            )
        if isinstance(node, Leaf):
            return node.expr
        if node.is_Symbol or from_pystencils(node):
            return symbol(node)
        if node.is_Rational:
            return number(int(node.p)) if node.q == 1 else apply("/", int(node.p), int(node.q))
        if node.is_Number or node.is_NumberSymbol:
            return number(float(node))
        if node in (sympy.true, sympy.false):
            return number(bool(node))
        if node.is_Add:
            return reduce(partial(apply, "+"), operands)
        if node.is_Mul:
            return product(node, operands)
        if node.is_Pow:
            return power(node, *operands)
        if isinstance(node, sympy.functions.elementary.piecewise.ExprCondPair):
            return operands
        if isinstance(node, sympy.Piecewise):
            ends = node.args[-1].cond == sympy.true
            otherwise = operands.pop()[0] if ends else number(math.nan)
            return reduce(
                lambda rest, pair: apply("select", pair[1], pair[0], rest), reversed(operands), otherwise
            )
        if node is sympy.I:
            return apply("complex", 0, 1)
        if isinstance(node, sympy.Heaviside):
            return apply("select", operands[0] == 0, operands[1], apply("select", operands[0] > 0, 1, 0))
        if isinstance(node, sympy.ITE):
            return apply("select", *operands)
        if isinstance(node, sympy.UnevaluatedExpr):
            return operands[0]
        name = _NAMES.get(node.func)
        if name in ("min", "max", "and", "or"):
            return reduce(partial(apply, name), operands)
        if name is None:
            raise ProgramError(f"SymPy's {node.func.__name__} has no counterpart in the language: {node}")
        return apply(name, *operands)

    def parts(node: Any) -> Any:
        whole = isinstance(node, sympy.Derivative | sympy.Subs | sympy.Indexed) or from_pystencils(node)
        return () if whole else node.args

    widener = Widener(convert, apply)
    result: Result = _fold(value, parts, widener.convert)
    if to_float and value.args:
        result = widener.as_float(value)
    return result
