"""Each library's way to do a case, or None if it has none. They may keep and change u, v and m."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from cases import Case, Entrant, stepping

import stencilc as sc

Maker = Callable[[Case, Any, Any, Any], Entrant | None]


def stencilc(case: Case, u: Any, v: Any, m: Any) -> Entrant:
    on_gpu = not isinstance(u, np.ndarray)
    # A Stencil's time grows with its weights. On a CPU, ndimage takes large tables by Fourier transforms.
    if case.filter and not on_gpu and not case.line and len(case.taps) > 500:
        from stencilc import ndimage

        table = case.table()
        return Entrant(lambda: ndimage.correlate(u, table, v, "mirror"), lambda: v)
    if case.filter:
        weights = [case.line] * 2 if case.line else case.table()
        operator = sc.Stencil(weights, mode="reflect", separable=bool(case.line))
        return Entrant(lambda: operator(u, v), lambda: v)
    fu, fv, fm = (sc.Field(name, case.dtype, len(case.shape)) for name in "uvm")
    total = sc.correlate(fu, case.table())
    value = 2 * fu - fv + fm * total if case.wave else total
    statements = (
        [sc.assign(fv, value)] if case.steps == 1 else [sc.next(fu, value), *[sc.next(fv, fu)] * case.wave]
    )
    kernel = sc.compile(statements, "cuda" if on_gpu else "cpu", tuned=False)
    bound = kernel.bind({field.name: {"u": u, "v": v, "m": m}[field.name] for field in kernel.program.fields})
    return Entrant(lambda: bound.run(case.steps), lambda: v if case.steps == 1 else u)


def pystencils_kernel(case: Case) -> Any:
    import pystencils as ps

    u, v, m = (
        ps.Field.create_fixed_size(name, case.shape, dtype=case.dtype, layout="numpy") for name in "uvm"
    )
    wide = "avx512f" in Path("/proc/cpuinfo").read_text()
    config = ps.CreateKernelConfig(
        target=ps.Target.X86_AVX512 if wide else ps.Target.X86_AVX, default_dtype=case.dtype
    )
    config.cpu.openmp.enable = config.cpu.vectorize.enable = config.cpu.vectorize.assume_inner_stride_one = (
        True
    )
    # Its best schedule here: planes are blocked where several must stay in the cache.
    if len(case.shape) == 3 and case.radius > 1:
        config.cpu.loop_blocking = (None, 16, None)
    return ps.create_kernel(
        ps.Assignment(v.center, case.value(u.__getitem__, v.center, m.center)), config
    ).compile()


def pystencils(case: Case, u: Any, v: Any, m: Any) -> Entrant | None:
    if case.filter:
        return None
    kernel = pystencils_kernel(case)
    return stepping(case, lambda a, b: kernel(u=a, v=b, **({"m": m} if case.wave else {})), u, v)


def devito(case: Case, u: Any, v: Any, m: Any) -> Entrant | None:
    if case.filter:
        return None
    os.environ.update(DEVITO_LANGUAGE="openmp", DEVITO_LOGGING="ERROR", DEVITO_ARCH="gcc")
    import devito as dv

    # The rim is Devito's halo.
    grid = dv.Grid(u[case.inner()].shape, dtype=u.dtype.type)
    levels = dv.TimeFunction(name="u", grid=grid, space_order=case.radius, time_order=1 + case.wave)
    speed = dv.Function(name="m", grid=grid, space_order=case.radius)
    levels.data_with_halo[:] = v
    levels.data_with_halo[0] = u
    if case.wave:
        speed.data_with_halo[:] = m

    def at(offset: tuple[int, ...]) -> Any:
        return levels[
            (grid.stepping_dim, *(axis + k for axis, k in zip(grid.dimensions, offset, strict=True)))
        ]

    operator = dv.Operator(dv.Eq(levels.forward, case.value(at, levels.backward, speed)))
    return Entrant(
        lambda: operator.apply(time_m=0, time_M=case.steps - 1),
        lambda: np.asarray(levels.data_with_halo[case.steps % len(levels.data)]),
    )


def numba(case: Case, u: Any, v: Any, m: Any) -> Entrant | None:
    if case.filter:
        return None
    import numba as nb

    def cell(offset: tuple[int, ...]) -> str:
        return ", ".join(f"i{axis} + {k + case.radius}" for axis, k in enumerate(offset))

    here = cell((0,) * u.ndim)
    total = " + ".join(f"real({weight}) * u[{cell(offset)}]" for offset, weight in case.taps.items())
    lines = ["def sweep(u, v, m):"]
    lines += [
        f"for i{axis} in {'range' if axis else 'prange'}(u.shape[{axis}] - {2 * case.radius}):"
        for axis in range(u.ndim)
    ]
    lines += [
        f"v[{here}] = " + (f"real(2) * u[{here}] - v[{here}] + m[{here}] * ({total})" if case.wave else total)
    ]
    scope = {"real": u.dtype.type, "prange": nb.prange}
    exec("\n".join(" " * depth + line for depth, line in enumerate(lines)), scope)
    sweep = nb.njit(parallel=True, fastmath=True)(scope["sweep"])
    return stepping(case, lambda a, b: sweep(a, b, m), u, v)


def halide(case: Case, u: Any, v: Any, m: Any) -> Entrant | None:
    import with_halide

    # With so large a table, one schedule reads outside its input, and trying them all takes minutes.
    return None if len(case.taps) > 500 else with_halide.make(case, u, v, m)


def _ndimage(module: Any, case: Case, u: Any, v: Any, asarray: Any) -> Entrant | None:
    if case.wave or case.steps > 1:
        return None
    table, line = asarray(case.table()), asarray(case.line, case.dtype)
    if case.line:
        return Entrant(
            lambda: module.correlate1d(module.correlate1d(u, line, 0, mode="mirror"), line, 1, v, "mirror"),
            lambda: v,
        )
    return Entrant(lambda: module.correlate(u, table, v, "mirror" if case.filter else "constant"), lambda: v)


def scipy(case: Case, u: Any, v: Any, m: Any) -> Entrant | None:
    from scipy import ndimage

    # It would take a quarter of a minute for each call.
    return None if len(case.taps) > 500 else _ndimage(ndimage, case, u, v, np.asarray)


def opencv(case: Case, u: Any, v: Any, m: Any) -> Entrant | None:
    if not case.filter:
        return None
    import cv2

    table, line = case.table(), np.array(case.line, case.dtype)
    return Entrant(
        lambda: cv2.sepFilter2D(u, -1, line, line, v) if case.line else cv2.filter2D(u, -1, table, v),
        lambda: v,
    )


def cupyx(case: Case, u: Any, v: Any, m: Any) -> Entrant | None:
    import cupy
    from cupyx.scipy import ndimage

    return _ndimage(ndimage, case, u, v, cupy.asarray)


def torch(case: Case, u: Any, v: Any, m: Any) -> Entrant | None:
    if case.filter:
        return None
    import torch as th

    inner, moved = case.inner(), {offset: case.inner(offset) for offset in case.taps}

    def sweep(a: Any, b: Any, c: Any) -> None:
        b[inner] = case.value(lambda offset: a[moved[offset]], b[inner], c[inner] if case.wave else None)

    th.compiler.reset()
    compiled, speed = th.compile(sweep, dynamic=False), th.from_dlpack(m)
    pair = stepping(case, lambda a, b: compiled(a, b, speed), th.from_dlpack(u), th.from_dlpack(v))
    return Entrant(pair.run, lambda: v if case.steps == 1 else u)


CPU: list[Maker] = [stencilc, pystencils, devito, numba, halide, scipy, opencv]
GPU: list[Maker] = [stencilc, cupyx, torch]
