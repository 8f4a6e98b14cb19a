"""Work on whole arrays, with the same results on the host and on a GPU.

New arrays are NumPy's for the `cpu` target, and `stencilc.Array` for `cuda`. The other functions run where
their arrays are, and return arrays of the same library. Types have NumPy's names, so "i8" is int64; the
language's other names, such as "f32", work too.
"""

from __future__ import annotations

import numbers
from collections.abc import Sequence
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

from . import _core
from ._checks import checked
from ._errors import ArgumentError
from ._memory.array import adopted, copied, dense_empty, to_device
from ._memory.context import Context, default_context
from ._memory.lending import HOST, Loans, number_of, scalar_of
from ._memory.results import device_of, empty_beside, handed_back
from ._types import DTYPES, Dims, dims, numpy_dtype, type_name

__all__ = [
    "arange",
    "argsort",
    "empty",
    "full",
    "linspace",
    "max",
    "min",
    "ones",
    "product",
    "scan",
    "sort_by_keys",
    "sum",
    "take",
    "to_device",
    "to_host",
    "wrap",
    "zeros",
]


@checked
def empty(shape: Dims, dtype: Any = "f64", target: str = "cpu", *, context: Context | None = None) -> Any:
    """Returns a dense array on the target, whose values are arbitrary."""
    own, device = dims(shape, "'shape'"), _core.device_of(target)
    array = dense_empty(own, numpy_dtype(dtype), device, context or default_context())
    return adopted(array._view, array._context)


@checked
def full(
    shape: Dims, value: float, dtype: Any = None, target: str = "cpu", *, context: Context | None = None
) -> Any:
    """Returns a dense array of one value. The type must hold it, and by default is NumPy's type for it."""
    number = scalar_of("value", value)
    array = empty(shape, np.asarray(value).dtype if dtype is None else dtype, target, context=context)
    call = _Call(array, 0, context)
    _core.fill(call.view("array", array), number, call.work)
    return array


@checked
def zeros(shape: Dims, dtype: Any = "f64", target: str = "cpu", *, context: Context | None = None) -> Any:
    """Returns a dense array of zeros on the target."""
    return full(shape, 0, dtype, target, context=context)


@checked
def ones(shape: Dims, dtype: Any = "f64", target: str = "cpu", *, context: Context | None = None) -> Any:
    """Returns a dense array of ones on the target."""
    return full(shape, 1, dtype, target, context=context)


@checked
def arange(
    start: float,
    stop: float | None = None,
    step: float = 1,
    dtype: Any = None,
    target: str = "cpu",
    *,
    context: Context | None = None,
) -> Any:
    """Returns `start + k * step` for k from 0, up to `stop`, which is left out.

    By default the type is i64 for whole numbers, and else f64.
    """
    first, end = (0, start) if stop is None else (start, stop)
    first, end, step = number_of("start", first), number_of("stop", end), number_of("step", step)
    if dtype is None:
        dtype = "i64" if all(isinstance(each, numbers.Integral) for each in (first, end, step)) else "f64"
    context = context or default_context()
    return adopted(
        _core.arange(type_name(numpy_dtype(dtype)), first, end, step, _core.device_of(target), context._core),
        context,
    )


@checked
def linspace(
    start: float,
    stop: float,
    num: int = 50,
    endpoint: bool = True,
    dtype: Any = "f64",
    target: str = "cpu",
    *,
    context: Context | None = None,
) -> Any:
    """Returns `num` evenly spaced floats. With `endpoint`, the last is exactly `stop`."""
    context = context or default_context()
    ends = float(number_of("start", start)), float(number_of("stop", stop))
    count, device = dims([num], "'num'")[0], _core.device_of(target)
    return adopted(
        _core.linspace(type_name(numpy_dtype(dtype)), *ends, count, bool(endpoint), device, context._core),
        context,
    )


@checked
def wrap(array: Any, *, context: Context | None = None) -> Any:
    """Returns any library's array as NumPy's, or on a GPU as a `stencilc.Array`.

    The result shares the memory, and keeps it alive.
    """
    context = context or default_context()
    return adopted(Loans(context, device_of(array), 0).in_place("array", array), context)


@checked
def to_host(array: Any, *, context: Context | None = None) -> NDArray[Any]:
    """Returns a NumPy copy of an array from any library and any device."""
    context = context or default_context()
    return adopted(copied(array, HOST, context), context)  # type: ignore[no-any-return]


