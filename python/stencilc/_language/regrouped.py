"""Keeps the integers that SymPy has regrouped from wrapping around.

SymPy knows no types, so it turns `a * k * k` into `a * k**2` and `a + k + j` into `j + k + a`, although the
integers met only the float `a`. This module loads SymPy, so it is imported on first use.
"""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

import sympy
from sympy.functions.elementary.piecewise import ExprCondPair

POLYNOMIAL = (sympy.Add, sympy.Mul, sympy.Pow)
# SymPy also moves products into these. They give the same in floats as in integers.
_PASSED = (sympy.Mul, sympy.Pow, sympy.Abs, sympy.Min, sympy.Max, sympy.Piecewise)
# SymPy moves nothing into these, so their operands are as the user wrote them.
_CASTS = ("f32", "f64", "c64", "c128")


def is_integer(expr: Any) -> bool:
    return expr._core.value_type() not in ("f32", "f64", "float")


def variables_of(node: Any) -> list[Any]:
    """What a polynomial is made of."""
    if isinstance(node, POLYNOMIAL):
        return list(dict.fromkeys(part for arg in node.args for part in variables_of(arg)))
    return [] if node.is_Number else [node]


def _is_linear(node: Any) -> bool:
    if isinstance(node, sympy.Mul) and sum(not arg.is_Number for arg in node.args) > 1:
        return False
    return all(map(_is_linear, node.args)) if isinstance(node, sympy.Add | sympy.Mul) else not node.is_Pow


class Widener:
    """Follows a translation from the leaves up. `build` makes a node's expression from those of its parts."""

    def __init__(self, build: Callable[[Any, list[Any]], Any], apply: Callable[..., Any]) -> None:
        self._build, self._apply = build, apply
        # By the ids of SymPy's nodes.
        self._values: dict[int, Any] = {}
        self._integers: set[int] = set()

    def convert(self, node: Any, operands: list[Any]) -> Any:
        """As `build`, but integers become floats early if they are about to."""
        value = self._build(node, list(operands))
        whole = [id(arg) in self._integers for arg in node.args[: len(operands)]]
        if isinstance(node, ExprCondPair):
            integer = whole[0]
        else:
            integer = (all(whole) or not isinstance(node, POLYNOMIAL)) and is_integer(value)
            if operands and not (integer and all(whole)):
                value = self._among_floats(node, operands, value)
        self._values[id(node)] = value
        if integer:
            self._integers.add(id(node))
        return value

    def as_float(self, node: Any, wide: bool = False) -> Any:
        """A converted node, with its integers in f64 if `wide`, and else in the statement's float type."""
        if node.is_Number or not self._is_whole(node):
            return self._values[id(node)]
        if isinstance(node, ExprCondPair):
            return [self.as_float(node.expr, wide), self._values[id(node.cond)]]
        if isinstance(node, _PASSED):
            return self._build(node, [self.as_float(arg, wide) for arg in node.args])
        return self._sum(node, wide) if node.is_Add else self._cast(self._values[id(node)], wide)

    def _is_whole(self, node: Any) -> bool:
        """Whether it is an integer, or a division by the power of one."""
        if isinstance(node, sympy.Pow) and node.exp.is_Integer:
            node = node.base
        return id(node) in self._integers

    def _among_floats(self, node: Any, operands: list[Any], value: Any) -> Any:
        whole = [arg for arg in node.args if self._is_whole(arg)]
        is_compound = any(isinstance(arg, (sympy.Add, ExprCondPair, *_PASSED)) for arg in whole)
        may_wrap = is_compound or (len(whole) > 1 and isinstance(node, POLYNOMIAL))
        if not may_wrap or node.func.__name__ in _CASTS:
            return value
        parts = operands if isinstance(node, sympy.Rel) else [value]
        wide = any(part._core.value_type() == "f64" for part in parts)
        terms = [arg for arg in whole if id(arg) in self._integers]
        if not node.is_Add or len(terms) < 2:
            return self._build(node, [self.as_float(arg, wide) for arg in node.args])
        others = [self.as_float(arg, wide) for arg in node.args if id(arg) not in self._integers]
        return self._build(node, [self._sum(sympy.Add(*terms, evaluate=False), wide), *others])

    def _sum(self, node: Any, wide: bool) -> Any:
        """Terms that cancel need all their digits, so a sum is taken in 64-bit integers if it fits."""

        def in_64_bits(own: Any) -> Any:
            return self._apply("i64", own) if own._core.value_type() in ("i32", "u32") else own

        exact = self._cast(self._polynomial(node, in_64_bits), wide)
        if _is_linear(node):
            return exact
        rounded = self._polynomial(node, functools.partial(self._cast, wide=wide))
        return self._apply("select", abs(rounded) < 2.0**62, exact, rounded)

    def _polynomial(self, node: Any, variable: Callable[[Any], Any]) -> Any:
        if isinstance(node, POLYNOMIAL):
            return self._build(node, [self._polynomial(arg, variable) for arg in node.args])
        return self._values[id(node)] if node.is_Number else variable(self._values[id(node)])

    def _cast(self, value: Any, wide: bool) -> Any:
        return self._apply("f64", value) if wide else self._apply("*", 1.0, value)
