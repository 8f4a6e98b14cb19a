"""Filters with the signatures, modes and output types of `scipy.ndimage`.

They run where the input is, on the CPU or a GPU, and return its kind of array. Arrays have 1 to 6 axes.
An f32 input with an f32 output is computed in f32; all else, as in SciPy, in f64.
A Dask array, or a DataArray that holds one, gives a lazy Dask array.
"""

from __future__ import annotations

import functools
import math
import operator
from collections.abc import Callable, Iterable, Sequence
from typing import Any, Literal, TypeAlias

import numpy as np
from numpy.typing import NDArray

from . import _filters
from ._context import default_context
from ._errors import ArgumentError
from ._filters import Chains, Pass
from ._lazy import is_lazy, map_filter, refuse_lazy, task_name, unlabelled
from ._lending import library_of
from ._results import empty_like, handed_back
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

Modes: TypeAlias = str | Sequence[str]
Integers: TypeAlias = int | Sequence[int]
_Kind: TypeAlias = Literal["sum", "line", "mean", "min", "max"]

_BORDERS = {
    "reflect": "symmetric",
    "grid-mirror": "symmetric",
    "mirror": "reflect",
    "nearest": "edge",
    "wrap": "wrap",
    "grid-wrap": "wrap",
    "constant": "constant",
    "grid-constant": "constant",
}


def _array(input: Any) -> Any:
    if is_lazy(lazy := unlabelled(input)):
        return lazy
    if library_of(input) != "numpy" and (
        hasattr(input, "__dlpack__") or hasattr(input, "__cuda_array_interface__")
    ):
        return input
    array = np.asarray(input)
    return np.require(array, array.dtype.newbyteorder("="), "A")


def _table(weights: Any, name: str = "weights") -> NDArray[Any]:
    refuse_lazy(name, weights)
    table = np.asarray(weights.tolist() if library_of(weights) not in ("", "numpy") else weights)
    return table.astype(complex if table.dtype.kind == "c" else float)


def _axes(axes: Integers | None, rank: int) -> list[int]:
    given = range(rank) if axes is None else axes if isinstance(axes, Iterable) else [axes]
    own = [operator.index(axis) for axis in given]
    if any(not -rank <= axis < rank for axis in own) or len({axis % rank for axis in own}) != len(own):
        raise ArgumentError(f"an array of {rank} axes does not have the distinct axes {tuple(own)}")
    return [axis % rank for axis in own]


def _each(value: Any, axes: list[int], name: str) -> list[Any]:
    refuse_lazy(name, value)
    values = list(value) if not isinstance(value, str) and np.iterable(value) else [value] * len(axes)
    if len(values) != len(axes):
        raise ArgumentError(
            f"'{name}' takes one value, or one for each of {len(axes)} axes, not {len(values)}"
        )
    return values


def _pass(
    kind: _Kind,
    table: NDArray[Any],
    axes: list[int],
    rank: int,
    mode: Modes,
    origin: Integers = 0,
    flip: bool = False,
) -> Pass:
    if table.ndim != len(axes) or table.size == 0:
        raise ArgumentError(f"a filter along {len(axes)} axes cannot have the shape {table.shape}")
    if not isinstance(mode, str) or mode not in _BORDERS:
        raise ArgumentError(f"'mode' is {mode!r}, but must be one of {', '.join(_BORDERS)}")
    shape, center = [1] * rank, [0] * rank
    # As in SciPy, the table's axes go to the array's in rising order, but origins go by `axes`.
    for axis, size in zip(sorted(axes), table.shape, strict=True):
        shape[axis] = size
    for axis, shift in zip(axes, _each(origin, axes, "origin"), strict=True):
        size = shape[axis]
        center[axis] = size // 2 + operator.index(shift)
        if not 0 <= center[axis] < size:
            raise ArgumentError(
                f"'origin' is {shift}, but for the size {size} it must be "
                f"from {-(size // 2)} to {(size - 1) // 2}"
            )
        center[axis] = size - 1 - center[axis] if flip else center[axis]
    weights = tuple((np.flip(table) if flip else table).ravel().tolist())
    return Pass(kind, tuple(shape), tuple(center), (_BORDERS[mode],) * rank, weights)


def _is_array(output: Any) -> bool:
    return hasattr(output, "shape") and not isinstance(output, type | np.dtype)


def _output(x: Any, output: Any, is_complex: bool) -> Any:
    own = dtype_of(x.dtype)
    is_complex = is_complex or own.kind == "c"
    if not _is_array(output):
        dtype = own if output is None else dtype_of(output)
        return empty_like(
            x, np.promote_types(dtype, np.complex64) if is_complex else dtype, default_context()
        )
    if tuple(output.shape) != tuple(x.shape):
        raise ArgumentError(f"'output' has shape {tuple(output.shape)}, but the input has {tuple(x.shape)}")
    if is_complex and dtype_of(output.dtype).kind != "c":
        raise ArgumentError("'output' must be complex")
    return output


def _run(x: Any, output: Any, chains: Chains, cval: Any) -> None:
    """Real weights, on real or complex arrays."""
    if dtype_of(x.dtype).kind == "c":
        _filters.run(x.real, output.real, chains, float(np.real(cval)))
        _filters.run(x.imag, output.imag, chains, float(np.imag(cval)))
    elif np.iscomplexobj(cval):
        raise ArgumentError("'cval' is complex, but the input is real")
    elif dtype_of(output.dtype).kind == "c":
        _filters.run(x, output.real, chains, float(cval))
        output.imag[...] = 0
    else:
        _filters.run(x, output, chains, float(cval))


