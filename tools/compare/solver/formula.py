"""Evaluates an expression of the stencil language in any library's terms.

A checked program prints its expressions in a form that Python can parse, so their trees are those of `ast`.
"""

import ast
import functools
import operator
from collections.abc import Callable, Mapping
from typing import Any

Offset = tuple[int, ...]
Operations = Mapping[str, Callable[..., Any]]

# Keyed by the names of `ast`'s operators. A library adds select, min, max and sqrt.
ARITHMETIC: Operations = {
    "Add": operator.add,
    "Sub": operator.sub,
    "Mult": operator.mul,
    "Div": operator.truediv,
    "USub": operator.neg,
    "Gt": operator.gt,
}


def parse(text: str) -> ast.expr:
    return ast.parse(text.replace("^", "**"), mode="eval").body


def _moved(offset: Offset, by: ast.expr | None) -> Offset:
    assert by is not None
    return tuple(a + b for a, b in zip(offset, ast.literal_eval(by), strict=True))


def evaluator(
    rank: int, lets: Mapping[str, ast.expr], read: Callable[[str, Offset], Any], operations: Operations
) -> Callable[[ast.expr], Any]:
    """Numbers stay Python's floats. A let is evaluated once for each offset."""

    def apply(name: str, *operands: Any) -> Any:
        constant = name in ARITHMETIC and all(isinstance(operand, float) for operand in operands)
        return (ARITHMETIC if constant else operations)[name](*operands)

    def weighted_sum(operand: ast.expr, taps: ast.Dict, offset: Offset) -> Any:
        """Taps whose weights differ at most in sign share a product, as in code written by hand."""
        rings: dict[float, tuple[float, Any]] = {}
        for tap, written in zip(taps.keys, taps.values, strict=True):
            weight, term = value(written, offset), value(operand, _moved(offset, tap))
            if abs(weight) in rings:
                first, ring = rings[abs(weight)]
                weight, term = first, apply("Add" if weight == first else "Sub", ring, term)
            rings[abs(weight)] = weight, term
        products = [ring if weight == 1 else apply("Mult", weight, ring) for weight, ring in rings.values()]
        return functools.reduce(functools.partial(apply, "Add"), products)

    @functools.cache
    def value(node: ast.expr, offset: Offset) -> Any:
        match node:
            case ast.Constant(int() | float() as number):
                return float(number)
            case ast.Name(name):
                return value(lets[name], offset) if name in lets else read(name, offset)
            case ast.Subscript(operand, by):
                return value(operand, _moved(offset, by))
            case ast.BinOp(base, ast.Pow(), ast.Constant(2)):
                return apply("Mult", value(base, offset), value(base, offset))
            case ast.BinOp(left, sign, right):
                return apply(type(sign).__name__, value(left, offset), value(right, offset))
            case ast.Compare(left, [relation], [right]):
                return apply(type(relation).__name__, value(left, offset), value(right, offset))
            case ast.UnaryOp(prefix, operand):
                return apply(type(prefix).__name__, value(operand, offset))
            case ast.Call(ast.Name("correlate"), [operand, ast.Dict() as taps]):
                return weighted_sum(operand, taps, offset)
            case ast.Call(ast.Name(name), arguments):
                return apply(name, *(value(argument, offset) for argument in arguments))
        raise ValueError(f"the comparison cannot translate {ast.unparse(node)}")

    return lambda node: value(node, (0,) * rank)


def reads(rank: int, lets: Mapping[str, ast.expr], node: ast.expr) -> dict[str, int]:
    """Each field that an expression reads, with its largest offset along any axis."""
    reach: dict[str, int] = {}

    def note(name: str, offset: Offset) -> None:
        reach[name] = max(reach.get(name, 0), *map(abs, offset))

    ignored = dict.fromkeys([*ARITHMETIC, "select", "min", "max", "sqrt"], lambda *_: None)
    evaluator(rank, lets, note, ignored)(node)
    return reach
