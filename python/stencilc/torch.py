"""Runs of a kernel as PyTorch operators, with autograd.

`stencilc::call` is all that torch.compile sees at first. It finds out what needs a gradient, and turns into
`stencilc::run`, or `stencilc::forward` and later `stencilc::backward`, which stay whole in a compiled graph.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple, NoReturn

import numpy as np
import torch

from . import _core
from ._checks import shown
from ._errors import ArgumentError
from ._memory.array import Table
from ._memory.lending import HOST, refuse_masked
from ._runtime import computation as _shared
from ._runtime.computation import SECOND_DERIVATIVE, Computation, Named, joined
from ._runtime.kernel import Kernel
from ._types import DTYPES, Count, derivative_name, type_name

__all__ = ["Function", "function"]


class Function(_shared.Function):
    """A run as a differentiable function, which `function` returns. Call it with the arguments by name."""

    def __call__(
        self, arguments: Mapping[str, Any] | None = None, /, **named: Any
    ) -> dict[str, torch.Tensor]:
        tensors, numbers, tables = {}, {}, {}
        for name, value in joined(arguments, named).items():
            if isinstance(value, torch.Tensor):
                tensors[name] = value
            elif isinstance(value, (int, float, complex)):
                numbers[name] = value
            elif isinstance(value, Table):
                tables[name] = value._digest
            else:
                tensors[name] = _as_tensor(name, value)
        outputs = torch.ops.stencilc.call(
            self._computation.key,
            [*tensors, *numbers, *tables],
            list(tensors.values()),
            list(numbers.values()),
            list(tables.values()),
        )
        return dict(zip(self._computation.outputs, outputs, strict=True))


def function(
    kernel: Kernel, steps: Count = 1, *, memory: Count | str | None = None, first_step: Count = 0
) -> Function:
    """Returns a run of `steps` steps that autograd can differentiate, and torch.compile can take.

    Call it with the program's arguments by name. They stay unchanged, and it returns the written fields,
    reductions and states by name. `memory`, in bytes or as "4G", bounds the states that a call stores for its
    gradient, as in `Kernel.vjp`.
    """
    return Function(kernel, steps, first_step, memory)


def _as_tensor(name: str, value: Any) -> torch.Tensor:
    if not isinstance(value, (list, tuple, np.ndarray, np.generic)):
        raise ArgumentError(f"'{name}' takes a tensor or a number, not {shown(value)}")
    if isinstance(value, np.ma.MaskedArray):
        refuse_masked(name, value)
    # NumPy keeps a list's doubles. It is a copy, since autograd would not notice a write before the way back.
    array = np.array(value)
    if array.dtype.name == "bfloat16":
        return torch.as_tensor(array.view(np.int16)).view(torch.bfloat16)
    return torch.as_tensor(array)


def _view(name: str, tensor: torch.Tensor) -> _core.View:
    if tensor.device.type not in ("cpu", "cuda") or tensor.layout != torch.strided:
        raise ArgumentError(f"'{name}' takes a dense tensor on the CPU or a CUDA device")
    device = tensor.device.index if tensor.is_cuda else HOST
    return _core.View(
        tensor.data_ptr(), type_name(tensor.dtype), tensor.shape, tensor.stride(), device, True, tensor
    )


def _named(names: Iterable[str], tensors: Iterable[torch.Tensor]) -> list[Named]:
    return [(name, _view(name, tensor), ()) for name, tensor in zip(names, tensors, strict=False)]


def _settled(number: Any) -> Any:
    """While a graph is traced, numbers may be symbols. Only whole ones can decide a size."""
    if isinstance(number, torch.SymFloat):
        return 0.0
    return int(number) if isinstance(number, torch.SymInt) else number


class _Call:
    """The arguments that all the operators begin with. `names` has those of the three lists in turn."""

    SCHEMA = "str key, str[] names, Tensor[] tensors, Scalar[] numbers, str[] tables"

    def __init__(
        self,
        key: str,
        names: list[str],
        tensors: Sequence[torch.Tensor],
        numbers: list[Any],
        tables: list[str],
    ) -> None:
        self.computation = Computation.with_key(key)
        self.tensors = dict(zip(names, tensors, strict=False))
        self.numbers = dict(zip(names[len(tensors) :], numbers, strict=False))
        self.tables = dict(
            zip(names[len(tensors) + len(numbers) :], map(Table._with_digest, tables), strict=True)
        )
        index = self.computation.compiled.device
        self.device = torch.device("cpu") if index == HOST else torch.device("cuda", index)

    def check(self) -> None:
        self.computation.check_names([*self.tensors, *self.numbers, *self.tables])
        for name in self.computation.fields:
            if name in self.numbers:
                raise ArgumentError(f"the field '{name}' takes an array, not a number")
            if name in self.tables and name in self.computation.written:
                raise ArgumentError(f"'{name}' is written, so it takes a tensor, not a Table")
            if name in self.computation.written and (device := self.tensors[name].device) != self.device:
                raise ArgumentError(
                    f"the tensor for '{name}' is on {device}, but the kernel runs on {self.device}"
                )

    def operator(self, name: str) -> Any:
        """The overload `waiting` makes torch.compile keep the call out of its CUDA graphs."""
        computation = self.computation
        waits = computation.always_waits or any(
            n not in computation.fields or n in computation.lists for n in self.tensors
        )
        overloads = getattr(torch.ops.stencilc, name)
        return overloads.waiting if waits else overloads.default

    def stream(self) -> int:
        return int(torch.cuda.current_stream(self.device).cuda_stream) if self.device.type == "cuda" else 0

    def with_pool(self, free: int) -> int:
        return free + int(torch.cuda.memory_reserved(self.device) - torch.cuda.memory_allocated(self.device))

    def arguments(self) -> list[Named]:
        return [*_named(self.tensors, self.tensors.values()), *self._constants(self.numbers)]

    def _constants(self, numbers: Mapping[str, Any]) -> list[Named]:
        values = {**numbers, **{name: table._core for name, table in self.tables.items()}}
        return [(name, value, ()) for name, value in values.items()]

    def outputs(self) -> list[torch.Tensor]:
        scalars = [getattr(torch, DTYPES[kind].name) for kind in self.computation.scalars.values()]
        return [
            *(torch.empty_like(self.tensors[name]) for name in self.computation.written),
            *(torch.empty((), dtype=dtype, device=self.device) for dtype in scalars),
        ]

    def workspace(self, wrt: list[str], free_bytes: int) -> torch.Tensor:
        outlines = [self.computation.outline(n, type_name(t.dtype), t.shape) for n, t in self.tensors.items()]
        numbers = {name: _settled(value) for name, value in self.numbers.items()}
        what = _core.Differentiation(wrt, free_bytes)
        size = self.computation.core.workspace_bytes(what, [*outlines, *self._constants(numbers)])
        return torch.empty(size, dtype=torch.uint8, device=self.device)

    def gradients(self, wrt: list[str]) -> list[torch.Tensor]:
        tensors = [self.tensors[name] for name in wrt]
        kinds = [DTYPES[derivative_name(type_name(tensor.dtype))].name for tensor in tensors]
        return [torch.empty_like(t, dtype=getattr(torch, k)) for t, k in zip(tensors, kinds, strict=True)]


class _Note(NamedTuple):
    """It goes with a workspace's storage, which is all that a compiled graph keeps of a forward pass."""

    # What the backward pass will look up.
    kept: tuple[Computation, dict[str, Table]]
    # The CUDA graph that the forward pass went into, or 0. It is None once the stored states are spent.
    capture: int | None


