"""What runs, the tuner and questions to a kernel return."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any, NamedTuple


class RunResult(dict[str, Any]):
    """The last step's reductions and states by name, with the `steps` done and if `until` was `reached`."""

    def __init__(
        self, reductions: Iterable[tuple[str, complex]] = (), steps: int = 0, reached: bool = False
    ) -> None:
        super().__init__(reductions)
        self.steps, self.reached = steps, reached


class Trial(NamedTuple):
    """A schedule that the tuner tried."""

    schedule: str
    rate: float  # Cells times steps in a second; 0 if it did not run.
    problem: str


class TuneResult(NamedTuple):
    """What `Kernel.tune` found."""

    best: Trial
    trials: list[Trial]  # The first is the default schedule's.
    record: str  # The file; empty if none was stored.


class Cost(NamedTuple):
    """What one step costs for each cell of the largest array."""

    cells: int
    bytes_per_cell: float  # If each array is read or written once.
    operations_per_cell: float


class LaunchShape(NamedTuple):
    """The threads in a GPU block, and the blocks in a launch."""

    block: tuple[int, ...]
    grid: tuple[int, ...]
