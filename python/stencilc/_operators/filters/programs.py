"""Turns chains of window filters into one program, with SciPy's order of operations and its rounding."""

from __future__ import annotations

import functools
import itertools
import math
import operator
from collections.abc import Callable, Sequence
from typing import Literal, NamedTuple

import numpy as np

from ..._language import functions as language
from ..._language.expr import Expr, Field, Param, as_expr
from ..._language.program import Constant, Statement, assign, boundary
from ..._lazy.overlaps import Overlap
from ..._runtime.compile import compile
from ..._runtime.kernel import Kernel

EPSILON = float(np.finfo(np.float64).eps)
_ZERO = Param("zero", "f64", 0)


class Pass(NamedTuple):
    """One window over all axes. "line" is a sum along one axis."""

    kind: Literal["sum", "line", "mean", "min", "max"]
    shape: tuple[int, ...]
    center: tuple[int, ...]
    borders: tuple[str, ...]
    weights: tuple[float, ...]  # In C order. Empty if they come at run time.
    symmetry: int = 0  # Of a line whose weights come at run time: 1, -1 for antisymmetric, or 0.

    def offsets(self) -> list[tuple[int, ...]]:
        return list(
            itertools.product(*(range(-c, n - c) for n, c in zip(self.shape, self.center, strict=True)))
        )


# Each pass of a chain reads the one before it. The chains' results are added up.
Chains = tuple[tuple[Pass, ...], ...]


def overlaps(chains: Chains, rank: int) -> list[Overlap]:
    """What a chunk needs of its neighbours. No filter has more than one pass that is wide along an axis."""
    found = [Overlap()] * rank
    for window in itertools.chain.from_iterable(chains):
        for axis, (size, center) in enumerate(zip(window.shape, window.center, strict=True)):
            if size > 1:
                found[axis] = Overlap.under(window.borders[axis], center, size - 1 - center)
    return found


def _pairwise(join: Callable[[Expr, Expr], Expr], terms: Sequence[Expr]) -> Expr:
    half = len(terms) // 2
    return join(_pairwise(join, terms[:half]), _pairwise(join, terms[half:])) if half else terms[0]


def symmetry_of(weights: tuple[float, ...]) -> int:
    """By SciPy's test."""
    for sign in (1, -1) if len(weights) % 2 else ():
        if not any(abs(weights[i] - sign * weights[-1 - i]) > EPSILON for i in range(len(weights) // 2)):
            return sign
    return 0


def line_order(size: int, symmetry: int) -> list[int]:
    """SciPy starts in the middle and takes pairs of cells from the ends inwards, or starts at the last."""
    first = size // 2 if symmetry else size - 1
    return [first, *range(first)]


def _paired(symmetry: int, low: Expr, high: Expr) -> Expr:
    return low + high if symmetry > 0 else low - high if symmetry else low


def _line(window: Pass, x: Expr, table: Param) -> Expr:
    cells = [x[offset] for offset in window.offsets()]
    first, *rest = line_order(len(cells), window.symmetry)
    terms = (_paired(window.symmetry, cells[i], cells[-1 - i]) * table(i) for i in rest)
    return sum(terms, cells[first] * table(first))


def _combine(window: Pass, x: Expr, name: str) -> Expr:
    """`name` is that of the weights, if they come at run time."""
    if window.kind in ("min", "max"):
        cells = [x[offset] for offset, used in zip(window.offsets(), window.weights, strict=True) if used]
        return _pairwise(language.min if window.kind == "min" else language.max, cells)
    if window.kind == "line":
        return _line(window, x, Param(name, "f64", shape=math.prod(window.shape)))
    table = (
        np.reshape(window.weights, window.shape) if window.weights else Param(name, "f64", shape=window.shape)
    )
    # SciPy's sum starts from 0, and so is never -0. The language would drop a literal 0.
    total = language.correlate(x, table, window.center) + _ZERO
    return total / len(window.weights) if window.kind == "mean" else total


def _stored(value: Expr, source: str, result: str) -> Expr:
    """As C converts: fractions are cut off, and integers wrap."""
    if source[0] != "f" or result[0] == "f":
        return language.cast(result, value if result != "bool" else language.u8(value))
    whole = language.i64(value)
    if result == "u64":
        return language.select(value < 0, language.u64(whole), language.u64(value))
    return _stored(whole, "i64", result)


@functools.lru_cache(maxsize=256)
def chains_kernel(
    chains: Chains, source: str, result: str, work: str, widen: bool, rank: int, target: str
) -> Kernel:
    """`widen` says that the constant border needs the type `work`."""
    statements: list[Statement] = []
    numbers = itertools.count()
    x = Field("input", source, rank)
    first = next((window.borders for chain in chains for window in chain[:1]), ())
    direct = not widen and all(chain[0].borders == first for chain in chains if chain)

    def bordered(field: Field, borders: tuple[str, ...]) -> Statement:
        fill = Constant(Param("input_fill", source) if field is x else Param("fill", work))
        return boundary(field, *(fill if mode == "constant" else mode for mode in borders))

    if direct and first:
        statements.append(bordered(x, first))
    results = []
    for chain in chains:
        value = as_expr(x)
        for window in chain:
            number = next(numbers)
            value = language.cast(work, value)
            if window is not chain[0] or not direct:
                temp = Field(f"pass{number}", work, rank, temp=True)
                statements += [bordered(temp, window.borders), assign(temp, value)]
                value = temp
            value = _stored(language.cast(work, _combine(window, value, f"weights{number}")), work, result)
        if not chain:
            value = value != 0 if result == "bool" else _stored(value, source, result)
        results.append(value)
    total = functools.reduce(operator.or_ if result == "bool" else operator.add, results)
    statements.append(assign(Field("output", result, rank), total))
    return compile(statements, target, math="exact")


@functools.lru_cache(maxsize=64)
def stage_kernel(
    source: str, borders: tuple[str, ...], axis: int, count: int, symmetry: int, target: str
) -> Kernel:
    """Adds `count` terms of a line to `total`. The origins of `low` and `high` say where they start."""
    rank = len(borders)
    low, high, total = Field("low", source, rank), Field("high", source, rank), Field("total", "f64", rank)
    table, fill = Param("weights", "f64", shape=count), Constant(Param("fill", source, 0))

    def cell(field: Field, distance: int) -> Expr:
        return language.f64(field[[distance * (each == axis) for each in range(rank)]])

    terms = (_paired(symmetry, cell(low, i), cell(high, -i)) * table(i) for i in range(count))
    modes = [fill if mode == "constant" else mode for mode in borders]
    statements = [boundary(low, *modes), boundary(high, *modes), assign(total, sum(terms, as_expr(total)))]
    return compile(statements, target, math="exact")
