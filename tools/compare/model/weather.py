"""Horizontal diffusion and implicit vertical advection as the COSMO model has them, beside GT4Py."""

import importlib.util
import math
import os
import re
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

from timing import Bench

from .job import SOLVERS, Row, Run, bind, noise, rates

LEVELS = 80
CALLS = 8
# Crank and Nicolson's rule for the wind u, which w carries up and down. Nothing crosses the two ends.
ADVECTION = """
    field u, start, slow, out: f64[3D]
    field w: f64[3D] faces 2
    temp new: f64[3D]
    boundary u: none, none, edge
    const rate = 0.15
    let a = select(index(2) > 0, -(w[1,0,0] + w) / 8, 0)
    let c = select(index(2) < extent(2) - 1, (w[1,0,1] + w[0,0,1]) / 8, 0)
    let d = rate * start + slow + out - a * (u[0,0,-1] - u) - c * (u[0,0,1] - u)
    over [:-1, :, :] {
      new = tridiagonal(a, rate - a - c, c, d, axis=2)
      out = rate * (new - start)
    }"""
LAYOUTS = {"levels last": "C", "levels first": "F"}


def repeat(run: Run) -> None:
    for _ in range(CALLS):
        run()


def compared(
    bench: Bench, name: str, text: str, arrays: dict[str, Any], box: tuple[slice, ...]
) -> Iterator[Row]:
    """Each of our layouts against the fastest back end. `box` has the cells that are written."""
    runs: list[Run] = []
    results = []
    for order in LAYOUTS.values():
        own = {key: array.copy(order) for key, array in arrays.items()}
        runs.append(bind(bench, text, own))
        results.append(own["out"])
    backends = ["gt:gpu", "dace:gpu"] if bench.gpu else ["gt:cpu_ifirst", "gt:cpu_kfirst", "dace:cpu"]
    backends = [own for own in backends if re.search(bench.settings.peers, f"gt4py {own}") and has_gt4py()]
    origin, domain = tuple(side.start for side in box), arrays["out"][box].shape
    for backend in backends:
        os.makedirs(os.environ.setdefault("GT_CACHE_ROOT", f"{tempfile.gettempdir()}/gt4py"), exist_ok=True)
        os.environ.setdefault("GT4PY_EXTRA_COMPILE_OPT_FLAGS", "" if bench.gpu else "-march=native")
        peer = importlib.import_module("model.with_gt4py")
        run, result = peer.prepare(name, backend, arrays, origin, domain)
        runs.append(run)
        results.append(result)
    for run, result, entrant in zip(runs, results, [*LAYOUTS, *backends], strict=True):
        run()
        if not bench.xp.allclose(result, results[0], 0, 1e-10):
            raise SystemExit(f"{name}: '{entrant}' disagrees")
    found = rates(bench, CALLS * math.prod(domain), *(partial(repeat, run) for run in runs))
    peers = sorted(zip(found[len(LAYOUTS) :], backends, strict=True), reverse=True)
    against = ", ".join(f"{backend} {rate:.3g}" for rate, backend in peers)
    for layout, ours in zip(LAYOUTS, found, strict=False):
        title = f"{name.replace('_', ' ').capitalize()}, {'x'.join(map(str, domain))}, {layout}"
        yield Row(title, "G cells/s", ours, against, peers[0][0] if peers else None)


def has_gt4py() -> bool:
    return importlib.util.find_spec("gt4py") is not None


def side_of(bench: Bench) -> int:
    return (1024 if bench.gpu else 384) // bench.shrink


def diffusion(bench: Bench) -> Iterator[Row]:
    side = side_of(bench) + 4
    u = noise(bench, side, side, LEVELS, dtype="f8")
    text = (SOLVERS / "horizontal_diffusion.stencil").read_text().replace("ghost 2", "")
    box = (slice(2, -2), slice(2, -2), slice(0, None))
    return compared(bench, "horizontal_diffusion", text, {"u": u, "coefficient": u / 40, "out": 0 * u}, box)


def advection(bench: Bench) -> Iterator[Row]:
    side = side_of(bench)
    u = noise(bench, side + 1, side, LEVELS, dtype="f8")
    w = noise(bench, side + 1, side, LEVELS + 1, dtype="f8") - 1.05
    arrays = {"u": u, "start": u[::-1].copy(), "slow": u / 10, "w": w, "out": u / 20}
    return compared(
        bench, "vertical_advection", ADVECTION, arrays, (slice(0, -1), slice(0, None), slice(0, None))
    )


JOBS: dict[str, Callable[[Bench], Iterator[Row]]] = {"diffusion": diffusion, "advection": advection}
