"""What every library's run of a solver looks like, and stencilc's own."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import stencilc as sc

from .definition import Arrays, Solver


@dataclass
class Entrant:
    advance: Callable[[], object]  # Takes the solver's steps, from where the last call ended.
    result: Callable[[str], Any]  # A field's latest values, with its ghost layers.
    # The seconds of the last call by the library's own clock, where a call has a long set-up.
    own_clock: Callable[[], float] | None = None


# It copies the starting values, and gives None if the library has no way to state the solver.
Maker = Callable[[Solver, Arrays, str], Entrant | None]


def make(solver: Solver, start: Arrays, target: str) -> Entrant:
    arrays = {name: array.copy() for name, array in start.items()}
    bound = sc.compile(solver.path, target, tuned=False).bind(arrays)
    return Entrant(lambda: bound.run(solver.steps), arrays.__getitem__)
