"""Weighted sums, means and derivatives."""

from __future__ import annotations

import functools
import math
import numbers
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._checks import checked
from .._lazy.tasks import refuse_lazy
from .._memory.labels import relabelled, unlabelled
from .._operators.filters.arguments import (
    Axes,
    Axis,
    FilterError,
    Image,
    Integers,
    Modes,
    as_mode,
    as_table,
    center_of,
    modes_of,
    per_axis,
    window_of,
)
from .._operators.filters.calls import is_array, new_like, output_type, returned
from .._operators.filters.outputs import apply_filter, merge_into
from .._operators.filters.steps import (
    ADD,
    ADD_SQUARE,
    ASSIGN,
    CORRELATE,
    CORRELATE_LINE,
    MEAN,
    SQUARE,
    Step,
    Term,
    Window,
)
from .._types import dtype_of
from ._boxes import box, box_line

_DIFFERENCE, _SECOND_DIFFERENCE, _SOBEL, _PREWITT = (
    np.array(weights, float).tobytes() for weights in ([-1, 0, 1], [1, -2, 1], [1, 2, 1], [1, 1, 1])
)


class _SigmaError(FilterError, ZeroDivisionError):
    """SciPy divides by a line's sigma of 0."""


def _line(weights: bytes, axis: int, mode: Any) -> Step:
    size = len(weights) // 8
    return Step(CORRELATE_LINE, Window((size,), (axis,), (size // 2,)), (as_mode(mode),), weights)


def _weighted(
    image: Image,
    output: Any,
    cval: Any,
    operation: int,
    window: Window,
    modes: Sequence[int],
    table: NDArray[Any],
    flips: bool,
) -> Any:
    if flips:
        window, table = window.mirrored(), table.ravel()[::-1]
    if table.dtype.kind != "c":
        return apply_filter(
            image,
            output,
            cval,
            (Term((Step(operation, window, modes, table.astype(float, copy=False).tobytes()),)),),
        )
    real, imaginary = (
        [Term([Step(operation, window, modes, part.astype(float).tobytes())])]
        for part in (table.real, table.imag if flips else -table.imag)
    )
    return apply_filter(image, output, cval, real, imaginary)


def _correlate(
    input: Any, weights: Any, output: Any, mode: Modes, cval: Any, origin: Integers, axes: Axes, flips: bool
) -> Any:
    image, table = Image(input), as_table("weights", weights)
    own = image.axes(axes)
    window = window_of("weights", table.shape, image, own, origin)
    return _weighted(image, output, cval, CORRELATE, window, modes_of(mode, own, window), table, flips)


@checked
def correlate(
    input: Any,
    weights: Any,
    output: Any = None,
    mode: Modes = "reflect",
    cval: Any = 0.0,
    origin: Integers = 0,
    *,
    axes: Axes = None,
) -> Any:
    """Returns the weighted sum of each cell's neighbours."""
    return _correlate(input, weights, output, mode, cval, origin, axes, False)


@checked
def convolve(
    input: Any,
    weights: Any,
    output: Any = None,
    mode: Modes = "reflect",
    cval: Any = 0.0,
    origin: Integers = 0,
    *,
    axes: Axes = None,
) -> Any:
    """Correlates with the weights and the origin flipped."""
    return _correlate(input, weights, output, mode, cval, origin, axes, True)


def _correlate1d(
    input: Any, weights: Any, axis: Axis, output: Any, mode: Modes, cval: Any, origin: int, flips: bool
) -> Any:
    image, table = Image(input), as_table("weights", weights)
    if table.ndim != 1 or table.size == 0:
        raise FilterError(f"'weights' must be one row of numbers, but has the shape {table.shape}")
    window = Window(table.shape, (image.axis(axis),), (center_of(table.size, origin),))
    return _weighted(image, output, cval, CORRELATE_LINE, window, (as_mode(mode),), table, flips)


@checked
def correlate1d(
    input: Any,
    weights: Any,
    axis: Axis = -1,
    output: Any = None,
    mode: Modes = "reflect",
    cval: Any = 0.0,
    origin: int = 0,
) -> Any:
    """Correlates with 1D weights along one axis."""
    return _correlate1d(input, weights, axis, output, mode, cval, origin, False)


@checked
def convolve1d(
    input: Any,
    weights: Any,
    axis: Axis = -1,
    output: Any = None,
    mode: Modes = "reflect",
    cval: Any = 0.0,
    origin: int = 0,
) -> Any:
    """Convolves with 1D weights along one axis."""
    return _correlate1d(input, weights, axis, output, mode, cval, origin, True)


@functools.lru_cache(maxsize=32, typed=True)
def _bell(sigma: float, order: int, radius: int) -> bytes:
    """For a correlation. The weights have SciPy's bits, which NumPy's own `exp` and `sum` decide."""
    variance = sigma * sigma
    x = np.arange(-radius, radius + 1)
    bell = np.exp(-0.5 / variance * x**2)
    bell /= bell.sum()
    if order > 0:
        # A derivative is the bell times a polynomial. The next one's is p' - x p / variance.
        terms = order + 1
        derive = np.eye(terms, k=1) * np.arange(terms) + np.eye(terms, k=-1) / -variance
        coefficients = np.eye(terms)[0]
        for _ in range(order):
            coefficients = derive.dot(coefficients)
        powers = np.vander(x.astype(object), terms, increasing=True).astype(float, order="C")
        bell = powers.dot(coefficients) * bell
    return bytes(bell[::-1].astype(float).tobytes())


def _gaussian_line(axis: int, sigma: Any, order: Any, mode: Any, truncate: Any, radius: Any) -> Step:
    if not (
        type(sigma) in (int, float) and type(truncate) is float and type(order) is int and radius is None
    ):
        for name, value in {"sigma": sigma, "order": order, "truncate": truncate, "radius": radius}.items():
            refuse_lazy(name, value)
    if not 0 < sigma < math.inf:
        raise (_SigmaError if sigma == 0 else FilterError)(
            f"'sigma' must be positive and finite, not {sigma}"
        )
    radius = int(truncate * float(sigma) + 0.5) if radius is None else radius
    if not isinstance(radius, int | numbers.Integral) or radius < 0 or order < 0 or order != int(order):
        raise FilterError(f"'order' and 'radius' must be whole numbers from 0, not {order} and {radius}")
    return _line(
        _bell(sigma if isinstance(sigma, np.floating) else float(sigma), int(order), int(radius)), axis, mode
    )


def _gaussian(
    axes: Sequence[int], sigma: Any, order: Any, mode: Any, truncate: Any = 4.0, radius: Any = None
) -> list[Step]:
    count = len(axes)
    settings = (
        per_axis("sigma", sigma, count),
        per_axis("order", order, count),
        per_axis("mode", mode, count),
        per_axis("radius", radius, count),
    )
    return [
        _gaussian_line(axis, s, n, m, truncate, r)
        for axis, s, n, m, r in zip(axes, *settings, strict=True)
        if not 0 <= s <= 1e-15
    ]


@checked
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
    axes: Axes = None,
) -> Any:
    """Smooths with a Gaussian, or with its derivative of some `order`, along each axis in turn."""
    image = Image(input)
    return apply_filter(
        image, output, cval, [Term(_gaussian(image.axes(axes), sigma, order, mode, truncate, radius))]
    )


@checked
def gaussian_filter1d(
    input: Any,
    sigma: float,
    axis: Axis = -1,
    order: int = 0,
    output: Any = None,
    mode: Modes = "reflect",
    cval: Any = 0.0,
    truncate: float = 4.0,
    *,
    radius: int | None = None,
) -> Any:
    """Smooths with a Gaussian, or with its derivative of some `order`, along one axis."""
    image = Image(input)
    return apply_filter(
        image, output, cval, [Term([_gaussian_line(image.axis(axis), sigma, order, mode, truncate, radius)])]
    )


@checked
def uniform_filter(
    input: Any,
    size: Integers = 3,
    output: Any = None,
    mode: Modes = "reflect",
    cval: Any = 0.0,
    origin: Integers = 0,
    *,
    axes: Axes = None,
) -> Any:
    """Returns the mean of the box around each cell."""
    image = Image(input)
    return apply_filter(image, output, cval, [Term(box(MEAN, image.axes(axes), size, mode, origin))])


@checked
def uniform_filter1d(
    input: Any,
    size: int,
    axis: Axis = -1,
    output: Any = None,
    mode: Modes = "reflect",
    cval: Any = 0.0,
    origin: int = 0,
) -> Any:
    """Returns the moving mean along one axis."""
    image = Image(input)
    return apply_filter(image, output, cval, (Term((box_line(MEAN, image.axis(axis), size, mode, origin),)),))


def _edges(input: Any, axis: Axis, output: Any, mode: Modes, cval: Any, smoothing: bytes) -> Any:
    image = Image(input)
    along, modes = image.axis(axis), per_axis("mode", mode, image.ndim)
    steps = [_line(_DIFFERENCE, along, modes[along])]
    steps += [_line(smoothing, other, own) for other, own in enumerate(modes) if other != along]
    return apply_filter(image, output, cval, [Term(steps)])


@checked
def sobel(input: Any, axis: Axis = -1, output: Any = None, mode: Modes = "reflect", cval: Any = 0.0) -> Any:
    """Returns the difference along one axis, smoothed by (1, 2, 1) along the others."""
    return _edges(input, axis, output, mode, cval, _SOBEL)


@checked
def prewitt(input: Any, axis: Axis = -1, output: Any = None, mode: Modes = "reflect", cval: Any = 0.0) -> Any:
    """Returns the difference along one axis, smoothed by (1, 1, 1) along the others."""
    return _edges(input, axis, output, mode, cval, _PREWITT)


def _merges(count: int, squares: bool) -> list[tuple[int, bool]]:
    """How each of some derivatives joins a sum or a magnitude, and whether the root is then taken."""
    first, later = (SQUARE, ADD_SQUARE) if squares else (ASSIGN, ADD)
    return [(later if i else first, squares and i == count - 1) for i in range(count)]


def _total(image: Image, output: Any, cval: Any, derivatives: Sequence[Sequence[Step]], squares: bool) -> Any:
    terms = [
        Term(steps, *how) for steps, how in zip(derivatives, _merges(len(derivatives), squares), strict=True)
    ]
    return apply_filter(image, output, cval, terms or [Term(())])


@checked
def laplace(
    input: Any, output: Any = None, mode: Modes = "reflect", cval: Any = 0.0, *, axes: Axes = None
) -> Any:
    """Returns the sum of the second differences along the axes."""
    image = Image(input)
    own = image.axes(axes)
    lines = [
        [_line(_SECOND_DIFFERENCE, axis, m)]
        for axis, m in zip(own, per_axis("mode", mode, len(own)), strict=True)
    ]
    return _total(image, output, cval, lines, False)


def _gaussian_derivatives(
    image: Image, axes: Sequence[int], sigmas: Any, order: int, mode: Modes, options: Mapping[str, Any]
) -> list[list[Step]]:
    """Each derivative has one mode, which it takes along all axes."""
    every = range(image.ndim)
    return [
        _gaussian(every, sigmas, [order * (other == axis) for other in every], own, **options)
        for axis, own in zip(axes, per_axis("mode", mode, len(axes)), strict=True)
    ]


def _on_all_axes(image: Image, axes: Sequence[int], sigma: Any) -> list[Any]:
    sigmas = dict(
        zip(
            axes if len(axes) < image.ndim or type(axes) is not list else sorted(axes),
            per_axis("sigma", sigma, len(axes)),
            strict=True,
        )
    )
    return [sigmas.get(axis, 0) for axis in range(image.ndim)]


@checked
def gaussian_laplace(
    input: Any,
    sigma: float | Sequence[float],
    output: Any = None,
    mode: Modes = "reflect",
    cval: Any = 0.0,
    *,
    axes: Axes = None,
    **kwargs: Any,
) -> Any:
    """Returns the Laplacian of the input smoothed by a Gaussian. It takes `truncate` and `radius` too."""
    image = Image(input)
    own = image.axes(axes)
    return _total(
        image,
        output,
        cval,
        _gaussian_derivatives(image, own, _on_all_axes(image, own, sigma), 2, mode, kwargs),
        False,
    )


@checked
def gaussian_gradient_magnitude(
    input: Any,
    sigma: float | Sequence[float],
    output: Any = None,
    mode: Modes = "reflect",
    cval: Any = 0.0,
    *,
    axes: Axes = None,
    **kwargs: Any,
) -> Any:
    """Returns the length of the gradient of the input smoothed by a Gaussian.

    It takes `truncate` and `radius` too. As in SciPy, `axes` picks the derivatives, while `sigma` is for all
    of the array's axes.
    """
    image = Image(input)
    if image.dtype.kind != "c":
        return _total(
            image, output, cval, _gaussian_derivatives(image, image.axes(axes), sigma, 1, mode, kwargs), True
        )

    def derivative(x: Any, axis: int, result: Any, border: str, fill: Any) -> Any:
        return gaussian_filter(
            x, sigma, [int(other == axis) for other in range(image.ndim)], result, border, fill, **kwargs
        )

    return generic_gradient_magnitude(input, derivative, output, mode, cval, axes=axes)


def _generic(
    input: Any, derivative: Callable[..., Any], output: Any, mode: Modes, cval: Any, axes: Axes, squares: bool
) -> Any:
    image = Image(input)
    own = image.axes(axes)
    x = image.data if image.labels is None else input
    if not own:
        return apply_filter(image, output, 0.0, [Term(())])
    dtype = dtype_of(output.dtype) if is_array(output) else output_type(image, output)
    modes, merges = per_axis("mode", mode, len(own)), _merges(len(own), squares)
    if image.is_lazy and not is_array(output):
        total = derivative(x, own[0], dtype, modes[0], cval)
    else:
        total = output if is_array(output) else relabelled(new_like(image.data, dtype), image.labels)
        derivative(x, own[0], total, modes[0], cval)
    if squares:
        total = merge_into(total, total, *merges[0])
    for axis, border, how in zip(own[1:], modes[1:], merges[1:], strict=True):
        total = merge_into(total, derivative(x, axis, dtype, border, cval), *how)
    return total if is_array(output) else returned(image, unlabelled(total))


def _with_extras(
    function: Callable[..., Any], arguments: Sequence[Any], keywords: Mapping[str, Any] | None
) -> Callable[..., Any]:
    return lambda *given: function(*given, *arguments, **(keywords or {}))


@checked
def generic_laplace(
    input: Any,
    derivative2: Callable[..., Any],
    output: Any = None,
    mode: Modes = "reflect",
    cval: Any = 0.0,
    extra_arguments: Sequence[Any] = (),
    extra_keywords: Mapping[str, Any] | None = None,
    *,
    axes: Axes = None,
) -> Any:
    """Returns the sum of `derivative2(input, axis, output, mode, cval, ...)` over the axes."""
    return _generic(
        input, _with_extras(derivative2, extra_arguments, extra_keywords), output, mode, cval, axes, False
    )


@checked
def generic_gradient_magnitude(
    input: Any,
    derivative: Callable[..., Any],
    output: Any = None,
    mode: Modes = "reflect",
    cval: Any = 0.0,
    extra_arguments: Sequence[Any] = (),
    extra_keywords: Mapping[str, Any] | None = None,
    *,
    axes: Axes = None,
) -> Any:
    """Returns the root of the sum of the squares of `derivative(input, axis, output, mode, cval, ...)`."""
    return _generic(
        input, _with_extras(derivative, extra_arguments, extra_keywords), output, mode, cval, axes, True
    )
