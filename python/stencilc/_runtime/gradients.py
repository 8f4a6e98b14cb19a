"""Reverse and forward mode on the caller's arrays."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

import numpy as np

from .. import _core
from .._checks import checked, shown
from .._display import counted
from .._errors import ArgumentError
from .._memory.array import Table, as_numpy, dense_empty
from .._memory.lending import HOST, Loans, scalar_of
from .._memory.results import empty_beside, empty_like, handed_back
from .._types import DTYPES, Count, count_of, derivative_name
from .call import Call, _Named, as_argument, together
from .compiled import Compiled
from .explanation import Explanation
from .progress import steps_bar


def as_bytes(memory: Count | str | None) -> int | None:
    """From a number, or from text such as "4G" or "1.5 GiB". A G is 2^30 bytes."""
    if not isinstance(memory, str):
        return None if memory is None else count_of(memory, "'memory'")
    found = re.fullmatch(r"\s*(\d+\.?\d*)\s*(?:([KMGT])i?)?B?\s*", memory, re.IGNORECASE)
    if not found:
        raise ArgumentError(f"'memory' takes a number of bytes, or text such as '4G', not {memory!r}")
    return int(float(found[1]) * 1024 ** " KMGT".index((found[2] or " ").upper()))


def _fresh(call: Call, names: Iterable[str], derivatives: bool = False) -> dict[str, Any]:
    """For each of these fields, an empty array of the kind that it was given."""
    kernel, made = call.kernel, {}
    types = {field.name: field.type for field in kernel.program._core.fields()}
    for name in names:
        if name not in call.arrays:
            raise ArgumentError(f"no array was given for the field '{name}'")
        if isinstance(call.arrays[name], Table):
            raise ArgumentError(f"'{name}' is a Table, but here it needs an array")
        kind = derivative_name(types[name]) if derivatives else types[name]
        made[name] = empty_like(call.arrays[name], DTYPES[kind], kernel.options.context)
    return made


def _lent(loans: Loans, arrays: Mapping[str, Any]) -> list[_Named]:
    return [(name, loans.in_place(name, array), ()) for name, array in arrays.items()]


def _handed_back(call: Call, arrays: Mapping[str, Any]) -> dict[str, Any]:
    return {name: handed_back(array, call.arrays.get(name)) for name, array in arrays.items()}


def _written(kernel: Compiled) -> list[str]:
    return [name for name in kernel.fields if kernel.program.writes(name)]


def _on_copies(call: Call, names: Iterable[str]) -> tuple[dict[str, Any], list[_Named]]:
    """Copies of some fields' arrays, and the call's arguments with those in their place."""
    copies, arguments = _fresh(call, names), []
    for name, value, origin in call.named:
        if name in copies and isinstance(value, _core.View):
            own = call.loans.in_place(name, copies[name])
            if own.type != value.type:
                raise ArgumentError(f"the field '{name}' is {own.type}, but its array is {value.type}")
            _core.copy_on(own, value, call.loans.stream, call.kernel.options.context._core)
            value = own
        arguments.append((name, value, origin))
    return copies, arguments


def _own_table(call: Call, value: Any) -> Any:
    """A copy of a parameter's array, unless it is a Table or is going to be refused."""
    if not isinstance(value, _core.View) or value.device != HOST:
        return value
    return call.loans.in_place("table", as_numpy(value).copy())


@contextlib.contextmanager
def _reports(call: Call, progress: bool, way: str, steps: int) -> Iterator[Callable[[int, int], None]]:
    """What a pass tells of the steps that it has done, and of all that it will do."""
    if not isinstance(progress, bool | np.bool_):
        raise ArgumentError(f"for a derivative, 'progress' takes True or False, not {shown(progress)}")
    with contextlib.ExitStack() as stack:
        kernel, title = call.kernel, f"{call.kernel.program.name}, {way}"
        bar = (
            stack.enter_context(steps_bar(title, steps, kernel, call.loans.stream, call.parts))
            if progress
            else None
        )
        yield (lambda done, total: None) if bar is None else bar.report
        if bar is not None:
            bar.end_at(bar.tqdm.total, True)


