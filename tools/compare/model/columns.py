"""A tridiagonal solve in each column, beside a pointwise sweep over the same five arrays."""

import math
from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

from timing import Bench

from .job import Row, bind, noise, rates

CALLS = 12


class Solve(NamedTuple):
    levels: int
    bits: int = 32
    rank: int = 3
    cyclic: bool = False

    def shape(self, bench: Bench, axis: int) -> list[int]:
        """With about 64 MiB in an array, or 256 MiB on a GPU."""
        columns = (2**31 if bench.gpu else 2**29) / self.bits / self.levels
        shape = [max(round(columns ** (1 / (self.rank - 1))) // bench.shrink, 1)] * self.rank
        shape[axis] = self.levels
        return shape


SOLVES = {
    "tridiagonal": Solve(64),
    "tridiagonal_f64": Solve(80, 64),
    "tridiagonal_odd": Solve(137),
    "tridiagonal_odd_f64": Solve(137, 64),
    "tridiagonal_2d": Solve(4096, rank=2),
    "tridiagonal_long": Solve(512),
    "tridiagonal_cyclic": Solve(64, cyclic=True),
}


def compared(solve: Solve, bench: Bench) -> Iterator[Row]:
    fields = f"field a, b, c, d, x: f{solve.bits}[{solve.rank}D]\n" + "boundary x: wrap\n" * solve.cyclic
    for axis in (solve.rank - 1, 0):
        shape = solve.shape(bench, axis)
        a, b, c, d, x = (noise(bench, *shape, dtype=f"f{solve.bits // 8}") for _ in range(5))
        b += 3
        kernels = [
            bind(bench, fields + text, {"a": a, "b": b, "c": c, "d": d, "x": x})
            for text in (f"x = tridiagonal(a, b, c, d, axis={axis})", "x = a * b + c * d")
        ]
        kernels[0].run(1)
        rest = a * bench.xp.roll(x, 1, axis) + b * x + c * bench.xp.roll(x, -1, axis) - d
        if not abs(rest if solve.cyclic else rest.swapaxes(0, axis)[1:-1]).max() < 1e-5:
            raise SystemExit(f"{solve} leaves a residual along axis {axis}")
        runs = [lambda own=own: [own.run(1) for _ in range(CALLS)] for own in kernels]
        ours, theirs = rates(bench, CALLS * math.prod(shape), *runs)
        name = f"A {'cyclic ' * solve.cyclic}solve along axis {axis} of {'x'.join(map(str, shape))}"
        yield Row(f"{name}, f{solve.bits}", "G cells/s", ours, "a pointwise sweep", theirs)


JOBS: dict[str, Callable[[Bench], Iterator[Row]]] = {
    name: partial(compared, solve) for name, solve in SOLVES.items()
}
