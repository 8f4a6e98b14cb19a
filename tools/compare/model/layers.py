"""Waves inside perfectly matched layers."""

import importlib
import re
import sys
from collections.abc import Iterator
from typing import Any

import numpy as np
from timing import Bench

import stencilc as sc

from .job import Row, bind, noise, placed, rates

acoustic, dipole = map(importlib.import_module, ("acoustic", "dipole"))


def dipole_arrays(bench: Bench, steps: int) -> tuple[int, dict[str, Any]]:
    side = max((512 if bench.gpu else 240) // bench.shrink, 32)
    middle = [side // 2] * 3
    return side, placed(bench, dipole.arrays_for(side, 10, steps, middle, [[side // 2 + 4, *middle[1:]]]))


def fdtd(bench: Bench) -> Iterator[Row]:
    steps = 48 if bench.gpu else 12
    side, arrays = dipole_arrays(bench, steps)
    fields = {name: arrays[name] for name in ("ex", "ey", "ez", "hx", "hy", "hz")}
    for field in fields.values():
        field[1:-1, 1:-1, 1:-1] = noise(bench, side - 2, side - 2, side - 2)
    layered = bind(bench, dipole.STEP, arrays | {"n": 10}, flush=True)
    bare = bind(
        bench, dipole.FOLDER.parents[1] / "tools/bench/solvers/maxwell.stencil", fields | {"c": arrays["c"]}
    )
    ours, theirs = rates(
        bench, steps * side**3, lambda: layered.run(steps, first_step=0), lambda: bare.run(steps)
    )
    yield Row(
        f"FDTD with a layer of 10 cells and a dipole, {side}³", "G cells/s", ours, "the bare update", theirs
    )


def strip_memory(bench: Bench) -> Iterator[Row]:
    side, arrays = dipole_arrays(bench, 48)
    strips = {name: array for name, array in arrays.items() if name[-1] in "01"}
    plan = bind(bench, dipole.STEP, arrays | {"n": 10}, flush=True).explain(48)
    spares = sum(int(size) for name, size in re.findall(r"(\w+)\S*: (\d+) bytes", plan) if name in strips)
    own = sum(array.nbytes for array in strips.values())
    name = f"FDTD's {len(strips)} strips and their spare arrays, {side}³"
    # Two strips at opposite walls could share one whole field.
    yield Row(name, "MB", (own + spares) / 1e6, "whole fields", len(strips) // 2 * arrays["c"].nbytes / 1e6)


def fresh_shot(bench: Bench, program: sc.Program, arrays: dict[str, Any], layer: int, **options: Any) -> Any:
    """A function that runs a shot from rest, and returns its traces."""
    bound = bind(bench, program, arrays | {"n": layer}, flush=True, **options)
    waves = [array for name, array in arrays.items() if program.writes(name)]

    def run() -> Any:
        for array in waves:
            array.fill(0)
        bound.run(len(arrays["traces"]), first_step=0)
        return arrays["traces"]

    return run


def shot(bench: Bench) -> Iterator[Row]:
    side, layer, steps = max((512 if bench.gpu else 256) // bench.shrink, 64), 20, 100
    # Near a corner, so that the receivers hear what three layers send back.
    source = [acoustic.RIM + layer + 2.3] * 3
    receivers = [(source[0] - 3, source[1] + 1, x) for x in np.linspace(8, side - 9, 100)]
    arrays = acoustic.arrays_for(side, layer, steps, source, receivers)
    ours = fresh_shot(bench, acoustic.STEP, placed(bench, arrays), layer)
    name, cells = f"A shot with a layer of {layer} cells, {side}³", steps * side**3
    if bench.gpu or not bench.peer("devito"):
        yield Row(name, "G cells/s", rates(bench, cells, ours)[0])
        return
    from .with_devito import devito_shot

    theirs = devito_shot(arrays, layer, acoustic.RIM)
    if not (gap := abs(theirs() - ours()).max() / abs(arrays["traces"]).max()) < 1e-4:
        sys.exit(f"Devito's traces differ from stencilc's by {gap:.2g} of their size")
    own, other = rates(bench, cells, ours, theirs)
    yield Row(name, "G cells/s", own, "Devito", other)
