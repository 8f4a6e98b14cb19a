"""Schrödinger's equation, with ħ = m = 1: a wave packet meets a wall with two slits."""

from typing import Any

import numpy as np
from common import Place, command_line

import stencilc as sc

DT = 0.25
STEP = f"""
    field psi, potential: c64[2D]
    boundary psi: constant(0)
    reduce norm: sum = abs(psi)^2
    integrate rk4 by {DT} {{ rate psi = 1j * (laplacian(psi, order=6) / 2 - potential * psi) }}
"""


def free_packet(shape: tuple[int, int], start: float, width: float, speed: float, time: float = 0) -> Any:
    """The closed form of a Gaussian packet that leaves the column `start` to the right."""
    y, x = np.ogrid[: shape[0], : shape[1]]
    y, x = y - (shape[0] - 1) / 2, x - start
    spread = 1 + 0.5j * time / width**2
    envelope = np.exp(-((x - speed * time) ** 2 + y**2) / (4 * width**2 * spread)) / spread
    return (envelope * np.exp(1j * speed * (x - speed * time / 2)) / (width * np.sqrt(2 * np.pi))).astype(
        "c8"
    )


def evolve(place: Place, psi: Any, potential: Any, time: float) -> tuple[Any, float]:
    """The wave after a time, and its norm."""
    psi = place.put(psi.copy())
    result = place.compile(STEP).run(round(time / DT), psi=psi, potential=place.put(potential))
    return place.get(psi), result["norm"]


def slits(shape: tuple[int, int], column: int, gap: int, apart: int) -> Any:
    """A wall, and along the sides an imaginary potential, which absorbs what would come back."""
    y, x = np.ogrid[: shape[0], : shape[1]]
    wall = (abs(x - column) <= 2) & (abs(abs(y - (shape[0] - 1) / 2) - apart / 2) > gap / 2)
    margin = np.minimum(np.minimum(y, shape[0] - 1 - y), np.minimum(x, shape[1] - 1 - x))
    return (4 * wall - 0.3j * np.clip(1 - margin / 24, 0, 1) ** 2).astype("c8")


if __name__ == "__main__":
    here, picture = command_line(__doc__, "slits.png")
    grid = (288, 384)
    packet = free_packet(grid, 90, 14, 0.6)
    free, norm = evolve(here, packet, np.zeros_like(packet), 280)
    exact = free_packet(grid, 90, 14, 0.6, 280)
    print(f"With no wall, the norm is {norm:.6f} at the end.")
    print(f"The wave is within {abs(free - exact).max() / abs(exact).max():.1%} of the closed form.")
    barrier = slits(grid, 170, 8, 32)
    wave, _ = evolve(here, packet, barrier, 280)
    top = 1.5 * abs(wave[:, 180:]).max()
    sc.save_plot(picture, np.where(barrier.real > 0, top, abs(wave)), range=(0, top), zoom=1)
