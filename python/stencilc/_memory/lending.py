"""Borrows other libraries' arrays without copying, and keeps their streams in order."""

from __future__ import annotations

import copy
import numbers
import sys
import weakref
from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .. import _core
from .._checks import shown
from .._errors import ArgumentError
from .._types import type_name
from .context import Context
from .labels import unlabelled

HOST = -1
# DLPack's numbers for the kinds of device.
CUDA, CUDA_MANAGED = 2, 13
# Both protocols forbid 0, and write this for the default stream.
LEGACY_STREAM = 1
# Asks a DLPack producer to order no streams.
NO_STREAM = -1
_MASKED = "its mask would be ignored; give what filled(value) returns"


class Lender:
    """An array of our own."""

    def _lend(self, stream: int) -> _core.View:
        raise NotImplementedError


def library_of(array: Any) -> str:
    """'numpy', 'torch', 'cupy' or 'jax', else nothing."""
    if isinstance(array, np.ndarray):
        return "numpy"
    for name, kind in (("torch", "Tensor"), ("cupy", "ndarray"), ("jax", "Array")):
        if isinstance(array, getattr(sys.modules.get(name), kind, ())):
            return name
    return ""


def is_lazy(array: Any) -> bool:
    """Whether it is a Dask array."""
    return isinstance(array, getattr(sys.modules.get("dask.array"), "Array", ()))


def refuse_masked(name: str, array: Any) -> None:
    """For an array that has masked cells."""
    if hasattr(array, "_mask") and np.ma.is_masked(array):
        raise ArgumentError(f"'{name}' cannot be used: {_MASKED}")


def number_of(name: str, value: Any) -> int | float:
    if not isinstance(value, numbers.Number) and getattr(value, "shape", None) == ():
        refuse_masked(name, value)
        value = value.item()
    if isinstance(value, numbers.Integral):
        if not -(2**63) <= int(value) < 2**64:
            raise ArgumentError(f"'{name}' is {value}, which does not fit 64 bits")
        return int(value)
    if isinstance(value, numbers.Real):
        return float(value)
    raise ArgumentError(f"'{name}' takes a real number, not {shown(value)}")


def scalar_of(name: str, value: Any) -> int | float | complex:
    """As `number_of`, but it may be complex."""
    if not isinstance(value, numbers.Number) and getattr(value, "shape", None) == ():
        refuse_masked(name, value)
        value = value.item()
    is_complex = isinstance(value, numbers.Complex) and not isinstance(value, numbers.Real)
    return complex(value) if is_complex else number_of(name, value)


def stream_handle(stream: Any) -> int:
    """From a number, or from a stream of CuPy, PyTorch or cuda-python."""
    if hasattr(stream, "__cuda_stream__"):
        stream = stream.__cuda_stream__()[1]
    handle = getattr(stream, "cuda_stream", getattr(stream, "ptr", stream))
    if not isinstance(handle, int) or not 0 <= handle < 2**64:
        raise ArgumentError(f"'stream' takes a CUDA stream or its handle, not {stream!r}")
    return 0 if handle == LEGACY_STREAM else handle


def current_stream(array: Any) -> int | None:
    """Where the array's own library would now queue work on it, if it says."""
    library = library_of(array)
    if library == "torch":
        return (
            stream_handle(sys.modules["torch"].cuda.current_stream(array.device)) if array.is_cuda else None
        )
    if library == "cupy":
        return stream_handle(sys.modules["cupy"].cuda.get_current_stream(array.device.id))
    handle = None if library else getattr(array, "__cuda_array_interface__", {}).get("stream")
    return None if handle is None else stream_handle(handle)


