"""Kernels whose arguments have been checked."""

from __future__ import annotations

import os
from typing import Any

from .. import _core
from .._memory.labels import check_dimensions, unlabelled
from .._memory.lending import Loans
from .call import Call, Callback, as_argument, as_run, tensors_of, together
from .reports import Cost, LaunchShape, RunResult


class BoundKernel(_core.Bound):
    """A kernel with its arguments, from `Kernel.bind`. A call runs one step. It keeps its arrays alive."""

    def __init__(self, call: Call) -> None:
        super().__init__(call.kernel.core, call.named, call.launch, call.named, call.tensors)
        self._kernel = call.kernel
        self._loans = call.loans
        self._arrays = call.arrays
        self._parts = call.parts
        self._tensors = call.tensors

    def run(
        self,
        steps: int,
        *,
        first_step: int | None = None,
        every: int | None = None,
        callback: Callback | None = None,
        progress: Callback | None = None,
        until: str | None = None,
    ) -> RunResult:
        """As `Kernel.run`. Without `first_step`, `step` counts on from the last run."""
        how = (steps, first_step, every, callback, progress, until)
        if (capture := self._loans.resume()) is not None:
            return self._captured(as_run(self._tensors, *how), capture)
        try:
            return RunResult(*together(self._parts, lambda: self._run(as_run(self._tensors, *how))))
        finally:
            self._loans.finish()

    def _captured(self, run: _core.Run, stream: int) -> RunResult:
        run.capture_from(stream)
        return RunResult(*self._run(run))

    def set(self, /, **arguments: Any) -> None:
        """Changes parameters and arrays, which are checked together as `bind` checks them.

        If they are refused, nothing changes. Parameters that bound a region are fixed by `bind`. With
        `parts`, changing an array is collective. Steps count on, so run the next shot with `first_step=0`.
        """
        kernel = self._kernel
        if not any(name in kernel.fields for name in arguments):
            loans = Loans(kernel.options.context)
            self._set([as_argument(kernel, loans, name, value) for name, value in arguments.items()])
            return
        check_dimensions(arguments)
        given = self._arrays | {name: unlabelled(value) for name, value in arguments.items()}
        loans = self._loans.renewed()
        arrays = {name: given[name] for name in self._arrays}
        tensors = tensors_of(kernel, arrays)

        def change() -> None:
            named = [as_argument(kernel, loans, name, value) for name, value in given.items()]
            self._set_arrays(named, named, tensors)

        together(self._parts, change)
        self._arrays, self._loans, self._tensors = arrays, loans, tensors

    def prepare(self, steps: int = 1, *, best: bool = True) -> None:
        """Compiles and allocates now what `run(steps)` needs for its best plan, so call it before timing.

        Unless `best`, it waits only for the plan that such a run starts on.
        """
        self._prepare(steps, best)

    def synchronize(self) -> None:
        """Waits for the queued GPU work."""
        _core.synchronize(self._kernel.device, self._loans.stream, self._kernel.options.context._core)

    def save_checkpoint(self, folder: str | os.PathLike[str]) -> None:
        """Saves the written fields at `next_step`, with a record of the program, parameters and inputs.

        While this kernel lives, other processes are refused the folder. With `parts` it is collective.
        """
        self._loans.resume()
        together(self._parts, lambda: self._save_checkpoint(os.fspath(folder)))

    def load_checkpoint(self, folder: str | os.PathLike[str], *, allow_changes: bool = False) -> int | None:
        """Fills the written fields, and sets and returns `next_step`. Returns None if there is no checkpoint.

        One of another program, parameters or read-only fields is refused unless `allow_changes`.
        """
        self._loans.resume()
        step = together(self._parts, lambda: self._load_checkpoint(os.fspath(folder), allow_changes))
        self._loans.finish()
        return step

    @property
    def next_step(self) -> int:
        """The value of `step` in the next step."""
        return self._next_step()

    def explain(self, steps: int = 1) -> str:
        return self._describe(steps, False)

    def source(self, steps: int = 1) -> str:
        return self._describe(steps, True)

    def cost(self) -> Cost:
        return Cost(*self._cost())

    def launch_shapes(self, steps: int = 1) -> list[LaunchShape]:
        """One for each kernel of a pass. Empty but for a GPU."""
        return [LaunchShape(tuple(block), tuple(grid)) for block, grid in self._launch_shapes(steps)]


class BoundOnGpu(BoundKernel):
    def __call__(self) -> dict[str, float]:
        if (capture := self._loans.resume()) is not None:
            return dict(self._captured(as_run(self._tensors, 1), capture))
        reductions = super().__call__()
        self._loans.finish()
        return reductions
