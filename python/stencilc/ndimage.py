"""Filters with the signatures, modes and output types of `scipy.ndimage`.

They run where the input is, on the CPU or a GPU, and return its kind of array. Arrays have 1 to 6 axes.
Sums are taken in f64 and in SciPy's order, whatever the type.
A Dask array, or a DataArray that holds one, gives a lazy Dask array.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._lazy.tasks import refuse_lazy
from ._operators.filters.arguments import (
    FilterError,
    Integers,
    Kind,
    Modes,
    as_axes,
    as_cval,
    as_input,
    as_table,
    make_pass,
    per_axis,
)
from ._operators.filters.outputs import apply_filter
from ._operators.filters.programs import EPSILON, Pass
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


def _bell(sigma: float, order: int, radius: int) -> NDArray[Any]:
    """The weights have SciPy's bits, so each step here rounds as its own does."""
    variance = sigma * sigma
    x = np.arange(-radius, radius + 1)
    bell = np.exp(-0.5 / variance * x**2)
    bell /= bell.sum()
    # A derivative is the bell times a polynomial. The next one's is p' - x p / variance.
    terms = order + 1
    derive = np.eye(terms, k=1) * np.arange(terms) + np.eye(terms, k=-1) / -variance
    coefficients = np.eye(terms)[0]
    for _ in range(order):
        coefficients = derive.dot(coefficients)
    powers = np.vander(x.astype(object), terms, increasing=True).astype(float, order="C")
    weights: NDArray[Any] = powers.dot(coefficients) * bell
    return weights


def _gaussian(x: Any, axis: int, sigma: float, order: int, mode: Modes, truncate: float, radius: Any) -> Pass:
    for name, value in {"sigma": sigma, "order": order, "truncate": truncate, "radius": radius}.items():
        refuse_lazy(name, value)
    if not 0 < sigma < math.inf:
        raise FilterError(f"'sigma' must be positive and finite, not {sigma}")
    radius = int(truncate * float(sigma) + 0.5) if radius is None else radius
    if min(order, radius) < 0 or radius != int(radius) or order != int(order):
        raise FilterError(f"'order' and 'radius' must be whole numbers from 0, not {order} and {radius}")
    rank = len(x.shape)
    weights = _bell(sigma if isinstance(sigma, np.floating) else float(sigma), int(order), int(radius))
    return make_pass("line", weights, as_axes(axis, rank), rank, mode, flip=True)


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
    x = as_input(input)
    own = as_axes(axes, len(x.shape))
    settings = [
        per_axis(value, own, name)
        for name, value in {"sigma": sigma, "order": order, "mode": mode, "radius": radius}.items()
    ]
    chain = [
        _gaussian(x, axis, s, n, m, truncate, r)
        for axis, s, n, m, r in zip(own, *settings, strict=True)
        if not 0 <= s <= 1e-15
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
    x = as_input(input)
    return apply_filter(x, output, cval, [_gaussian(x, axis, sigma, order, mode, truncate, radius)])


def _ordered(input: Any) -> Any:
    x = as_input(input)
    if dtype_of(x.dtype).kind == "c":
        raise FilterError("complex numbers have no order")
    return x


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
        raise FilterError(f"'size' cannot be {size}")
    chain = [
        make_pass(kind, np.ones(int(n)), [axis], rank, m, o)
        for axis, n, m, o in zip(own, *settings, strict=True)
        if n > 1
    ]
    return apply_filter(x, output, cval, chain)


def _box1d(
    kind: Kind, input: Any, size: int, axis: int, output: Any, mode: Modes, cval: Any, origin: int
) -> Any:
    x = as_input(input) if kind == "mean" else _ordered(input)
    rank = len(x.shape)
    refuse_lazy("size", size)
    if size < 1:
        raise FilterError(f"'size' must be 1 or more, not {size}")
    window = make_pass(kind, np.ones(int(size)), as_axes(axis, rank), rank, mode, origin)
    return apply_filter(x, output, cval, [window])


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
    return _box1d("mean", input, size, axis, output, mode, cval, origin)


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
    x = _ordered(input)
    own = dtype_of(x.dtype)
    table = None if footprint is None else (as_table(footprint, "footprint") != 0).astype(float)
    if table is not None and not table.all():
        if not table.any():
            raise FilterError("'footprint' has no cells")
        cval = as_cval(cval)
        # Here SciPy first converts the constant to the input's type.
        whole = own.kind != "f" and math.isfinite(cval)
        fill = np.array(int(cval) if whole else cval).astype(own).item()
        return apply_filter(
            x, output, fill, [make_pass(kind, table, as_axes(axes, len(x.shape)), len(x.shape), mode, origin)]
        )
    sizes = size if table is None else table.shape
    if sizes is None:
        raise FilterError("give 'size' or 'footprint'")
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
    return _box1d("min", input, size, axis, output, mode, cval, origin)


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
    return _box1d("max", input, size, axis, output, mode, cval, origin)
