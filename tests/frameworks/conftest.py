"""Programs that both frameworks' tests differentiate. Each is compiled once."""

import functools
import os
from types import SimpleNamespace

import numpy as np
import pytest

import stencilc as sc

# JAX would take most of the GPU's memory from PyTorch.
os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"

PROGRAMS = {
    "heat": """
        field u, k: f64[2D]
        param rate
        boundary u: wrap
        next u = u + rate * k * laplacian(u) - u^3 / 16
    """,
    "shot": """
        field u, old, m: f64[2D]
        field sources(2), receivers(2): f64[1D]
        field wavelet: f64[1D]
        field traces: f64[2D]
        boundary u: wrap
        record(traces, u, at=receivers)
        next u = 2 * u - old + m * laplacian(u)
        next old = u
        inject(u, wavelet, at=sources, scale=m)
    """,
    "scalars": """
        field u: f64[1D]
        param w(2)
        state gain: f64 = 1
        boundary u: wrap
        reduce energy: sum = u^2
        reduce above: sum = i32(u > 0.5)
        next u = gain * (w(0) * u + w(1) * u[1])
        next gain = 0.9 * gain
    """,
    "phase": """
        field z: c128[1D]
        field v: f64[1D]
        param c: c128
        boundary z: wrap
        next z = z + c * (z[1] - v * conj(z) * z)
    """,
}


def arguments_of(name):
    random = np.random.default_rng(1).random
    return {
        "heat": {"u": random((5, 6)), "k": random((5, 6)), "rate": 0.1},
        "shot": {
            **{"u": random((5, 6)), "old": random((5, 6)), "m": 0.1 + random((5, 6)) / 5},
            **{"sources": np.array([[1.5, 2.25]]), "receivers": np.array([[3.0, 1.0], [2.0, 4.0]])},
            **{"wavelet": random(6), "traces": np.zeros((6, 2))},
        },
        "scalars": {"u": random(7), "w": np.array([0.7, 0.4]), "gain": 1.25},
        "phase": {"z": random(7) + 1j * random(7), "v": random(7), "c": 0.05 + 0.1j},
    }[name]


@functools.cache
def kernel_of(name, target):
    return sc.compile(PROGRAMS[name], target)


@pytest.fixture(scope="session")
def target():
    """The frameworks cannot use the CUDA shim, so this is a real GPU or else the CPU."""
    return "cuda" if sc.default_context().cuda_devices() else "cpu"


@pytest.fixture
def model(target):
    """A program's kernel, fresh NumPy arguments, and what the interpreter makes of them."""

    def make(name, steps=6):
        ended = arguments_of(name)
        ended |= kernel_of(name, "reference").run(steps, ended)
        return SimpleNamespace(
            kernel=kernel_of(name, target), steps=steps, given=arguments_of(name), ended=ended
        )

    return make