def _eagerly(x: Any, output: Any, cval: Any, chains: Chains, imaginary: Chains) -> Any:
    result = _output(x, output, bool(imaginary))
    if imaginary:
        turned = empty_like(x, dtype_of(result.dtype), default_context())
        _run(x, turned, imaginary, cval)
    _run(x, result, chains, cval)
    if imaginary:
        result += 1j * turned
    return result if result is output else handed_back(result, x)


def _on_window(dtype: Any, cval: Any, chains: Chains, imaginary: Chains, window: Any) -> Any:
    return _eagerly(_array(window), dtype, cval, chains, imaginary)


def _filter(x: Any, output: Any, cval: Any, *chains: Iterable[Pass], imaginary: Chains = ()) -> Any:
    """`imaginary` has the same passes, with the imaginary parts of complex weights."""
    refuse_lazy("output", output)
    refuse_lazy("cval", cval)
    own = tuple(map(tuple, chains)) or ((),)
    if not is_lazy(x):
        return _eagerly(x, output, cval, own, imaginary)
    if _is_array(output):
        raise ArgumentError("with a Dask array, 'output' takes a type and no array")
    dtype = None if output is None else dtype_of(output)
    settings = (dtype, complex(cval) if np.iscomplexobj(cval) else float(cval), own, imaginary)
    function = functools.partial(_on_window, *settings)
    return map_filter(x, function, _filters.overlaps(own, x.ndim), task_name("ndimage", repr(settings)))


def _weighted(
    x: Any, output: Any, cval: Any, table: NDArray[Any], make: Callable[[NDArray[Any]], Pass]
) -> Any:
    imaginary = ((make(table.imag),),) if table.dtype.kind == "c" else ()
    return _filter(x, output, cval, [make(table.real)], imaginary=imaginary)


def _correlate(
    input: Any,
    weights: Any,
    output: Any,
    mode: Modes,
    cval: Any,
    origin: Integers,
    axes: Integers | None,
    kind: _Kind,
    flip: bool,
) -> Any:
    x = _array(input)
    rank = len(x.shape)

    def make(table: NDArray[Any]) -> Pass:
        kept = table if kind == "line" else np.where(np.abs(table) > _filters.EPSILON, table, 0.0)
        return _pass(kind, kept, _axes(axes, rank), rank, mode, origin, flip)

    return _weighted(x, output, cval, _table(weights) if flip else _table(weights).conj(), make)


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
    x = _array(input)
    rank = len(x.shape)
    own = _axes(axes, rank)
    settings = [
        _each(value, own, name)
        for name, value in {"sigma": sigma, "order": order, "mode": mode, "radius": radius}.items()
    ]
    chain = [
        _pass(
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
    return _filter(x, output, cval, chain)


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
    kind: _Kind,
    input: Any,
    size: Integers,
    output: Any,
    mode: Modes,
    cval: Any,
    origin: Integers,
    axes: Integers | None,
) -> Any:
    x = _array(input)
    rank = len(x.shape)
    own = _axes(axes, rank)
    settings = [
        _each(value, own, name) for name, value in {"size": size, "mode": mode, "origin": origin}.items()
    ]
    if any(n < 0 for n in settings[0]):
        raise ArgumentError(f"'size' cannot be {size}")
    chain = [
        _pass(kind, np.ones(int(n)), [axis], rank, m, o)
        for axis, n, m, o in zip(own, *settings, strict=True)
        if n > 1
    ]
    return _filter(x, output, cval, chain)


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
    x = _array(input)
    rank = len(x.shape)
    own = _axes(axes, rank)
    table = np.array([1.0, -2.0, 1.0])
    passes = [
        _pass("line", table, [axis], rank, m) for axis, m in zip(own, _each(mode, own, "mode"), strict=True)
    ]
    return _filter(x, output, cval, *([each] for each in passes))


def _edges(input: Any, axis: int, output: Any, mode: Modes, cval: Any, middle: float) -> Any:
    x = _array(input)
    rank = len(x.shape)
    [along] = _axes(axis, rank)
    modes = _each(mode, _axes(None, rank), "mode")
    chain = [_pass("line", np.array([-1.0, 0.0, 1.0]), [along], rank, modes[along])]
    chain += [
        _pass("line", np.array([1.0, middle, 1.0]), [other], rank, modes[other])
        for other in range(rank)
        if other != along
    ]
    return _filter(x, output, cval, chain)


def sobel(input: Any, axis: int = -1, output: Any = None, mode: Modes = "reflect", cval: Any = 0.0) -> Any:
    """The difference along one axis, smoothed by (1, 2, 1) along the others."""
    return _edges(input, axis, output, mode, cval, 2)


def prewitt(input: Any, axis: int = -1, output: Any = None, mode: Modes = "reflect", cval: Any = 0.0) -> Any:
    """The difference along one axis, smoothed by (1, 1, 1) along the others."""
    return _edges(input, axis, output, mode, cval, 1)


def _extreme(
    kind: _Kind,
    input: Any,
    size: Integers | None,
    footprint: Any,
    output: Any,
    mode: Modes,
    cval: Any,
    origin: Integers,
    axes: Integers | None,
) -> Any:
    x = _array(input)
    own = dtype_of(x.dtype)
    if own.kind == "c":
        raise ArgumentError("complex numbers have no order")
    table = None if footprint is None else (_table(footprint, "footprint") != 0).astype(float)
    if table is not None and not table.all():
        if not table.any():
            raise ArgumentError("'footprint' has no cells")
        refuse_lazy("cval", cval)
        # Here SciPy first converts the constant to the input's type.
        whole = own.kind != "f" and math.isfinite(cval)
        fill = np.array(int(cval) if whole else cval).astype(own).item()
        return _filter(
            x, output, fill, [_pass(kind, table, _axes(axes, len(x.shape)), len(x.shape), mode, origin)]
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
