"""A step as a list of loop nests and a swap of arrays, which is how one writes it without a compiler."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from . import formula
from .definition import Arrays, Solver, Statement
from .entrant import Entrant

Nest = list[Statement]


def swaps(solver: Solver) -> dict[str, str]:
    """The array that takes each field's `next` values. Leapfrog overwrites its oldest level."""
    targets = [each.target for each in solver.statements if each.is_next]
    return {name: solver.older.get(name, f"{name}_next") for name in targets}


def _may_share(first: Statement, second: Statement) -> bool:
    apart = not first.reads.get(second.target) and not second.reads.get(first.target)
    return apart and first.rim == second.rim and first.parity == second.parity


def nests_of(solver: Solver) -> list[Nest]:
    """Statements share a nest unless one reads another's target at an offset."""
    nests: list[Nest] = []
    for statement in solver.statements:
        statement = replace(statement, target=swaps(solver).get(statement.target, statement.target))
        if nests and all(_may_share(each, statement) for each in nests[-1]):
            nests[-1].append(statement)
        else:
            nests.append([statement])
    return nests


def arrays_of(nest: Nest) -> list[str]:
    return sorted({name for each in nest for name in (each.target, *each.reads)})


def cell_values(
    solver: Solver, nest: Nest, load: Callable[[str, formula.Offset], Any], operations: formula.Operations
) -> dict[str, Any]:
    """What a nest stores in one cell of each target. All its loads may come before its stores."""
    values: dict[str, Any] = {}
    evaluate = formula.evaluator(
        solver.rank,
        solver.lets,
        lambda name, at: values[name] if name in values else load(name, at),
        operations,
    )
    for statement in nest:
        values[statement.target] = evaluate(statement.value)
    return values


def time_loop(
    solver: Solver, start: Arrays, bind: Callable[[Mapping[str, Any]], Sequence[Callable[[], object]]]
) -> Entrant:
    """`bind` gives a call for each nest. Even and odd steps are bound ahead, outside the timing."""
    even = {name: array.copy() for name, array in start.items()}
    even |= {name: 0 * start[solver.fields[0]] for name in solver.temps}
    even |= {spare: start[name].copy() for name, spare in swaps(solver).items() if spare not in even}
    odd = dict(even)
    for name, spare in swaps(solver).items():
        odd[name], odd[spare] = even[spare], even[name]
    calls, done = (bind(even), bind(odd)), 0

    def advance() -> None:
        nonlocal done
        for step in range(done, done + solver.steps):
            for call in calls[step % 2]:
                call()
        done += solver.steps

    return Entrant(advance, lambda name: (even, odd)[done % 2][name])
