"""Gives the filters of `ndimage` their outputs: new or given, real or complex, eager or lazy."""

from __future__ import annotations

import functools
from collections.abc import Iterable
from typing import Any

import numpy as np

from ..._lazy.overlaps import map_filter
from ..._lazy.tasks import is_lazy, refuse_lazy, task_name
from ..._memory.context import default_context
from ..._memory.results import empty_like, handed_back
from ..._types import dtype_of, numpy_dtype
from .arguments import FilterError, as_cval, as_input
from .programs import Chains, Pass, overlaps
from .real import run_real


def _is_array(output: Any) -> bool:
    return hasattr(output, "shape") and not isinstance(output, type | np.dtype)


def _output(x: Any, output: Any, is_complex: bool) -> Any:
    own = dtype_of(x.dtype)
    is_complex = is_complex or own.kind == "c"
    if not _is_array(output):
        dtype = own if output is None else numpy_dtype(output)
        return empty_like(
            x, np.promote_types(dtype, np.complex64) if is_complex else dtype, default_context()
        )
    if tuple(output.shape) != tuple(x.shape):
        raise FilterError(f"'output' has shape {tuple(output.shape)}, but the input has {tuple(x.shape)}")
    if is_complex and dtype_of(output.dtype).kind != "c":
        raise FilterError("'output' must be complex")
    return output


def _run(x: Any, output: Any, chains: Chains, cval: Any) -> None:
    """Real weights, on real or complex arrays."""
    if dtype_of(x.dtype).kind == "c":
        run_real(x.real, output.real, chains, cval.real)
        run_real(x.imag, output.imag, chains, cval.imag)
    elif np.iscomplexobj(cval):
        raise FilterError("'cval' is complex, but the input is real")
    elif dtype_of(output.dtype).kind == "c":
        run_real(x, output.real, chains, cval)
        output.imag[...] = 0
    else:
        run_real(x, output, chains, cval)


def _run_complex(x: Any, output: Any, real: Chains, imaginary: Chains, cval: Any) -> None:
    """Complex weights. Each of the real filters is rounded to the type that it has in SciPy."""

    def filtered(part: Any, chains: Chains, fill: Any, model: Any) -> Any:
        result = empty_like(part, dtype_of(model.dtype), default_context())
        _run(part, result, chains, fill)
        return result

    if dtype_of(x.dtype).kind == "c":
        first, second = (filtered(x.real, own, cval.real, output.real) for own in (real, imaginary))
        first -= filtered(x.imag, imaginary, cval.imag, x.imag)
        second += filtered(x.imag, real, cval.imag, x.imag)
    else:
        first, second = (filtered(x, own, cval, output.real) for own in (real, imaginary))
    output.real[...], output.imag[...] = first, second


def _eagerly(x: Any, output: Any, cval: Any, chains: Chains, imaginary: Chains) -> Any:
    result = _output(x, output, bool(imaginary))
    if imaginary:
        _run_complex(x, result, chains, imaginary, cval)
    else:
        _run(x, result, chains, cval)
    return result if result is output else handed_back(result, x)


def _on_window(dtype: Any, cval: Any, chains: Chains, imaginary: Chains, window: Any) -> Any:
    return _eagerly(as_input(window), dtype, cval, chains, imaginary)


def apply_filter(x: Any, output: Any, cval: Any, *chains: Iterable[Pass], imaginary: Chains = ()) -> Any:
    """`imaginary` has the same passes, with the imaginary parts of complex weights."""
    refuse_lazy("output", output)
    cval = as_cval(cval)
    own = tuple(map(tuple, chains)) or ((),)
    if not is_lazy(x):
        return _eagerly(x, output, cval, own, imaginary)
    if _is_array(output):
        raise FilterError("with a Dask array, 'output' takes a type and no array")
    dtype = None if output is None else numpy_dtype(output)
    settings = (dtype, cval, own, imaginary)
    function = functools.partial(_on_window, *settings)
    return map_filter(x, function, overlaps(own, x.ndim), task_name("ndimage", repr(settings)))
