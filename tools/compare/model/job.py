"""What the jobs share: their rows, a clock for runs that alternate, and the examples' programs."""

import statistics
import sys
import time
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import report
from timing import Bench

import stencilc as sc

EXAMPLES = Path(__file__).resolve().parents[3] / "examples" / "simulations"
SOLVERS = Path(__file__).resolve().parents[2] / "bench" / "solvers"
sys.path.append(str(EXAMPLES))
Run = Callable[[], object]
ROUNDS = 5


class Row(NamedTuple):
    """Our figure, and the one that it is measured against."""

    name: str
    unit: str
    ours: float
    against: str = ""
    theirs: float | None = None


def seconds(bench: Bench, *runs: Run) -> list[float]:
    """The median for each. They take turns, since a machine's speed drifts, after one round that compiles."""

    def once(run: Run) -> float:
        time.sleep(0 if bench.gpu else 0.03)  # The last library's threads may still be spinning.
        start = time.perf_counter()
        run()
        if bench.gpu:
            bench.xp.cuda.runtime.deviceSynchronize()
        return time.perf_counter() - start

    rounds = [[once(run) for run in runs] for _ in range(1 + ROUNDS)]
    return [statistics.median(times) for times in zip(*rounds[1:], strict=True)]


def rates(bench: Bench, cells: float, *runs: Run) -> list[float]:
    """In billions of cells a second."""
    return [cells / each / 1e9 for each in seconds(bench, *runs)]


def placed(bench: Bench, arrays: Mapping[str, Any]) -> dict[str, Any]:
    return {name: bench.xp.asarray(array) for name, array in arrays.items()}


def bind(
    bench: Bench, program: Any, arguments: Mapping[str, Any], flush: bool = False, **options: Any
) -> sc.BoundKernel:
    return sc.compile(program, bench.target, tuned=False, flush_subnormals=flush, **options).bind(
        dict(arguments)
    )


def noise(bench: Bench, *shape: int, dtype: str = "f4") -> Any:
    """From 1 to 1.1."""
    values = bench.xp.random.default_rng(0).random(shape, dtype=dtype)
    values *= 0.1
    values += 1
    return values


def run_all(description: str, jobs: Mapping[str, Callable[[Bench], Iterator[Row]]]) -> None:
    """Runs the jobs that the command line chooses, and prints their table."""
    bench = Bench(f"{description} --filter chooses among the jobs: {', '.join(jobs)}.")
    rows = [["", "stencilc", "Against", "", "Ratio"], ["---", "--:", "---", "--:", "--:"]]
    for name, job in jobs.items():
        for row in job(bench) if bench.wants(name) else ():
            ratio = f"{row.ours / row.theirs:.2f}" if row.theirs else ""
            ours = f"{report.shown(row.ours)} {row.unit}"
            rows.append([row.name, ours, row.against, report.shown(row.theirs), ratio])
            print(*rows[-1], sep="; ", file=sys.stderr)
        if bench.gpu:
            bench.xp.get_default_memory_pool().free_all_blocks()
    print(f"On {sc.default_context().device_name(bench.target)}:\n")
    print(report.lines(rows), end="")
