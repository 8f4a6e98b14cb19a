"""Filters with the signatures, modes and output types of `scipy.ndimage`.

They run where the input is, on the CPU or a GPU, and return its kind of array. Arrays have 1 to 6 axes.
An f32 input with an f32 output is computed in f32; all else, as in SciPy, in f64.
A Dask array, or a DataArray that holds one, gives a lazy Dask array.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._errors import ArgumentError
from ._filter_arguments import Integers, Kind, Modes, as_axes, as_input, as_table, make_pass, per_axis
from ._filter_outputs import apply_filter
from ._filters import EPSILON, Pass
from ._lazy import refuse_lazy
from ._types import dtype_of

__all__ = [
    "convolve",
    "convolve1d",
    "correlate",
    "correlate1d",
    "gaussian_filter",
    "gaussian_filter1d",
    "laplace",
    "maximum_filter",
    "maximum_filter1d",
    "minimum_filter",
    "minimum_filter1d",
    "prewitt",
    "sobel",
    "uniform_filter",
    "uniform_filter1d",
]


def _weighted(
    x: Any, output: Any, cval: Any, table: NDArray[Any], make: Callable[[NDArray[Any]], Pass]
) -> Any:
    imaginary = ((make(table.imag),),) if table.dtype.kind == "c" else ()
    return apply_filter(x, output, cval, [make(table.real)], imaginary=imaginary)


def _correlate(
    input: Any,
    weights: Any,
    output: Any,
    mode: Modes,
    cval: Any,
    origin: Integers,
    axes: Integers | None,
    kind: Kind,
    flip: bool,
) -> Any:
    x = as_input(input)
    rank = len(x.shape)

    def make(table: NDArray[Any]) -> Pass:
        kept = table if kind == "line" else np.where(np.abs(table) > EPSILON, table, 0.0)
        return make_pass(kind, kept, as_axes(axes, rank), rank, mode, origin, flip)

    return _weighted(x, output, cval, as_table(weights) if flip else as_table(weights).conj(), make)


def correlate(
    input: Any,
    weights: Any,
    output: Any = None,
    mode: Modes = "reflect",
    cval: Any = 0.0,
    origin: Integers = 0,
    *,
    axes: Integers | None = None,
) -> Any:
    """The weighted sum of each cell's neighbours."""
    return _correlate(input, weights, output, mode, cval, origin, axes, "sum", False)


def convolve(
    input: Any,
    weights: Any,
    output: Any = None,
    mode: Modes = "reflect",
    cval: Any = 0.0,
    origin: Integers = 0,
    *,
    axes: Integers | None = None,
) -> Any:
    """`correlate`, with the weights and the origin flipped."""
    return _correlate(input, weights, output, mode, cval, origin, axes, "sum", True)


def correlate1d(
    input: Any,
    weights: Any,
    axis: int = -1,
    output: Any = None,
    mode: Modes = "reflect",
    cval: Any = 0.0,
    origin: int = 0,
) -> Any:
    """`correlate` along one axis."""
    return _correlate(input, weights, output, mode, cval, origin, axis, "line", False)


def convolve1d(
    input: Any,
    weights: Any,
    axis: int = -1,
    output: Any = None,
    mode: Modes = "reflect",
    cval: Any = 0.0,
    origin: int = 0,
) -> Any:
    """`convolve` along one axis."""
    return _correlate(input, weights, output, mode, cval, origin, axis, "line", True)


def _gaussian(sigma: float, order: int, radius: int) -> NDArray[Any]:
    if order < 0 or radius < 0 or radius != int(radius):
        raise ArgumentError(f"'order' and 'radius' must be whole numbers from 0, not {order} and {radius}")
    x = np.arange(-radius, radius + 1)
    bell = np.exp(-0.5 / (sigma * sigma) * x**2)
    bell /= bell.sum()
    # Each derivative is the bell times a polynomial, and those follow Hermite's recurrence.
    earlier, factor = np.zeros(len(x)), np.ones(len(x))
    for n in range(order):
        earlier, factor = factor, (x * factor + n * earlier) * (-1 / (sigma * sigma))
    weights: NDArray[Any] = factor * bell
    return weights


def gaussian_filter(
    input: Any,
    sigma: float | Sequence[float],
    order: Integers = 0,
    output: Any = None,
    mode: Modes = "reflect",
    cval: Any = 0.0,
    truncate: float = 4.0,
    *,
    radius: Integers | None = None,
    axes: Integers | None = None,
) -> Any:
    """A Gaussian or its derivative along each axis in turn, in one pass over memory."""
    refuse_lazy("truncate", truncate)
    x = as_input(input)
    rank = len(x.shape)
    own = as_axes(axes, rank)
    settings = [
        per_axis(value, own, name)
        for name, value in {"sigma": sigma, "order": order, "mode": mode, "radius": radius}.items()
    ]
    chain = [
        make_pass(
            "line",
            _gaussian(float(s), n, int(truncate * float(s) + 0.5) if r is None else r),
            [axis],
            rank,
            m,
            flip=True,
        )
        for axis, s, n, m, r in zip(own, *settings, strict=True)
        if s > 1e-15
    ]
    return apply_filter(x, output, cval, chain)


def gaussian_filter1d(
    input: Any,
    sigma: float,
    axis: int = -1,
    order: int = 0,
    output: Any = None,
    mode: Modes = "reflect",
    cval: Any = 0.0,
    truncate: float = 4.0,
    *,
    radius: int | None = None,
) -> Any:
    """`gaussian_filter` along one axis."""
    return gaussian_filter(input, sigma, order, output, mode, cval, truncate, radius=radius, axes=axis)


