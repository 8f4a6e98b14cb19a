"""What the benchmarks of whole jobs share: a command line, a clock and a table of milliseconds."""

import argparse
import importlib
import re
import statistics
import sys
import time
from collections.abc import Callable, Mapping
from typing import Any

import report
from latency import Table

import stencilc as sc


class Bench:
    def __init__(self, description: str | None) -> None:
        parser = argparse.ArgumentParser(description=description)
        parser.add_argument("--target", choices=["cpu", "cuda"], default="cpu")
        parser.add_argument("--filter", default="", help="only the cases that match this")
        parser.add_argument("--peers", default="", help="only the peers that match this")
        parser.add_argument("--shrink", type=int, default=1, help="divide the arrays' sides by this")
        self.settings = parser.parse_args()
        self.target: str = self.settings.target
        self.gpu = self.target == "cuda"
        self.shrink: int = self.settings.shrink
        self.xp: Any = importlib.import_module("cupy" if self.gpu else "numpy")
        self.table: Table = {}

    def wants(self, case: str) -> bool:
        return re.search(self.settings.filter, case) is not None

    def peer(self, module: str) -> Any:
        """The module, or None if it is not wanted or not installed."""
        try:
            return importlib.import_module(module) if re.search(self.settings.peers, module) else None
        except ImportError as error:
            print(f"{module} is left out: {error}", file=sys.stderr)
            return None

    def milliseconds(self, run: Callable[[], object], calls: int = 21) -> float:
        """The median of up to so many calls or two seconds' worth, after one that compiles."""
        times: list[float] = []
        time.sleep(0 if self.gpu else 0.03)  # The last library's threads may still be spinning.
        while len(times) < 2 or (len(times) <= calls and sum(times[1:]) < 2):
            start = time.perf_counter()
            run()
            if self.gpu:
                self.xp.cuda.runtime.deviceSynchronize()
            times.append(time.perf_counter() - start)
        return 1e3 * statistics.median(times[1:])

    def record(self, case: str, row: Mapping[str, float]) -> None:
        self.table[case] = dict(row)
        print(case, *(f"{name} {value:.4g}" for name, value in row.items()), sep="; ", file=sys.stderr)

    def measure(self, case: str, runs: Mapping[str, Callable[[], object]]) -> None:
        self.record(case, {name: self.milliseconds(run) for name, run in runs.items()})

    def finish(self) -> None:
        print(f"Milliseconds on {sc.default_context().device_name(self.target)}:\n")
        print(report.markdown(self.table, False), end="")
