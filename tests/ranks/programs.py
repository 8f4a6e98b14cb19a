"""Started by mpirun: each kind of statement on a split, against the interpreter on the whole grid."""

import argparse
import itertools
import math

import numpy as np

import stencilc as sc

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("target")
parser.add_argument("titles", nargs="*", help="the cases to run, or else all")
parser.add_argument("--steps", type=int, nargs="+", default=[1, 8])
parser.add_argument("--split", type=int, nargs=2, action="append", help="else they take turns")
SETTINGS = parser.parse_args()
TARGET = SETTINGS.target
RANKS = sc.Communicator()
random = np.random.default_rng(1)
SHAPE = (23, 18)


def grid(shape=SHAPE):
    return random.random(shape)


def points(*more):
    """With some at the grid's ends and between parts."""
    return np.array([[11.5, 8.5], [11.25, 9], [12, 8.75], [7.5, 5.5], [5.99, 4.01], *more])


CASES = {
    "walls and draws": (
        """field u: f64[2D]
        boundary u: (dirichlet(1), neumann(0.5)), wrap
        next u = u + laplacian(u) / 5 + uniform(7) + index(1) / extent(1) + u.extent(0) + step""",
        {"u": grid()},
    ),
    "red and black around a torus": (
        """field u: f64[2D]
        boundary u: wrap
        for c in 0..2 { over [:, :] parity c { u = (u[-1,0] + u[1,0] + u[0,-1] + u[0,1]) / 4.5 } }""",
        {"u": grid((24, 18))},
    ),
    "three time levels inside ghost layers": (
        """field u, old, older, m: f64[2D]
        next u = u - old / 2 + older / 4 + m * laplacian(u, order=4) / 9
        next old = u
        next older = old""",
        {name: grid() for name in ("u", "old", "older", "m")},
    ),
    "lists and bounds": (
        """field u, v: f64[23, 18]
        field cells(2): i32[1D]
        param edge: i64
        boundary u: wrap, edge
        over cells { v = u[1,1] + u[-2,0] + index(0) }
        over [edge:-2:3, 4] { v += 1 }
        next u = (u + v) / 2""",
        {
            "u": grid(),
            "v": grid(),
            "cells": random.integers(0, 18, (90, 2), "i4") + np.int32([5, 0]),
            "edge": 2,
        },
    ),
    "reductions": (
        """field u: f64[2D]
        reduce total: sum = u[1,0] * u
        reduce count: sum = i32(u > 0.5)
        reduce least: min = u + index(0)
        reduce product: product = 1 + u / 100
        next u = (u[0,1] + u[-1,0]) / 2""",
        {"u": grid()},
    ),
    "reductions that are read": (
        """field u, v: f64[2D]
        temp t: f64[2D]
        boundary u: reflect
        boundary v: wrap
        t = u[1,1] - u[-1,0]
        reduce top: max = abs(t)
        v = t / top
        reduce low: min = v[0,1] + v
        next u = v[1,0] - low""",
        {"u": grid(), "v": grid()},
    ),
    "conjugate gradients": (
        """field u, r, p, q: f64[2D]
        boundary p: constant(0)
        reduce rr: sum = r * r
        q = -laplacian(p)
        reduce pq: sum = p * q
        u += rr / pq * p
        r -= rr / pq * q
        reduce new: sum = r * r
        reduce narrow: sum = f32(r) * f32(select(index(0) == 1, 1e20, 1))
        p = r + new / rr * p""",
        {"u": grid(), **dict.fromkeys("rpq", grid())},
    ),
    "a step size from a maximum": (
        """field u: f32[2D]
        reduce top: max = abs(u)
        next u = u + f32(0.1 / top) * laplacian(u)""",
        {"u": grid().astype("f4")},
    ),
    "strips and profiles": (
        """field u: f64[2D]
        param n: i32
        field top: f64[2D] within [:n, :]
        field right(2): f64[2D] within [:, -11:]
        field dz: f64[1D] along 0
        field dx: f64[1D] along 1
        boundary u: edge, wrap
        boundary top: none, wrap
        boundary dz: symmetric
        boundary dx: wrap
        top = top / 2 + (u[1,0] - u) * dz[-2,0]
        next right(0) = right(0) / 4 + (u[0,1] - u) * dx[0,1] + right[0,-1](1)
        next right(1) = right(0) + dz[1,0]
        next u = u + (top[0,1] - top[-1,0] + right[0,1](0) - right[1,0](1)) / 8""",
        {
            "u": grid(),
            "top": grid((4, 18)),
            "right": grid((23, 11, 2)),
            "dz": grid(23),
            "dx": grid(18),
            "n": 4,
        },
    ),
    "a shot in passes, with a layer and a movie": (
        """field u, old, m: f64[2D]
        field psi: f64[2D] within [-13:, :]
        field damping: f64[1D] along 0
        field sources(2), receivers(2), taper: f64[1D]
        field wavelet, traces: f64[2D]
        field movie: f64[3D]
        record(traces, u * damping, at=receivers)
        record(movie, u - u[0,1] + index(0), every=3)
        psi = damping * psi + (u[1,0] - u) / 4
        next u = 2 * u - old + m * laplacian(u) / 9 * taper.at(index(1) + 1) + damping[-1,0] * psi[-1,0]
        next old = u
        inject(u, wavelet, at=sources, scale=m * damping + index(1))""",
        {
            **{name: grid() for name in ("u", "old", "m")},
            "psi": grid((13, 18)),
            "damping": grid(23),
            "taper": grid(20),
            "sources": points(),
            "receivers": points([0, 0], [22, 17], [9, 6.5], [13.5, 11]),
            "wavelet": grid((12, 5)),
            "traces": grid((12, 9)),
            "movie": grid((4, *SHAPE)),
        },
    ),
    "a batch of shots": (
        """field u: f64[2D]
        field sources, receivers: f64[2D]
        field wavelet: f64[1D]
        field traces: f64[3D]
        record(traces, u, at=receivers)
        next u = (u[0,1] + u[0,-1]) / 2
        inject(u, wavelet, at=sources)""",
        {
            "u": grid((3, 18)),
            "sources": 1 + 15 * grid((3, 2)),
            "receivers": 17 * grid((3, 4)),
            "wavelet": grid(12),
            "traces": grid((12, 3, 4)),
        },
    ),
    "a shot": (
        """field u, old, m: f64[2D]
        field sources(2), receivers(2): f64[1D]
        field wavelet, traces: f64[2D]
        record(traces, u + u[1,0] * index(1), at=receivers)
        next u = 2 * u - old + m * laplacian(u, order=4) / 9
        next old = u
        inject(u, wavelet, at=sources, scale=m + index(0))""",
        {
            **{name: grid() for name in ("u", "old", "m")},
            "sources": points(),
            "receivers": points([0, 0], [21, 17]),
            "wavelet": grid((12, 5)),
            "traces": grid((12, 7)),
        },
    ),
    "points across the seams, and a next that goes on": (
        """field u: f64[2D]
        field sources(2), receivers(2): f64[1D]
        field wavelet, traces: f64[2D]
        boundary u: wrap
        record(traces, u, at=receivers)
        next u = u + laplacian(u) / 8
        over [-3:, 5:] { next u *= 2 }
        inject(u, wavelet, at=sources)""",
        {
            "u": grid(),
            "sources": points([22.5, 17.25], [-0.5, 18]),
            "receivers": points([22.5, 17.25], [-0.5, 18]),
            "wavelet": grid((12, 7)),
            "traces": grid((12, 7)),
        },
    ),
    "a source that is read in its step": (
        """field u, v: f64[2D]
        field sources(2), wavelet: f64[1D]
        boundary v: wrap
        v = u
        inject(v, wavelet, at=sources)
        next u = (v[1,0] + v[-1,-1]) / 3""",
        {"u": grid(), "v": grid(), "sources": points([0, 0], [22, 17], [21.5, 0.5]), "wavelet": grid(12)},
    ),
    "tables at indices that only true neighbours keep within them": (
        """field ramp: i64[2D]
        field u, v: f64[2D]
        field table, rows: f64[1D]
        boundary ramp: wrap
        boundary v: wrap
        v = u + table.at((ramp[1,0] - ramp) % 23) + table.at((ramp[0,1] - ramp) % 18) + rows.at(index(0))
        next u = (v[1,0] + v[0,-1]) / 4""",
        {
            "ramp": np.add.outer(np.arange(23), np.arange(18)),
            "u": grid(),
            "v": grid(),
            "table": grid(2),
            "rows": grid(23),
        },
    ),
    "a block at each cell": (
        """field u, v: f64[2D]
        boundary u: wrap, symmetric
        each i, j in v {
          var x = u[1,-1] + u.at(i - 2, j) + 0.1
          while x < 2 + i + extent(1) { x *= 1.5 }
          v = x
        }
        next u = v / 64""",
        {"u": grid(), "v": grid()},
    ),
    "parts thinner than the halo, and ranks with no cells": (
        """field u: f64[2D]
        boundary u: wrap, reflect
        reduce top: max = u
        next u = (u[4,0] + u[-1,3] + u[0,-5]) / 3""",
        {"u": grid((3, 2))},
    ),
    "no cells at all": ("field u: f64[2D]\nreduce total: sum = u\nnext u = 2 * u", {"u": grid((0, 4))}),
}


