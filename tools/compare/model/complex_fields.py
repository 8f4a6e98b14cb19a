"""Complex programs, beside the same mathematics written out in real fields that have an array each."""

import math
from collections.abc import Iterator
from functools import partial
from typing import Any, NamedTuple

from timing import Bench

import stencilc as sc

from .job import Row, bind, noise, rates


class Pair(NamedTuple):
    """The real program calls the parts of `u` `ur` and `ui`. Both texts have fields to fill in."""

    name: str
    rank: int
    bits: int
    steps: int
    complex_text: str
    real_text: str


SCHRODINGER = (
    """field u, old: {complex}[{rank}D]; field v: {real}[{rank}D]; param dt = 0.05
       next u = old + 1j * dt * (laplacian(u) - v * u)
       next old = u""",
    """field ur, ui, oldr, oldi, v: {real}[{rank}D]; param dt = 0.05
       next ur = oldr - dt * (laplacian(ui) - v * ui)
       next ui = oldi + dt * (laplacian(ur) - v * ur)
       next oldr = ur; next oldi = ui""",
)
GINZBURG_LANDAU = (
    """field u: {complex}[{rank}D]; param dt = 0.01; boundary u: wrap
       next u = u + dt * (u + (1 + 0.5j) * laplacian(u) - abs(u)^2 * ((1 - 1.5j) * u))""",
    """field ur, ui: {real}[{rank}D]; param dt = 0.01; boundary ur, ui: wrap
       let n = ur^2 + ui^2
       next ur = ur + dt * (ur + laplacian(ur) - 0.5 * laplacian(ui) - n * (ur + 1.5 * ui))
       next ui = ui + dt * (ui + laplacian(ui) + 0.5 * laplacian(ur) - n * (ui - 1.5 * ur))""",
)
GROSS_PITAEVSKII = (
    """field u: {complex}[{rank}D]; temp h: {complex}[{rank}D]; param dt = 0.01; boundary u, h: wrap
       let slope(z) = 1j * (laplacian(z) - abs(z)^2 * z)
       h = u + dt / 2 * slope(u)
       next u = u + dt * slope(h)""",
    """field ur, ui: {real}[{rank}D]; temp hr, hi: {real}[{rank}D]; param dt = 0.01
       boundary ur, ui, hr, hi: wrap
       let slope(a, b) = laplacian(a) - (a^2 + b^2) * a
       hr = ur - dt / 2 * slope(ui, ur); hi = ui + dt / 2 * slope(ur, ui)
       next ur = ur - dt * slope(hi, hr); next ui = ui + dt * slope(hr, hi)""",
)
HELMHOLTZ = (
    "field u, k, y: {complex}[{rank}D]; y = laplacian(u) + k * u",
    """field ur, ui, kr, ki, yr, yi: {real}[{rank}D]
       yr = laplacian(ur) + kr * ur - ki * ui; yi = laplacian(ui) + kr * ui + ki * ur""",
)
UPDATE_AND_DOT = (
    "field u, y: {complex}[{rank}D]; y += (0.5 - 0.25j) * u; reduce dot: sum = conj(u) * y",
    """field ur, ui, yr, yi: {real}[{rank}D]
       yr += 0.5 * ur + 0.25 * ui; yi += 0.5 * ui - 0.25 * ur
       reduce dotr: sum = ur * yr + ui * yi; reduce doti: sum = ur * yi - ui * yr""",
)
PAIRS = [
    Pair("Schrödinger by leapfrog", 2, 64, 48, *SCHRODINGER),
    Pair("Schrödinger by leapfrog", 3, 64, 24, *SCHRODINGER),
    Pair("Ginzburg-Landau", 2, 64, 48, *GINZBURG_LANDAU),
    Pair("Ginzburg-Landau", 2, 128, 48, *GINZBURG_LANDAU),
    Pair("Ginzburg-Landau", 2, 64, 1, *GINZBURG_LANDAU),
    Pair("Gross-Pitaevskii by the midpoint rule", 3, 64, 24, *GROSS_PITAEVSKII),
    Pair("A Helmholtz operator", 2, 64, 1, *HELMHOLTZ),
    Pair("A Helmholtz operator", 3, 128, 1, *HELMHOLTZ),
    Pair("An update and a dot product", 2, 64, 1, *UPDATE_AND_DOT),
]


def repeat(kernel: sc.BoundKernel, calls: int, steps: int) -> None:
    for _ in range(calls):
        kernel.run(steps)


def compared(bench: Bench, pair: Pair, name: str, shape: list[int]) -> Row:
    types = {"rank": pair.rank, "complex": f"c{pair.bits}", "real": f"f{pair.bits // 2}"}
    texts = [text.format(**types) for text in (pair.complex_text, pair.real_text)]
    whole: dict[str, Any] = {}
    apart: dict[str, Any] = {}
    for field in sc.Program(texts[0]).fields:
        part = noise(bench, *shape, dtype=f"f{pair.bits // 16}") / 2
        if field.dtype.kind == "c":
            whole[field.name] = part + 1j * part[::-1]
            apart |= {field.name + "r": part, field.name + "i": part[::-1].copy()}
        else:
            whole[field.name] = apart[field.name] = part
    kernels = [bind(bench, texts[0], whole), bind(bench, texts[1], apart)]
    calls = 8 if pair.steps == 1 else 1
    runs = [partial(repeat, own, calls, pair.steps) for own in kernels]
    for run in runs:
        run()
    for key in whole.keys() - apart.keys():
        if not bench.xp.allclose(whole[key], apart[key + "r"] + 1j * apart[key + "i"], 0, 1e-3):
            raise SystemExit(f"{name}: the two programs disagree on '{key}'")
    ours, theirs = rates(bench, calls * pair.steps * math.prod(shape), *runs)
    return Row(name, "G cells/s", ours, "real fields", theirs)


def complex_fields(bench: Bench) -> Iterator[Row]:
    for pair in PAIRS:
        side = {2: (4096, 8192), 3: (192, 384)}[pair.rank][bench.gpu] // bench.shrink
        steps = "one step" if pair.steps == 1 else "many steps"
        name = f"{pair.name}, c{pair.bits}, {side}{'²³'[pair.rank - 2]}, {steps}"
        yield compared(bench, pair, name, [side] * pair.rank)
