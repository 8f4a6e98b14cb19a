"""Times the sort and the neighbour search beside the installed peers, and measures their memory."""

import re
import sys
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import report
from latency import Table
from timing import Bench

import stencilc as sc

NEIGHBOURS = 50


def peak_megabytes(bench: Bench, run: Callable[[], object]) -> float:
    """What a call adds, with its results. On a GPU, that is what it and the context hold at its end."""

    def status(name: str) -> int:
        return 1024 * int(re.findall(rf"{name}:\s*(\d+)", Path("/proc/self/status").read_text())[0])

    sc.default_context().release_scratch()
    if bench.gpu:
        bench.xp.get_default_memory_pool().free_all_blocks()
        free, _held = bench.xp.cuda.runtime.memGetInfo()[0], run()
        return float(free - bench.xp.cuda.runtime.memGetInfo()[0]) / 1e6
    Path("/proc/self/clear_refs").write_text("5")  # The peak starts again.
    before, _held = status("VmRSS"), run()
    return (status("VmHWM") - before) / 1e6


def measure(bench: Bench, memory: Table, case: str, runs: Mapping[str, Callable[[], object]]) -> None:
    bench.measure(case, runs)
    memory[case] = {name: peak_megabytes(bench, run) for name, run in runs.items()}


def sort(bench: Bench, memory: Table, case: str, count: int) -> None:
    random, xp = np.random.default_rng(0), bench.xp
    keys, payload = xp.asarray(random.integers(0, 2**32, count, "u4")), xp.asarray(random.random(count, "f4"))
    argsort = partial(xp.argsort, keys, kind="stable")
    runs: dict[str, Callable[[], Any]] = {"stencilc": partial(sc.arrays.sort_by_keys, keys, payload)}
    if bench.peer(xp.__name__):
        runs |= {"argsort": argsort, "argsort and gather": lambda: payload[argsort()]}
        if not (runs["stencilc"]()[1] == payload[argsort()]).all():
            sys.exit(f"{case}: {xp.__name__} gives another order")
    measure(bench, memory, case, runs)


def cloud(count: int, kind: str) -> tuple[Any, Any]:
    """Random positions in a cube, in no order, and lengths for NEIGHBOURS each if it had no faces."""
    random, dtype = np.random.default_rng(1), "f8" if kind == "f64" else "f4"
    x, h = random.random((count, 3)), np.ones(count)
    if kind == "an outlier":
        x[count // 2] = 1e12
    if kind == "h spread 100 times":
        h = 100 ** random.random(count)
    if kind == "a few h 100 times":
        h[:: max(count // 20, 1)] = 100
    # The mean cube of the larger of two lengths.
    mean = np.mean(np.sort(h) ** 3 * (2 * np.arange(count) + 1) / count)
    h *= (NEIGHBOURS / (4 / 3 * np.pi * count * mean)) ** (1 / 3) / 2
    return x.astype(dtype), h.astype(dtype)


def tree_peers(spatial: Any, x: Any, radius: float, pairs: int) -> dict[str, Callable[[], Any]]:
    """SciPy's lists on every thread, and its faster array of each pair once, which takes one thread."""

    def lists() -> Any:
        return spatial.cKDTree(x).query_ball_point(x, radius, workers=-1, return_sorted=False)

    def halves() -> Any:
        return spatial.cKDTree(x).query_pairs(radius, output_type="ndarray")

    # It computes in f64, so a pair at the very edge may fall on the other side.
    if abs(2 * len(halves()) + len(x) - pairs) > 1e-5 * pairs:
        sys.exit("SciPy finds other pairs")
    return {"cKDTree lists": lists, "cKDTree pairs": halves}


def search(bench: Bench, memory: Table, case: str, count: int, kind: str, with_peers: bool) -> None:
    x, h = map(bench.xp.asarray, cloud(count, kind))

    def anew() -> tuple[sc.NeighborSearch, Any]:
        made = sc.NeighborSearch(x, h)
        return made, made.lists()

    runs: dict[str, Callable[[], Any]] = {"stencilc": anew}
    if with_peers and not bench.gpu and (spatial := bench.peer("scipy.spatial")):
        runs |= tree_peers(spatial, x, 2 * float(h[0]), anew()[0].pairs())
    measure(bench, memory, case, runs)

    def again() -> None:
        kept.update(x, h)
        kept.lists(lists)

    kept, lists = anew()
    density = kept.sum((1 - kept.pair.r / (2 * sc.max(kept.pair.hi, kept.pair.hj))) ** 3)
    out = bench.xp.empty_like(h)
    rebuilt = bench.milliseconds(again)
    more = {"rebuilt": rebuilt, "a sum": bench.milliseconds(lambda: density(out=out))}
    bench.record(case, {**bench.table[case], **more, "rebuilt, ns a pair": 1e6 * rebuilt / kept.pairs()})


def main() -> None:
    bench, memory = Bench(__doc__), Table()
    for name, count in {"1M": 10**6, "10M": 10**7, "2²⁴": 2**24}.items():
        if bench.wants(case := f"sort, {name}"):
            sort(bench, memory, case, count // bench.shrink**3)
    for kind in ("even", "f64", "an outlier", "h spread 100 times", "a few h 100 times"):
        for name, count in {"1M": 10**6, "10M": 10**7}.items():
            if bench.wants(case := f"lists, {name}, {kind}"):
                search(bench, memory, case, count // bench.shrink**3, kind, (name, kind) == ("1M", "even"))
    bench.finish()
    print("\nMegabytes at the peak, with the results:\n")
    print(report.markdown(memory, False), end="")


if __name__ == "__main__":
    main()
