"""Our own arrays: on a GPU for those who have no other library, and shared tables."""

from __future__ import annotations

import math
import numbers
import weakref
from collections.abc import Callable, Sequence
from types import EllipsisType, SimpleNamespace
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from .. import _core
from .._checks import checked
from .._errors import ArgumentError
from .._types import DTYPES, Dims, dims, type_name
from .context import Context, default_context
from .lending import CUDA, HOST, LEGACY_STREAM, Lender, Loans, number_of, scalar_of


def _interface(view: _core.View) -> dict[str, Any]:
    dtype = DTYPES[view.type]
    return {
        "version": 3,
        "shape": tuple(view.shape),
        "typestr": dtype.str,
        "data": (view.address, not view.writable),
        "strides": tuple(stride * dtype.itemsize for stride in view.strides),
    }


def as_numpy(view: _core.View) -> NDArray[Any]:
    array = np.asarray(SimpleNamespace(__array_interface__=_interface(view), view=view))
    return array.view(DTYPES["bf16"]) if view.type == "bf16" else array


def copied(array: Any, device: int, context: Context) -> _core.View:
    loans = Loans(context)
    source = loans.view("array", array)
    copy = _core.View.empty(source.type, source.shape, source, device, context._core)
    copy.copy_from(source, loans.stream, context._core)
    _core.synchronize(source.device, loans.stream, context._core)
    return copy


