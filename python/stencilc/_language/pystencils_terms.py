"""What pystencils 1 and 2 add to SymPy's expressions: fields, typed symbols, casts and C's integer functions.

Classes are told by their names, so pystencils is never imported. This module loads SymPy, so it is imported
on first use. Its caller says how expressions are built.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable
from typing import Any

import sympy

from .. import _core
from .._errors import ProgramError
from .._types import DTYPES
from .declarations import Field, Param
from .expr import Expr, apply, as_expr
from .origins import from_pystencils
from .symbolic import translate

_RENAMED = {
    "bitwise_and": "bit_and",
    "bitwise_or": "bit_or",
    "bitwise_xor": "bit_xor",
    "bit_shift_left": "shift_left",
    "bit_shift_right": "shift_right",
    "fast_division": "/",
    "fast_sqrt": "sqrt",
    "DivFunc": "/",
}
_ADVICE = {
    "Diff": "discretise it first, or write sc.diff",
    "Advection": "discretise it first, or write sc.diff",
    "Diffusion": "discretise it first, or write sc.laplacian",
    "Transient": "discretise it first, or write sc.next",
    "RNGBase": "write sc.uniform or sc.normal",
    "Flowgraph": "pass assignments",
    "FlowgraphNode": "pass assignments",
    "Operator": "pass assignments",
    "Kernel": "pass the assignments that it was made from",
    "KernelFunction": "pass the assignments that it was made from",
    "KernelWrapper": "pass the assignments that it was made from",
}


def lacking(what: str, advice: str = "") -> ProgramError:
    return ProgramError(f"pystencils' {what} has no counterpart in stencilc" + (advice and f"; {advice}"))


def refusal(item: object) -> ProgramError:
    advice = next((text for name, text in _ADVICE.items() if from_pystencils(item, name)), "")
    return lacking(type(item).__name__, advice)


def is_access(node: object) -> bool:
    return from_pystencils(node, "Access")


def parts_of(roots: Iterable[Any]) -> list[Any]:
    """Every node of some expressions, and of the offsets and indices of their accesses."""
    found: dict[int, Any] = {}
    pending = list(roots)
    while pending:
        node = pending.pop()
        if isinstance(node, sympy.Basic) and id(node) not in found:
            found[id(node)] = node
            pending += (*node.offsets, *node.index) if is_access(node) else node.args
    return list(found.values())


def fixed(values: Iterable[Any]) -> tuple[int, ...] | None:
    """The values, if all are whole numbers."""
    own = [sympy.sympify(value) for value in values]
    return tuple(map(int, own)) if all(value.is_Integer for value in own) else None


def scalar_type(dtype: Any) -> str | None:
    """The types that pystencils leaves to a kernel's options take their defaults."""
    if from_pystencils(dtype, "DynamicType"):
        return "i64" if dtype.name == "INDEX_TYPE" else "f64"
    if not from_pystencils(dtype, "PsScalarType", "BasicType") or dtype.numpy_dtype is None:
        return None
    return next((name for name, own in DTYPES.items() if own == dtype.numpy_dtype), None)


def type_of(dtype: Any, owner: object) -> str:
    if name := scalar_type(dtype):
        return name
    raise lacking(f"type {dtype} of '{owner}'")


