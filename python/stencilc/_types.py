"""Element types and shapes, between NumPy's spellings and the language's."""

from __future__ import annotations

import numbers
import operator
from collections.abc import Iterable
from typing import Any, SupportsIndex

import numpy as np

from ._errors import ArgumentError

Dims = SupportsIndex | Iterable[SupportsIndex]
# A number of steps, which may be written as 1000 or as 1e3.
Count = int | float | SupportsIndex


class _Dtypes(dict[str, np.dtype[Any]]):
    def __missing__(self, name: str) -> np.dtype[Any]:
        """bf16 is not NumPy's own, and its package is imported at first use."""
        if name != "bf16":
            raise KeyError(name)
        import ml_dtypes

        dtype: np.dtype[Any] = np.dtype(ml_dtypes.bfloat16)
        return dtype


DTYPES = _Dtypes(
    {
        **{f"{kind}{8 * size}": np.dtype(f"{kind}{size}") for kind in "iu" for size in (1, 2, 4, 8)},
        "f16": np.dtype("f2"),
        "f32": np.dtype("f4"),
        "f64": np.dtype("f8"),
        "c64": np.dtype("c8"),
        "c128": np.dtype("c16"),
        "bool": np.dtype("?"),
    }
)
_NAMES = {dtype: name for name, dtype in DTYPES.items()}
# The names that mean one type to NumPy and another in the language.
_AMBIGUOUS = ("i8", "u8", "float")
_ALIASES = {"float": "f32", "bfloat16": "bf16"}


def numpy_dtype(dtype: Any) -> np.dtype[Any]:
    """Takes NumPy's names, which come first, the language's and PyTorch's. So "i8" has 8 bytes."""
    return np.dtype(dtype) if isinstance(dtype, str) and dtype in _AMBIGUOUS else dtype_of(dtype)


def dtype_of(dtype: Any) -> np.dtype[Any]:
    """Takes the language's names, which come first, NumPy's and PyTorch's."""
    if type(dtype).__module__ == "torch":
        dtype = str(dtype).removeprefix("torch.")
    if isinstance(dtype, str):
        name = _ALIASES.get(dtype, dtype)
        dtype = DTYPES[name] if name in DTYPES or name == "bf16" else dtype
    try:
        return np.dtype(dtype)  # type: ignore[no-any-return]
    except (TypeError, ValueError):
        raise ArgumentError(f"{dtype!r} is not a type that a field can have") from None


def type_name(dtype: Any) -> str:
    own = dtype_of(dtype)
    if own not in _NAMES:
        if own.name == "bfloat16" and own.isnative:
            return "bf16"
        raise ArgumentError(
            f"no field can have the type {own}"
            + ("" if own.isnative else ", whose bytes are swapped; convert it with astype")
        )
    return _NAMES[own]


def derivative_name(name: str) -> str:
    """The type of a field's derivatives. Those of a 16-bit float would underflow in its own type."""
    return "f32" if name in ("f16", "bf16") else name


def dims(values: Dims | None, what: str) -> tuple[int, ...]:
    """Whole numbers, one for each axis. None gives none."""
    if values is None:
        return ()
    try:
        own = tuple(map(operator.index, values if isinstance(values, Iterable) else [values]))
    except TypeError:
        raise ArgumentError(f"{what} takes whole numbers, not {values!r}") from None
    if len(own) > 9 or any(abs(number) >= 2**63 for number in own):
        raise ArgumentError(f"{what} takes up to 9 numbers of 64 bits, not {values!r}")
    return own


def count_of(value: Any, what: str) -> int:
    """A number of steps or the like. A float counts if it is whole, and True and False do not."""
    number = value.item() if getattr(value, "shape", None) == () and hasattr(value, "item") else value
    if type(number) is not int:
        is_whole = isinstance(number, numbers.Real) and number % 1 == 0
        if isinstance(number, bool) or not (
            is_whole or (hasattr(number, "__index__") and np.ndim(number) == 0)
        ):
            raise ArgumentError(f"{what} takes a whole number, such as 1000 or 1e3, not {value!r}")
        number = int(number) if is_whole else operator.index(number)
    if abs(number) >= 2**63:
        raise ArgumentError(f"{what} takes a whole number of 64 bits, not {value!r}")
    return number
