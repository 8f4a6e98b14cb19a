"""What the functions for PyTorch and for JAX share."""

from __future__ import annotations

import hashlib
import weakref
from collections.abc import Callable, Iterable, Mapping
from typing import Any, ClassVar, TypeAlias

from .. import _core
from .._checks import shown
from .._errors import ArgumentError
from .._memory.lending import HOST
from .._types import Count, count_of
from .gradients import as_bytes
from .kernel import Kernel

Named: TypeAlias = tuple[str, _core.View | _core.Table | int | float | complex, tuple[int, ...]]

SECOND_DERIVATIVE = (
    "stencilc takes no second derivative: the gradient of a run cannot be differentiated again"
)


class Computation:
    """A run of some steps. A framework's graph holds only text and numbers, so it knows this by its `key`."""

    _live: ClassVar[weakref.WeakValueDictionary[str, Computation]] = weakref.WeakValueDictionary()

    def __init__(self, kernel: Kernel, steps: int, first_step: int, memory: int | None, key: str) -> None:
        self.key = key
        self._follows_free_bytes = memory is None
        self.compiled = compiled = kernel._compiled
        self.core = _core.Computation(compiled.core, steps, first_step, memory)
        self.fields = {field.name: field.type for field in compiled.program._core.fields()}
        self.written = [name for name in self.fields if compiled.program.writes(name)]
        # The reductions and states, with their types.
        self.scalars = dict(self.core.scalars())
        self.outputs = [*self.written, *self.scalars]
        self.lists = self.core.lists()
        self.always_waits = bool(self.scalars) or self.core.checks_indices()

    @classmethod
    def of(cls, kernel: Kernel, steps: Count, first_step: Count, memory: Count | str | None) -> Computation:
        if not isinstance(kernel, Kernel):
            raise ArgumentError(f"a function takes what compile() returns, not {shown(kernel)}")
        steps, first_step = count_of(steps, "'steps'"), count_of(first_step, "'first_step'")
        budget = as_bytes(memory)
        options = kernel._compiled.options
        # Frameworks keep compiled graphs on disk, so the key stands for all that decides a workspace's size.
        parts = (
            _core.version(),
            kernel.program.text,
            options._asdict() | {"context": options.context._settings},
        )
        digest = hashlib.sha256(repr((parts, steps, first_step, budget)).encode()).hexdigest()
        key = f"{kernel.program.name}:{digest[:32]}"
        return cls._live.get(key) or cls._live.setdefault(key, cls(kernel, steps, first_step, budget, key))

    @classmethod
    def with_key(cls, key: str) -> Computation:
        if (computation := cls._live.get(key)) is None:
            raise ArgumentError(f"a graph calls the function '{key}', which must be made first and kept")
        return computation

    def free_bytes(self, with_pool: Callable[[int], int]) -> int:
        """`with_pool` adds a framework's share to the driver's. Rounding lets one plan serve many calls."""
        if self.compiled.device == HOST or not self._follows_free_bytes:
            return 0
        return 1 << max(with_pool(self.core.free_bytes()).bit_length() - 1, 0)

    def check_names(self, names: Iterable[str]) -> None:
        known, given = self.compiled.names, list(names)
        if unknown := [name for name in given if name not in known]:
            raise ArgumentError(
                f"the program takes no argument '{unknown[0]}'; its arguments are {', '.join(sorted(known))}"
            )
        if missing := [name for name in self.fields if name not in given]:
            raise ArgumentError(f"no array was given for the field '{missing[0]}'")

    def outline(self, name: str, kind: str, shape: Iterable[int]) -> Named:
        """An argument whose values are not known yet."""
        return name, _core.View(0, kind, [int(size) for size in shape], (), HOST, True, self), ()


class Function:
    """A run of a kernel that leaves its arguments unchanged, and returns the outputs by name."""

    def __init__(self, kernel: Kernel, steps: Count, first_step: Count, memory: Count | str | None) -> None:
        self._computation = Computation.of(kernel, steps, first_step, memory)
        self._made_from = (kernel, count_of(steps, "'steps'"), first_step, memory)

    def __reduce__(self) -> tuple[type[Function], tuple[Any, ...]]:
        return type(self), self._made_from

    def __repr__(self) -> str:
        kernel, steps = self._made_from[:2]
        return (
            f"<{type(self).__module__}.Function: {steps} steps of {kernel.program.name} for {kernel.target}>"
        )


def joined(arguments: Mapping[str, Any] | None, named: dict[str, Any]) -> dict[str, Any]:
    """The arguments of a call, which go as keywords or in a mapping before them."""
    if arguments is None:
        return named
    if not isinstance(arguments, Mapping):
        raise ArgumentError("arguments go by name")
    for name in named:
        if name in arguments:
            raise ArgumentError(f"the argument '{name}' is given twice")
    return {**arguments, **named}
