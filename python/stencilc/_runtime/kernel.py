"""Compiled programs, and calls to them."""

from __future__ import annotations

import functools
import numbers
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any, NoReturn

import numpy as np

from .. import _core
from .._checks import checked, shown
from .._display import Section, Summary, code_html, folded
from .._errors import ArgumentError
from .._language.program import Program
from .._memory.array import Table
from .._memory.labels import unlabelled
from .._memory.lending import HOST
from .._memory.results import device_of
from .._types import Count, Dims, count_of, dims
from .bound import BoundKernel, BoundOnGpu
from .call import Call, together
from .compiled import Compiled
from .explanation import Explanation
from .gradients import Pullback, jvp, vjp
from .options import Options
from .parts import Decomposition
from .patches import map_kernel
from .reports import RunResult, TuneResult
from .runs import Run
from .tuning import tune

_BINDING = ("stream", "block", "grid", "origins", "parts")
# For an option that is given to a function which does not have it.
_OWNERS = dict.fromkeys(Run._fields[1:], "run") | dict.fromkeys(("target", "threads", "schedule"), "compile")


@checked
class Kernel(_core.Caller):
    """A compiled program, which `compile` returns. Threads may share it, and it can be pickled.

    A call runs one step in place, takes the options of `run`, and returns the reductions and states.

    Arrays and parameters go by name: as keywords, or in a dictionary before them. A field or parameter that
    is named like an option, such as `grid` or `progress`, takes that keyword for itself. To use the option
    too, put the field in the dictionary.
    """

    def __init__(self, program: Program, options: Options, lazy: bool = True) -> None:
        self._compiled = Compiled(program, options, lazy)
        if self._compiled.device == HOST and not program.reductions and not program.states:
            _core.take_plain_calls(self, self._compiled.core, self._compiled.names, np.ndarray)

    def _unnamed(self) -> ArgumentError:
        names = ", ".join(sorted(self._compiled.names))
        return ArgumentError(f"arguments go by name, and the program has {names}")

    def _sorted(
        self, arguments: Mapping[str, Any] | None, named: dict[str, Any], **options: Any
    ) -> tuple[dict[str, Any], dict[str, Any]]:
        """The program's arguments, and the options that are given."""
        names = self._compiled.names
        if arguments is not None and not isinstance(arguments, Mapping):
            raise self._unnamed()
        for name in named:
            if name in _OWNERS and name not in names:
                raise ArgumentError(f"'{name}' is an option of {_OWNERS[name]}(), and not of this function")
        own = dict(arguments or {})
        if twice := own.keys() & named.keys():
            raise ArgumentError(f"the argument '{twice.pop()}' is given twice")
        options = {name: value for name, value in options.items() if value is not None}
        taken = {name: options.pop(name) for name in list(options) if name in names and name not in own}
        return {**own, **named, **taken}, options

    def _call(
        self, arguments: Mapping[str, Any] | None = None, /, *unnamed: NoReturn, **named: Any
    ) -> dict[str, float]:
        """Runs one step in place, and returns the reductions and states. It takes the options of `run`."""
        if unnamed:
            raise self._unnamed()
        if "steps" in named and "steps" not in self._compiled.names:
            raise ArgumentError("a call is one step; write kernel.run(steps, ...)")
        return self.run(1, arguments, **named)

    # A `__call__` in Python would cost each call a dictionary, so the base has it.
    if TYPE_CHECKING:
        __call__ = _call

    def run(
        self,
        steps: Count,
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

        `steps` may be a whole float such as 1e3, and `first_step` is the value of the language's `step` in
        the first of them. `until="residual < 1e-6"` ends the run early. It is tested after each step, or
        after each `every` steps. `callback(steps_done)` is called after each `every` steps, and may look at
        the arrays.

        `progress=True` shows a bar. A function `progress(steps_done)` is instead called some ten times a
        second, and may not look at the arrays. Either function ends the run by returning False. Ctrl-C ends
        it at a whole step, and the exception's `steps_done` says which. `bind` explains the other options.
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
        run = Run(steps, *(options.pop(name, None) for name in Run._fields[1:]))

        def work() -> RunResult:
            call = Call(self._compiled, own, **options)
            start = functools.partial(self._compiled.core.run, call.named, call.launch)
            call.tensors.mark_written()
            try:
                return run.perform(start, self._compiled, call.tensors, call.loans.stream, call.parts)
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
        """Checks the arguments once, and returns a bound kernel for many calls.

        GPU work goes on `stream`, or else on the current stream of the arrays' library. `block` and `grid`
        replace the launch shape. `origins` maps fields to the coordinates of their first cells.

        With a `Decomposition` as `parts`, the arrays of the `grid_fields` are this rank's parts. Binding,
        running, preparing and explaining are then collective.
        """
        own, options = self._sorted(
            arguments, named, stream=stream, block=block, grid=grid, origins=origins, parts=parts
        )
        kind = BoundKernel if self._compiled.device == HOST else BoundOnGpu
        return together(options.get("parts"), lambda: kind(Call(self._compiled, own, **options)))

    def vjp(
        self,
        steps: Count,
        arguments: Mapping[str, Any],
        wrt: Iterable[str] | str,
        *,
        memory: Count | str | None = None,
        first_step: Count = 0,
        stream: Any = None,
        parts: Decomposition | None = None,
        progress: bool = False,
    ) -> tuple[dict[str, Any], Pullback]:
        """Runs on copies of the arrays, and returns the outputs and a function that gives gradients.

        The outputs are the written fields, the reductions and the states. `wrt` names the fields and
        parameters whose gradients are wanted. `memory`, in bytes or as "4G", bounds what is stored for the
        way back, and changes no gradient. `progress=True` shows a bar for this run, and one for each call of
        the function.
        """
        own = self._sorted(arguments, {})[0]
        return together(
            parts,
            lambda: vjp(
                Call(self._compiled, own, stream, parts=parts), steps, wrt, memory, first_step, progress
            ),
        )

    def jvp(
        self,
        steps: Count,
        arguments: Mapping[str, Any],
        tangents: Mapping[str, Any],
        *,
        first_step: Count = 0,
        stream: Any = None,
        parts: Decomposition | None = None,
        progress: bool = False,
    ) -> tuple[dict[str, Any], dict[str, Any]]:
        """Runs on copies of the arrays, and returns the outputs and their directional derivatives.

        `tangents` gives the direction: the change of some fields, parameters and states, by name.
        `progress=True` shows a bar.
        """
        own = self._sorted(arguments, {})[0]
        return together(
            parts,
            lambda: jvp(
                Call(self._compiled, own, stream, parts=parts), steps, tangents, first_step, progress
            ),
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
        """Runs lazily over Dask arrays, and returns a Dask array for each written field.

        The arrays that are given stay as they are, and written fields that are not given start as 0. Each
        chunk takes the overlap that `steps` steps need, which is one step by default.
        """
        own, options = self._sorted(arguments, named, steps=steps, first_step=first_step)
        first = count_of(options["first_step"], "'first_step'") if "first_step" in options else None
        return map_kernel(self._compiled, own, count_of(options.get("steps", 1), "'steps'"), first)

    @property
    def grid_fields(self) -> list[str]:
        """The fields that lie on the program's grid, and so may be given in parts or in chunks."""
        return _core.grid_fields(self._compiled.core)

    def tune(
        self,
        steps: Count = 1,
        arguments: Mapping[str, Any] | None = None,
        /,
        *,
        seconds: Any = None,
        store: Any = None,
        progress: Any = None,
        **named: Any,
    ) -> TuneResult:
        """Searches for a faster schedule for runs of so many steps, and stores it for later runs.

        It works on scratch arrays like the ones given, for about `seconds`, which is 30 by default. With
        `store=False` it stores nothing. `progress=True` shows a bar. A function `progress(trial,
        share_spent)` is instead called after each trial, and may end the search by returning False.
        """
        own, options = self._sorted(arguments, named, seconds=seconds, store=store, progress=progress)
        return tune(Call(self._compiled, own), steps, **options)

    def _bound_or_sketch(
        self, shape: Dims | Mapping[str, Any], named: dict[str, Any]
    ) -> BoundKernel | tuple[tuple[int, ...], Call]:
        """A bound kernel if these are the arguments of a run, and else what is known of one."""
        kernel = self._compiled
        if getattr(shape, "ndim", 0) > 1 or getattr(getattr(shape, "dtype", None), "kind", "i") not in "iu":
            raise ArgumentError(f"'shape' takes whole numbers, not {shown(shape)}; give arrays by name")
        options = {name: named.pop(name) for name in _BINDING if name in named}
        own, options = self._sorted(shape if isinstance(shape, Mapping) else None, named, **options)
        needed = {*kernel.fields, *(param.name for param in self.program.params if param._default() is None)}
        arrays = [own[name] for name in kernel.fields if name in own and not isinstance(own[name], Table)]
        # Arrays on the host may stand in for those of a GPU, which this machine need not have.
        stand_in = kernel.device != HOST and all(device_of(unlabelled(array)) == HOST for array in arrays)
        if options or (own and needed <= own.keys() and not stand_in):
            if isinstance(shape, numbers.Real):
                raise ArgumentError(
                    f"the arrays give the shape; if {shape} counts steps, write steps={shape}"
                )
            return self.bind(own, **options)
        return dims(() if isinstance(shape, Mapping) else shape, "'shape'"), Call(kernel, own)

    def explain(self, /, shape: Dims | Mapping[str, Any] = (), steps: Count = 1, **named: Any) -> Explanation:
        """Describes a run of so many steps: the arrays and their footprint, the cost and the plan.

        Give it arrays and parameters by name, as `bind` takes them, and it describes those. A field that gets
        no array is assumed to be dense, on the grid of the others, or else of `shape`, or else on a large
        one. The result says what was assumed. It compiles the code for that run, but takes no step.
        """
        count, known = count_of(steps, "'steps'"), self._bound_or_sketch(shape, named)
        if isinstance(known, BoundKernel):
            return known.explain(count)
        return Explanation._of(*self._compiled.core.explain(known[0], count, known[1].named))

    def source(self, /, shape: Dims | Mapping[str, Any] = (), steps: Count = 1, **named: Any) -> str:
        """Returns the C++ or CUDA code that a run executes. It takes the arguments of `explain`."""
        count, known = count_of(steps, "'steps'"), self._bound_or_sketch(shape, named)
        if isinstance(known, BoundKernel):
            return known.source(count)
        return self._compiled.core.source(known[0], count, known[1].named)

    @property
    def program(self) -> Program:
        """The program that it runs."""
        return self._compiled.program

    @property
    def target(self) -> str:
        """The target that it was compiled for, such as "cpu" or "cuda"."""
        return self._compiled.options.target

    def __reduce__(self) -> tuple[type[Kernel], tuple[Program, Options], dict[str, int]]:
        kernel = self._compiled
        return Kernel, (kernel.program, kernel.options), {"draws": _core.take_draws(kernel.core, 0, None)}

    def __setstate__(self, state: dict[str, int]) -> None:
        """A copy goes on with the random draws where the original stood."""
        _core.take_draws(self._compiled.core, 0, state["draws"])

    def _summary(self) -> Summary:
        options = self._compiled.options
        lines = [f"math: {options.math}", f"schedule: {options.schedule or 'automatic'}"]
        lines += [f"threads: {options.threads}"] * bool(options.threads)
        lines += ["subnormal numbers count as 0"] * options.flush_subnormals
        sections = [self.program._arguments(), Section("options", lines)]
        return Summary(f"Kernel '{self.program.name}' for {self.target}", sections)

    def __repr__(self) -> str:
        return f"<stencilc.Kernel {self.program._signature()} for {self.target}>"

    def __str__(self) -> str:
        return self._summary().text()

    def _repr_html_(self) -> str:
        return self._summary().html(folded("program", code_html(self.program.text)))
