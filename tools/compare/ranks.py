"""Times heat3d and wave3d on several MPI ranks, beside one rank with as many threads."""

import argparse
import json
import math
import re
import resource
import statistics
import subprocess
import sys
import time
from typing import Any

import numpy as np
import report
from latency import Table

import stencilc as sc

PROGRAMS = {
    "heat3d": "field u: f32[3D]\n{}next u = u + 0.1 * laplacian(u)",
    "wave3d": "field u, old, m: f32[3D]\n{}"
    "next u = 2 * u - old + m * laplacian(u, order=8, spacing=4)\nnext old = u",
}


def peak_bytes() -> int:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss << 10


def measure(settings: argparse.Namespace) -> None:
    """One rank's share. Rank 0 prints the figures."""
    ranks = sc.Communicator()
    parts = sc.Decomposition(settings.shape, settings.split if ranks.size > 1 else None)
    gpu = settings.target == "cuda"
    text = PROGRAMS[settings.program].format("boundary u: wrap\n" if settings.wrap else "")
    kernel = sc.compile(text, f"cuda:{ranks.gpu()}" if gpu else "cpu", threads=settings.threads, lazy=False)
    before, random = peak_bytes(), np.random.default_rng(ranks.rank)
    arrays: dict[str, Any] = {name: random.random(parts.part_shape, "f4") for name in kernel.grid_fields}
    share = sum(array.nbytes for array in arrays.values())
    if gpu:
        arrays = {name: sc.to_device(array, ranks.gpu()) for name, array in arrays.items()}
    bound = kernel.bind(arrays, parts=parts if ranks.size > 1 else None)
    times: list[float] = []
    for _ in range(4):
        ranks.together(bound.synchronize)
        start = time.perf_counter()
        bound.run(settings.steps)
        ranks.together(bound.synchronize)
        times.append(time.perf_counter() - start)
    plan = bound.explain(settings.steps)
    row = {"stencilc": math.prod(settings.shape) * settings.steps / statistics.median(times[1:]) / 1e9}
    row["share, MB"] = share / 1e6
    if not gpu:
        row["peak, MB"] = (peak_bytes() - before) / 1e6
    if found := re.search(r"a pass of (\d+) .*sends (\d+) bytes in (\d+) .*holds? (\d+)", plan, re.S):
        depth, sent, messages, held = map(int, found.groups())
        row |= {
            "copy or slabs, MB": held / 1e6,
            "steps a pass": depth,
            "messages": messages,
            "sent a pass, MB": sent / 1e6,
        }
    if ranks.rank == 0:
        print(json.dumps(row))


def launch(program: str, ranks: int, threads: int) -> dict[str, float]:
    command = ["mpirun", "--oversubscribe", "--bind-to", "none", "-n", str(ranks), sys.executable, *sys.argv]
    command += ["--program", program, "--threads", str(threads)]
    row: dict[str, float] = json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)
    return row


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--target", choices=["cpu", "cuda"], default="cpu")
    parser.add_argument("--ranks", type=int, nargs="+", default=[2])
    parser.add_argument("--shape", type=int, nargs=3, default=[384, 384, 384])
    parser.add_argument("--split", type=int, nargs=3)
    parser.add_argument("--steps", type=int, default=48)
    parser.add_argument("--wrap", action="store_true", help="give every rank neighbours on all sides")
    parser.add_argument("--rounds", type=int, default=3, help="take turns this often, and keep the medians")
    parser.add_argument("--program", choices=PROGRAMS, help=argparse.SUPPRESS)
    parser.add_argument("--threads", type=int, help=argparse.SUPPRESS)
    settings = parser.parse_args()
    if settings.program:
        return measure(settings)
    table: Table = {}
    for program in PROGRAMS:
        for count in settings.ranks:
            rounds = [(launch(program, count, 1), launch(program, 1, count)) for _ in range(settings.rounds)]
            own, alone = (statistics.median(turn[side]["stencilc"] for turn in rounds) for side in (0, 1))
            row = {"stencilc": own, "one rank": alone, "percent": 100 * own / alone}
            table[case := f"{program}, {count} ranks"] = row | {
                k: v for k, v in rounds[0][0].items() if k != "stencilc"
            }
            print(case, table[case], file=sys.stderr)
    print(f"Billions of cell updates a second on {sc.default_context().device_name(settings.target)}:\n")
    print(report.markdown(table, False), end="")
    return None


if __name__ == "__main__":
    main()
