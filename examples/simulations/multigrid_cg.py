"""The potential of charged clouds in 3D, by conjugate gradients with a multigrid preconditioner."""

import math
from itertools import pairwise
from typing import Any

import numpy as np
from common import FOLDER, Place, command_line

import stencilc as sc

INSIDE = np.s_[1:-1, 1:-1, 1:-1]
WIDTH = 0.07  # Of a cloud, in a cube of side 1.


def clouds(cells: int) -> tuple[Any, Any]:
    """The exact potential of a ring of six Gaussian clouds of alternating sign, and their charge times h²."""
    z, y, x = np.meshgrid(*[np.linspace(-0.5, 0.5, cells + 1)] * 3, indexing="ij", sparse=True)
    potential = charge = 0
    for k in range(6):
        angle = 0.3 + k * np.pi / 3
        r = np.sqrt(z**2 + (y - 0.27 * np.sin(angle)) ** 2 + (x - 0.27 * np.cos(angle)) ** 2)
        potential += (-1) ** k * np.vectorize(math.erf)(r / WIDTH) / (4 * np.pi * r)
        charge += (-1) ** k * np.exp(-((r / WIDTH) ** 2)) / (np.sqrt(np.pi) * WIDTH) ** 3
    return potential, charge / cells**2


def start(place: Place, walls: Any, f: Any) -> tuple[Any, Any]:
    """A first guess that has the rim of `walls`, and its residual."""
    guess = walls.copy()
    guess[INSIDE] = 0
    x, r = place.put(guess), place.put(np.zeros_like(f))
    place.compile("field x, r, f: f64[3D]; r = f + laplacian(x)")(x=x, r=r, f=place.put(f))
    return x, r


def plain(place: Place, walls: Any, f: Any, fall: float = 1e-8) -> tuple[int, Any]:
    """The iterations that bring the residual down by `fall` with no preconditioner, and the solution."""
    x, r = start(place, walls, f)
    first = place.get(r).copy()
    until = f"residual <= {fall**2 * (first**2).sum()}"
    result = place.compile(FOLDER / "cg.stencil").run(10**5, x=x, r=r, p=place.put(first), until=until)
    return result.steps, place.get(x)


def preconditioned(place: Place, walls: Any, f: Any, fall: float = 1e-8) -> tuple[int, Any]:
    """The same with a V-cycle in each iteration, for 2^k + 1 nodes along each side."""

    def zeros(cells: int) -> Any:
        return place.put(np.zeros((cells + 1,) * 3))

    x, r = start(place, walls, f)
    cells = len(f) - 1
    levels = [{"z": zeros(cells), "r": r}]
    levels += [{"z": zeros(cells >> k), "r": zeros(cells >> k)} for k in range(1, cells.bit_length())]
    down, up = (place.compile(FOLDER / f"cycle_{way}.stencil") for way in ("down", "up"))
    cycle = [down.bind(**own, coarse_r=below["r"]) for own, below in pairwise(levels)]
    cycle += [up.bind(**own, coarse_z=below["z"]) for below, own in pairwise(reversed(levels))]
    iterate = place.compile(FOLDER / "cg_preconditioned.stencil").bind(x=x, p=zeros(cells), **levels[0])

    residual = (place.get(r) ** 2).sum()
    goal, iterations = fall**2 * residual, 0
    while residual > goal:
        for level in cycle:
            level()
        sums = iterate()
        iterate.set(before=sums["overlap"])
        residual, iterations = sums["residual"], iterations + 1
    return iterations, place.get(x)


if __name__ == "__main__":
    here, picture = command_line(__doc__, "clouds.png")
    exact, right_side = clouds(128)
    count, solution = preconditioned(here, exact, right_side)
    print(f"It takes {count} iterations with the V-cycle, and {plain(here, exact, right_side)[0]} without.")
    print(f"The potential differs from the exact one by {abs(solution - exact).max() / exact.max():.2%}.")
    sc.save_plot(picture, solution[64], "diverging", zoom=3)