def _from_interface(interface: dict[str, Any], device: int, owner: object) -> _core.View:
    dtype = np.dtype(interface["typestr"])
    # The array interfaces have no letter for bfloat16, so libraries call it two raw bytes.
    name = "bf16" if interface["typestr"][1:] == "V2" else type_name(dtype)
    strides = interface.get("strides") or ()
    if interface.get("mask") is not None:
        raise ArgumentError("its mask would be ignored")
    if any(stride % dtype.itemsize for stride in strides):
        raise ArgumentError(f"its strides, {strides} bytes, are not whole elements")
    address, read_only = interface["data"]
    return _core.View(
        address,
        name,
        interface["shape"],
        [stride // dtype.itemsize for stride in strides],
        device,
        not read_only,
        owner,
    )


def _from_numpy(array: NDArray[Any]) -> _core.View:
    if hasattr(array, "mask"):
        raise ArgumentError(_MASKED)
    type_name(array.dtype)
    owner = array
    while isinstance(base := getattr(owner.base, "obj", owner.base), np.ndarray):
        owner = base
    # NumPy moves no array that has a weak reference, even with refcheck=False.
    return _from_interface(array.__array_interface__, HOST, (array, weakref.ref(owner)))


def _from_dlpack(array: Any, stream: int | None) -> _core.View:
    options: dict[str, Any] = {} if stream is None else {"stream": stream}
    try:
        capsule = array.__dlpack__(max_version=(1, 0), **options)
    except TypeError:
        capsule = array.__dlpack__(**options)
    return _core.View.from_dlpack(capsule, library_of(array) != "jax")


def needs_copy(array: Any) -> bool:
    """Whether a kernel could use only a copy: the bytes are swapped, as in FITS files, or unaligned."""
    return isinstance(array, np.ndarray) and not (array.dtype.isnative and array.flags.aligned)


def _why_unusable(value: Any) -> str:
    if is_lazy(value):
        return "it is a Dask array; call its compute() first, or use kernel.map() to run a kernel lazily"
    return f"it must be an array such as NumPy's, but its type is {type(value).__name__}"


class Loans:
    """The arrays of one call, and the stream that it runs on.

    That is `stream`, or else the current one of the first of `leaders` that has one. Our own arrays do not
    count, so that a call follows the others into a graph capture.
    """

    def __init__(
        self, context: Context, device: int = 0, stream: Any = None, leaders: Iterable[Any] = ()
    ) -> None:
        self._context = context._core
        self._device = device
        self._chosen = stream is not None
        self._on_gpu: list[tuple[Any, int]] = []
        self._copies: list[tuple[Any, Any]] = []
        others = (array for array in leaders if not isinstance(array, Lender))
        streams = (handle for handle in map(current_stream, others) if handle is not None)
        self.stream = stream_handle(stream) if self._chosen else next(streams, 0)

    def renewed(self) -> Loans:
        """For other arrays on the same stream."""
        fresh = copy.copy(self)
        fresh._on_gpu, fresh._copies = [], []
        return fresh

    def view(self, name: str, array: Any) -> _core.View:
        """To be read."""
        array = unlabelled(array)
        if needs_copy(array):
            array = array.astype(array.dtype.newbyteorder("="))
            array.flags.writeable = False
        return self.in_place(name, array)

    def output(self, name: str, array: Any) -> _core.View:
        """To be written. The array has the values after `finish`."""
        array = unlabelled(array)
        if needs_copy(array):
            native = array.astype(array.dtype.newbyteorder("="))
            native.flags.writeable = array.flags.writeable
            self._copies.append((array, native))
            array = native
        view = self.in_place(name, array)
        if library_of(array) == "torch":
            _core.Tensors([(name, array, True)]).mark_written()
        return view

    def in_place(self, name: str, array: Any) -> _core.View:
        """The array's own memory. Work that is pending on it comes before ours."""
        array = unlabelled(array)
        try:
            view = self._borrow(array)
        except (ArgumentError, BufferError, RuntimeError) as error:
            raise ArgumentError(f"the array for '{name}' cannot be used: {error}") from None
        if view.device != HOST:
            self._on_gpu.append((array, view.device))
        return view

    def _borrow(self, array: Any) -> _core.View:
        library = library_of(array)
        if library == "numpy":
            return _from_numpy(array)
        if isinstance(array, Lender):
            return array._lend(self.stream)
        if library == "torch" and array.is_neg():
            raise ArgumentError("it is negated lazily; call resolve_neg()")
        if library == "torch" and array.is_conj():
            raise ArgumentError("it is conjugated lazily; call resolve_conj()")
        if hasattr(array, "__dlpack__"):
            kind, device = array.__dlpack_device__()
            if kind not in (CUDA, CUDA_MANAGED):
                return _from_dlpack(array, None)
            if library not in ("torch", "cupy"):
                return _from_dlpack(array, self.stream or LEGACY_STREAM)
            # These two lend only from their current GPU, and PyTorch to no per-thread stream.
            with sys.modules["torch"].cuda.device(device) if library == "torch" else array.device:
                view = _from_dlpack(array, NO_STREAM)
            _core.order_streams(device, current_stream(array) or 0, self.stream, self._context)
            return view
        if hasattr(array, "__cuda_array_interface__"):
            device = max(self._device, 0)
            if (pending := current_stream(array)) is not None:
                _core.order_streams(device, pending, self.stream, self._context)
            return _from_interface(array.__cuda_array_interface__, device, array)
        try:
            memory = memoryview(array)
        except TypeError:
            raise ArgumentError(_why_unusable(array)) from None
        return self._borrow(np.asarray(memory))

    def _others(self) -> set[tuple[int, int]]:
        """The libraries' current streams that are not ours. A caller who names a stream orders it."""
        pairs = () if self._chosen else ((device, current_stream(array)) for array, device in self._on_gpu)
        return {(device, stream) for device, stream in pairs if stream is not None and stream != self.stream}

    def _capturing(self, stream: int) -> bool:
        return stream != 0 and _core.is_capturing(self._on_gpu[0][1], stream, self._context)

    def resume(self) -> int | None:
        """Before a later call with the same arrays.

        If their library is capturing a graph on another stream, the call belongs there. That stream is then
        returned, and there is nothing to finish.
        """
        others = self._others()
        for _, stream in others:
            if self._capturing(stream):
                return stream
        for device, stream in others:
            _core.order_streams(device, stream, self.stream, self._context)
        return None

    def finish(self) -> None:
        """After a call, so that the libraries' later work sees its results."""
        for array, native in self._copies:
            array[...] = native
        # Whoever replays a graph orders it with the work outside.
        for device, stream in self._others():
            if not self._capturing(self.stream) or self._capturing(stream):
                _core.order_streams(device, self.stream, stream, self._context)
        # A library that names no stream might free or read the array at once.
        for device in {device for array, device in self._on_gpu if current_stream(array) is None}:
            if not self._capturing(self.stream):
                _core.synchronize(device, self.stream, self._context)
