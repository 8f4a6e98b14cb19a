"""New arrays of the caller's own kind."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from typing import Any

import numpy as np

from .. import _core
from .array import Array, adopted, dense_empty, device_empty
from .context import Context
from .lending import CUDA, CUDA_MANAGED, HOST, Loans, library_of


def device_of(array: Any) -> int:
    if library_of(array) == "numpy":
        return HOST
    if hasattr(array, "__dlpack_device__"):
        kind, index = array.__dlpack_device__()
        return int(index) if kind in (CUDA, CUDA_MANAGED) else HOST
    return 0 if hasattr(array, "__cuda_array_interface__") else HOST


def target_for(array: Any) -> str:
    device = device_of(array)
    return "cpu" if device == HOST else f"cuda:{device}"


def empty_like(model: Any, dtype: np.dtype[Any], context: Context) -> Any:
    """A writable array where `model` is, of its library if that has writable ones."""
    library = library_of(model)
    if library == "torch":
        torch = sys.modules["torch"]
        return torch.empty_like(model, dtype=getattr(torch, dtype.name))
    if library == "cupy":
        with model.device:
            return sys.modules["cupy"].empty_like(model, dtype)
    if device_of(model) == HOST:
        return (
            np.empty_like(model, dtype, subok=False) if library == "numpy" else np.empty(model.shape, dtype)
        )
    return device_empty(model.shape, dtype, Loans(context).view("input", model), context)


def empty_beside(model: Any, shape: Sequence[int], dtype: Any, context: Context) -> Any:
    """As `empty_like`, in C order and of any shape."""
    library, own = library_of(model), np.dtype(dtype)
    if library == "torch":
        torch = sys.modules["torch"]
        return torch.empty(tuple(shape), dtype=getattr(torch, own.name), device=model.device)
    if library == "cupy":
        with model.device:
            return sys.modules["cupy"].empty(shape, own)
    device = device_of(model)
    return np.empty(shape, own) if device == HOST else dense_empty(shape, own, device, context)


def handed_back(result: Any, model: Any) -> Any:
    """What `empty_like` made, now filled, as the model's kind."""
    if library_of(model) != "jax":
        return result
    jax = sys.modules["jax"]
    return (
        jax.numpy.from_dlpack(result) if isinstance(result, Array) else jax.device_put(result, model.sharding)
    )


def converted(view: _core.View, library: str, context: Context) -> Any:
    """A new array of ours as one of that library, with no copy."""
    own = adopted(view, context)
    if library in ("", "numpy"):
        return own
    module = sys.modules[library]
    return (module.numpy if library == "jax" else module).from_dlpack(own)
