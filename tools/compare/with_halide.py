"""A case in Halide, under whichever of its CPU autoschedulers makes the fastest sweep."""

import math
import os
import sys
import timeit
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

import halide as hl
from cases import Case, Entrant

AUTOSCHEDULERS = ["Adams2019", "Mullapudi2016", "Li2018"]

Sweep = Callable[..., object]
# By the name of a case without its steps, and its shape.
_fastest: dict[tuple[str, tuple[int, ...]], Sweep] = {}


@cache
def _load(autoscheduler: str) -> None:
    hl.load_plugin(str(next(Path(hl.__file__).parent.glob(f"**/libautoschedule_{autoscheduler.lower()}.so"))))


def _output(case: Case, inputs: list[Any]) -> Any:
    """Halide's first axis is the fastest."""
    number = hl.f32 if case.dtype == "float32" else hl.f64
    axes = [hl.Var() for _ in case.shape]
    source = hl.BoundaryConditions.mirror_interior(inputs[0]) if case.filter else inputs[0]
    out = hl.Func()

    def at(offset: tuple[int, ...]) -> Any:
        return source[[axis + k for axis, k in zip(axes, offset[::-1], strict=True)]]

    if case.line:
        x, y = axes
        terms = [(k - case.radius, number(weight)) for k, weight in enumerate(case.line)]
        columns = hl.Func()
        columns[x, y] = sum((weight * source[x, y + k] for k, weight in terms), number(0))
        out[x, y] = sum((weight * columns[x + k, y] for k, weight in terms), number(0))
    else:
        old, speed = (image[axes] for image in inputs[1:]) if case.wave else (None, None)
        out[axes] = case.value(at, old, speed, number)
    return out


def _compile(case: Case, autoscheduler: str) -> Sweep:
    _load(autoscheduler)
    kind = hl.Float(32 if case.dtype == "float32" else 64)
    inputs = [hl.ImageParam(kind, len(case.shape)) for _ in range(3 if case.wave else 1)]
    for image in inputs:
        image.set_estimates([hl.Range(0, n) for n in case.shape[::-1]])
    out, rim = _output(case, inputs), 0 if case.filter else case.radius
    out.set_estimates([hl.Range(rim, n - 2 * rim) for n in case.shape[::-1]])
    pipeline, target = hl.Pipeline(out), hl.get_host_target()
    threads = {"parallelism": str(len(os.sched_getaffinity(0)))}
    pipeline.apply_autoscheduler(target, hl.AutoschedulerParams(autoscheduler, threads))
    sweep: Sweep = pipeline.compile_to_callable(inputs, target)
    return sweep


def make(case: Case, u: Any, v: Any, m: Any) -> Entrant:
    # An output cannot be an input, so a wave takes a third array.
    levels = [v, u, v.copy()] if case.wave else [u, v]

    def step(sweep: Sweep) -> None:
        inside = hl.Buffer(levels[-1] if case.filter else levels[-1][case.inner()])
        inside.set_min([0 if case.filter else case.radius] * u.ndim)
        sweep(*([levels[1], levels[0], m] if case.wave else levels[:1]), inside)

    def seconds(sweep: Sweep) -> float:
        try:
            first = timeit.timeit(lambda: step(sweep), number=1)
        except hl.HalideError as error:  # Some schedules of mirrored filters read outside their input.
            print(f"{case.name}: a schedule of Halide's is left out: {error}", file=sys.stderr)
            return math.inf
        return first if first > 0.5 else min(timeit.repeat(lambda: step(sweep), number=1, repeat=3))

    key = (case.name.removesuffix(f", {case.steps} steps"), case.shape)
    if key not in _fastest:
        sweeps = {name: _compile(case, name) for name in AUTOSCHEDULERS}
        times = {name: seconds(sweep) for name, sweep in sweeps.items()}
        print(
            case.name,
            *(f"{name} {1e3 * time:.3g} ms" for name, time in times.items()),
            sep="; ",
            file=sys.stderr,
        )
        _fastest[key] = sweeps[min(times, key=times.__getitem__)]

    def run() -> None:
        for _ in range(case.steps):
            step(_fastest[key])
            levels.append(levels.pop(0))

    return Entrant(run, lambda: levels[-2])
