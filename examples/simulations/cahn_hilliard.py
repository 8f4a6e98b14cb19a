"""The Cahn-Hilliard equation: a random mixture parts into two phases, between walls."""

from typing import Any

import numpy as np
from common import Place, command_line

import stencilc as sc

STEP = """
    field c: f64[2D]
    temp potential: f64[2D]
    const dt = 0.01
    boundary c, potential: neumann(0)
    let slope = gradient(c, form=staggered_forward)
    reduce mass: sum = c
    reduce energy: sum = (c^2 - 1)^2 / 4 + (slope[0]^2 + slope[1]^2) / 2
    potential = c^3 - c - laplacian(c)
    next c = c + dt * laplacian(potential)
"""


def separate(place: Place, size: int, steps: int, looks: int) -> tuple[Any, list[sc.RunResult]]:
    """The last field, and the mass and the free energy at each look."""
    c = place.put(np.zeros((size, size)))
    place.compile("field c: f64[2D]; c = 0.1 * (uniform(2024) - 0.4)")(c=c)
    bound = place.compile(STEP).bind(c=c)
    history = [bound.run(steps // looks) for _ in range(looks)]
    return place.get(c), history


if __name__ == "__main__":
    here, picture = command_line(__doc__, "phases.png")
    phases, (first, *_, last) = separate(here, 256, 40000, 400)
    print(f"The mass has changed by {last['mass'] - first['mass']:.1e}.")
    print(f"The free energy has fallen from {first['energy']:.0f} to {last['energy']:.0f}.")
    sc.save_plot(picture, phases, "diverging", zoom=1)