@checked
class Pullback:
    """The function that `Kernel.vjp` returns, which goes back through the run to give gradients.

    It holds the stored states and its own copy of what the run has read, so it may be called again.
    """

    def __init__(
        self, call: Call, gradient: _core.Gradient, wrt: list[str], steps: int, progress: bool
    ) -> None:
        self._steps, self._progress = steps, progress
        self._call, self._gradient, self._wrt, self._used = call, gradient, wrt, False
        kernel, shape = call.kernel, (gradient.workspace_bytes,)
        model = next((array for array in call.arrays.values() if not isinstance(array, Table)), None)
        read = [
            name
            for name, array in call.arrays.items()
            if name in kernel.inputs and not isinstance(array, Table)
        ]
        self._copies, arguments = _on_copies(call, read)
        self._arguments = [
            (name, _own_table(call, value) if name in kernel.tables else value, origin)
            for name, value, origin in arguments
        ]
        self._workspace = (
            dense_empty(shape, np.dtype(np.uint8), kernel.device, kernel.options.context)
            if model is None or kernel.device == HOST
            else empty_beside(model, shape, np.uint8, kernel.options.context)
        )

    def _forward(self) -> dict[str, Any]:
        call = self._call
        outputs = _fresh(call, _written(call.kernel))
        workspace = call.loans.in_place("workspace", self._workspace)
        with _reports(call, self._progress, "forward", self._steps) as report:
            scalars = self._gradient.forward(
                self._arguments, _lent(call.loans, outputs), workspace, call.loans.stream, report
            )
        call.loans.finish()
        return _handed_back(call, outputs) | dict(scalars)

    def _backward(self, cotangents: dict[str, Any]) -> dict[str, Any]:
        call, kernel, loans = self._call, self._call.kernel, self._call.loans.renewed()
        call.check_beside("cotangent", cotangents)
        gradients = _fresh(call, [name for name in self._wrt if name in kernel.fields], derivatives=True)
        for param in kernel.program._core.params():
            if param.shape and param.name in self._wrt:
                gradients[param.name] = np.empty(param.shape, DTYPES[param.type or "f64"])
        given: list[_Named] = [
            (name, loans.view(name, value) if name in kernel.fields else scalar_of(name, value), ())
            for name, value in cotangents.items()
        ]
        workspace = loans.in_place("workspace", self._workspace)
        again, self._used = self._used, True
        with _reports(call, self._progress, "backward", self._steps) as report:
            scalars = self._gradient.backward(
                self._arguments, given, _lent(loans, gradients), workspace, loans.stream, again, report
            )
        loans.finish()
        found = _handed_back(call, gradients) | dict(scalars)
        return {name: found[name] for name in self._wrt}

    def __call__(self, cotangents: Mapping[str, Any] | None = None, /, **named: Any) -> dict[str, Any]:
        """Takes a loss's derivatives with respect to some outputs, and returns its gradients by name.

        The derivatives with respect to the outputs that are left out are 0.
        """
        return together(self._call.parts, lambda: self._backward({**(cotangents or {}), **named}))

    def explain(self) -> Explanation:
        """Describes what is stored for the way back, and how many steps are taken again."""
        return Explanation(self._gradient.explain())

    def __repr__(self) -> str:
        run = f"{counted(self._steps, 'step')} of {self._call.kernel.program.name}"
        held = self._gradient.workspace_bytes
        return f"<stencilc.Pullback of {run}, by {', '.join(self._wrt)}, which holds {held} bytes>"


def vjp(
    call: Call,
    steps: Count,
    wrt: Iterable[str] | str,
    memory: Count | str | None,
    first_step: Count,
    progress: bool,
) -> tuple[dict[str, Any], Pullback]:
    names = [wrt] if isinstance(wrt, str) else list(wrt)
    count, first = count_of(steps, "'steps'"), count_of(first_step, "'first_step'")
    gradient = _core.Gradient(
        call.kernel.core, count, call.named, names, as_bytes(memory), first, call.launch
    )
    pull = Pullback(call, gradient, names, count, progress)
    return pull._forward(), pull


def jvp(
    call: Call, steps: Count, tangents: Mapping[str, Any], first_step: Count, progress: bool
) -> tuple[dict[str, Any], dict[str, Any]]:
    kernel, loans = call.kernel, call.loans
    count, first = count_of(steps, "'steps'"), count_of(first_step, "'first_step'")
    call.check_beside("tangent", tangents)
    floats = {field.name for field in kernel.program._core.fields() if derivative_name(field.type)[0] in "fc"}
    outputs, arguments = _on_copies(call, _written(kernel))
    changes = _fresh(call, [name for name in outputs if name in floats], derivatives=True)
    given = [as_argument(kernel, loans, name, value) for name, value in tangents.items()]
    with _reports(call, progress, "tangents", count) as report:
        values, rates = _core.run_tangents(
            kernel.core, count, arguments, given, _lent(loans, changes), first, call.launch, report
        )
    loans.finish()
    return _handed_back(call, outputs) | dict(values), _handed_back(call, changes) | dict(rates)
