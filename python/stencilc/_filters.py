"""Turns chains of window filters into one program, with SciPy's order of operations and its rounding."""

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
from ._lending import Loans, needs_copy
from ._program import Constant, Statement, assign, boundary
from ._results import device_of, empty_like, target_for
from ._types import DTYPES, dtype_of

EPSILON = float(np.finfo(np.float64).eps)
# A GPU takes parameter tables up to a few thousand entries.
_MOST_RUNTIME_WEIGHTS = 512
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


def _symmetry(weights: tuple[float, ...]) -> int:
    """By SciPy's test."""
    for sign in (1, -1) if len(weights) % 2 else ():
        if not any(abs(weights[i] - sign * weights[-1 - i]) > EPSILON for i in range(len(weights) // 2)):
            return sign
    return 0


def _line(window: Pass, x: Expr, table: Param) -> Expr:
    """SciPy starts in the middle and takes pairs of cells from the ends inwards, or starts at the last."""
    cells = [x[offset] for offset in window.offsets()]
    if not window.symmetry:
        last = len(cells) - 1
        return sum((cells[i] * table(i) for i in range(last)), cells[last] * table(last))
    half, join = len(cells) // 2, operator.add if window.symmetry > 0 else operator.sub
    return sum((join(cells[i], cells[-1 - i]) * table(i) for i in range(half)), cells[half] * table(half))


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


def _holds(name: str, value: int | float) -> bool:
    """Whether a type has this very number."""
    if name[0] == "f":
        with np.errstate(all="ignore"):
            return math.isnan(value) or DTYPES[name].type(value).item() == value
    low, high = (0, 1) if name == "bool" else (np.iinfo(DTYPES[name]).min, np.iinfo(DTYPES[name]).max)
    return low <= value <= high and value == int(value)


def run(x: Any, output: Any, chains: Chains, cval: int | float) -> None:
    """Filters one real array into another, which may overlap it."""
    context = default_context()
    if needs_copy(output):
        native = np.empty_like(output, output.dtype.newbyteorder("="))
        run(x, native, chains, cval)
        output[...] = native
        return None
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
    work = source if selects and source == result and (not constant or _holds(source, cval)) else "f64"
    widen = constant and source != work and not _holds(source, cval)

    arguments: dict[str, Any] = {"input": x, "output": output}
    numbers = itertools.count()

    def lifted(window: Pass) -> Pass:
        """With weights at run time, one kernel serves all of their size, and a line reads its zeros."""
        name = f"weights{next(numbers)}"
        weights = window.weights
        if window.kind == "line":
            arguments[name] = np.array(weights)
            return window._replace(weights=(), symmetry=_symmetry(weights))
        plain = all(weight.is_integer() for weight in weights) or not all(weights)
        if plain or len(weights) > _MOST_RUNTIME_WEIGHTS:
            return window
        arguments[name] = np.reshape(weights, window.shape)
        return window._replace(weights=())

    own = tuple(tuple(map(lifted, chain)) for chain in chains)
    kernel = _kernel(own, source, result, work, widen, len(read.shape), target_for(x))
    for name, kind in (("fill", work), ("input_fill", source)):
        if name in kernel._names:
            arguments[name] = float(cval) if kind[0] == "f" else int(cval)
    kernel(arguments)
    return None
