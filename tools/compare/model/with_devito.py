"""The shot of examples/simulations/acoustic.stencil in Devito, with the layer's work kept to the walls."""

from collections.abc import Callable, Mapping
from typing import Any

import devito

devito.configuration["compiler"] = "gcc"
devito.configuration["language"] = "openmp"
devito.configuration["log-level"] = "ERROR"


def wall(grid: Any, axis: int, side: str, cells: int) -> Any:
    def define(_: Any, dimensions: Any) -> dict[Any, Any]:
        return {each: (side, cells) if k == axis else each for k, each in enumerate(dimensions)}

    return type("Wall", (devito.SubDomain,), {"name": f"{side}{axis}_{cells}", "define": define})(grid=grid)


def devito_shot(arrays: Mapping[str, Any], layer: int, rim: int) -> Callable[[], Any]:
    """Our rim is its halo."""
    size, steps, inside = len(arrays["m"]) - 2 * rim, len(arrays["traces"]), slice(rim, -rim)
    grid = devito.Grid((size,) * 3, extent=(size - 1,) * 3, origin=(rim,) * 3)
    u = devito.TimeFunction(name="u", grid=grid, space_order=8, time_order=2)
    m = devito.Function(name="m", grid=grid)
    m.data[:] = arrays["m"][inside, inside, inside]
    waves, memories, corrections = [u], [], []
    for axis, (letter, dimension) in enumerate(zip("zyx", grid.dimensions, strict=True)):
        a, b = (devito.Function(name=kind + letter, dimensions=(dimension,), shape=(size,)) for kind in "ab")
        a.data[:], b.data[:] = (arrays[kind + letter][inside] for kind in "ab")
        p, q = (devito.Function(name=f"{kind}_{letter}", grid=grid, space_order=8) for kind in "pq")
        waves += [p, q]
        slope, curvature, dp = (
            devito.Derivative(f, (dimension, n), fd_order=8) for f, n in [(u, 1), (u, 2), (p, 1)]
        )
        for side in ("left", "right"):
            own, felt = wall(grid, axis, side, layer), wall(grid, axis, side, layer + rim)
            memories += [
                devito.Eq(p, b * p + a * slope, subdomain=own),
                devito.Eq(q, b * q + a * (curvature + dp), subdomain=own),
            ]
            corrections.append(devito.Eq(u.forward, u.forward + m * (dp + q), subdomain=felt))
    source, receivers = (
        devito.SparseTimeFunction(
            name=name, grid=grid, npoint=len(arrays[name]), nt=steps, coordinates=arrays[name]
        )
        for name in ("sources", "receivers")
    )
    source.data[:, 0] = arrays["wavelet"]
    update = devito.Eq(u.forward, 2 * u - u.backward + m * u.laplace)
    points = [source.inject(u.forward, source * m), receivers.interpolate(u)]
    operator = devito.Operator([*memories, update, *corrections, *points], subs=grid.spacing_map)

    def run() -> Any:
        for wave in waves:
            wave.data[:] = 0
        operator.apply(time_m=0, time_M=steps - 1)
        return receivers.data

    return run
