"""Compiled programs, and calls to them."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

from . import _core
from ._bound import BoundKernel, BoundOnGpu
from ._call import Call, as_run, together
from ._errors import ArgumentError
from ._lazy_kernel import map_kernel
from ._lending import HOST
from ._options import Options
from ._program import Program
from ._reports import RunResult, Trial, TuneResult
from ._types import Dims, dims


class Kernel:
    """A compiled program, from `compile`. Threads may share it, and it can be pickled.

    Arrays and parameters go by name: as keywords, or in a mapping before them. A field or parameter
    that is named like an option, such as `grid`, takes that keyword for itself.
    """

    def __init__(self, program: Program, options: Options, lazy: bool = True) -> None:
        self._program = program
        self._options = options
        self._core = _core.Kernel(program._core, options.core(lazy))
        self._device = _core.device_of(options.target)
        self._fields = sorted(
            (field.name for field in program._core.fields()), key=program.writes, reverse=True
        )
        self._plain = self._device == HOST and not program.reductions
        self._tables = {param.name for param in program._core.params() if param.shape}
        self._names = {*self._fields, *(param.name for param in program._core.params())}

    def _sorted(
        self, arguments: Mapping[str, Any] | None, named: dict[str, Any], **options: Any
    ) -> tuple[dict[str, Any], dict[str, Any]]:
        """The program's arguments, and the options that are given."""
        if arguments is not None and not isinstance(arguments, Mapping):
            raise ArgumentError(f"arguments go by name, and the program has {', '.join(sorted(self._names))}")
        own = dict(arguments or {})
        if twice := own.keys() & named.keys():
            raise ArgumentError(f"the argument '{twice.pop()}' is given twice")
        options = {name: value for name, value in options.items() if value is not None}
        taken = {name: options.pop(name) for name in list(options) if name in self._names and name not in own}
        return {**own, **named, **taken}, options

    def _call(self, arguments: dict[str, Any], **options: Any) -> Call:
        return Call(self, arguments, **options)

    def __call__(self, arguments: Mapping[str, Any] | None = None, /, **named: Any) -> dict[str, float]:
        """Runs one step in place, and returns the reductions. It takes the options of `run`."""
        if (
            arguments is None
            and self._plain
            and self._names.issuperset(named)
            and self._core.try_call(named, np.ndarray)
        ):
            return {}
        if "steps" in named and "steps" not in self._names:
            raise ArgumentError("a call is one step; write kernel.run(steps, ...)")
        return self.run(1, arguments, **named)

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
            call = self._call(own, **options)
            run = as_run(call.tensors, steps, *how)
            call.tensors.mark_written()
            try:
                return RunResult(*self._core.run(call.named, call.launch, run))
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
        kind = BoundKernel if self._device == HOST else BoundOnGpu
        return together(options.get("parts"), lambda: kind(self, self._call(own, **options)))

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
        return map_kernel(self, own, count, first if "first_step" in options else None)

    @property
    def grid_fields(self) -> list[str]:
        """The fields that lie on the program's grid, and so may be given in parts or in chunks."""
        return _core.grid_fields(self._core)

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
        best, trials, record = self._core.tune(
            self._call(own).named,
            steps,
            options.get("seconds", 30),
            options.get("store", True),
            lambda trial, spent: report(Trial(*trial), spent) is not False,
        )
        return TuneResult(Trial(*best), [Trial(*trial) for trial in trials], record)

    def explain(self, shape: Dims = (), steps: int = 1) -> str:
        """The footprint, the cost and the plan, for dense arrays of this shape or for large ones."""
        return self._core.describe(dims(shape, "'shape'"), steps, False)

    def source(self, shape: Dims = (), steps: int = 1) -> str:
        """The code that such a run executes."""
        return self._core.describe(dims(shape, "'shape'"), steps, True)

    @property
    def program(self) -> Program:
        return self._program

    @property
    def target(self) -> str:
        return self._options.target

    def __reduce__(self) -> tuple[type[Kernel], tuple[Program, Options]]:
        return Kernel, (self._program, self._options)

    def __repr__(self) -> str:
        return f"<stencilc.Kernel {self._program.name}({', '.join(sorted(self._names))}) for {self.target}>"
