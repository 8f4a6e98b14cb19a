"""A blast in a cold gas, by WENO5 and a Runge-Kutta method whose steps follow the fastest wave."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from common import FOLDER, Place, command_line

import stencilc as sc

ENERGY = 0.5  # Of the blast, in a gas of density 1 that fills a square of side 2.


def charge(cells: int) -> dict[str, Any]:
    """The gas at rest, with the blast's energy in a few cells."""
    x = np.arange(cells) - (cells - 1) / 2
    spot = np.exp(-np.add.outer(x**2, x**2) / 4)
    energy = 1e-3 + ENERGY * spot / spot.sum() * (cells / 2) ** 2
    return {"rho": np.ones_like(spot), "mx": np.zeros_like(spot), "my": np.zeros_like(spot), "energy": energy}


def explode(place: Place, gas: dict[str, Any], times: list[float]) -> Iterator[tuple[sc.RunResult, Any]]:
    """The run's result and the gas at each of the times."""
    arrays = {name: place.put(array.copy()) for name, array in gas.items()}
    bound = place.compile(FOLDER / "blast.stencil").bind(arrays, h=2 / len(gas["rho"]), end=0)
    for time in times:
        bound.set(end=time)
        result = bound.run(10**6, until=f"t >= {time}")
        yield result, {name: place.get(array).copy() for name, array in arrays.items()}


def radius(gas: dict[str, Any]) -> float:
    """Of the shock, along an axis: where the density has fallen halfway from its peak."""
    half = len(gas["rho"]) // 2
    ray = gas["rho"][half, half:]
    level = (ray.max() + 1) / 2
    last = np.flatnonzero(ray > level)[-1]
    return float(last + 0.5 + (ray[last] - level) / (ray[last] - ray[last + 1])) / half


def sedov(time: float) -> float:
    """The shock's radius by Sedov's similarity law, for a cylinder in a gas with gamma = 1.4."""
    return float(1.004 * (ENERGY * time**2) ** 0.25)


if __name__ == "__main__":
    here, picture = command_line(__doc__, "blast.png")
    start = charge(192)
    for run, now in explode(here, start, [0.25, 1]):
        drift = max(abs(now[name].sum() / start[name].sum() - 1) for name in ("rho", "energy"))
        print(
            f"At t = {run['t']}, after {run.steps} more steps, the shock is at {radius(now):.3f}, "
            f"and Sedov's at {sedov(run['t']):.3f}. Mass and energy are kept to {drift:.0e}."
        )
    sc.save_plot(picture, now["rho"], zoom=2)