class Terms:
    """Translates expressions. `symbols` says what symbols and fields stand for, and gains the new ones."""

    def __init__(self, symbols: dict[Any, Any]) -> None:
        self.symbols = symbols
        # Within a rule: its subexpressions, its fields, and the type of its symbols that have none.
        self.lets: dict[str, Any] = {}
        self.fields: dict[str, Any] = {}
        self.float_type: str | None = None

    def expr(self, value: Any) -> Any:
        def apply_as_c(op: str, *operands: Any) -> Any:
            # As in C, these two pass over a NaN.
            return apply({"min": "fmin", "max": "fmax"}.get(op, op), *operands)

        return translate(sympy.sympify(value), as_expr, self.leaf, apply_as_c)

    def cast(self, dtype: str, value: Any) -> Any:
        return Expr(_core.cast(dtype, value._core), (value,))

    def field(self, field: Any, indices: Iterable[tuple[Any, ...]] = ()) -> Any:
        """Where pystencils leaves the number of components open, the `indices` in use give it."""
        if not from_pystencils(field, "Field"):
            raise refusal(field)
        if field in self.symbols:
            return self.symbols[field]
        if field.field_type.name in ("INDEXED", "BUFFER"):
            advice = "write sc.over(cells, ...)" if field.field_type.name == "INDEXED" else ""
            raise lacking(f"{field.field_type.name} field '{field.name}'", advice)
        dtype, rank = type_of(field.dtype, field.name), field.spatial_dimensions
        components = fixed(field.index_shape)
        if components is None:
            used = [index for index in map(fixed, indices) if index]
            if not used:
                raise ProgramError(f"the components of '{field.name}' are unknown; give it an index_shape")
            components = tuple(max(axis) + 1 for axis in zip(*used, strict=True))
        shape = fixed(field.spatial_shape) or ()
        self.symbols[field] = Field(
            field.name,
            dtype,
            rank,
            shape=shape,
            components=components,
            layout="f" if rank > 1 and field.layout[0] == rank - 1 else "c",
            strides=(shape and fixed(field.strides)) or (),
        )
        return self.symbols[field]

    def access(self, node: Any, guarded: bool = False) -> Any:
        """A `guarded` access may lie outside the array, where its value is not used."""
        value, offsets, index = self.field(node.field), fixed(node.offsets), fixed(node.index)
        if index is None:
            raise lacking(
                f"computed component {node.index} of '{node.field.name}'", "choose with a Piecewise"
            )
        if node.is_absolute_access:
            value = value.at(*map(self.expr, node.offsets))
        elif offsets is None or guarded:
            value = value.at(*(self._index(axis) + self.expr(each) for axis, each in enumerate(node.offsets)))
        else:
            value = value[offsets]
        return value(*index) if index else value

    def leaf(self, node: Any) -> Any:
        """A symbol, or any node of pystencils."""
        if is_access(node):
            return self.access(node)
        return self._symbol(node) if node.is_Symbol else self._function(node)

    def _index(self, axis: int) -> Any:
        return Expr(_core.index(axis))

    def _symbol(self, symbol: Any) -> Any:
        name, typed = symbol.name, from_pystencils(symbol)
        if name in self.lets:
            return self.lets[name]
        if symbol in self.symbols:
            return self.symbols[symbol]
        if typed and type(symbol).__name__ not in ("TypedSymbol", "FieldShapeSymbol"):
            raise refusal(symbol)
        if counter := re.fullmatch(r"ctr_(\d)", name):
            return self._index(int(counter[1]))
        if size := re.fullmatch(r"_size_(.+)_(\d)", name):
            return self._size(name, size[1], int(size[2]))
        if re.fullmatch(r"_stride_.+|_data_.+|sparse_idx", name):
            raise lacking(f"symbol {name}")
        dtype = type_of(symbol.dtype, name) if typed else "i64" if symbol.is_integer else self.float_type
        return self.symbols.setdefault(symbol, Param(name, dtype))

    def _size(self, symbol: str, name: str, axis: int) -> Any:
        if name not in self.fields:
            raise ProgramError(
                f"{symbol} is a size of '{name}', which no rule here uses; write sc.extent({axis})"
            )
        theirs, ours = self.fields[name], self.field(self.fields[name])
        if axis >= ours.rank:
            return as_expr(ours.components[axis - ours.rank])
        # The others have the grid's shape, and asking the grid keeps the statement a plain sweep.
        return ours.extent(axis) if theirs.field_type.name == "CUSTOM" else Expr(_core.extent(axis))

    def _function(self, node: Any) -> Any:
        name = type(node).__name__
        if name in ("TypeCast", "BoolCast", "CastFunc", "BooleanCastFunc"):
            return self.cast(type_of(node.dtype, node), self.expr(node.args[0]))
        if name == "ConditionalFieldAccess":
            access, outside, value = node.args
            return apply("select", self.expr(outside), self.expr(value), self.access(access, guarded=True))
        formula = self._formulas().get(name)
        if formula is None and name not in _RENAMED:
            raise refusal(node)
        operands = map(self.expr, node.args)
        return formula(*operands) if formula else apply(_RENAMED[name], *operands)

    def _formulas(self) -> dict[str, Callable[..., Any]]:

        def quotient(a: Any, b: Any) -> Any:
            """As in C, it rounds towards zero."""
            return apply("select", (a % b != 0) & ((a < 0) != (b < 0)), a // b + 1, a // b)

        def by_bit(place: Any, bits: Any, if_set: Any, if_clear: Any = 0) -> Any:
            return apply("select", apply("bit_and", apply("shift_right", bits, place), 1), if_set, if_clear)

        return {
            "AutoCast": lambda x: x,
            "fast_inv_sqrt": lambda x: 1 / apply("sqrt", x),
            "int_power_of_2": lambda x, *_: apply("shift_left", 1, x),
            "int_rem": lambda a, b: a - quotient(a, b) * b,
            "div_ceil": lambda a, b: quotient(a + b - 1, b),
            **dict.fromkeys(["int_div", "div_floor"], quotient),
            **dict.fromkeys(
                ["round_to_multiple_towards_zero", "modulo_floor"], lambda a, b: quotient(a, b) * b
            ),
            **dict.fromkeys(["ceil_to_multiple", "modulo_ceil"], lambda a, b: quotient(a + b - 1, b) * b),
            **dict.fromkeys(["bit_conditional", "flag_cond"], by_bit),
        }
