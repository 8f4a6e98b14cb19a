"""Lattice Boltzmann, D3Q19: flow past a sphere, in a channel that closes on itself."""

from typing import Any

import numpy as np
from common import Place, command_line

import stencilc as sc

STEP = """
    field f(19): f32[3D] layout soa
    field solid: bool[3D]
    field speed: f32[3D]
    param omega, push: f32
    boundary f: wrap
    const c = [[0,0,0], [1,0,0], [-1,0,0], [0,1,0], [0,-1,0], [0,0,1], [0,0,-1],
               [1,1,0], [-1,-1,0], [1,-1,0], [-1,1,0], [1,0,1], [-1,0,-1], [1,0,-1], [-1,0,1],
               [0,1,1], [0,-1,-1], [0,1,-1], [0,-1,1]]
    let w(q) = select(q == 0, 1/3, select(q < 7, 1/18, 1/36))
    let opposite(q) = select(q == 0, 0, q - 1 + 2 * (q % 2))

    # f is stored less its value at rest, which keeps the digits of f32 for what changes.
    let arrived(q) = f[-c[q,0], -c[q,1], -c[q,2]](q)
    let excess = sum(q in 0..19: arrived(q))
    let moment(axis) = sum(q in 0..19: c[q,axis] * arrived(q)) / (1 + excess)
    let u = [moment(0), moment(1), moment(2) + push / omega]
    let u2 = sum(axis in 0..3: u[axis]^2)
    for q in 0..19 {
      let cu = sum(axis in 0..3: c[q,axis] * u[axis])
      let equilibrium = w(q) * (excess + (1 + excess) * (3 * cu + 4.5 * cu^2 - 1.5 * u2))
      next f(q) = select(solid, arrived(opposite(q)), arrived(q) + omega * (equilibrium - arrived(q)))
    }
    speed = select(solid, nan, sqrt(u2))
    reduce mass: sum = 1 + f64(excess)
"""


def flow(place: Place, shape: tuple[int, int, int], steps: int) -> tuple[Any, float]:
    """The speeds, and the share by which the mass has changed."""
    z, y, x = np.indices(shape)
    sphere = (z - shape[0] / 2) ** 2 + (y - shape[1] / 2) ** 2 + (x - shape[2] / 4) ** 2 < (shape[1] / 6) ** 2
    f, speed = place.put(np.zeros((19, *shape), "f4").transpose(1, 2, 3, 0)), place.put(np.zeros(shape, "f4"))
    solid = place.put(sphere | (z == 0) | (y == 0))
    result = place.compile(STEP).run(steps, f=f, solid=solid, speed=speed, omega=1.8, push=5e-5)
    return place.get(speed), result["mass"] / sphere.size - 1


if __name__ == "__main__":
    here, picture = command_line(__doc__, "sphere.png")
    speeds, drift = flow(here, (48, 48, 128), 2000)
    print(f"The top speed is {np.nanmax(speeds):.3f}. The mass has changed by {drift:.1e} of itself.")
    sc.save_plot(picture, np.nan_to_num(speeds[24]))
