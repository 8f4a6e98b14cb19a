"""lbmpy's D3Q27 cumulant rule as it is: beside pystencils' code on a CPU, and beside a copy on a GPU."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from timing import Bench

import stencilc as sc

from .job import Row, Run, bind, noise, rates, seconds

OMEGA = 1.7


def their_kernel(ps: Any, rule: Any, dtype: str) -> Any:
    """With the host's vectors, OpenMP and fixed shapes."""
    wide = "avx512f" in Path("/proc/cpuinfo").read_text()
    config = ps.CreateKernelConfig(
        target=ps.Target.X86_AVX512 if wide else ps.Target.X86_AVX, default_dtype=dtype, ghost_layers=1
    )
    config.cpu.openmp.enable = config.cpu.vectorize.enable = True
    config.cpu.vectorize.assume_inner_stride_one = True
    return ps.create_kernel(rule, config).compile()


def call_all(calls: list[Run]) -> None:
    for call in calls:
        call()


def copy_rate(bench: Bench, a: Any, b: Any) -> float:
    """The faster of ours and the array library's, in billions of elements a second."""
    u, v = a.T.reshape(-1), b.T.reshape(-1)
    copy = bind(bench, f"field u, v: {a.dtype}[1D]; v = u", {"u": u, "v": v})
    runs = [partial(call_all, [own] * 8) for own in (copy, partial(bench.xp.copyto, v, u))]
    return 8 * int(u.size) / min(seconds(bench, *runs)) / 1e9


def pair_of_steps(rules: list[Any], a: Any, b: Any) -> list[tuple[Any, dict[str, Any]]]:
    """Two arrays trade roles. One array has an even rule and an odd one."""
    if len(rules) == 1:
        return [(rules[0], {"src": own, "dst": other, "omega": OMEGA}) for own, other in ((a, b), (b, a))]
    return [(rule, {"src": a, "omega": OMEGA}) for rule in rules]


def cumulant(bench: Bench) -> Iterator[Row]:
    if not (ps := bench.peer("pystencils")) or not bench.peer("lbmpy"):
        return
    from cumulant_jet import update_rules

    side, pairs = (256 if bench.gpu else 128) // bench.shrink, 10 if bench.gpu else 2
    cells = 2 * pairs * side**3
    for dtype in "float64", "float32":
        # lbmpy's layout, and its layer of ghost cells.
        a = noise(bench, 27, *[side + 2] * 3, dtype=dtype).T
        a -= 1.05
        a *= 0.01
        b = a.copy(order="F")
        limit = copy_rate(bench, a, b) / 27 if bench.gpu else 0
        fields = [ps.Field.create_fixed_size(name, a.shape, 1, dtype, "fzyx") for name in ("src", "dst")]
        for pattern in "pull", "push", "aa", "esotwist", "esopull":
            rules = update_rules(pattern, *fields)
            steps = pair_of_steps(rules, a, b)
            calls: list[list[Run]] = [
                [bind(bench, [sc.ghost(1), rule], arguments) for rule, arguments in steps]
            ]
            if not bench.gpu:
                kernels = {id(rule): their_kernel(ps, rule, dtype) for rule in rules}
                calls.append([partial(kernels[id(rule)], **arguments) for rule, arguments in steps])
            runs: list[Run] = [partial(call_all, own * pairs) for own in calls]
            if len(rules) == 2:
                both = bind(bench, [sc.ghost(1), rules], steps[0][1])
                runs.append(partial(both.run, 2 * pairs))
            figures = rates(bench, cells, *runs)
            peer = ("the fastest copy", limit) if bench.gpu else ("pystencils", figures[1])
            name = f"D3Q27 cumulant, {side}³, {dtype}, {pattern}"
            yield Row(name, "G cells/s", figures[0], *peer)
            if len(rules) == 2:
                yield Row(f"{name}, as one run", "G cells/s", 2 * figures[-1], *peer)
            if not np.isfinite(float(a.sum())):
                raise ArithmeticError(f"{name} has blown up")
