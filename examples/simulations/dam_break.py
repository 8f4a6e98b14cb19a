"""Smoothed particle hydrodynamics: a column of water, 1 wide and 2 high, collapses in a tank 4 long."""

from typing import Any

import numpy as np
from common import Place, command_line

import stencilc as sc

SOUND = 20  # Ten times the fastest flow, where gravity and the density at rest are 1.
VISCOSITY = 0.05
MOVE = """
    field x, v, push: f32[2D]
    param dt, stiffness: f32
    each p, axis in x {
      let wall = stiffness * (max(-x, 0) - select(axis == 0, max(x - 4, 0), 0))
      let faster = v + dt * (push + wall - select(axis == 1, 1, 0))
      v = faster
      x = x + dt * faster
    }
"""


def sums(search: sc.NeighborSearch, mass: float, h: float) -> tuple[sc.NeighborSum, sc.NeighborSum]:
    """The density, and the acceleration by pressure and viscosity, with Wendland's quintic kernel."""
    rho, v = *sc.fields("rho: f32[1D]"), *sc.fields("v: f32[2D]")
    i, j, r, r2, _, _, d = search.pair
    fading, scale = 1 - r / (2 * h), mass * 7 / (4 * np.pi * h**2)
    pressure = SOUND**2 * sc.max(rho - 1, 0) / rho**2
    closing = sc.min((v.at(i, 0) - v.at(j, 0)) * d[0] + (v.at(i, 1) - v.at(j, 1)) * d[1], 0)
    viscous = -VISCOSITY * SOUND * h * closing / (r2 + 0.01 * h**2)
    apart = (pressure.at(i) + pressure.at(j) + viscous) * 5 * scale / h**2 * fading**3
    return search.sum(scale * fading**4 * (1 + 2 * r / h)), search.sum([apart * d[0], apart * d[1]])


def lattice(across: int) -> Any:
    return ((np.indices((across, 2 * across)).reshape(2, -1).T + 0.5) / across).astype("f4", order="C")


def collapse(place: Place, across: int, duration: float) -> tuple[Any, Any]:
    """The last positions and velocities."""
    h, start = 1.5 / across, lattice(across)
    x, v, push, rho = map(place.put, (start, 0 * start, 0 * start, np.zeros(len(start), "f4")))
    search = sc.NeighborSearch(x, h, target=place.target, context=place.context)
    density, forces = sums(search, across**-2, h)
    dt = 0.4 * h / SOUND
    move = place.compile(MOVE).bind(x=x, v=v, push=push, dt=dt, stiffness=(SOUND / h) ** 2)
    for _ in range(round(duration / dt)):
        search.update(x, h)
        density(out=rho)
        forces(rho=rho, v=v, out=push)
        move()
    return place.get(x), place.get(v)


def energy(x: Any, v: Any) -> float:
    return float(np.mean(x[:, 1] + (v**2).sum(1) / 2))


if __name__ == "__main__":
    here, picture = command_line(__doc__, "dam.png")
    positions, velocities = collapse(here, 64, 3.2)
    print(f"The water has {energy(positions, velocities):.0%} of its energy left.")
    # Each pixel shows the speed of the particles that cover it.
    pixels = (np.mgrid[2.5:0:250j, 0:4:400j].reshape(2, -1).T[:, ::-1]).astype("f4")
    covers = sc.NeighborSearch(positions, 0.007, (pixels, 0))
    (speed,) = sc.fields("speed: f32[1D]")
    count, total = covers.sum([1, 1 + speed.at(covers.pair.j)])(speed=np.hypot(*velocities.T))
    sc.save_plot(picture, (total / np.maximum(count, 1)).reshape(250, 400), zoom=1)
