"""Kernels whose arguments have been checked."""

from __future__ import annotations

import contextlib
import os
from typing import Any

from .. import _core
from .._checks import checked
from .._display import Section, Summary
from .._errors import ArgumentError
from .._language.declarations import Param
from .._memory.array import Table
from .._memory.labels import dimensions_of, unlabelled
from .._memory.lending import Loans
from .._types import Count, count_of
from .call import Call, as_argument, check_labels, tensors_of, together
from .explanation import Explanation
from .reports import Cost, LaunchShape, RunResult
from .runs import Callback, Run


@checked
class BoundKernel(_core.Bound):
    """A kernel with checked arguments, which `Kernel.bind` returns. Calling it runs one step.

    It keeps its arrays alive. Use it from one thread at a time.
    """

    def __init__(self, call: Call) -> None:
        super().__init__(call.kernel.core, call.named, call.launch, call.named, call.tensors)
        self._kernel = call.kernel
        self._loans = call.loans
        self._arrays = call.arrays
        self._dimensions = call.dimensions
        self._parts = call.parts
        self._tensors = call.tensors
        # The parameters' values are kept only to be shown.
        self._values = {name: value for name, value, _ in call.named if name not in call.arrays}

    def run(
        self,
        steps: Count,
        *,
        first_step: Count | None = None,
        every: Count | None = None,
        callback: Callback | None = None,
        progress: bool | Callback | None = None,
        until: str | None = None,
    ) -> RunResult:
        """Runs time steps in place, with the options of `Kernel.run`.

        Without `first_step`, the language's `step` counts on from the last run.
        """
        run, loans = Run(steps, first_step, every, callback, progress, until), self._loans
        if (capture := loans.resume()) is not None:
            return self._captured(run, capture)
        try:
            return together(
                self._parts,
                lambda: run.perform(self._run, self._kernel, self._tensors, loans.stream, self._parts),
            )
        finally:
            self._loans.finish()

    def _captured(self, run: Run, stream: int) -> RunResult:
        core = run.core(self._tensors)
        core.capture_from(stream)
        return RunResult(*self._run(core))

    def set(self, /, **arguments: Any) -> None:
        """Changes parameters and arrays, which are checked together as `bind` checks them.

        If they are refused, nothing changes. Parameters that bound a region are fixed by `bind`. With
        `parts`, changing an array is collective. Steps count on, so run the next shot with `first_step=0`.
        """
        kernel = self._kernel
        if not any(name in kernel.fields for name in arguments):
            loans = Loans(kernel.options.context)
            self._set([as_argument(kernel, loans, name, value) for name, value in arguments.items()])
            self._values |= arguments
            return
        kept = {name: own for name, own in self._dimensions.items() if name not in arguments}
        dimensions = kept | dimensions_of(arguments)
        check_labels(kernel, dimensions)
        given = self._arrays | {name: unlabelled(value) for name, value in arguments.items()}
        loans = self._loans.renewed()
        arrays = {name: given[name] for name in self._arrays}
        tensors = tensors_of(kernel, arrays)

        def change() -> None:
            named = [as_argument(kernel, loans, name, value) for name, value in given.items()]
            self._set_arrays(named, named, tensors)

        together(self._parts, change)
        self._arrays, self._dimensions, self._loans, self._tensors = arrays, dimensions, loans, tensors
        self._values |= {name: value for name, value in arguments.items() if name not in arrays}

    def prepare(self, steps: Count = 1, *, best: bool = True) -> None:
        """Compiles and allocates now what `run(steps)` needs for its best plan, so call it before timing.

        With `best=False`, it waits only for the plan that such a run starts on.
        """
        self._prepare(count_of(steps, "'steps'"), best)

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

        A checkpoint of another program, other parameters or other read-only fields is refused, unless
        `allow_changes` is true.
        """
        self._loans.resume()
        step = together(self._parts, lambda: self._load_checkpoint(os.fspath(folder), allow_changes))
        self._loans.finish()
        return step

    @property
    def next_step(self) -> int:
        """The value that the language's `step` will have in the next step."""
        return self._next_step()

    def explain(self, steps: Count = 1) -> Explanation:
        """Describes a run of so many steps on these arrays: their footprint, the cost and the plan.

        It compiles the code for that run, but takes no step.
        """
        return Explanation._of(*self._explain(count_of(steps, "'steps'")))

    def source(self, steps: Count = 1) -> str:
        """Returns the C++ or CUDA code that a run of so many steps executes."""
        return self._source(count_of(steps, "'steps'"))

    def cost(self) -> Cost:
        """Returns the bytes and the operations that one step takes for each cell."""
        return Cost(*self._cost())

    def launch_shapes(self, steps: Count = 1) -> list[LaunchShape]:
        """Returns the block and the grid of each GPU kernel in a pass. On a CPU the list is empty."""
        shapes = self._launch_shapes(count_of(steps, "'steps'"))
        return [LaunchShape(tuple(block), tuple(grid)) for block, grid in shapes]

    def _title(self) -> str:
        title = f"'{self._kernel.program.name}' for {self._kernel.options.target}"
        # The step cannot be asked for while a run is under way.
        with contextlib.suppress(ArgumentError):
            title += f", at step {self.next_step}"
        return title

    def _array_row(self, name: str, array: Any) -> tuple[str, ...]:
        values = array.values if isinstance(array, Table) else array
        form = f"{getattr(values, 'dtype', 'values')}, shape {tuple(getattr(values, 'shape', ()))}"
        return name, f"{type(array).__name__} of {form}"

    def _param_row(self, param: Param) -> tuple[str, ...]:
        if param.shape:
            return param.name, f"a table of shape {param.shape}"
        return param.name, str(self._values.get(param.name, param._default()))

    def _summary(self) -> Summary:
        program = self._kernel.program
        rows = [self._array_row(name, array) for name, array in self._arrays.items()]
        rows += [self._param_row(param) for param in program.params if param.name not in program.states]
        lines = (
            [] if self._parts is None else [f"The arrays are parts of a grid of shape {self._parts.shape}."]
        )
        return Summary(f"BoundKernel {self._title()}", [Section("arguments", lines, ("name", "value"), rows)])

    def __repr__(self) -> str:
        return f"<stencilc.BoundKernel {self._title()}>"

    def __str__(self) -> str:
        return self._summary().text()

    def _repr_html_(self) -> str:
        return self._summary().html()


class BoundOnGpu(BoundKernel):
    def __call__(self, *arguments: Any, **keywords: Any) -> dict[str, float]:
        if not (arguments or keywords) and (capture := self._loans.resume()) is not None:
            return dict(self._captured(Run(1), capture))
        reductions = super().__call__(*arguments, **keywords)
        self._loans.finish()
        return reductions
