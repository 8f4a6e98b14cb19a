"""The weather model's kernels in GTScript, whose functions are parsed and never run as Python."""

# mypy: ignore-errors
# ruff: noqa: ANN201, F841

import os
from typing import Any

import numpy as np
from gt4py import storage
from gt4py.cartesian import gtscript
from gt4py.cartesian.gtscript import BACKWARD, FORWARD, PARALLEL, computation, interval

Field = gtscript.Field[np.float64]


def horizontal_diffusion(u: Field, coefficient: Field, out: Field):
    with computation(PARALLEL), interval(...):
        lap = 4.0 * u - (u[1, 0, 0] + u[-1, 0, 0] + u[0, 1, 0] + u[0, -1, 0])
        along_x = lap[1, 0, 0] - lap
        along_y = lap[0, 1, 0] - lap
        fx = 0.0 if along_x * (u[1, 0, 0] - u) > 0.0 else along_x
        fy = 0.0 if along_y * (u[0, 1, 0] - u) > 0.0 else along_y
        out = u - coefficient * ((fx - fx[-1, 0, 0]) + (fy - fy[0, -1, 0]))


def vertical_advection(u: Field, start: Field, slow: Field, w: Field, out: Field):
    with computation(FORWARD):
        with interval(0, 1):
            c = 0.125 * (w[1, 0, 1] + w[0, 0, 1])
            scale = 1.0 / (0.15 - c)
            upper = c * scale
            rhs = (0.15 * start + slow + out - c * (u[0, 0, 1] - u)) * scale
        with interval(1, -1):
            a = -0.125 * (w[1, 0, 0] + w)
            c = 0.125 * (w[1, 0, 1] + w[0, 0, 1])
            d = 0.15 * start + slow + out - a * (u[0, 0, -1] - u) - c * (u[0, 0, 1] - u)
            scale = 1.0 / (0.15 - a - c - a * upper[0, 0, -1])
            upper = c * scale
            rhs = (d - a * rhs[0, 0, -1]) * scale
        with interval(-1, None):
            a = -0.125 * (w[1, 0, 0] + w)
            d = 0.15 * start + slow + out - a * (u[0, 0, -1] - u)
            rhs = (d - a * rhs[0, 0, -1]) / (0.15 - a - a * upper[0, 0, -1])
    with computation(BACKWARD):
        with interval(-1, None):
            out = 0.15 * (rhs - start)
        with interval(0, -1):
            rhs = rhs - upper * rhs[0, 0, 1]
            out = 0.15 * (rhs - start)


def prepare(name: str, backend: str, arrays: dict[str, Any], origin: Any, domain: Any) -> tuple[Any, Any]:
    """A call with no checks of its arguments, and its result. The arrays have the back end's own layout."""
    options = {"device_sync": False} if "gpu" in backend else {}
    # Its builds would read the pyproject.toml of the working directory.
    before = os.getcwd()
    os.chdir(os.environ["GT_CACHE_ROOT"])
    stencil = gtscript.stencil(backend, globals()[name], **options)
    os.chdir(before)
    own = {
        key: storage.from_array(array, backend=backend, aligned_index=origin) for key, array in arrays.items()
    }
    frozen = stencil.freeze(origin=dict.fromkeys(own, origin), domain=domain)
    return lambda: frozen(**own), own["out"]
