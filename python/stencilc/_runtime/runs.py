"""The options of a run, which kernels and bound kernels share."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from .. import _core
from .._checks import shown
from .._errors import ArgumentError
from .._types import Count, count_of
from .compiled import Compiled
from .parts import Decomposition
from .progress import Bar, steps_bar, wants_bar
from .reports import RunResult

# It gets the steps done so far. Returning False ends the run.
Callback: TypeAlias = Callable[[int], object]


def _watched(callback: Callback, tensors: _core.Tensors, steps: int, bar: Bar | None) -> Callback:
    """A callback may move a tensor, or let autograd save one that the next steps overwrite."""

    def call(done: int) -> object:
        if bar is not None:
            bar.show(done)
        answer = callback(done)
        if done < steps and answer is not False:
            tensors.check()
            tensors.mark_written()
        return answer

    return call


class Run(NamedTuple):
    """The arguments of `run` that say how it goes."""

    steps: Count
    first_step: Count | None = None
    every: Count | None = None
    callback: Callback | None = None
    progress: bool | Callback | None = None
    until: str | None = None

    def core(self, tensors: _core.Tensors, bar: Bar | None = None) -> _core.Run:
        steps, first, every, callback, progress, until = self
        steps = count_of(steps, "'steps'")
        first = None if first is None else count_of(first, "'first_step'")
        every = None if every is None else count_of(every, "'every'")
        if until is not None and not isinstance(until, str):
            raise ArgumentError(f"'until' takes text, such as 'residual < 1e-6', not {shown(until)}")
        if callback is not None and not callable(callback):
            raise ArgumentError(f"'callback' takes a function of the steps done, not {shown(callback)}")
        if every is not None and every < 1:
            raise ArgumentError(f"'every' takes a positive number of steps, not {every}")
        if every is None and callback is not None:
            raise ArgumentError("'callback' needs 'every', the number of steps between its calls")
        if every is not None and callback is None and until is None:
            raise ArgumentError("'every' needs a 'callback' to call, or an 'until' to test")
        if not (progress is None or callable(progress) or isinstance(progress, bool | np.bool_)):
            raise ArgumentError(
                f"'progress' takes True or a function of the steps done, not {shown(progress)}"
            )
        report = progress if callable(progress) else None if bar is None else bar.report
        callback = None if callback is None else _watched(callback, tensors, steps, bar)
        return _core.Run(steps, first, every or 0, callback, report, until)

    def perform(
        self,
        start: Callable[[_core.Run], Any],
        kernel: Compiled,
        tensors: _core.Tensors,
        stream: int,
        parts: Decomposition | None,
    ) -> RunResult:
        run = self.core(tensors)
        if not wants_bar(self.progress):
            return RunResult(*start(run))
        title = kernel.program.name + ("" if self.until is None else f" until {self.until}")
        with steps_bar(title, count_of(self.steps, "'steps'"), kernel, stream, parts) as bar:
            result = RunResult(*start(self.core(tensors, bar)))
            if bar is not None:
                bar.end_at(result.steps, result.reached)
        return result
