"""Times lattice Boltzmann beside lbmpy, if that is installed."""

import sys
import tempfile
import time
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from timing import Bench

import stencilc as sc

D3Q19 = """
    field f(19): f32[3D] layout soa
    param omega: f32 = 1.8
    const c = [[0,0,0], [1,0,0], [-1,0,0], [0,1,0], [0,-1,0], [0,0,1], [0,0,-1],
               [1,1,0], [-1,-1,0], [1,-1,0], [-1,1,0], [1,0,1], [-1,0,-1], [1,0,-1], [-1,0,1],
               [0,1,1], [0,-1,-1], [0,1,-1], [0,-1,1]]
    let arrived(q) = f[-c[q,0], -c[q,1], -c[q,2]](q)
    let rho = sum(q in 0..19: arrived(q))
    let moment(axis) = sum(q in 0..19: c[q,axis] * arrived(q)) * (1 / rho)
    let u = [moment(0), moment(1), moment(2)]
    let rest = 1 - 1.5 * sum(axis in 0..3: u[axis]^2)
    for q in 0..19 {
      let cu = sum(axis in 0..3: c[q,axis] * u[axis])
      const w = select(q == 0, 1/3, select(q < 7, 1/18, 1/36))
      next f(q) = (1 - omega) * arrived(q) + omega * w * rho * (rest + cu * (3 + 4.5 * cu))
    }"""


def lbmpy_steps(lbmpy: Any, f: Any, steps: int) -> Any:
    ps = sys.modules["pystencils"]
    wide = "avx512f" in Path("/proc/cpuinfo").read_text()
    config = ps.CreateKernelConfig(
        target=ps.Target.X86_AVX512 if wide else ps.Target.X86_AVX, default_dtype="float32"
    )
    config.cpu.openmp.enable = config.cpu.vectorize.enable = config.cpu.vectorize.assume_inner_stride_one = (
        True
    )
    arrays = [np.asfortranarray(f), np.asfortranarray(f)]
    source, target = (
        ps.Field.create_from_numpy_array(name, arrays[0], index_dimensions=1) for name in ("a", "b")
    )
    method = lbmpy.LBMConfig(
        stencil=lbmpy.LBStencil(lbmpy.Stencil.D3Q19),
        method=lbmpy.Method.SRT,
        relaxation_rate=1.8,
        compressible=True,
        zero_centered=False,
    )
    options = lbmpy.LBMOptimisation(symbolic_field=source, symbolic_temporary_field=target, cse_global=True)
    kernel = lbmpy.create_lb_function(lbm_config=method, lbm_optimisation=options, config=config)
    return lambda: [kernel(a=arrays[step % 2], b=arrays[1 - step % 2]) for step in range(steps)]


def lattice(bench: Bench) -> None:
    """Both leave one layer of ghost cells as it is."""
    side, steps = (256 if bench.gpu else 128) // bench.shrink, 100 if bench.gpu else 10
    f = bench.xp.full((19, side, side, side), 1 / 19, "f4").transpose(1, 2, 3, 0)
    runs = {"stencilc": partial(sc.compile(D3Q19, bench.target).run, steps, f=f)}
    if not bench.gpu and (lbmpy := bench.peer("lbmpy")):
        runs["lbmpy"] = lbmpy_steps(lbmpy, f, steps)
    bench.measure(f"D3Q19, {side}³, {steps} steps", runs)
    with tempfile.TemporaryDirectory() as empty:
        start = time.perf_counter()
        sc.compile(D3Q19, bench.target, context=sc.Context(empty)).bind(f=f).prepare(steps)
        bench.record("D3Q19, from text to a cold kernel", {"stencilc": 1e3 * (time.perf_counter() - start)})


def main() -> None:
    bench = Bench(__doc__)
    lattice(bench)
    bench.finish()


if __name__ == "__main__":
    main()
