"""Times the solvers of tools/bench/solvers beside plain loops and the installed peers."""

import argparse
import importlib
import math
import re
import statistics
import sys
import time
from collections.abc import Mapping
from typing import Any

import report
from latency import Table
from report import OURS
from solver import definition, entrant, plain
from solver.definition import Solver
from solver.entrant import Entrant, Maker

import stencilc as sc

PLAIN = "plain loops"
PEERS = {"cpu": ["Devito", "pystencils", "JAX"], "cuda": ["JAX"]}
# By the size of an element. Devito rounds its weights to nine digits.
TOLERANCE = {4: 1e-4, 8: 1e-8}


def makers_for(target: str, peers: str) -> dict[str, Maker]:
    makers: dict[str, Maker] = {OURS: entrant.make, PLAIN: plain.make}
    for name in PEERS[target]:
        if re.search(peers, name, re.IGNORECASE):
            try:
                makers[name] = importlib.import_module(f"solver.with_{name.lower()}").make
            except ImportError as error:
                print(f"{name} is left out: {error}", file=sys.stderr)
    return makers


def seconds(runner: Entrant, calls: int, xp: Any) -> float:
    gpu, own = xp.__name__ == "cupy", 0.0
    time.sleep(0 if gpu else 0.03)  # The last library's threads may still be spinning.
    start = time.perf_counter()
    for _ in range(calls):
        runner.advance()
        own += runner.own_clock() if runner.own_clock else 0
    if gpu:
        xp.cuda.runtime.deviceSynchronize()
    return own or time.perf_counter() - start


def measure(solver: Solver, makers: Mapping[str, Maker], target: str, rounds: int) -> dict[str, float]:
    """Billions of cells a second."""
    xp = importlib.import_module("cupy" if target == "cuda" else "numpy")
    start, runners = solver.starting_values(xp), dict[str, Entrant]()
    for name, make in makers.items():
        if (runner := make(solver, start, target)) is None:
            continue
        runners[name] = runner
        seconds(runner, 1, xp)
        for field in solver.results:
            gap = float(abs(runner.result(field) - runners[OURS].result(field)).max())
            if not gap < TOLERANCE[solver.dtype.itemsize]:
                sys.exit(f"{solver.name}: the {field} of {name} differs from stencilc's by {gap}")

    calls = 16 if solver.steps == 1 else 1
    times = [{name: seconds(runner, calls, xp) for name, runner in runners.items()} for _ in range(rounds)]
    work = math.prod(solver.shape) * solver.steps * calls / 1e9
    return {name: work / statistics.median(each[name] for each in times) for name in runners}


def section(rates: Table, columns: list[str], mean: str) -> list[list[str]]:
    """A row for each solver, and one with the geometric means of the ratios."""
    rows, over_plain, over_peer = [], [], []
    for name, row in rates.items():
        best = max((rate for who, rate in row.items() if who not in (OURS, PLAIN)), default=0)
        over_plain.append(row[OURS] / row[PLAIN])
        over_peer += [row[OURS] / best] if best else []
        ratios = [f"{over_plain[-1]:.2f}", f"{over_peer[-1]:.2f}" if best else ""]
        rows.append([name, *(report.shown(row.get(column)) for column in columns), *ratios])
    means = [f"{statistics.geometric_mean(each):.2f}" if each else "" for each in (over_plain, over_peer)]
    return [*rows, [mean, *[""] * len(columns), *means]] if rows else []


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="SOLVER", help=f"any of {', '.join(definition.names())}")
    parser.add_argument("--target", choices=["cpu", "cuda"], default="cpu")
    parser.add_argument("--peers", default="", help="only the peers that match this, such as 'jax' or 'none'")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--small", action="store_true", help="tiny shapes, to check that all agree")
    settings = parser.parse_intermixed_args()
    if unknown := set(settings.names) - set(definition.names()):
        parser.error(f"there is no solver named {min(unknown)}; --help lists them")

    makers = makers_for(settings.target, settings.peers)
    solvers = [
        definition.load(name, settings.target, settings.small)
        for name in settings.names or definition.names()
    ]
    standard, extra = Table(), Table()
    for solver in sorted(solvers, key=lambda each: each.extra):
        row = measure(solver, makers, settings.target, settings.rounds)
        (extra if solver.extra else standard)[solver.name] = row
        print(solver.name, *(f"{name} {rate:.4g}" for name, rate in row.items()), sep="; ", file=sys.stderr)

    columns = list(makers)
    rows = [["", *columns, "Over plain loops", "Over the best peer"], ["---", *["--:"] * (len(columns) + 2)]]
    rows += section(standard, columns, "Geometric mean") + section(
        extra, columns, "Geometric mean of the extras"
    )
    print(f"Billions of cells a second on {sc.default_context().device_name(settings.target)}:\n")
    print(report.lines(rows), end="")


if __name__ == "__main__":
    main()
