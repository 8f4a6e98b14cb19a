"""The bar that `progress=True` shows. tqdm draws it, and is imported at first use."""

from __future__ import annotations

import contextlib
import functools
import math
import sys
from collections.abc import Iterator
from typing import Any

import numpy as np

from .. import _core
from .._memory.lending import HOST
from .compiled import Compiled
from .parts import Decomposition

# A log gets a line after this many seconds, or after a tenth of the time so far if that is more.
_LOG_SECONDS = 5


class _LogLines:
    """Gives a log file each state of a bar as a line of its own."""

    def write(self, text: str) -> None:
        if line := text.strip():
            print(line, file=sys.stderr, flush=True)


@functools.cache
def _bar_class() -> Any:
    from tqdm import tqdm

    # Its monitor would be a thread that outlives the run.
    return type("Bar", (tqdm,), {"monitor_interval": 0})


def _in_notebook() -> bool:
    return hasattr(getattr(sys.modules.get("IPython"), "get_ipython", lambda: None)(), "kernel")


def wants_bar(progress: object) -> bool:
    return progress is True or progress is np.True_


class Bar:
    """Shows the work that is done. A GPU reports the steps that are queued, so its bar `lags` by a report."""

    def __init__(self, title: str, total: float | None, lags: bool, **options: Any) -> None:
        self._to_log, self._lags, self._queued = False, lags, 0.0
        if _in_notebook():
            # Text survives in a saved notebook, unlike a widget. Standard error would be red there.
            options |= {"file": sys.stdout, "position": 0, "ncols": 100}
        elif not sys.stderr.isatty():
            self._to_log = True
            options |= {"file": _LogLines(), "ascii": True, "position": 0, "mininterval": _LOG_SECONDS}
        self.tqdm = _bar_class()(
            desc=title, total=total, miniters=0, maxinterval=math.inf, leave=None, **options
        )

    def show(self, done: float) -> None:
        """`done` is finished for certain."""
        self._queued = done
        if self.tqdm.update(done - self.tqdm.n) and self._to_log:
            self.tqdm.mininterval = max(_LOG_SECONDS, self.tqdm.format_dict["elapsed"] / 10)

    def report(self, done: int, total: int | None = None) -> None:
        if total is not None and total != self.tqdm.total:
            self.tqdm.reset(total)
        self.show(self._queued if self._lags else done)
        self._queued = done

    def end_at(self, done: float, complete: bool) -> None:
        if complete:
            self.tqdm.total = done
        self.tqdm.n = self._queued = done


@contextlib.contextmanager
def steps_bar(
    title: str, steps: int, kernel: Compiled, stream: int, parts: Decomposition | None
) -> Iterator[Bar | None]:
    """The bar of a run, which closes once the device has finished. Only the first rank has one."""
    device, context = kernel.device, kernel.options.context._core
    captured = device != HOST and _core.is_capturing(device, stream, context)
    if captured or (parts is not None and parts.communicator.rank > 0):
        yield None
        return
    bar = Bar(title, steps, device != HOST, unit="step")
    try:
        yield bar
        _core.synchronize(device, stream, context)
    except BaseException as error:
        if (done := getattr(error, "steps_done", None)) is not None:
            bar.end_at(done, False)
        raise
    finally:
        bar.tqdm.close()
