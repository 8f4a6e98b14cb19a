"""Compiled programs, and calls to them."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple, TypeAlias, TypeVar

import numpy as np

from . import _core
from ._array import Table
from ._context import Context, default_context
from ._errors import ArgumentError
from ._lazy_kernel import map_kernel
from ._lending import HOST, Loans, number_of
from ._options import Math, Options, Schedule, schedule_text
from ._parts import Decomposition, checked_parts
from ._program import Program, Statements, as_program
from ._types import Dims, dims

T = TypeVar("T")
# It gets the steps done so far. Returning False ends the run.
Callback: TypeAlias = Callable[[int], object]
_Named: TypeAlias = tuple[str, _core.View | _core.Table | int | float, tuple[int, ...]]


class RunResult(dict[str, float]):
    """The last step's reductions by name. It also has the `steps` done, and if `until` was `reached`."""

    def __init__(
        self, reductions: Iterable[tuple[str, float]] = (), steps: int = 0, reached: bool = False
    ) -> None:
        super().__init__(reductions)
        self.steps, self.reached = steps, reached


class Trial(NamedTuple):
    schedule: str
    rate: float  # Cells times steps in a second; 0 if it did not run.
    problem: str


class TuneResult(NamedTuple):
    best: Trial
    trials: list[Trial]  # The first is the default schedule's.
    record: str  # The file; empty if none was stored.


class Cost(NamedTuple):
    """What one step costs for each cell of the largest array."""

    cells: int
    bytes_per_cell: float  # If each array is read or written once.
    operations_per_cell: float


class LaunchShape(NamedTuple):
    block: tuple[int, ...]
    grid: tuple[int, ...]


def _run(
    steps: int,
    first_step: int | None = None,
    every: int | None = None,
    callback: Callback | None = None,
    progress: Callback | None = None,
    until: str | None = None,
) -> _core.Run:
    if until is not None and not isinstance(until, str):
        raise ArgumentError("'until' takes text, such as 'residual < 1e-6'")
    if callback is not None if every is None else every < 1 or (callback is None and until is None):
        raise ArgumentError("'callback' and a positive 'every' go together; 'until' may take one too")
    first = None if first_step is None else dims([first_step], "'first_step'")[0]
    return _core.Run(
        dims([steps], "'steps'")[0], first, dims([every or 0], "'every'")[0], callback, progress, until
    )


class _Call:
    """A call's arguments, as the runtime takes them."""

    def __init__(
        self,
        kernel: Kernel,
        named: dict[str, Any],
        stream: Any = None,
        block: Dims | None = None,
        grid: Dims | None = None,
        origins: Mapping[str, Dims] | None = None,
        parts: Decomposition | None = None,
    ) -> None:
        origins = origins or {}
        if unknown := [name for name in origins if name not in kernel._fields]:
            raise ArgumentError(f"'origins' names '{unknown[0]}', which is no field")
        if kernel._device == HOST and stream is not None:
            raise ArgumentError("'stream' is for the cuda target")
        # Results go on the stream of whoever gets them.
        leaders = [named[name] for name in kernel._fields if name in named] if kernel._device != HOST else []
        self.loans = Loans(kernel._options.context, kernel._device, stream, leaders)
        self.named = [
            _named(kernel, self.loans, name, value, origins.get(name)) for name, value in named.items()
        ]
        self.launch = _core.Launch(self.loans.stream, dims(block, "'block'"), dims(grid, "'grid'"))
        self.parts = parts
        if parts is not None:
            self.launch.parts = parts._core


def _together(parts: Any, work: Callable[[], T]) -> T:
    """An exception on one rank must reach the others, wherever it arises."""
    return work() if parts is None else checked_parts(parts).communicator.together(work)


def _named(kernel: Kernel, loans: Loans, name: str, value: Any, origin: Dims | None = None) -> _Named:
    place = dims(origin, f"the origin of '{name}'")
    if isinstance(value, Table):
        return name, value._core, place
    if name in kernel._fields:
        return name, loans.view(name, value), place
    if name in kernel._tables:
        return name, loans.view(name, np.asarray(value) if isinstance(value, list | tuple) else value), place
    # The runtime refuses an unknown name, and lists those that there are.
    return name, number_of(name, value) if name in kernel._names else 0, place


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

    def _call(self, arguments: dict[str, Any], **options: Any) -> _Call:
        return _Call(self, arguments, **options)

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
            run, call = _run(steps, *how), self._call(own, **options)
            try:
                return RunResult(*self._core.run(call.named, call.launch, run))
            finally:
                call.loans.finish()

        return _together(options.get("parts"), work)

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
        kind = BoundKernel if self._device == HOST else _BoundOnGpu
        return _together(options.get("parts"), lambda: kind(self, self._call(own, **options)))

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
        return map_kernel(self, own, count, first)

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


class BoundKernel(_core.Bound):
    """A kernel with its arguments, from `Kernel.bind`. A call runs one step. It keeps its arrays alive."""

    def __init__(self, kernel: Kernel, call: _Call) -> None:
        super().__init__(kernel._core, call.named, call.launch, call.named)
        self._kernel = kernel
        self._loans = call.loans
        self._parts = call.parts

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
        self._loans.resume()
        try:
            how = (steps, first_step, every, callback, progress, until)
            return RunResult(*_together(self._parts, lambda: self._run(_run(*how))))
        finally:
            self._loans.finish()

    def set(self, /, **parameters: Any) -> None:
        """Changes parameters. Those that bound a region are fixed by `bind`."""
        for name, value in parameters.items():
            self._set(_named(self._kernel, Loans(self._kernel._options.context), name, value))

    def prepare(self, steps: int = 1) -> None:
        """Compiles and allocates now what the first `run(steps)` would."""
        self._prepare(steps)

    def synchronize(self) -> None:
        """Waits for the queued GPU work."""
        _core.synchronize(self._kernel._device, self._loans.stream, self._kernel._options.context._core)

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


class _BoundOnGpu(BoundKernel):
    def __call__(self) -> dict[str, float]:
        self._loans.resume()
        reductions = super().__call__()
        self._loans.finish()
        return reductions


def compile(
    program: Program | str | Statements,
    target: str = "cpu",
    *,
    math: Math = "reproducible",
    schedule: Schedule = "",
    threads: int = 0,
    lazy: bool = True,
    tuned: bool = True,
    flush_subnormals: bool = False,
    context: Context | None = None,
) -> Kernel:
    """Checks a program: text, a `.stencil` path, or statements.

    Code is generated when the arrays are known; with `lazy=False`, that for large dense ones is made now.
    `threads=0` means OMP_NUM_THREADS, else all cores. `tuned=False` ignores tuning records.
    `flush_subnormals` treats them as 0, which keeps decaying waves fast.
    """
    options = Options(
        target, math, schedule_text(schedule), threads, tuned, context or default_context(), flush_subnormals
    )
    return Kernel(as_program(program), options, lazy)


def emit(
    program: Program | str | Statements,
    target: str = "cpu",
    *,
    math: Math = "reproducible",
    schedule: Schedule = "",
    shape: Dims = (),
    entry: str = "",
    after: str = "",
    block: Dims = (),
    grid: Dims = (),
) -> str:
    """Source that a plain C++ compiler or nvcc builds on its own, or the program `after` a pass."""
    options = Options(target, math, schedule_text(schedule), 0, False, default_context())
    launch = _core.Launch(0, dims(block, "'block'"), dims(grid, "'grid'"))
    return _core.emit(as_program(program)._core, options.core(), after, entry, dims(shape, "'shape'"), launch)