@checked
class Array(Lender):
    """An array on a GPU, for programs that use no other GPU library. `to_device` makes one.

    CuPy, PyTorch and JAX take it without a copy.
    """

    def __init__(self, view: _core.View, context: Context) -> None:
        self._view = view
        self._context = context

    @property
    def shape(self) -> tuple[int, ...]:
        """The size of each axis."""
        return tuple(self._view.shape)

    @property
    def ndim(self) -> int:
        """The number of axes."""
        return len(self.shape)

    @property
    def dtype(self) -> np.dtype[Any]:
        """The NumPy type of its elements."""
        return DTYPES[self._view.type]

    @property
    def device(self) -> int:
        """The number of the GPU that it is on."""
        return self._view.device

    @property
    def size(self) -> int:
        """The number of elements."""
        return math.prod(self.shape)

    @property
    def real(self) -> Array:
        """A view of the real parts."""
        return Array(self._view_of(as_numpy(self._view).real), self._context)

    @property
    def imag(self) -> Array:
        """A view of the imaginary parts of a complex array."""
        if self.dtype.kind != "c":
            raise ArgumentError(f"an array of {self.dtype} has no imaginary parts")
        return Array(self._view_of(as_numpy(self._view).imag), self._context)

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, index: Any) -> Any:
        """Returns a view, for whole numbers and slices. A single element comes back as a number."""
        part = Array(self._part(index), self._context)
        return part if part.ndim else part.to_host()[()]

    def __setitem__(self, index: Any, value: Any) -> None:
        """Fills a part with a number, or copies an array of the same type and shape from any device."""
        part, context = self._part(index), self._context._core
        if isinstance(value, numbers.Number | np.generic):
            _core.fill(part, scalar_of("value", value), _core.Work(0, 0, context))
            return
        source = Loans(self._context).view("value", value)
        part.copy_from(
            copied(value, self.device, self._context) if part.overlaps(source) else source, 0, context
        )
        _core.synchronize(self.device, 0, context)

    def _part(self, index: Any) -> _core.View:
        index = index if isinstance(index, tuple) else (index,)
        if not all(
            isinstance(each, slice | numbers.Integral | EllipsisType | None) and not isinstance(each, bool)
            for each in index
        ):
            raise ArgumentError("a stencilc.Array takes whole numbers and slices; see stencilc.arrays.take")
        # NumPy works the view out, and does not look at the memory.
        return self._view_of(as_numpy(self._view)[index if ... in index else (*index, ...)])

    def _view_of(self, part: NDArray[Any]) -> _core.View:
        strides = [stride // part.itemsize for stride in part.strides]
        view = self._view
        return _core.View(
            part.ctypes.data, type_name(part.dtype), part.shape, strides, view.device, view.writable, view
        )

    def to_host(self) -> NDArray[Any]:
        """Returns a NumPy copy, which is made after the work on the default stream has finished."""
        return as_numpy(copied(self, HOST, self._context))

    def _lend(self, stream: int) -> _core.View:
        _core.order_streams(self.device, 0, stream, self._context._core)
        return self._view

    @property
    def __cuda_array_interface__(self) -> dict[str, Any]:
        address = self._view.address if self.size else 0
        return {**_interface(self._view), "data": (address, not self._view.writable), "stream": LEGACY_STREAM}

    def __dlpack_device__(self) -> tuple[int, int]:
        return CUDA, self.device

    def __dlpack__(
        self,
        *,
        stream: int | None = None,
        max_version: Any = None,
        dl_device: Any = None,
        copy: bool | None = None,
    ) -> object:
        if copy or not self._view.writable or dl_device not in (None, self.__dlpack_device__()):
            raise BufferError("only a writable array can be lent, as it is and where it is")
        return self._lend(stream if stream is not None and stream > LEGACY_STREAM else 0).to_dlpack()

    def __repr__(self) -> str:
        return f"<stencilc.Array of {self.dtype}, shape {self.shape}, on cuda:{self.device}>"


@checked
def to_device(array: Any, device: int = 0, context: Context | None = None) -> Array:
    """Copies an array to a GPU. The copy has its axes in the same order in memory."""
    context = context or default_context()
    return Array(copied(array, device, context), context)


def adopted(view: _core.View, context: Context) -> Any:
    """NumPy's array on the host, and ours on a GPU."""
    return as_numpy(view) if view.device == HOST else Array(view, context)


def device_empty(shape: Dims, dtype: Any, like: _core.View, context: Context) -> Array:
    return Array(
        _core.View.empty(type_name(dtype), dims(shape, "shape"), like, like.device, context._core), context
    )


def dense_empty(shape: Dims, dtype: Any, device: int, context: Context) -> Array:
    name, own = type_name(dtype), dims(shape, "shape")
    return device_empty(own, dtype, _core.View(0, name, own, (), device, False, context), context)


@checked
class Table:
    """An array that never changes, for many workers to read. It may be given for any field that is only read.

    It copies and hashes its values once. Tables with equal contents share one copy on each GPU.
    """

    _live: ClassVar[weakref.WeakValueDictionary[int, Table]] = weakref.WeakValueDictionary()

    def __init__(self, values: Any, context: Context | None = None) -> None:
        own = context or default_context()
        loans = Loans(own)
        view = loans.view("values", values)
        _core.synchronize(view.device, loans.stream, own._core)
        self._hold(_core.Table(view, own._core), own)

    def _hold(self, core: _core.Table, context: Context) -> None:
        self._core, self._context = core, context
        # PyTorch's compiler can read a plain attribute, and its graphs name tables by it.
        self._digest = core.digest
        Table._live[id(self)] = self

    @classmethod
    def derive(
        cls,
        recipe: str,
        parameters: Sequence[float],
        inputs: Sequence[Table],
        make: Callable[[], Any],
        context: Context | None = None,
    ) -> Table:
        """Returns a table of the array that `make` computes from other tables and some numbers.

        While that table is alive, the same `recipe`, `parameters` and `inputs` return it again without a call
        of `make`.
        """
        own = context or default_context()
        core = _core.Table.derive(
            recipe,
            [number_of("parameters", number) for number in parameters],
            [each._core for each in inputs],
            lambda: copied(make(), HOST, own),
            own._core,
        )
        return cls._of(core, own)

    @classmethod
    def _of(cls, core: _core.Table, context: Context) -> Table:
        table = cls.__new__(cls)
        table._hold(core, context)
        return table

    @classmethod
    def _with_digest(cls, digest: str) -> Table:
        for reference in cls._live.valuerefs():
            if (table := reference()) is not None and table._digest == digest:
                return table
        raise ArgumentError("a compiled graph needs a Table that has been dropped")

    def edited(self, edit: Callable[[NDArray[Any]], object]) -> Table:
        """Returns a new table, from a copy of these values that the function `edit` changes in place."""
        values = self.values.copy(order="K")
        edit(values)
        return Table(values, self._context)

    @property
    def values(self) -> NDArray[Any]:
        """The values, as a read-only NumPy array."""
        return as_numpy(self._core.on(HOST))

    def on_device(self, device: int = 0) -> Array:
        """Returns the shared, read-only copy on a GPU."""
        return Array(self._core.on(device), self._context)

    @property
    def digest(self) -> str:
        """The hash of its contents, which equal tables share."""
        return self._digest

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Table) and self.digest == other.digest

    def __hash__(self) -> int:
        return hash(self.digest)

    def __reduce__(self) -> tuple[type[Table], tuple[Any, ...]]:
        return Table, (self.values, self._context)

    def __repr__(self) -> str:
        return f"<stencilc.Table of {self.values.dtype}, shape {self.values.shape}, {self.digest[:12]}>"
