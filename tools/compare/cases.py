"""The workloads, in a form that every library can be given."""

import itertools
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

Taps = dict[tuple[int, ...], float]


@dataclass(frozen=True)
class Case:
    """v = S(u), where S is the weighted sum; or for a wave, v = 2u - v + m S(u). Steps swap u and v."""

    name: str
    shape: tuple[int, ...]
    dtype: str
    taps: Taps
    wave: bool = False
    steps: int = 1
    # A filter mirrors the array about its last cells. All else leaves a rim as it is.
    filter: bool = False
    # For a separable filter, the weights along each axis.
    line: list[float] = field(default_factory=list)

    @property
    def radius(self) -> int:
        return max(map(max, self.taps))

    def table(self) -> NDArray[Any]:
        weights = np.zeros((2 * self.radius + 1,) * len(self.shape), self.dtype)
        for offset, weight in self.taps.items():
            weights[tuple(k + self.radius for k in offset)] = weight
        return weights

    def inner(self, offset: tuple[int, ...] = ()) -> tuple[slice, ...]:
        moves = itertools.zip_longest(self.shape, offset, fillvalue=0)
        return tuple(slice(self.radius + k, n - self.radius + k) for n, k in moves)

    def value(self, u: Callable[[tuple[int, ...]], Any], v: Any, m: Any, number: Any = float) -> Any:
        """The new v, in any library's expressions."""
        first, *rest = (number(weight) * u(offset) for offset, weight in self.taps.items())
        total = sum(rest, first)
        return number(2) * u((0,) * len(self.shape)) - v + m * total if self.wave else total


@dataclass(frozen=True)
class Entrant:
    """`run` does all of a case's steps and waits for them. `result` is the field that was written last."""

    run: Callable[[], object]
    result: Callable[[], Any]


def stepping(case: Case, sweep: Callable[[Any, Any], object], u: Any, v: Any) -> Entrant:
    """For a library that does one sweep at a time. A loop has an even number of steps."""

    def run() -> None:
        for step in range(case.steps):
            sweep(*((v, u) if step % 2 else (u, v)))

    return Entrant(run, lambda: v if case.steps == 1 else u)


def _star(rank: int, weights: list[float], total: float) -> Taps:
    taps: Taps = {(0,) * rank: total - 2 * rank * sum(weights)}
    for axis, (distance, weight), sign in itertools.product(range(rank), enumerate(weights, 1), (-1, 1)):
        taps[tuple(sign * distance * (each == axis) for each in range(rank))] = weight
    return taps


def _ramp(count: int) -> list[float]:
    return [2 * i / (count * (count + 1)) for i in range(1, count + 1)]


def _box(weights: list[float]) -> Taps:
    radius = round(len(weights) ** 0.5) // 2
    return dict(zip(itertools.product(range(-radius, radius + 1), repeat=2), weights, strict=True))


def all_cases(gpu: bool, shrink: int = 1) -> list[Case]:
    plane = ((16384 if gpu else 8192) // shrink,) * 2
    solid = (max((512 if gpu else 384) // shrink, 16),) * 3
    sweeps = [
        Case(f"heat{len(shape)}d f{bits}", shape, f"float{bits}", _star(len(shape), [0.1], 1))
        for shape in (plane, solid)
        for bits in (32, 64)
    ]
    eighth_order = [weight / 16 for weight in (8 / 5, -1 / 5, 8 / 315, -1 / 560)]
    sweeps.append(Case("wave3d f32", solid, "float32", _star(3, eighth_order, 0), wave=True))
    line = _ramp(17)
    filters = [
        Case(f"filter {n}x{n}", shape, "float32", _box(_ramp(n * n)), filter=True)
        for n, shape in [(3, plane), (7, plane), (31, (4096 // shrink,) * 2)]
    ]
    return [
        *sweeps,
        Case("box7 f32", plane, "float32", _box(_ramp(49))),
        *(replace(case, name=f"{case.name}, 48 steps", steps=48) for case in sweeps),
        *filters,
        Case(
            "filter 17, separable",
            plane,
            "float32",
            _box([a * b for a in line for b in line]),
            filter=True,
            line=line,
        ),
    ]