def _run(call: _Call) -> list[torch.Tensor]:
    outputs = call.outputs()
    call.computation.core.run(call.arguments(), _named(call.computation.outputs, outputs), call.stream())
    return outputs


def _forward(call: _Call, wrt: list[str], free_bytes: int) -> list[torch.Tensor]:
    core, stream = call.computation.core, call.stream()
    outputs, workspace = call.outputs(), call.workspace(wrt, free_bytes)
    core.forward(
        _core.Differentiation(wrt, free_bytes),
        call.arguments(),
        _named(call.computation.outputs, outputs),
        _view("workspace", workspace),
        stream,
    )
    workspace.untyped_storage().stencilc = _Note((call.computation, call.tables), core.capture_on(stream))
    return [*outputs, workspace]


def _backward(
    call: _Call,
    wrt: list[str],
    free_bytes: int,
    workspace: torch.Tensor,
    seeded: list[str],
    cotangents: list[torch.Tensor],
) -> list[torch.Tensor]:
    core, stream, storage = call.computation.core, call.stream(), workspace.untyped_storage()
    note = getattr(storage, "stencilc", None)
    # A graph that has only the backward pass may be replayed twice, so it cannot count on the stored states.
    again = note is None or note.capture != core.capture_on(stream)
    storage.stencilc = _Note((call.computation, call.tables), None)
    gradients = call.gradients(wrt)
    core.backward(
        _core.Differentiation(wrt, free_bytes),
        call.arguments(),
        _named(seeded, cotangents),
        _named(wrt, gradients),
        _view("workspace", workspace),
        stream,
        again,
    )
    return gradients


