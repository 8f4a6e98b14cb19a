"""Builds and runs the plain loops, which are the baseline."""

import ctypes
import platform
import subprocess
import tempfile
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

from .definition import Arrays, Solver
from .entrant import Entrant
from .nests import arrays_of, nests_of, time_loop
from .plain_source import sides, source

FLAGS = ["-O3", "-march=native", "-ffast-math", "-fopenmp", "-fPIC"]
if platform.machine() == "x86_64":
    FLAGS.append("-mprefer-vector-width=512")
BLOCK = (64, 4, 1)

Calls = list[Callable[[], object]]


def _on_cpu(solver: Solver) -> Callable[[Mapping[str, Any]], Calls]:
    with tempfile.TemporaryDirectory() as folder:
        run = partial(subprocess.run, cwd=folder, check=True, text=True)
        run(["g++", *FLAGS, "-c", "-x", "c++", "-", "-o", "nests.o"], input=source(solver, "cpu"))
        # Linking with -ffast-math would make the whole process flush subnormal numbers.
        run(["g++", "-shared", "-fopenmp", "nests.o", "-o", "nests.so"])
        library = ctypes.CDLL(f"{folder}/nests.so")
    return lambda arrays: [
        partial(
            library[f"nest{number}"], *(ctypes.c_void_p(arrays[name].ctypes.data) for name in arrays_of(nest))
        )
        for number, nest in enumerate(nests_of(solver))
    ]


def _on_cuda(solver: Solver) -> Callable[[Mapping[str, Any]], Calls]:
    import cupy

    module, (nz, ny, nx) = cupy.RawModule(code=source(solver, "cuda")), sides(solver)

    def bind(arrays: Mapping[str, Any]) -> Calls:
        calls: Calls = []
        for number, nest in enumerate(nests_of(solver)):
            width = BLOCK[0] * (1 if nest[0].parity is None else 2)
            grid = (-(-nx // width), -(-ny // BLOCK[1]), nz)
            pointers = tuple(arrays[name] for name in arrays_of(nest))
            calls.append(partial(module.get_function(f"nest{number}"), grid, BLOCK, pointers))
        return calls

    return bind


def make(solver: Solver, start: Arrays, target: str) -> Entrant:
    return time_loop(solver, start, (_on_cuda if target == "cuda" else _on_cpu)(solver))
