"""Runs of a kernel as JAX functions. XLA calls the library itself, through runtime/frameworks/xla.cpp."""

from __future__ import annotations

import functools
import json
import struct
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple, NoReturn

import jax
import jax.numpy as jnp
import numpy as np
from jax.custom_derivatives import SymbolicZero

from . import _core
from ._errors import ArgumentError
from ._memory.array import Table
from ._memory.lending import scalar_of
from ._runtime import computation as _shared
from ._runtime.computation import SECOND_DERIVATIVE, Computation, Named, joined
from ._runtime.kernel import Kernel
from ._types import DTYPES, Count, derivative_name, type_name

__all__ = ["Function", "function"]

_TARGET = "stencilc"
jax.ffi.register_ffi_target(_TARGET, _core.xla_handler(False), platform="cpu")
jax.ffi.register_ffi_target(_TARGET, _core.xla_handler(True), platform="CUDA")


class Function(_shared.Function):
    """A run as a differentiable function, which `function` returns. Call it with the arguments by name."""

    def __init__(self, kernel: Kernel, steps: Count, first_step: Count, memory: Count | str | None) -> None:
        super().__init__(kernel, steps, first_step, memory)
        self._computation.core.publish(self._computation.key)

    def __call__(self, arguments: Mapping[str, Any] | None = None, /, **named: Any) -> dict[str, jax.Array]:
        computation, given = self._computation, joined(arguments, named)
        computation.check_names(given)
        # A plain number stays a constant, with all its digits, and no GPU is asked for it.
        numbers = {
            name: scalar_of(name, value)
            for name, value in given.items()
            if name not in computation.fields and isinstance(value, int | float | complex | np.number)
        }
        arrays = {
            name: _as_array(computation, name, value) for name, value in given.items() if name not in numbers
        }
        outputs = _run(_Call(computation, tuple(arrays), numbers), *arrays.values())
        return dict(zip(computation.outputs, outputs, strict=True))


def function(
    kernel: Kernel, steps: Count = 1, *, memory: Count | str | None = None, first_step: Count = 0
) -> Function:
    """Returns a run of `steps` steps that works under `jax.jit`, `jax.grad` and `jax.vmap`.

    Call it with the program's arguments by name. It returns the written fields, reductions and states by
    name. `memory`, in bytes or as "4G", bounds the states that a run stores for its gradient, as in
    `Kernel.vjp`. Under `vmap` each run of the batch gets that much.
    """
    return Function(kernel, steps, first_step, memory)


def _as_array(computation: Computation, name: str, value: Any) -> jax.Array:
    try:
        array = jnp.asarray(value.values if isinstance(value, Table) else value)
        kind = type_name(array.dtype)
    except (TypeError, ValueError) as error:
        raise ArgumentError(f"the array for '{name}' cannot be used: {error}") from None
    if name in computation.fields and array.ndim == 0:
        raise ArgumentError(f"the field '{name}' takes an array, not a number")
    if (wanted := computation.fields.get(name, kind)) != kind:
        narrowed = jax.dtypes.canonicalize_dtype(DTYPES[wanted]) != DTYPES[wanted]
        advice = "; JAX has 64-bit types only with jax_enable_x64" if narrowed else ""
        raise ArgumentError(f"the field '{name}' is {wanted}, but its array is {kind}{advice}")
    return array


def _encoded(number: complex) -> int | list[int]:
    """JSON has no NaN, so floats go as their bits."""
    if isinstance(number, int):
        return number
    parts = (number.real, number.imag) if isinstance(number, complex) else (number,)
    return [struct.unpack("Q", struct.pack("d", part))[0] for part in parts]


def _refuse_derivative(*_: object) -> NoReturn:
    raise ArgumentError(SECOND_DERIVATIVE)


@functools.lru_cache(maxsize=256)
def _foreign(
    call: str, results: tuple[jax.ShapeDtypeStruct, ...], aliases: tuple[tuple[int, int], ...], kept: int
) -> Callable[..., Sequence[jax.Array]]:
    """It returns the first `kept` results. Under `jit`, a batch then has no copies of the others."""
    foreign = jax.ffi.ffi_call(_TARGET, results, vmap_method="sequential", input_output_aliases=dict(aliases))
    final = jax.custom_jvp(jax.jit(lambda *operands: foreign(*operands, call=call)[:kept]))
    final.defjvp(_refuse_derivative)
    return final  # type: ignore[no-any-return]


