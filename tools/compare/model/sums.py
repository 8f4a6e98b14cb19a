"""What reductions cost."""

import math
from collections.abc import Iterator

from timing import Bench

from .job import EXAMPLES, Row, bind, noise, rates, seconds

# One sweep reads r and p, and writes p. Once its sum is known, another reads p, x and r, and writes x and r.
CG_WORDS = 8


def sweep_with_sum(bench: Bench) -> Iterator[Row]:
    calls = 8
    for full in [(16384,) * 2, (512,) * 3] if bench.gpu else [(8192,) * 2, (384,) * 3]:
        shape = [side // bench.shrink for side in full]
        u = noise(bench, *shape)
        arrays = {"u": u, "v": u.copy()}
        heat = f"field u, v: f32[{len(shape)}D]\nv = u + 0.1 * laplacian(u)\n"
        kernels = [bind(bench, heat + more, arrays) for more in ("reduce change: sum = (v - u)^2", "")]
        # Each call waits, as one with a sum must.
        runs = [lambda own=own: [(own(), own.synchronize()) for _ in range(calls)] for own in kernels]
        ours, theirs = rates(bench, calls * math.prod(shape), *runs)
        name = f"A sweep with a sum, {shape[0]}{'²³'[len(shape) - 2]}"
        yield Row(name, "G cells/s", ours, "the sweep alone", theirs)


def conjugate_gradients(bench: Bench) -> Iterator[Row]:
    side, steps = (512 if bench.gpu else 256) // bench.shrink, 20
    r = bench.xp.zeros((side,) * 3)
    r[1:-1, 1:-1, 1:-1] = noise(bench, side - 2, side - 2, side - 2, dtype="f8")
    solver = bind(bench, EXAMPLES / "cg.stencil", {"x": 0 * r, "r": r, "p": r.copy()})
    u, v = r.copy(), r.copy()
    copy = bind(bench, "field u, v: f64[3D]; v = u", {"u": u, "v": v})
    iterating, *copying = seconds(
        bench,
        lambda: solver.run(steps),
        lambda: [copy() for _ in range(steps)],
        lambda: [bench.xp.copyto(v, u) for _ in range(steps)],
    )
    gigabytes = steps * r.nbytes / 1e9
    name = f"A CG iteration at {CG_WORDS} words a cell, {side}³"
    yield Row(
        name, "GB/s", CG_WORDS * gigabytes / iterating, "the fastest copy", 2 * gigabytes / min(copying)
    )
