"""Compiled programs, and calls to them."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from .. import _core
from .._errors import ArgumentError
from .._language.program import Program
from .._memory.lending import HOST
from .._types import Dims, dims
from .bound import BoundKernel, BoundOnGpu
from .call import Call, as_run, together
from .compiled import Compiled
from .gradients import Pullback, jvp, vjp
from .options import Options
from .parts import Decomposition
from .patches import map_kernel
from .reports import RunResult, Trial, TuneResult


class Kernel(_core.Caller):
    """A compiled program, from `compile`. Threads may share it, and it can be pickled.

    A call runs one step in place, takes the options of `run`, and returns the reductions and states.
    Arrays and parameters go by name: as keywords, or in a mapping before them. A field or parameter
    that is named like an option, such as `grid`, takes that keyword for itself.
    """

    def __init__(self, program: Program, options: Options, lazy: bool = True) -> None:
        self._compiled = Compiled(program, options, lazy)
        if self._compiled.device == HOST and not program.reductions and not program.states:
            _core.take_plain_calls(self, self._compiled.core, self._compiled.names, np.ndarray)

    def _sorted(
        self, arguments: Mapping[str, Any] | None, named: dict[str, Any], **options: Any
    ) -> tuple[dict[str, Any], dict[str, Any]]:
        """The program's arguments, and the options that are given."""
        names = self._compiled.names
        if arguments is not None and not isinstance(arguments, Mapping):
            raise ArgumentError(f"arguments go by name, and the program has {', '.join(sorted(names))}")
        own = dict(arguments or {})
        if twice := own.keys() & named.keys():
            raise ArgumentError(f"the argument '{twice.pop()}' is given twice")
        options = {name: value for name, value in options.items() if value is not None}
        taken = {name: options.pop(name) for name in list(options) if name in names and name not in own}
        return {**own, **named, **taken}, options

    def _call(self, arguments: Mapping[str, Any] | None = None, /, **named: Any) -> dict[str, float]:
        """Runs one step in place, and returns the reductions and states. It takes the options of `run`."""
        if "steps" in named and "steps" not in self._compiled.names:
            raise ArgumentError("a call is one step; write kernel.run(steps, ...)")
        return self.run(1, arguments, **named)

    # A `__call__` in Python would cost each call a dictionary, so the base has it.
    if TYPE_CHECKING:
        __call__ = _call

    def run(
        self,
        steps: int,
        arguments: Mapping[str, Any] | None = None,
        /,
        *,
        first_step: Any = None,
        every: Any = None,
        callback: Any = None,
        progress: Any = None,
        until: Any = None,
        stream: Any = None,
        block: Any = None,
        grid: Any = None,
        origins: Any = None,
        parts: Any = None,
        **named: Any,
    ) -> RunResult:
        """Runs time steps in place. Afterwards every array holds the latest values of its own field.

        `until="residual < 1e-6"` ends the run early; it is tested after each step, or each `every`.
        `callback(steps_done)` runs after each `every` steps, and may look at the arrays.
        `progress(steps_done)` runs some ten times a second, and may not. Either ends the run by returning
        False. Ctrl-C ends it at a whole step, and the exception's `steps_done` says which. `bind` explains
        the other options.
        """
        own, options = self._sorted(
            arguments,
            named,
            first_step=first_step,
            every=every,
            callback=callback,
            progress=progress,
            until=until,
            stream=stream,
            block=block,
            grid=grid,
            origins=origins,
            parts=parts,
        )
        how = [options.pop(name, None) for name in ("first_step", "every", "callback", "progress", "until")]

        def work() -> RunResult:
            call = Call(self._compiled, own, **options)
            run = as_run(call.tensors, steps, *how)
            call.tensors.mark_written()
            try:
                return RunResult(*self._compiled.core.run(call.named, call.launch, run))
            finally:
                call.loans.finish()

        return together(options.get("parts"), work)

    def bind(
        self,
        arguments: Mapping[str, Any] | None = None,
        /,
        *,
        stream: Any = None,
        block: Any = None,
        grid: Any = None,
        origins: Any = None,
        parts: Any = None,
        **named: Any,
    ) -> BoundKernel:
        """Checks the arguments once, for many calls.

        GPU work goes on `stream`, or else on the current stream of the arrays' library. `block` and `grid`
        replace the launch shape. `origins` maps fields to the coordinates of their first cells.
        With `parts`, a Decomposition, the arrays of the `grid_fields` are this rank's parts. Binding,
        running, preparing and explaining are then collective.
        """
        own, options = self._sorted(
            arguments, named, stream=stream, block=block, grid=grid, origins=origins, parts=parts
        )
        kind = BoundKernel if self._compiled.device == HOST else BoundOnGpu
        return together(options.get("parts"), lambda: kind(Call(self._compiled, own, **options)))

    def vjp(
        self,
        steps: int,
        arguments: Mapping[str, Any],
        wrt: Iterable[str] | str,
        *,
        memory: int | str | None = None,
        first_step: int = 0,
        stream: Any = None,
        parts: Decomposition | None = None,
    ) -> tuple[dict[str, Any], Pullback]:
        """Runs on copies, and returns the outputs and the function that gives the gradients by `wrt`.

        The outputs are the written fields, the reductions and the states. `memory` bounds the states that
        are stored for the way back, and changes no gradient.
        """
        own = self._sorted(arguments, {})[0]
        own |= {
            name: np.array(own[name])
            for name in self._compiled.tables
            if isinstance(own.get(name), np.ndarray)
        }
        return together(
            parts, lambda: vjp(Call(self._compiled, own, stream, parts=parts), steps, wrt, memory, first_step)
        )

    def jvp(
        self,
        steps: int,
        arguments: Mapping[str, Any],
        tangents: Mapping[str, Any],
        *,
        first_step: int = 0,
        stream: Any = None,
        parts: Decomposition | None = None,
    ) -> tuple[dict[str, Any], dict[str, Any]]:
        """Runs on copies, and returns the outputs and how they change as the arguments do by `tangents`."""
        own = self._sorted(arguments, {})[0]
        return together(
            parts, lambda: jvp(Call(self._compiled, own, stream, parts=parts), steps, tangents, first_step)
        )

    def map(
        self,
        arguments: Mapping[str, Any] | None = None,
        /,
        *,
        steps: Any = None,
        first_step: Any = None,
        **named: Any,
    ) -> dict[str, Any]:
        """Runs lazily over Dask arrays, and returns one for each written field. Nothing given changes.

        A chunk takes the overlap that `steps` (1) steps need. Written fields that are not given start as 0.
        """
        own, options = self._sorted(arguments, named, steps=steps, first_step=first_step)
        count, first = dims(
            [options.get("steps", 1), options.get("first_step", 0)], "'steps' and 'first_step'"
        )
        return map_kernel(self._compiled, own, count, first if "first_step" in options else None)

    @property
    def grid_fields(self) -> list[str]:
        """The fields that lie on the program's grid, and so may be given in parts or in chunks."""
        return _core.grid_fields(self._compiled.core)

    def tune(
        self,
        steps: int = 1,
        arguments: Mapping[str, Any] | None = None,
        /,
        *,
        seconds: Any = None,
        store: Any = None,
        progress: Any = None,
        **named: Any,
    ) -> TuneResult:
        """Searches for `seconds` (30) for a faster schedule, and stores it unless `store` is False.

        It works on scratch arrays. `progress(trial, share_spent)` may end it by returning False.
        """
        own, options = self._sorted(arguments, named, seconds=seconds, store=store, progress=progress)
        report = options.get("progress", lambda trial, spent: True)
        best, trials, record = self._compiled.core.tune(
            Call(self._compiled, own).named,
            steps,
            options.get("seconds", 30),
            options.get("store", True),
            lambda trial, spent: report(Trial(*trial), spent) is not False,
        )
        return TuneResult(Trial(*best), [Trial(*trial) for trial in trials], record)

    def explain(self, shape: Dims = (), steps: int = 1) -> str:
        """The footprint, the cost and the plan, for dense arrays of this shape or for large ones."""
        return self._compiled.core.describe(dims(shape, "'shape'"), steps, False)

    def source(self, shape: Dims = (), steps: int = 1) -> str:
        """The code that such a run executes."""
        return self._compiled.core.describe(dims(shape, "'shape'"), steps, True)

    @property
    def program(self) -> Program:
        return self._compiled.program

    @property
    def target(self) -> str:
        return self._compiled.options.target

    def __reduce__(self) -> tuple[type[Kernel], tuple[Program, Options]]:
        return Kernel, (self._compiled.program, self._compiled.options)

    def __repr__(self) -> str:
        names = ", ".join(sorted(self._compiled.names))
        return f"<stencilc.Kernel {self.program.name}({names}) for {self.target}>"
