"""What a user waits for, from Python."""

import os
import statistics
import subprocess
import sys
import time
import timeit
from collections.abc import Callable
from dataclasses import replace
from importlib.util import find_spec

import entrants
import numpy as np
from cases import all_cases

import stencilc as sc

Table = dict[str, dict[str, float]]


def _import_ms(module: str) -> float:
    # An installed package has its bytecode, so the first run may write it.
    env = {**os.environ, "PYTHONDONTWRITEBYTECODE": ""}
    code = f"import numpy, time; t = time.perf_counter(); import {module}; print(time.perf_counter() - t)"
    return 1e3 * statistics.median(
        float(subprocess.check_output([sys.executable, "-c", code], env=env)) for _ in range(5)
    )


def _call_us(calls: dict[str, Callable[[], object]]) -> dict[str, float]:
    rounds = [
        {name: timeit.timeit(call, number=10000) * 100 for name, call in calls.items()} for _ in range(15)
    ]
    return {name: statistics.median(each[name] for each in rounds) for name in calls}


def _compile_ms(makers: list[entrants.Maker]) -> dict[str, float]:
    """To the first result, with weights that no cache has seen."""
    heat = next(case for case in all_cases(False, 8) if case.name == "heat3d f32")
    times: dict[str, list[float]] = {make.__name__: [] for make in makers}
    for _ in range(5):
        case = replace(heat, taps={**heat.taps, (0, 0, 0): np.random.default_rng().random()})
        for make in makers:
            arrays = np.zeros((3, *case.shape), case.dtype)
            start = time.perf_counter()
            if entrant := make(case, *arrays):
                entrant.run()
            times[make.__name__].append(1e3 * (time.perf_counter() - start))
    return {name: statistics.median(own) for name, own in times.items()}


def measure() -> Table:
    libraries = [name for name in ("stencilc", "pystencils", "devito", "numba") if find_spec(name)]
    u, v = np.ones((2, 4, 4))
    kernel = sc.compile("field u, v: f64[2D]\nv = u[1,0]")
    calls: dict[str, Callable[[], object]] = {
        "bound": kernel.bind(u=u, v=v),
        "stencilc": lambda: kernel(u=u, v=v),
    }
    if "pystencils" in libraries:
        import pystencils as ps

        p, q = ps.fields("u, v: double[2D]")
        theirs = ps.create_kernel(ps.Assignment(q.center, p[1, 0])).compile()
        calls["pystencils"] = lambda: theirs(u=u, v=v)
    per_call = _call_us(calls)
    return {
        "import after NumPy, ms": {name: _import_ms(name) for name in libraries},
        "cold compile of heat3d, ms": _compile_ms(
            [make for make in entrants.CPU if make.__name__ in libraries]
        ),
        "bound call on 4x4, µs": {"stencilc": per_call.pop("bound")},
        "call by keywords on 4x4, µs": per_call,
    }
