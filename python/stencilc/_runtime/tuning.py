"""The search for a faster schedule."""

from __future__ import annotations

import contextlib
from collections.abc import Callable

import numpy as np

from .._checks import shown
from .._errors import ArgumentError
from .._memory.lending import number_of
from .._types import Count, count_of
from .call import Call
from .progress import Bar, wants_bar
from .reports import Trial, TuneResult


def tune(
    call: Call,
    steps: Count,
    seconds: float = 30,
    store: bool = True,
    progress: bool | Callable[[Trial, float], object] = False,
) -> TuneResult:
    count, budget = count_of(steps, "'steps'"), number_of("seconds", seconds)
    if not isinstance(store, bool | np.bool_):
        raise ArgumentError(f"'store' takes True or False, not {shown(store)}")
    if not (callable(progress) or isinstance(progress, bool | np.bool_)):
        raise ArgumentError(f"'progress' takes True or a function, not {shown(progress)}")
    title, form = f"tuning {call.kernel.program.name}", "{l_bar}{bar}| {elapsed}"
    bar = Bar(title, 1, False, bar_format=form) if wants_bar(progress) else None

    def report(trial: tuple[str, float, str], spent: float) -> bool:
        if bar is not None:
            bar.show(min(spent, 1))
        return not callable(progress) or progress(Trial(*trial), spent) is not False

    with contextlib.nullcontext() if bar is None else bar.tqdm:
        best, trials, record = call.kernel.core.tune(call.named, count, budget, bool(store), report)
        if bar is not None:
            bar.end_at(1, True)
    return TuneResult(Trial(*best), [Trial(*trial) for trial in trials], record)
