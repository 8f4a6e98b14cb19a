"""Runs chains of window filters on real arrays."""

from __future__ import annotations

import itertools
import math
from typing import Any

import numpy as np

from ..._memory.context import default_context
from ..._memory.lending import Loans, needs_copy
from ..._memory.results import device_of, empty_like, target_for
from ..._types import DTYPES, dtype_of, type_name
from .programs import Chains, Pass, chains_kernel, line_order, stage_kernel, symmetry_of

# A GPU takes parameter tables up to a few thousand entries.
_MOST_RUNTIME_WEIGHTS = 512
# The terms that one kernel adds to a line that is longer than that.
_STAGE = 64


def _holds(name: str, value: int | float) -> bool:
    """Whether a type has this very number."""
    if name[0] == "f":
        with np.errstate(all="ignore"):
            return math.isnan(value) or DTYPES[name].type(value).item() == value
    low, high = (0, 1) if name == "bool" else (np.iinfo(DTYPES[name]).min, np.iinfo(DTYPES[name]).max)
    return low <= value <= high and value == int(value)


def _is_long(window: Pass) -> bool:
    return window.kind == "line" and len(window.weights) > _MOST_RUNTIME_WEIGHTS


def _run_long_line(x: Any, output: Any, window: Pass, cval: int | float) -> None:
    """In stages, since the time to compile grows with the terms, and SciPy's order cannot be rolled up."""
    size, symmetry, f64 = len(window.weights), symmetry_of(window.weights), DTYPES["f64"]
    axis, source = window.shape.index(size), type_name(x.dtype)
    border: dict[str, Any] = {}
    if "constant" in window.borders:
        if not _holds(source, cval):
            narrow, x, source = x, empty_like(x, f64, default_context()), "f64"
            run_real(narrow, x, ((),), 0)
        border = {"fill": float(cval) if source[0] == "f" else int(cval)}
    total = empty_like(x, f64, default_context())
    total[...] = -0.0  # Adding to it changes no number, not even a zero.

    def add(start: int, stop: int, pairs: int) -> None:
        origins = {
            name: [(window.center[axis] - tap) * (each == axis) for each in range(len(window.shape))]
            for name, tap in (("low", start), ("high", size - 1 - start))
        }
        kernel = stage_kernel(source, window.borders, axis, stop - start, pairs, target_for(x))
        kernel(low=x, high=x, total=total, weights=window.weights[start:stop], origins=origins, **border)

    first = line_order(size, symmetry)[0]
    add(first, first + 1, 0)
    for start in range(0, first, _STAGE):
        add(start, min(start + _STAGE, first), symmetry)
    # A window of one cell converts as every filter does.
    rank = len(window.shape)
    run_real(total, output, ((Pass("line", (1,) * rank, (0,) * rank, ("edge",) * rank, (1.0,)),),), 0)


def run_real(x: Any, output: Any, chains: Chains, cval: int | float) -> None:
    """Filters one real array into another, which may overlap it."""
    context = default_context()
    if needs_copy(output):
        native = np.empty_like(output, output.dtype.newbyteorder("="))
        run_real(x, native, chains, cval)
        output[...] = native
        return None
    loans = Loans(context, device_of(x), None, [output, x])
    read, written = loans.view("input", x), loans.view("output", output)
    if read.overlaps(written):
        copy = empty_like(x, dtype_of(x.dtype), context)
        loans.view("input", copy).copy_from(read, loans.stream, context._core)
        loans.finish()
        return run_real(copy, output, chains, cval)

    source, result = read.type, written.type
    windows = [window for chain in chains for window in chain]
    if any(map(_is_long, windows)):
        # Only filters with a single chain have long lines.
        for window in windows:
            if _is_long(window):
                _run_long_line(x, output, window, cval)
            else:
                run_real(x, output, ((window,),), cval)
            x = output
        return None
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
            return window._replace(weights=(), symmetry=symmetry_of(weights))
        plain = all(weight.is_integer() for weight in weights) or not all(weights)
        if plain or len(weights) > _MOST_RUNTIME_WEIGHTS:
            return window
        arguments[name] = np.reshape(weights, window.shape)
        return window._replace(weights=())

    own = tuple(tuple(map(lifted, chain)) for chain in chains)
    kernel = chains_kernel(own, source, result, work, widen, len(read.shape), target_for(x))
    for name, kind in (("fill", work), ("input_fill", source)):
        if name in kernel._compiled.names:
            arguments[name] = float(cval) if kind[0] == "f" else int(cval)
    kernel(arguments)
    return None
