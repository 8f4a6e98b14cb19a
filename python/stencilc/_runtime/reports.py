"""What runs, the tuner and questions to a kernel return."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any, NamedTuple

from .._display import Section, Summary, counted


class RunResult(dict[str, Any]):
    """A dictionary of the reductions and states after a run's last step, by name."""

    steps: int
    """The number of steps that were done, which is fewer than were asked for if the run ended early."""
    reached: bool
    """Whether the condition `until` holds."""

    def __init__(
        self, reductions: Iterable[tuple[str, complex]] = (), steps: int = 0, reached: bool = False
    ) -> None:
        super().__init__(reductions)
        self.steps, self.reached = steps, reached

    def __repr__(self) -> str:
        parts = [super().__repr__()] * bool(self) + [f"steps={self.steps}"] + ["reached=True"] * self.reached
        return f"RunResult({', '.join(parts)})"


class Trial(NamedTuple):
    """A schedule that the tuner has tried."""

    schedule: str
    """The schedule, as `compile` takes it. The default one is empty."""
    rate: float
    """The cells times the steps that it took in a second. It is 0 if the schedule did not run."""
    problem: str
    """The reason why the schedule did not run, or else empty."""


class TuneResult(NamedTuple):
    """What `Kernel.tune` has found."""

    best: Trial
    """The fastest of the trials."""
    trials: list[Trial]
    """All the trials in order. The first is that of the default schedule."""
    record: str
    """The file in which the best schedule is stored. It is empty if none was stored."""

    def _summary(self) -> Summary:
        trials = sorted(self.trials, key=lambda trial: -trial.rate)
        rows = [(trial.schedule or "default", f"{trial.rate / 1e9:.3g}", trial.problem) for trial in trials]
        stored = f"The best is stored in {self.record}." if self.record else "None is stored."
        table = Section(
            counted(len(rows), "trial"), [stored], ("schedule", "billion cells/s", "problem"), rows
        )
        return Summary(f"the best schedule: {self.best.schedule or 'default'}", [table])

    def __str__(self) -> str:
        return self._summary().text()

    def _repr_html_(self) -> str:
        return self._summary().html()


class Cost(NamedTuple):
    """What one step costs for each cell of the largest array."""

    cells: int
    """The number of cells in the largest array."""
    bytes_per_cell: float
    """The traffic to and from memory, if each array is read or written once."""
    operations_per_cell: float
    """The arithmetic operations, of which a fused multiply-add counts as two."""


class LaunchShape(NamedTuple):
    """The shape in which a GPU launches one kernel."""

    block: tuple[int, ...]
    """The threads in a block, along x, y and z."""
    grid: tuple[int, ...]
    """The blocks in the launch, along x, y and z."""
