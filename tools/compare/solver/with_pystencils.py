"""A solver in pystencils: a kernel for each loop nest, with the host's vectors, OpenMP and fixed shapes."""

from functools import partial
from pathlib import Path
from typing import Any

import pystencils as ps
import sympy

from . import formula
from .definition import Arrays, Solver
from .entrant import Entrant
from .nests import Nest, arrays_of, cell_values, nests_of, time_loop

OPERATIONS = {
    **formula.ARITHMETIC,
    "select": lambda condition, a, b: sympy.Piecewise((a, condition), (b, True)),
    "min": partial(sympy.Min, evaluate=False),
    "max": partial(sympy.Max, evaluate=False),
    "sqrt": sympy.sqrt,
}


def _kernel(solver: Solver, nest: Nest) -> Any:
    fields = {
        name: ps.Field.create_fixed_size(name, solver.shape, dtype=solver.dtype, layout="numpy")
        for name in arrays_of(nest)
    }
    values = cell_values(solver, nest, lambda name, offset: fields[name][offset], OPERATIONS)
    shared, results = sympy.cse(list(values.values()), order="none")
    shared += zip(sympy.symbols(f"result:{len(values)}"), results, strict=True)
    stores = [
        (fields[name].center, symbol)
        for name, (symbol, _) in zip(values, shared[-len(values) :], strict=True)
    ]

    wide = "avx512f" in Path("/proc/cpuinfo").read_text()
    config = ps.CreateKernelConfig(
        target=ps.Target.X86_AVX512 if wide else ps.Target.X86_AVX, default_dtype=solver.dtype
    )
    rim, parity = nest[0].rim, nest[0].parity
    if parity is None:
        config.ghost_layers = rim
    else:
        outer = [ps.TypedSymbol(f"ctr_{axis}", ps.DynamicType.INDEX_TYPE) for axis in range(solver.rank - 1)]
        first = rim + ps.sympyextensions.integer_functions.int_rem(sum(outer) + rim + parity, 2)
        config.iteration_slice = (*[slice(rim, -rim)] * len(outer), slice(first, -rim, 2))
    config.cpu.openmp.enable = True
    # Its vectoriser takes neither a choice nor, before AVX-512, a strided store. The C++ compiler's may.
    if parity is None and not any(value.has(sympy.Piecewise) for _, value in shared):
        config.cpu.vectorize.enable = config.cpu.vectorize.assume_inner_stride_one = True
    return ps.create_kernel([ps.Assignment(*pair) for pair in shared + stores], config).compile()


def make(solver: Solver, start: Arrays, target: str) -> Entrant | None:
    if solver.border:
        return None
    kernels = [(_kernel(solver, nest), arrays_of(nest)) for nest in nests_of(solver)]
    return time_loop(
        solver,
        start,
        lambda arrays: [
            partial(kernel, **{name: arrays[name] for name in names}) for kernel, names in kernels
        ],
    )
