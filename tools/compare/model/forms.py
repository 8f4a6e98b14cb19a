"""Integrators, staggered fields and changing walls, beside the same mathematics written out without them."""

import re
from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

from timing import Bench

import stencilc as sc

from .job import SOLVERS, Row, bind, noise, rates


class Pair(NamedTuple):
    title: str
    text: str
    against: str
    plain: str
    sides: tuple[int, int]
    """On a CPU and on a GPU."""
    steps: int = 12
    more: int = 0
    """The entries that the plain arrays have beyond the grid's cells."""


def solver(name: str) -> str:
    return (SOLVERS / f"{name}.stencil").read_text()


def staggered(name: str, sides: tuple[int, int], faces: dict[str, str]) -> dict[str, Pair]:
    """A solver with its fields on their faces. Equal shapes need an entry more to hold the same grid."""
    plain = solver(name)
    kind = re.findall(r"^field .*: (.*)", plain, re.MULTILINE)[0]
    fields = "".join(f"field {names}: {kind}{axes and ' faces '}{axes}\n" for names, axes in faces.items())
    text = fields + re.sub(r"^(field|ghost) .*", "", plain, flags=re.MULTILINE)
    return {
        f"faces_{name}": Pair(f"{name} on faces", text, "equal shapes of n + 1", plain, sides, more=1),
        f"aligned_{name}": Pair(f"{name} on faces", text, "equal shapes of n", plain, sides),
    }


ADVECTION = """
    field u, wx, wy, wz: f64[3D]
    let d(e, a) = diff(e, axis=a, order=4)
    let slope(e) = laplacian(e, order=4) - wx * d(e, 0) - wy * d(e, 1) - wz * d(e, 2)
    """
SSPRK3 = "integrate ssprk3 by 0.02 { rate u = slope(u) }"
THREE_STAGES = """
    first = u + 0.02 * slope(u)
    second = 3/4 * u + 1/4 * (first + 0.02 * slope(first))
    next u = 1/3 * u + 2/3 * (second + 0.02 * slope(second))"""
WAVE = "field u, v: f32[2D]; boundary u, v: wrap; const dt = 0.2\n"
FOUR_STAGES = """
    let a1 = laplacian(u);                let v2 = v + dt / 2 * a1
    let a2 = laplacian(u + dt / 2 * v);   let v3 = v + dt / 2 * a2
    let a3 = laplacian(u + dt / 2 * v2);  let v4 = v + dt * a3
    let a4 = laplacian(u + dt * v3)
    next u = u + dt / 6 * (v + 2 * v2 + 2 * v3 + v4)
    next v = v + dt / 6 * (a1 + 2 * a2 + 2 * a3 + a4)"""
HEAT = "field u: f32[2D]\n{}\nnext u = u + 0.1 * laplacian(u)"
CLOCK = "state t: f64 = 0; next t = t + 0.01\n"


def pairs() -> dict[str, Pair]:
    return {
        "ssprk3": Pair(
            "ssprk3 within a fixed rim",
            ADVECTION + SSPRK3,
            "temps within ghost layers",
            solver("runge_kutta3"),
            (230, 400),
        ),
        "ssprk3_edge": Pair(
            "ssprk3 with the border edge",
            ADVECTION + "boundary u: edge\n" + SSPRK3,
            "temps with that border",
            ADVECTION + "temp first, second: f64[3D]; boundary u, first, second: edge" + THREE_STAGES,
            (230, 400),
        ),
        "ssprk3_wrap": Pair(
            "ssprk3 with the border wrap",
            ADVECTION + "boundary u, wx, wy, wz: wrap\n" + SSPRK3,
            "temps with no border",
            ADVECTION + "temp first, second: f64[3D]; boundary u, wx, wy, wz: wrap" + THREE_STAGES,
            (230, 400),
        ),
        "rk4": Pair(
            "rk4 within a fixed rim",
            "field u: f32[3D]; integrate rk4 by 0.1 { rate u = laplacian(u, order=8) }",
            "lets within ghost layers",
            solver("runge_kutta4"),
            (256, 512),
        ),
        "rk4_wave": Pair(
            "rk4 of a wave that wraps",
            WAVE + "integrate rk4 by dt { rate u = v; rate v = laplacian(u) }",
            "lets",
            WAVE + FOUR_STAGES,
            (4096, 8192),
            24,
        ),
        **staggered(
            "maxwell",
            (240, 400),
            {"ex": "1, 2", "ey": "0, 2", "ez": "0, 1", "hx": "0", "hy": "1", "hz": "2", "c": "0, 1, 2"},
        ),
        **staggered("shallow_water", (3000, 8192), {"u": "0", "v": "1", "h": ""}),
        **staggered(
            "elastic",
            (200, 384),
            {"vx": "1, 2", "vy": "0, 2", "vz": "0, 1", "yz": "0", "xz": "1", "xy": "2"}
            | {"xx, yy, zz, b, lam, mu": "0, 1, 2"},
        ),
        "wall": Pair(
            "Heat with a wall that follows the step",
            HEAT.format("boundary u: dirichlet(1 + sin(0.01 * f64(step)))"),
            "a wall of one value",
            HEAT.format("boundary u: dirichlet(1)"),
            (4096, 8192),
            48,
        ),
        "wall_clock": Pair(
            "Heat with a wall that follows a clock",
            HEAT.format(CLOCK + "boundary u: dirichlet(1 + sin(t))"),
            "a wall of one value",
            HEAT.format("boundary u: dirichlet(1)"),
            (4096, 8192),
            48,
        ),
        "clock": Pair(
            "Heat with a source that follows a clock",
            HEAT.format(CLOCK + "boundary u: edge") + " + f32(t)",
            "one that follows the step",
            HEAT.format("boundary u: edge") + " + f32(0.01 * f64(step))",
            (4096, 8192),
            48,
        ),
    }


def compared(pair: Pair, bench: Bench) -> Iterator[Row]:
    side = pair.sides[bench.gpu] // bench.shrink
    fields = sc.Program(pair.text).fields
    cells = (side,) * fields[0].rank
    ours, plain = {}, {}
    for field in fields:
        values = noise(bench, *[side + 1] * len(cells), dtype=field.dtype.str)
        ours[field.name] = values[tuple(map(slice, field.shape_on(cells)))].copy()
        plain[field.name] = values[(slice(side + pair.more),) * len(cells)].copy()
    runs = [
        partial(bind(bench, text, arrays).run, pair.steps)
        for text, arrays in [(pair.text, ours), (pair.plain, plain)]
    ]
    for run in runs:
        run()
    # The programs may differ at the walls.
    middle = (slice(7 * side // 16, 9 * side // 16),) * len(cells)
    for name, array in ours.items():
        if bench.shrink == 1 and not bench.xp.allclose(array[middle], plain[name][middle], 1e-4, 1e-4):
            raise SystemExit(f"{pair.title}: the two programs disagree on '{name}'")
    found = rates(bench, pair.steps * side ** len(cells), *runs)
    yield Row(f"{pair.title}, {side}{'²³'[len(cells) - 2]}", "G cells/s", found[0], pair.against, found[1])


JOBS: dict[str, Callable[[Bench], Iterator[Row]]] = {
    name: partial(compared, pair) for name, pair in pairs().items()
}
