"""Runs stencilc and the installed peers in turn, checks that they agree, and writes tables and a chart."""

import argparse
import re
import statistics
import sys
import time
from pathlib import Path
from typing import Any

import entrants
import latency
import numpy
import report
from cases import Case, Entrant, all_cases

import stencilc as sc


def measure(case: Case, makers: list[entrants.Maker], xp: Any, rounds: int) -> dict[str, float]:
    """Billions of cells a second. `xp` is NumPy or CuPy."""
    on_gpu = xp is not numpy

    def seconds(entrant: Entrant, calls: int) -> float:
        start = time.perf_counter()
        for _ in range(calls):
            entrant.run()
        if on_gpu:
            xp.cuda.runtime.deviceSynchronize()
        return (time.perf_counter() - start) / calls

    random = xp.random.default_rng(0)
    u = random.random(case.shape, case.dtype)
    m = random.random(case.shape if case.wave else (1,) * u.ndim, case.dtype)
    field: dict[str, Entrant] = {}
    for make in list(makers):
        try:
            entrant = make(case, u.copy(), u.copy(), m)
        except ImportError as error:
            print(f"{make.__name__} is left out: {error}", file=sys.stderr)
            makers.remove(make)
            continue
        if entrant is None:
            continue
        field[make.__name__] = entrant
        seconds(entrant, 1)
        cells = () if case.filter else case.inner()
        gap = float(abs(entrant.result()[cells] - field["stencilc"].result()[cells]).max())
        if not gap < 1e-3:
            sys.exit(f"{case.name}: {make.__name__} differs from stencilc by {gap}")

    times: dict[str, list[float]] = {name: [] for name in field}
    for _ in range(rounds if case.steps > 1 else 3 * rounds):
        for name, entrant in field.items():
            if sum(times[name]) > 3 * rounds:
                continue
            # The last library's threads may still be spinning.
            time.sleep(0 if on_gpu else 0.03)
            times[name].append(seconds(entrant, 10 if on_gpu and case.steps == 1 else 1))
    return {name: u.size * case.steps / statistics.median(own) / 1e9 for name, own in times.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--target", choices=["cpu", "cuda"], default="cpu")
    parser.add_argument("--filter", default="", help="only the cases, and 'latency', that match this")
    parser.add_argument("--peers", default="", help="only the peers that match this")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--shrink", type=int, default=1, help="divide the arrays' sides by this")
    parser.add_argument("--out", type=Path, help="a folder for peers-TARGET.md and .svg")
    settings = parser.parse_args()

    on_gpu = settings.target == "cuda"
    xp = __import__("cupy") if on_gpu else numpy
    ours, *peers = entrants.GPU if on_gpu else entrants.CPU
    makers = [ours, *(make for make in peers if re.search(settings.peers, make.__name__))]
    rates: latency.Table = {}
    for case in all_cases(on_gpu, settings.shrink):
        if re.search(settings.filter, case.name):
            rates[case.name] = measure(case, makers, xp, settings.rounds)
            print(report.markdown({case.name: rates[case.name]}, True).splitlines()[-1], file=sys.stderr)

    device = sc.default_context().device_name(settings.target)
    stem = f"peers-{settings.target}"
    page = f"# Beside other libraries: {device}\n\n"
    page += (
        "Written by `tools/compare`; [Plain stencils](stencils.md#beside-other-libraries) has the method.\n"
    )
    if rates:
        page += f"\n![Our rate over the best peer's]({stem}.svg)\n\n"
        page += f"Billions of cells a second:\n\n{report.markdown(rates, True)}"
    if not on_gpu and re.search(settings.filter, "latency"):
        page += f"\nWaiting times:\n\n{report.markdown(latency.measure(), False)}"
    print(page, end="")
    if settings.out:
        (settings.out / f"{stem}.md").write_text(page)
        (settings.out / f"{stem}.svg").write_text(
            report.chart(rates, f"Our rate over the best peer's, on {device}")
        )


if __name__ == "__main__":
    main()
