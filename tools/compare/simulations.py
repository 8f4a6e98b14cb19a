"""Times whole solvers beside the installed peers, and what a fused reduction costs."""

import os
import sys
import tempfile
import time
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from timing import Bench

import stencilc as sc

sys.path.append(str(Path(__file__).resolve().parents[2] / "examples" / "simulations"))
import acoustic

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


def devito_shot(dv: Any, arrays: dict[str, Any], steps: int) -> Any:
    size = len(arrays["m"]) - 8  # Our rim is its halo.
    grid = dv.Grid((size,) * 3, extent=(size - 1,) * 3, origin=(4,) * 3)
    u = dv.TimeFunction(name="u", grid=grid, space_order=8, time_order=2)
    m, damping = (dv.Function(name=name, grid=grid) for name in ("m", "damping"))
    m.data[:], damping.data[:] = (arrays[name][4:-4, 4:-4, 4:-4] for name in ("m", "damping"))
    source, receivers = (
        dv.SparseTimeFunction(
            name=name, grid=grid, npoint=len(arrays[name]), nt=steps, coordinates=arrays[name]
        )
        for name in ("sources", "receivers")
    )
    source.data[:, 0] = arrays["wavelet"]
    update = dv.Eq(u.forward, (2 * u - (1 - damping) * u.backward + m * u.laplace) / (1 + damping))
    operator = dv.Operator(
        [update, source.inject(u.forward, source * m), receivers.interpolate(u)], subs=grid.spacing_map
    )

    def run() -> Any:
        u.data[:] = 0
        operator.apply(time_m=0, time_M=steps - 1)
        return receivers.data

    return run


def shot(bench: Bench) -> None:
    size, steps = (512 if bench.gpu else 256) // bench.shrink, 100
    arrays = acoustic.arrays_for(
        size, steps, [size / 2 + 0.3] * 3, np.linspace(8, size - 9, 100)[:, None] + [0.5, 0, 0]
    )
    own = {name: bench.xp.asarray(array) for name, array in arrays.items()}
    bound = sc.compile(acoustic.STEP, bench.target, flush_subnormals=True).bind(**own)

    def ours() -> Any:
        own["u"][:] = own["old"][:] = 0
        bound.run(steps, first_step=0)
        return own["traces"]

    runs = {"stencilc": ours}
    os.environ.update(DEVITO_LANGUAGE="openmp", DEVITO_LOGGING="ERROR", DEVITO_ARCH="gcc")
    if not bench.gpu and (devito := bench.peer("devito")):
        runs["Devito"] = devito_shot(devito, arrays, steps)
        if not abs(runs["Devito"]() - ours()).max() < 1e-3 * abs(own["traces"]).max():
            sys.exit("Devito's traces differ from stencilc's")
    bench.measure(f"acoustic shot, {size}³, {steps} steps", runs)


def reductions(bench: Bench) -> None:
    """The two alternate, since a machine's speed may drift."""
    for shape in [(16384,) * 2, (512,) * 3] if bench.gpu else [(8192,) * 2, (384,) * 3]:
        u = bench.xp.random.default_rng(0).random([side // bench.shrink for side in shape], dtype="f4")
        heat = f"field u, v: f32[{len(shape)}D]\nv = u + 0.1 * laplacian(u)\n"
        kernels = [sc.compile(heat + more, bench.target) for more in ("reduce change: sum = (v - u)^2", "")]
        v = bench.xp.zeros_like(u)
        calls = [kernel.bind(u=u, v=v) for kernel in kernels]
        fused, plain = np.median([[bench.milliseconds(call) for call in calls] for _ in range(3)], axis=0)
        bench.record(f"heat{len(shape)}d f32 sweep with a sum", {"stencilc": fused, "without the sum": plain})


def main() -> None:
    bench = Bench(__doc__)
    for name, measure in {"D3Q19": lattice, "acoustic shot": shot, "sweep with a sum": reductions}.items():
        if bench.wants(name):
            measure(bench)
    bench.finish()


if __name__ == "__main__":
    main()