def _like(array: jax.Array) -> jax.ShapeDtypeStruct:
    return jax.ShapeDtypeStruct(array.shape, array.dtype)


@jax.tree_util.register_static
class _Plan(NamedTuple):
    """What the forward pass has settled for the backward one."""

    wrt: tuple[str, ...]
    free_bytes: int


class _Call:
    """All of a call but its arrays, which have these `names`."""

    def __init__(self, computation: Computation, names: tuple[str, ...], numbers: dict[str, complex]) -> None:
        self.computation, self.names, self.numbers = computation, names, numbers

    def _describe(self, which: str, results: Sequence[str], **more: Any) -> str:
        numbers = {name: _encoded(number) for name, number in self.numbers.items()}
        common = {"computation": self.computation.key, "arguments": self.names, "numbers": numbers}
        return json.dumps({**common, "pass": which, "results": results, **more})

    def _outputs(self, arrays: Sequence[jax.Array]) -> tuple[jax.ShapeDtypeStruct, ...]:
        scalars = (jax.dtypes.canonicalize_dtype(DTYPES[kind]) for kind in self.computation.scalars.values())
        return (
            *(_like(arrays[self.names.index(name)]) for name in self.computation.written),
            *(jax.ShapeDtypeStruct((), dtype) for dtype in scalars),
        )

    def _with_pool(self, free: int) -> int:
        """Only half counts, since a backward pass outside `jit` works on a copy of the workspace."""
        if pool := jax.local_devices(backend="cuda")[self.computation.compiled.device].memory_stats():
            free = min(pool["bytes_limit"], pool.get("pool_bytes", 0) + free) - pool["bytes_in_use"]
        return free // 2

    def run(self, *arrays: jax.Array) -> Sequence[jax.Array]:
        outputs = self._outputs(arrays)
        aliases = tuple((self.names.index(name), i) for i, name in enumerate(self.computation.written))
        return _foreign(self._describe("run", self.computation.outputs), outputs, aliases, len(outputs))(
            *arrays
        )

    def forward(self, *primals: Any) -> tuple[Sequence[jax.Array], Any]:
        computation, arrays = self.computation, [primal.value for primal in primals]
        wrt = tuple(name for name, primal in zip(self.names, primals, strict=True) if primal.perturbed)
        plan = _Plan(wrt, computation.free_bytes(self._with_pool))
        outlines: list[Named] = [
            *(
                computation.outline(n, type_name(a.dtype), a.shape)
                for n, a in zip(self.names, arrays, strict=True)
            ),
            *((name, number, ()) for name, number in self.numbers.items()),
        ]
        size = computation.core.workspace_bytes(_core.Differentiation(*plan), outlines)
        results = (*self._outputs(arrays), jax.ShapeDtypeStruct((size,), np.uint8))
        call = self._describe("forward", computation.outputs, **plan._asdict())
        *outputs, workspace = _foreign(call, results, (), len(results))(*arrays)
        return tuple(outputs), (plan, arrays, workspace)

    def backward(self, residuals: Any, cotangents: Sequence[Any]) -> tuple[jax.Array | None, ...]:
        plan, arrays, workspace = residuals
        # JAX's complex cotangents are the conjugates of ours.
        seeds = {
            name: jnp.conj(cotangent)
            for name, cotangent in zip(self.computation.outputs, cotangents, strict=True)
            if not isinstance(cotangent, SymbolicZero) and jnp.issubdtype(cotangent.dtype, jnp.inexact)
        }
        operands = (*arrays, *seeds.values(), workspace)
        inputs = [arrays[self.names.index(name)] for name in plan.wrt]
        forms = (jax.ShapeDtypeStruct(x.shape, DTYPES[derivative_name(type_name(x.dtype))]) for x in inputs)
        results = (*forms, _like(workspace))
        call = self._describe("backward", plan.wrt, cotangents=list(seeds), **plan._asdict())
        gradients = _foreign(call, results, ((len(operands) - 1, len(plan.wrt)),), len(plan.wrt))(*operands)
        by_name = {
            n: jnp.conj(g).astype(x.dtype) for n, g, x in zip(plan.wrt, gradients, inputs, strict=True)
        }
        return tuple(by_name.get(name) for name in self.names)


_run = jax.custom_vjp(lambda call, *arrays: tuple(call.run(*arrays)), nondiff_argnums=(0,))
_run.defvjp(_Call.forward, _Call.backward, symbolic_zeros=True)
