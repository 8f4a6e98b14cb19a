"""Times small blocks and batches of small images on one core, beside pystencils' code for fixed shapes."""

import argparse
import math
import re
import statistics
import sys
import timeit
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pystencils as ps
import report
from cases import Entrant
from latency import Table
from solver.definition import FOLDER

import stencilc as sc

STEPS = 1000
WEIGHTS = np.arange(1, 10, dtype="float32").reshape(1, 3, 3) / 45
# The cells that a run takes, and the entrants.
Job = tuple[int, dict[str, Entrant]]


def _theirs(like: Any, value: Callable[..., Any], rim: list[int]) -> Any:
    """A kernel that sets `v` to the value of the fields `u` and `k`, with vectors and without threads."""
    u, v, k = (
        ps.Field.create_fixed_size(name, like.shape, dtype=like.dtype, layout="numpy") for name in "uvk"
    )
    wide = "avx512f" in Path("/proc/cpuinfo").read_text()
    config = ps.CreateKernelConfig(
        target=ps.Target.X86_AVX512 if wide else ps.Target.X86_AVX, default_dtype=like.dtype, ghost_layers=rim
    )
    config.cpu.vectorize.enable = config.cpu.vectorize.assume_inner_stride_one = True
    return ps.create_kernel(ps.Assignment(v.center, value(u, k)), config).compile()


def block(side: int) -> Job:
    """The solver `small_block`. pystencils takes a call for each step."""
    start, k = 1 + 0.1 * np.random.default_rng(0).random((2, side, side, side))
    ours, u, v = start.copy(), start.copy(), start.copy()
    bound = sc.compile((FOLDER / "small_block.stencil").read_text(), threads=1, tuned=False).bind(u=ours, k=k)

    def value(u: Any, k: Any) -> Any:
        around = u[-1, 0, 0] + u[1, 0, 0] + u[0, -1, 0] + u[0, 1, 0] + u[0, 0, -1] + u[0, 0, 1]
        return u.center + 0.05 * k.center * (around - 6 * u.center)

    kernel = _theirs(u, value, [1, 1, 1])

    def steps() -> None:
        for _ in range(STEPS // 2):
            kernel(u=u, v=v, k=k)
            kernel(u=v, v=u, k=k)

    return u.size * STEPS, {
        "stencilc": Entrant(lambda: bound.run(STEPS), lambda: ours),
        "pystencils": Entrant(steps, lambda: u),
    }


def images(count: int, mirrored: bool = False) -> Job:
    """A 3x3 filter. pystencils has no borders, so it leaves out the rim even where ours mirrors."""
    u = np.random.default_rng(0).random((count, 30, 30), "float32")
    ours, v = np.zeros_like(u), np.zeros_like(u)
    border = "boundary u: reflect" if mirrored else ""
    text = f"field u, v: f32[3D]\n{border}\nv = correlate(u, {WEIGHTS.tolist()})"
    bound = sc.compile(text, threads=1, tuned=False).bind(u=u, v=ours)
    taps = [((0, i - 1, j - 1), float(weight)) for (_, i, j), weight in np.ndenumerate(WEIGHTS)]
    kernel = _theirs(u, lambda field, _: sum(weight * field[offset] for offset, weight in taps), [0, 1, 1])
    return u.size, {
        "stencilc": Entrant(bound, lambda: ours[:, 1:-1, 1:-1]),
        "pystencils": Entrant(partial(kernel, u=u, v=v), lambda: v[:, 1:-1, 1:-1]),
    }


JOBS: dict[str, Callable[[], Job]] = {
    **{f"A block of {side}³": partial(block, side) for side in (26, 28, 34)},
    **{f"{count:,} images of 30×30": partial(images, count) for count in (100, 10000)},  # noqa: RUF001
    "10,000 images, mirrored": partial(images, 10000, mirrored=True),
}


def measure(name: str, rounds: int) -> dict[str, float]:
    """Billions of cells a second."""
    cells, entrants = JOBS[name]()
    for entrant in entrants.values():
        entrant.run()
    ours, theirs = (entrant.result() for entrant in entrants.values())
    if not (gap := float(abs(ours - theirs).max())) < 1e-5:
        sys.exit(f"{name}: pystencils differs from stencilc by {gap}")
    calls = math.ceil(2e7 / cells)
    times = [
        {who: timeit.timeit(entrant.run, number=calls) for who, entrant in entrants.items()}
        for _ in range(rounds)
    ]
    return {who: cells * calls / statistics.median(each[who] for each in times) / 1e9 for who in entrants}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--filter", default="", help="only the cases that match this")
    parser.add_argument("--rounds", type=int, default=21)
    settings = parser.parse_args()
    rates: Table = {name: measure(name, settings.rounds) for name in JOBS if re.search(settings.filter, name)}
    print(f"Billions of cells a second on one core of {sc.default_context().device_name('cpu')}:\n")
    print(report.markdown(rates, True), end="")


if __name__ == "__main__":
    main()