def put(array):
    return sc.to_device(array, RANKS.gpu()) if TARGET == "cuda" else array.copy()


def check(text, given, split, schedule):
    expected = {name: np.copy(value) if np.ndim(value) else value for name, value in given.items()}
    whole = sc.compile(text, "reference").bind(expected)
    kernel = sc.compile(
        text, f"cuda:{RANKS.gpu()}" if TARGET == "cuda" else TARGET, threads=1, schedule=schedule
    )
    parts = sc.Decomposition(given["u"].shape, split)

    def share(name, value):
        if name not in kernel.grid_fields:
            return value
        field = next(field for field in kernel.program.fields if field.name == name)
        bounds = {name: value for name, value in given.items() if isinstance(value, int)}
        return (parts.stacked(len(value)) if field.rank > 2 else parts.within(field, **bounds)).part_of(value)

    own = {name: put(share(name, value)) if np.ndim(value) else value for name, value in given.items()}
    bound = kernel.bind(own, parts=parts)
    for steps in SETTINGS.steps:
        wanted, got = whole.run(steps), bound.run(steps)
        assert got.keys() == wanted.keys()
        for name in got:
            assert math.isclose(got[name], wanted[name], rel_tol=1e-12 if name == "product" else 0), name
        for name, value in own.items():
            here = value.to_host() if hasattr(value, "to_host") else value
            assert np.array_equal(here, share(name, expected[name])), f"{name} after {steps} steps"
    assert not schedule or "a pass of 3 steps" in bound.explain(8)


splits = [
    pair for pair in itertools.product(range(1, RANKS.size + 1), repeat=2) if math.prod(pair) == RANKS.size
]
for title in SETTINGS.titles or CASES:
    text, given = CASES[title]
    for split in SETTINGS.split or [splits[list(CASES).index(title) % len(splits)]]:
        try:
            check(text, given, split, "depth=3" if "in passes" in title else "")
        except Exception as error:
            raise AssertionError(f"{title}, on rank {RANKS.rank} of {split}") from error
print("checked")
