"""Turns chains of window filters into one program, with SciPy's rounding between them."""

from __future__ import annotations

import functools
import itertools
import math
import operator
from collections.abc import Callable, Sequence
from typing import Any, Literal, NamedTuple

import numpy as np

from . import _functions as language
from ._compile import compile
from ._context import default_context
from ._expr import Expr, Field, Param, as_expr
from ._kernel import Kernel
from ._lazy import Overlap
from ._lending import Loans
from ._program import Constant, Statement, assign, boundary
from ._results import device_of, empty_like, target_for
from ._types import DTYPES, dtype_of, type_name

EPSILON = float(np.finfo(np.float64).eps)
# A GPU takes parameter tables up to a few thousand entries.
_MOST_RUNTIME_WEIGHTS = 512


class Pass(NamedTuple):
    """One window over all axes. "line" is a sum along one axis."""

    kind: Literal["sum", "line", "mean", "min", "max"]
    shape: tuple[int, ...]
    center: tuple[int, ...]
    borders: tuple[str, ...]
    weights: tuple[float, ...]  # In C order. Empty if they come at run time.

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


def _line_in_order(cells: list[Expr], weights: tuple[float, ...]) -> Expr:
    """Adds as SciPy does, so that a result close to a whole number is cut to the same integer."""
    half = len(weights) // 2
    for sign, join in ((1, operator.add), (-1, operator.sub)):
        if len(weights) % 2 and all(abs(weights[i] - sign * weights[-1 - i]) <= EPSILON for i in range(half)):
            return sum(
                (join(cells[i], cells[-1 - i]) * weights[i] for i in range(half)), cells[half] * weights[half]
            )
    return sum(
        (cell * weight for cell, weight in zip(cells[:-1], weights, strict=False)), cells[-1] * weights[-1]
    )


def _combine(window: Pass, x: Expr, table: Param | None, to_integer: bool) -> Expr:
    if table is not None:
        return language.correlate(x, table, window.center)
    if window.kind == "line" and to_integer:
        return _line_in_order([x[offset] for offset in window.offsets()], window.weights)
    if window.kind in ("min", "max"):
        cells = [x[offset] for offset, used in zip(window.offsets(), window.weights, strict=True) if used]
        return _pairwise(language.min if window.kind == "min" else language.max, cells)
    total = language.correlate(x, np.reshape(window.weights, window.shape), window.center)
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
def _kernel(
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
        value, held = as_expr(x), source
        for window in chain:
            number = next(numbers)
            value = language.cast(work, value)
            if window is not chain[0] or not direct:
                temp = Field(f"pass{number}", work, rank, temp=True)
                statements += [bordered(temp, window.borders), assign(temp, value)]
                value = temp
            table = None if window.weights else Param(f"weights{number}", work, shape=window.shape)
            value = _stored(
                language.cast(work, _combine(window, value, table, result[0] != "f")), work, result
            )
            held = result
        results.append(value if held == result else _stored(value, held, result))
    total = functools.reduce(operator.or_ if result == "bool" else operator.add, results)
    statements.append(assign(Field("output", result, rank), total))
    return compile(statements, target, math="reproducible" if result[0] == "f" else "exact")


def _holds(name: str, value: float) -> bool:
    """Whether a type has this very number."""
    with np.errstate(all="ignore"):
        return bool(float(np.array(value).astype(DTYPES[name])) == value) or (
            name[0] == "f" and math.isnan(value)
        )


def run(x: Any, output: Any, chains: Chains, cval: float) -> None:
    """Filters one real array into another, which may overlap it."""
    context = default_context()
    loans = Loans(context, device_of(x), None, [output, x])
    read, written = loans.view("input", x), loans.view("output", output)
    if read.overlaps(written):
        copy = empty_like(x, dtype_of(x.dtype), context)
        loans.view("input", copy).copy_from(read, loans.stream, context._core)
        loans.finish()
        return run(copy, output, chains, cval)

    source, result = read.type, written.type
    windows = [window for chain in chains for window in chain]
    constant = any("constant" in window.borders for window in windows)
    selects = all(window.kind in ("min", "max") for window in windows)
    work = "f32" if source == result == "f32" else "f64"
    if selects and source == result and (not constant or _holds(source, cval)):
        work = source
    widen = constant and source != work and not _holds(source, cval)

    arguments: dict[str, Any] = {"input": x, "output": output}
    numbers = itertools.count()

    def lifted(window: Pass) -> Pass:
        """Dense real weights come at run time, so that one kernel serves all of their size."""
        name = f"weights{next(numbers)}"
        weights = window.weights
        plain = all(weight.is_integer() for weight in weights) or not all(weights)
        if result[0] != "f" or plain or len(weights) > _MOST_RUNTIME_WEIGHTS:
            return window
        arguments[name] = np.reshape(weights, window.shape)
        return window._replace(weights=())

    own = tuple(tuple(map(lifted, chain)) for chain in chains)
    kernel = _kernel(own, source, result, work, widen, len(read.shape), target_for(x))
    for name, kind in (("fill", work), ("input_fill", source)):
        if name in kernel._names:
            arguments[name] = cval if type_name(kind)[0] == "f" else int(cval)
    kernel(arguments)
    return None
