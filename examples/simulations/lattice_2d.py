"""Lattice Boltzmann, D2Q9: a decaying Taylor-Green vortex, and a cavity with a moving lid."""

from typing import Any

import numpy as np
from common import Place, command_line

import stencilc as sc

LATTICE = """
    field f(9), u(2): f64[2D] layout soa
    const w = [4/9, 1/9, 1/9, 1/9, 1/9, 1/36, 1/36, 1/36, 1/36]
    const c = [[0,0], [1,0], [0,1], [-1,0], [0,-1], [1,1], [-1,1], [-1,-1], [1,-1]]
    const opposite = [0, 3, 4, 1, 2, 7, 8, 5, 6]
    let equilibrium(q, rho, a, b) = let(cu = c[q,0] * a + c[q,1] * b:
                                        w[q] * rho * (1 + 3 * cu + 4.5 * cu^2 - 1.5 * (a^2 + b^2)))
"""
START = LATTICE + "for q in 0..9 { f(q) = equilibrium(q, 1, u(0), u(1)) }"
STEP = (
    LATTICE
    + """
    param viscosity, lid
    param walls: bool
    boundary f: wrap

    # What would come from beyond a wall is what went towards it, with the lid's push at the top.
    let from(q, axis) = index(axis) - c[q,axis]
    let outside(q, axis) = from(q, axis) < 0 or from(q, axis) >= extent(axis)
    let bounced(q) = f(opposite[q]) + select(from(q, 0) < 0, 6 * w[q] * c[q,1] * lid, 0)
    let arrived(q) = select(walls and (outside(q, 0) or outside(q, 1)), bounced(q), f[-c[q,0], -c[q,1]](q))

    let rho = sum(q in 0..9: arrived(q))
    let v = [sum(q in 0..9: c[q,0] * arrived(q)) / rho, sum(q in 0..9: c[q,1] * arrived(q)) / rho]
    for q in 0..9 {
      next f(q) = arrived(q) + (equilibrium(q, rho, v[0], v[1]) - arrived(q)) / (3 * viscosity + 0.5)
    }
    for axis in 0..2 { u(axis) = v[axis] }
"""
)


def flow(place: Place, velocity: Any, steps: int, **options: Any) -> Any:
    arrays = {
        "u": place.put(velocity.copy()),
        "f": place.put(np.zeros((9, *velocity.shape[:2])).transpose(1, 2, 0)),
    }
    place.compile(START)(**arrays)
    place.compile(STEP).run(steps, **arrays, **options)
    return place.get(arrays["u"])


def taylor_green(place: Place, size: int = 64, steps: int = 500) -> float:
    """The share of its amplitude that the vortex keeps."""
    y, x = np.indices((size, size)) * 2 * np.pi / size
    start = 0.01 * np.stack([-np.sin(y) * np.cos(x), np.cos(y) * np.sin(x)], axis=-1)
    end = flow(place, start, steps, viscosity=0.1, lid=0, walls=False)
    return float(np.sqrt((end**2).sum() / (start**2).sum()))


def cavity(place: Place, size: int = 65, reynolds: float = 100, lid: float = 0.1) -> Any:
    """The steady velocity over the lid's, as (down, right)."""
    steps = round(20 * size / lid)
    return (
        flow(place, np.zeros((size, size, 2)), steps, viscosity=lid * size / reynolds, lid=lid, walls=True)
        / lid
    )


if __name__ == "__main__":
    here, picture = command_line(__doc__, "cavity.png")
    print(f"Taylor-Green keeps {taylor_green(here):.4f} of its amplitude; theory gives 0.3814.")
    u = cavity(here, 129)
    print(f"At the cavity's centre u/U is {u[64, 64, 1]:.4f}; Ghia, Ghia and Shin (1982) give -0.2058.")
    sc.save_plot(picture, np.sqrt(np.linalg.norm(u, axis=-1)))
