"""A solver in Devito, with OpenMP: in its derivative forms where there are such, and else by indices."""

from typing import Any

import devito
import numpy as np

from . import formula
from .definition import Arrays, Solver
from .devito_forms import FORMS, HALOS
from .devito_model import Model
from .entrant import Entrant

devito.configuration["compiler"] = "gcc"
devito.configuration["language"] = "openmp"
devito.configuration["log-level"] = "ERROR"

OPERATIONS = {
    **formula.ARITHMETIC,
    # Its optimiser takes no conditional expression, so a condition is 0 or 1.
    "Gt": lambda a, b: devito.Max(devito.sign(a - b), 0),
    "select": lambda condition, a, b: condition * a + (1 - condition) * b,
    "min": devito.Min,
    "max": devito.Max,
    "sqrt": devito.sqrt,
}


def _by_indices(model: Model) -> list[Any]:
    """For solvers whose statements all read the last step's values."""
    solver, grid = model.solver, model.grid
    for name in solver.fields:
        (model.unknown if name in solver.results else model.function)(name, 0)

    def read(name: str, offset: formula.Offset) -> Any:
        place = tuple(axis + by for axis, by in zip(grid.dimensions, offset, strict=True))
        return model.functions[name][(grid.stepping_dim, *place) if name in solver.results else place]

    evaluate = formula.evaluator(solver.rank, solver.lets, read, OPERATIONS)
    return [
        devito.Eq(model.functions[each.target].forward, evaluate(each.value)) for each in solver.statements
    ]


def make(solver: Solver, start: Arrays, target: str) -> Entrant | None:
    if solver.border or any(each.parity is not None for each in solver.statements):
        return None
    model = Model(solver, start, HALOS.get(solver.name, solver.ghost))
    operator = devito.Operator(FORMS.get(solver.name, _by_indices)(model), subs=model.grid.spacing_map)
    done, seconds = 0, 0.0

    def advance() -> None:
        nonlocal done, seconds
        summary = operator.apply(time_m=done, time_M=done + solver.steps - 1)
        done, seconds = done + solver.steps, sum(section.time for section in summary.values())

    def result(name: str) -> Any:
        levels = np.asarray(model.functions[name].data_with_halo)
        return levels[done % len(levels)]

    return Entrant(advance, result, lambda: seconds)
