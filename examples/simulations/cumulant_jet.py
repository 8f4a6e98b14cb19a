"""lbmpy's D3Q27 cumulant rule, streamed in place: a jet rolls up. It needs `pip install lbmpy`."""

import functools
from typing import Any

import lbmpy
import numpy as np
import pystencils as ps
import sympy
from common import Place, command_line
from lbmpy.advanced_streaming import get_accessor, get_timesteps
from lbmpy.macroscopic_value_kernels import macroscopic_values_getter
from lbmpy.maxwellian_equilibrium import discrete_maxwellian_equilibrium

import stencilc as sc

METHOD = {
    "stencil": lbmpy.LBStencil(lbmpy.Stencil.D3Q27),
    "method": lbmpy.Method.CUMULANT,
    "relaxation_rate": sympy.Symbol("omega"),
    "compressible": True,
}


@functools.cache
def collision() -> Any:
    """lbmpy takes some seconds to derive it."""
    return lbmpy.create_lb_collision_rule(lbm_config=lbmpy.LBMConfig(**METHOD))


def update_rules(pattern: str, source: Any, target: Any = None) -> list[Any]:
    """One rule for two arrays, or those of the even and the odd steps in place."""
    fields = lbmpy.LBMOptimisation(symbolic_field=source, symbolic_temporary_field=target)
    return [
        lbmpy.create_lb_update_rule(
            collision(),
            lbm_config=lbmpy.LBMConfig(**METHOD, streaming_pattern=pattern, timestep=step),
            lbm_optimisation=fields,
        )
        for step in get_timesteps(pattern)
    ]


def jet(shape: tuple[int, int, int], speed: float) -> Any:
    """The velocities of a slab that moves along x, with a small ripple across it."""
    x, y, z = ((np.indices(shape)[axis] + 0.5) / shape[axis] for axis in range(3))
    along = speed * np.tanh(60 * (0.22 - abs(y - 0.5)))
    across = 0.04 * speed * (np.sin(4 * np.pi * x) + 0.4 * np.sin(2 * np.pi * (x + z)))
    return np.asfortranarray(np.stack([along, across, 0 * z], axis=-1))


def flow(place: Place, start: Any, steps: int, viscosity: float, pattern: str = "aa") -> tuple[Any, Any]:
    """The densities and velocities after an even number of steps, in a box that closes on itself."""
    f, u, rho = ps.fields("f(27), u(3), rho: double[3D]", layout="fzyx")
    stencil, last = METHOD["stencil"], get_timesteps(pattern)[-1]
    # lbmpy stores each population less its value at rest.
    moving, resting = (
        discrete_maxwellian_equilibrium(stencil, 1, own, c_s_sq=sympy.Rational(1, 3))
        for own in (u.center_vector, (0, 0, 0))
    )
    places = get_accessor(pattern, last).write(f, stencil)
    setter = [ps.Assignment(own, a - b) for own, a, b in zip(places, moving, resting, strict=True)]
    getter = macroscopic_values_getter(
        collision().method, rho, u, f, streaming_pattern=pattern, previous_timestep=last
    )
    wrap = sc.boundary(f, "wrap")

    shape = start.shape[:3]
    populations = place.put(np.zeros((*shape, 27), order="F"))
    velocity, density = place.put(start.copy(order="F")), place.put(np.zeros(shape, order="F"))
    place.compile([wrap, setter])(f=populations, u=velocity)
    both = place.compile([wrap, update_rules(pattern, f)])
    both.run(steps // 2, f=populations, omega=1 / (3 * viscosity + 0.5))
    place.compile([wrap, getter])(f=populations, u=velocity, rho=density)
    return place.get(density), place.get(velocity)


if __name__ == "__main__":
    here, picture = command_line(__doc__, "jet.png")
    densities, velocities = flow(here, jet((320, 192, 4), 0.08), 4400, viscosity=2e-3)
    print(f"The mass has changed by {densities.mean() - 1:.1e} of itself.")
    ux, uy = velocities[:, :, 0, 0], velocities[:, :, 0, 1]
    sc.save_plot(picture, (np.gradient(uy, axis=0) - np.gradient(ux, axis=1)).T, "diverging")