class _Run(torch.autograd.Function):  # type: ignore[misc]
    @staticmethod
    def forward(
        ctx: Any, given: tuple[Any, ...], wrt: list[str], *tensors: torch.Tensor
    ) -> tuple[torch.Tensor, ...]:
        key, names, numbers, tables = given
        arguments = (key, names, tensors, numbers, tables)
        call = _Call(*arguments)
        call.check()
        if not wrt:
            return tuple(call.operator("run")(*arguments))
        free_bytes = call.computation.free_bytes(call.with_pool)
        *outputs, workspace = call.operator("forward")(*arguments, wrt, free_bytes)
        ctx.save_for_backward(workspace, *tensors)
        ctx.set_materialize_grads(False)
        ctx.given, ctx.wrt, ctx.free_bytes = given, wrt, free_bytes
        ctx.operator, ctx.computation, ctx.tables = call.operator("backward"), call.computation, call.tables
        return tuple(outputs)

    @staticmethod
    def backward(ctx: Any, *cotangents: torch.Tensor | None) -> tuple[torch.Tensor | None, ...]:
        key, names, numbers, tables = ctx.given
        workspace, *tensors = ctx.saved_tensors
        seeds = {n: c for n, c in zip(ctx.computation.outputs, cotangents, strict=True) if c is not None}
        how = (ctx.wrt, ctx.free_bytes, workspace, list(seeds), list(seeds.values()))
        gradients = _Final.apply(
            lambda: ctx.operator(key, names, tensors, numbers, tables, *how), *tensors, *seeds.values()
        )
        # PyTorch rounds the gradient of a half to its type.
        by_name = dict(zip(ctx.wrt, gradients, strict=True))
        return None, None, *(by_name.get(name) for name in names[: len(tensors)])

    @staticmethod
    def jvp(ctx: Any, *tangents: torch.Tensor) -> NoReturn:
        raise ArgumentError("stencilc.torch has no forward mode; use kernel.jvp")


class _Final(torch.autograd.Function):  # type: ignore[misc]
    """Ties gradients to all that they depend on, so that differentiating them fails instead of giving 0."""

    @staticmethod
    def forward(
        ctx: Any, work: Callable[[], list[torch.Tensor]], *inputs: torch.Tensor
    ) -> tuple[torch.Tensor, ...]:
        return tuple(work())

    @staticmethod
    def backward(ctx: Any, *cotangents: torch.Tensor) -> NoReturn:
        raise ArgumentError(SECOND_DERIVATIVE)

    jvp = backward


def _call(
    key: str, names: list[str], tensors: list[torch.Tensor], numbers: list[Any], tables: list[str]
) -> list[torch.Tensor]:
    wrt = [
        name for name, t in zip(names, tensors, strict=False) if t.requires_grad and torch.is_grad_enabled()
    ]
    return list(_Run.apply((key, names, numbers, tables), wrt, *tensors))


_library = torch.library.Library("stencilc", "DEF")


def _define(name: str, more: str, work: Callable[..., Any], shapes: Callable[..., Any]) -> None:
    for overload, tags in (name, ()), (f"{name}.waiting", (torch.Tag.cudagraph_unsafe,)):
        _library.define(
            f"{overload}({_Call.SCHEMA}{more}) -> Tensor[]", tags=(torch.Tag.pt2_compliant_tag, *tags)
        )
        _library.impl(overload, lambda *a: work(_Call(*a[:5]), *a[5:]), "CompositeExplicitAutograd")
        torch.library.register_fake(
            f"stencilc::{overload}", lambda *a: shapes(_Call(*a[:5]), *a[5:]), lib=_library
        )


_library.define(f"call({_Call.SCHEMA}) -> Tensor[]", tags=(torch.Tag.pt2_compliant_tag,))
_library.impl("call", _call, "CompositeImplicitAutograd")
_define("run", "", _run, _Call.outputs)
_define(
    "forward",
    ", str[] wrt, int free_bytes",
    _forward,
    lambda call, *how: [*call.outputs(), call.workspace(*how)],
)
_define(
    "backward",
    ", str[] wrt, int free_bytes, Tensor workspace, str[] seeded, Tensor[] cotangents",
    _backward,
    lambda call, wrt, *rest: call.gradients(wrt),
)