class _Call:
    """One call's arrays and stream. Its results are of the first array's kind."""

    def __init__(self, first: Any, threads: int, context: Context | None) -> None:
        self._first, self._context = first, context or default_context()
        self._loans = Loans(self._context, device_of(first), None, [first])
        self.view, self.output = self._loans.view, self._loans.output
        self.work = _core.Work(self._loans.stream, threads, self._context._core)

    def given_or_new(self, given: Any, shape: Sequence[int], dtype: np.dtype[Any]) -> Any:
        return empty_beside(self._first, shape, dtype, self._context) if given is None else given

    def finish(self, *results: Any) -> tuple[Any, ...]:
        self._loans.finish()
        return tuple(handed_back(result, self._first) for result in results)


@checked
def take(
    array: Any, indices: Any, *, out: Any = None, threads: int = 0, context: Context | None = None
) -> Any:
    """Returns the rows `indices` of the first axis. Negative indices count from the end."""
    call = _Call(array, threads, context)
    source, rows = call.view("array", array), call.view("indices", indices)
    out = call.given_or_new(out, [*rows.shape[:1], *source.shape[1:]], DTYPES[source.type])
    _core.take(call.output("out", out), source, rows, call.work)
    return call.finish(out)[0]


@checked
def scan(
    array: Any,
    op: str = "sum",
    axis: int = 0,
    exclusive: bool = False,
    *,
    dtype: Any = None,
    out: Any = None,
    threads: int = 0,
    context: Context | None = None,
) -> Any:
    """Returns the running totals along an axis, by "sum", "product", "min" or "max".

    They have the type of `dtype`, of `out` or of the array. By default, sums and products of types with fewer
    than 32 bits have 64, as in NumPy.
    """
    call = _Call(array, threads, context)
    source = call.view("array", array)
    out = call.given_or_new(
        out, source.shape, DTYPES[_core.scan_type(source.type, op)] if dtype is None else numpy_dtype(dtype)
    )
    _core.scan_array(
        call.output("out", out), source, op, dims([axis], "'axis'")[0], bool(exclusive), call.work
    )
    return call.finish(out)[0]


def _reduce(op: str, array: Any, threads: int, context: Context | None) -> Any:
    call = _Call(array, threads, context)
    return _core.reduce(op, call.view("array", array), call.work)


@checked
def sum(array: Any, *, threads: int = 0, context: Context | None = None) -> Any:
    """Returns the sum of all elements, which is added up in 64 bits."""
    return _reduce("sum", array, threads, context)


@checked
def product(array: Any, *, threads: int = 0, context: Context | None = None) -> float:
    """Returns the product of all elements."""
    return cast("float", _reduce("product", array, threads, context))


@checked
def min(array: Any, *, threads: int = 0, context: Context | None = None) -> float:
    """Returns the least element."""
    return cast("float", _reduce("min", array, threads, context))


@checked
def max(array: Any, *, threads: int = 0, context: Context | None = None) -> float:
    """Returns the greatest element."""
    return cast("float", _reduce("max", array, threads, context))


def _bits(key_bits: int | None) -> int | None:
    if key_bits is not None and not (isinstance(key_bits, numbers.Integral) and abs(key_bits) < 2**31):
        raise ArgumentError(f"key_bits takes a whole number from 0 to 64, not {key_bits!r}")
    return None if key_bits is None else int(key_bits)


@checked
def sort_by_keys(
    *arrays: Any,
    key_bits: int | None = None,
    out: Sequence[Any] | None = None,
    threads: int = 0,
    context: Context | None = None,
) -> tuple[Any, ...]:
    """Sorts the first array, and returns it and all the others under that same permutation.

    The arrays may also come in one list. The sort is stable, -0.0 equals 0.0, and NaN goes last. With
    `key_bits`, integer keys are ordered by that many low bits, and returned whole.
    """
    if len(arrays) == 1 and isinstance(arrays[0], list | tuple) and not any(map(np.isscalar, arrays[0])):
        arrays = tuple(arrays[0])
    if not arrays:
        raise ArgumentError("a sort needs keys")
    call = _Call(arrays[0], threads, context)
    given = [call.view(f"payload {i}" if i else "keys", array) for i, array in enumerate(arrays)]
    if out is None:
        out = [call.given_or_new(None, view.shape, DTYPES[view.type]) for view in given]
    elif not isinstance(out, list | tuple):
        raise ArgumentError("'out' takes a list, with an array for the keys and one for each payload")
    _core.sort_by_keys([call.output("out", each) for each in out], given, _bits(key_bits), call.work)
    return call.finish(*out)


@checked
def argsort(
    keys: Any,
    *,
    key_bits: int | None = None,
    out: Any = None,
    threads: int = 0,
    context: Context | None = None,
) -> Any:
    """Returns the permutation that sorts the keys, as i64 or as the 32- or 64-bit integers of `out`."""
    call = _Call(keys, threads, context)
    given = call.view("keys", keys)
    out = call.given_or_new(out, given.shape, DTYPES["i64"])
    _core.argsort(call.output("out", out), given, _bits(key_bits), call.work)
    return call.finish(out)[0]