def _boxes(
    kind: Kind,
    input: Any,
    size: Integers,
    output: Any,
    mode: Modes,
    cval: Any,
    origin: Integers,
    axes: Integers | None,
) -> Any:
    x = as_input(input)
    rank = len(x.shape)
    own = as_axes(axes, rank)
    settings = [
        per_axis(value, own, name) for name, value in {"size": size, "mode": mode, "origin": origin}.items()
    ]
    if any(n < 0 for n in settings[0]):
        raise ArgumentError(f"'size' cannot be {size}")
    chain = [
        make_pass(kind, np.ones(int(n)), [axis], rank, m, o)
        for axis, n, m, o in zip(own, *settings, strict=True)
        if n > 1
    ]
    return apply_filter(x, output, cval, chain)


def uniform_filter(
    input: Any,
    size: Integers = 3,
    output: Any = None,
    mode: Modes = "reflect",
    cval: Any = 0.0,
    origin: Integers = 0,
    *,
    axes: Integers | None = None,
) -> Any:
    """The mean of a box."""
    return _boxes("mean", input, size, output, mode, cval, origin, axes)


def uniform_filter1d(
    input: Any,
    size: int,
    axis: int = -1,
    output: Any = None,
    mode: Modes = "reflect",
    cval: Any = 0.0,
    origin: int = 0,
) -> Any:
    """`uniform_filter` along one axis."""
    return _boxes("mean", input, size, output, mode, cval, origin, axis)


def laplace(
    input: Any, output: Any = None, mode: Modes = "reflect", cval: Any = 0.0, *, axes: Integers | None = None
) -> Any:
    """The sum of the second differences."""
    x = as_input(input)
    rank = len(x.shape)
    own = as_axes(axes, rank)
    table = np.array([1.0, -2.0, 1.0])
    passes = [
        make_pass("line", table, [axis], rank, m)
        for axis, m in zip(own, per_axis(mode, own, "mode"), strict=True)
    ]
    return apply_filter(x, output, cval, *([each] for each in passes))


def _edges(input: Any, axis: int, output: Any, mode: Modes, cval: Any, middle: float) -> Any:
    x = as_input(input)
    rank = len(x.shape)
    [along] = as_axes(axis, rank)
    modes = per_axis(mode, as_axes(None, rank), "mode")
    chain = [make_pass("line", np.array([-1.0, 0.0, 1.0]), [along], rank, modes[along])]
    chain += [
        make_pass("line", np.array([1.0, middle, 1.0]), [other], rank, modes[other])
        for other in range(rank)
        if other != along
    ]
    return apply_filter(x, output, cval, chain)


def sobel(input: Any, axis: int = -1, output: Any = None, mode: Modes = "reflect", cval: Any = 0.0) -> Any:
    """The difference along one axis, smoothed by (1, 2, 1) along the others."""
    return _edges(input, axis, output, mode, cval, 2)


def prewitt(input: Any, axis: int = -1, output: Any = None, mode: Modes = "reflect", cval: Any = 0.0) -> Any:
    """The difference along one axis, smoothed by (1, 1, 1) along the others."""
    return _edges(input, axis, output, mode, cval, 1)


def _extreme(
    kind: Kind,
    input: Any,
    size: Integers | None,
    footprint: Any,
    output: Any,
    mode: Modes,
    cval: Any,
    origin: Integers,
    axes: Integers | None,
) -> Any:
    x = as_input(input)
    own = dtype_of(x.dtype)
    if own.kind == "c":
        raise ArgumentError("complex numbers have no order")
    table = None if footprint is None else (as_table(footprint, "footprint") != 0).astype(float)
    if table is not None and not table.all():
        if not table.any():
            raise ArgumentError("'footprint' has no cells")
        refuse_lazy("cval", cval)
        # Here SciPy first converts the constant to the input's type.
        whole = own.kind != "f" and math.isfinite(cval)
        fill = np.array(int(cval) if whole else cval).astype(own).item()
        return apply_filter(
            x, output, fill, [make_pass(kind, table, as_axes(axes, len(x.shape)), len(x.shape), mode, origin)]
        )
    sizes = size if table is None else table.shape
    if sizes is None:
        raise ArgumentError("give 'size' or 'footprint'")
    return _boxes(kind, x, sizes, output, mode, cval, origin, axes)


def minimum_filter(
    input: Any,
    size: Integers | None = None,
    footprint: Any = None,
    output: Any = None,
    mode: Modes = "reflect",
    cval: Any = 0.0,
    origin: Integers = 0,
    *,
    axes: Integers | None = None,
) -> Any:
    """The least value in a box or a footprint. NaN is passed on."""
    return _extreme("min", input, size, footprint, output, mode, cval, origin, axes)


def minimum_filter1d(
    input: Any,
    size: int,
    axis: int = -1,
    output: Any = None,
    mode: Modes = "reflect",
    cval: Any = 0.0,
    origin: int = 0,
) -> Any:
    """`minimum_filter` along one axis."""
    return _extreme("min", input, size, None, output, mode, cval, origin, axis)


def maximum_filter(
    input: Any,
    size: Integers | None = None,
    footprint: Any = None,
    output: Any = None,
    mode: Modes = "reflect",
    cval: Any = 0.0,
    origin: Integers = 0,
    *,
    axes: Integers | None = None,
) -> Any:
    """The greatest value in a box or a footprint. NaN is passed on."""
    return _extreme("max", input, size, footprint, output, mode, cval, origin, axes)


def maximum_filter1d(
    input: Any,
    size: int,
    axis: int = -1,
    output: Any = None,
    mode: Modes = "reflect",
    cval: Any = 0.0,
    origin: int = 0,
) -> Any:
    """`maximum_filter` along one axis."""
    return _extreme("max", input, size, None, output, mode, cval, origin, axis)
