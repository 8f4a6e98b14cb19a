"""What is left of a fast program's rate when it gets one ordinary addition."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from timing import Bench

from .job import Row, Run, bind, noise, rates

STEPS = 48
WAVE = """
    field u, old, m: f32[2D]
    ghost 2
    {before}
    next u = {factor}(2 * u - old + m * laplacian(u, order=4))
    next old = u
    {after}"""
HEAT = "field u: f32[2D]\nboundary u: edge\n"
SWEEP = HEAT + "field v: f32[2D]\nv = u + 0.1 * laplacian(u)"
D2Q9 = """
    field f(9): f32[2D]
    boundary f: wrap
    const c = [[0,0], [1,0], [0,1], [-1,0], [0,-1], [1,1], [-1,1], [-1,-1], [1,-1]]
    let arrived(q) = f[-c[q,0], -c[q,1]](q)
    let rho = sum(q in 0..9: arrived(q))
    let speed(axis) = sum(q in 0..9: c[q,axis] * arrived(q)) / rho
    let u = [speed(0), speed(1)]
    for q in 0..9 {
      const w = select(q == 0, 4/9, select(q < 5, 1/9, 1/36))
      let cu = c[q,0] * u[0] + c[q,1] * u[1]
      next f(q) = 0.2 * arrived(q) + 0.8 * w * rho * (1 + 3 * cu + 4.5 * cu^2 - 1.5 * (u[0]^2 + u[1]^2))
    }"""


def side_of(bench: Bench) -> int:
    return (8192 if bench.gpu else 4096) // bench.shrink


def steps_of(bench: Bench, program: str, calls: int = 1, **arrays: Any) -> Run:
    bound = bind(bench, program, arrays)
    return lambda: [bound.run(STEPS // calls, first_step=0) for _ in range(calls)]


def wave(bench: Bench, before: str = "", factor: str = "", after: str = "", **more: Any) -> Run:
    u = noise(bench, side_of(bench), side_of(bench))
    program = WAVE.format(before=before, factor=factor, after=after)
    return steps_of(bench, program, u=u, old=u.copy(), m=u / 10, **more)


def sweeps(bench: Bench) -> Run:
    u = noise(bench, side_of(bench), side_of(bench))
    return steps_of(bench, SWEEP, STEPS, u=u, v=u.copy())


def compared(bench: Bench, name: str, added: Run, against: str, bare: Run, side: int = 0) -> Row:
    side = side or side_of(bench)
    ours, theirs = rates(bench, STEPS * side**2, added, bare)
    return Row(f"{name}, {side}²", "G cells/s", ours, against, theirs)


def points(bench: Bench) -> Iterator[Row]:
    line = bench.xp.asarray([(9.5, x) for x in np.linspace(9, side_of(bench) - 9, 500)])
    added = wave(
        bench,
        """field sources(2), receivers(2): f64[1D]; field wavelet: f32[1D]; field traces: f32[2D]
           record(traces, u, at=receivers)""",
        after="inject(u, wavelet, at=sources)",
        sources=line[250:251].copy(),
        receivers=line,
        wavelet=noise(bench, STEPS),
        traces=noise(bench, STEPS, len(line)),
    )
    yield compared(bench, "A source and 500 receivers", added, "the bare wave", wave(bench))


def profile(bench: Bench) -> Iterator[Row]:
    ones, bare = bench.xp.ones(side_of(bench), "f4"), wave(bench)
    for name, place, factor in [
        ("A profile along 0", "along 0", "taper * "),
        ("A profile along 1", "along 1", "taper * "),
        ("A profile read at index(0)", "", "taper.at(index(0)) * "),
    ]:
        added = wave(bench, f"field taper: f32[1D] {place}", factor, taper=ones)
        yield compared(bench, name, added, "the bare wave", bare)


def wall(bench: Bench) -> Iterator[Row]:
    after = "over [2, 2:-2] { next u = wall.at(index(1)) }"
    added = wave(bench, "field wall: f32[1D]", after=after, wall=noise(bench, side_of(bench)))
    yield compared(bench, "A wall from an array", added, "the bare wave", wave(bench))


def single_steps(bench: Bench) -> Iterator[Row]:
    u = noise(bench, side_of(bench), side_of(bench))
    added = steps_of(bench, HEAT + "next u = u + 0.1 * laplacian(u)", STEPS, u=u)
    yield compared(bench, "One step a call", added, "a sweep between two arrays", sweeps(bench))


def components(bench: Bench) -> Iterator[Row]:
    side = side_of(bench) // 2
    last = steps_of(bench, D2Q9, f=noise(bench, side, side, 9))
    first = steps_of(bench, D2Q9, f=noise(bench, 9, side, side).transpose(1, 2, 0))
    yield compared(bench, "Components last, D2Q9", last, "components first", first, side)


def step_size(bench: Bench) -> Iterator[Row]:
    program = HEAT + "reduce top: max = abs(u)\nnext u = u + f32(0.1 / top) * laplacian(u)"
    added = steps_of(bench, program, u=noise(bench, side_of(bench), side_of(bench)))
    yield compared(bench, "A step size from a maximum", added, "one sweep", sweeps(bench))


JOBS: dict[str, Callable[[Bench], Iterator[Row]]] = {
    "points": points,
    "profile": profile,
    "wall": wall,
    "single_steps": single_steps,
    "components": components,
    "step_size": step_size,
}
