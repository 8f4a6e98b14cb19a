"""Expressions from SymPy's and pystencils' objects. The modules that do the work load SymPy, so they wait."""

from __future__ import annotations

from typing import Any

from .declarations import Field, Param
from .expr import CONVERTERS, Expr, apply, as_expr, is_sympy
from .origins import from_pystencils


def from_sympy(value: Any, names: dict[Any, Expr], to_float: bool = False) -> Expr:
    """`names` says what symbols stand for. It gains a parameter for each that it lacks."""
    from .pystencils_terms import Terms
    from .symbolic import translate

    def named(symbol: Any) -> Expr:
        if from_pystencils(symbol):
            return Terms(names).leaf(symbol)  # type: ignore[no-any-return]
        return names.setdefault(symbol, Param(symbol.name, "i64" if symbol.is_integer else None))

    return translate(value, as_expr, named, apply, to_float)


def field_from_pystencils(field: Any, names: dict[Any, Expr]) -> Field:
    from .pystencils_terms import Terms

    return Terms(names).field(field)  # type: ignore[no-any-return]


def _converted(value: Any) -> Expr | None:
    if is_sympy(value):
        return from_sympy(value, {})
    return field_from_pystencils(value, {}) if from_pystencils(value, "Field") else None


CONVERTERS.append(_converted)
