"""Makes the filters' outputs, and lends their arrays to the bindings."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import numpy as np

from ..._errors import ArgumentError
from ..._lazy.tasks import refuse_lazy
from ..._memory.array import Array
from ..._memory.context import Context, default_context
from ..._memory.labels import check_dimensions, relabelled, unlabelled
from ..._memory.lending import Loans
from ..._memory.results import device_of, empty_like, handed_back
from ..._types import DTYPES, numpy_dtype
from .arguments import FilterError, Image

T = TypeVar("T")
FILTERED = frozenset(dtype for name, dtype in DTYPES.items() if dtype.kind != "c" and name != "f16")


def context_of(array: Any) -> Context:
    return array._context if isinstance(array, Array) else default_context()


def call(function: Callable[..., T], outputs: Sequence[Any], inputs: Sequence[Any], *settings: Any) -> T:
    """Calls a binding. Arrays after the first input may be None, and so may outputs."""
    try:
        for array in (*outputs, *inputs):
            if array is not None and not (
                type(array) is np.ndarray and array.dtype in FILTERED and array.ndim and array.flags.aligned
            ):
                break
        else:
            return function(0, default_context()._core, *outputs, *inputs, *settings)
        context = context_of(inputs[0])
        loans = Loans(context, device_of(inputs[0]), None, [*outputs, *inputs])
        read = [
            array if array is None else loans.view(name, array)
            for name, array in zip(("input", "mask"), inputs, strict=False)
        ]
        written = [array if array is None else loans.output("output", array) for array in outputs]
        result = function(loans.stream, context._core, *written, *read, *settings)
    except ArgumentError as error:
        raise FilterError(*error.args) from None
    loans.finish()
    return result


def is_array(output: Any) -> bool:
    return output is not None and hasattr(output, "shape") and not isinstance(output, type | np.dtype)


def new_like(model: Any, dtype: np.dtype[Any]) -> Any:
    if type(model) is np.ndarray:
        return np.empty_like(model, dtype)
    try:
        return empty_like(model, dtype, context_of(model))
    except ArgumentError as error:
        raise FilterError(*error.args) from None


def given_output(image: Image, output: Any, name: str = "output") -> Any:
    """The array behind one that the caller gave."""
    refuse_lazy(name, output)
    if image.is_lazy:
        raise FilterError(f"with a Dask array, '{name}' takes a type, not an array")
    check_dimensions({"input": image.labels, name: output})
    return unlabelled(output)


def output_type(image: Image, output: Any) -> np.dtype[Any]:
    return image.dtype if output is None else numpy_dtype(output)


def returned(image: Image, result: Any) -> Any:
    """A new array, as the input's kind."""
    if type(result) is np.ndarray and type(image.data) is np.ndarray and image.labels is None:
        return result
    return relabelled(result if image.is_lazy else handed_back(result, image.data), image.labels)
