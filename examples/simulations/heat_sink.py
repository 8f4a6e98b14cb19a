"""Topology optimisation: a little metal is laid out on a plate that warms all over, to keep it cool."""

from typing import Any

import numpy as np
from common import Place, command_line
from scipy.ndimage import gaussian_filter

import stencilc as sc

# Weighted Jacobi sweeps with momentum, towards the steady temperature t. Heat leaves only through the drain.
# Half-filled cells conduct poorly for their metal, which drives the design to full and empty ones.
STEP = """
    field t, old, metal, drain: f64[2D]
    boundary t: edge
    boundary metal: edge
    param momentum
    let k = 0.01 + metal^3
    let north = k + k[-1,0]
    let south = k + k[1,0]
    let west = k + k[0,-1]
    let east = k + k[0,1]
    let inflow = north * t[-1,0] + south * t[1,0] + west * t[0,-1] + east * t[0,1] + 1
    next t = t + momentum * (t - old) + 1.5 * (inflow / (north + south + west + east + drain) - t)
    next old = t
"""
SHARE = 0.3  # Of the plate that the metal may cover.


def design(place: Place, side: int, iterations: int) -> tuple[Any, list[float]]:
    """The metal in each cell, and the mean temperature before each iteration."""
    kernel, steps = place.compile(STEP), 30 * side
    drain = np.zeros((side, side))
    drain[-1, side * 7 // 16 : -side * 7 // 16] = 4
    cold = {"t": place.put(0 * drain), "old": place.put(0 * drain), "drain": place.put(drain)}
    by_t = place.put(np.full_like(drain, 1 / side**2))
    layout, history = np.full_like(drain, SHARE), []
    for _ in range(iterations):
        # The blur sets the thinnest branch. It is its own transpose.
        metal = gaussian_filter(layout, 0.8)
        given = {"metal": place.put(metal), "momentum": 1 - 0.4 / side}
        outputs, pull = kernel.vjp(steps, cold | given, wrt="metal")
        history.append(float(place.get(outputs["t"]).mean()))
        gain = np.maximum(-gaussian_filter(place.get(pull(t=by_t)["metal"]), 0.8), 1e-12)
        layout = moved(layout, gain)
    return metal, history


def moved(layout: Any, gain: Any) -> Any:
    """The optimality criteria: metal goes where it gains more than a price, which keeps its amount."""
    cheap, dear = 1e-12, 1e12
    while dear > 1.0001 * cheap:
        price = np.sqrt(cheap * dear)
        trial = np.clip(layout * (gain / price) ** 0.3, layout - 0.15, layout + 0.15).clip(0.01, 1)
        cheap, dear = (price, dear) if trial.mean() > SHARE else (cheap, price)
    return trial


if __name__ == "__main__":
    here, picture = command_line(__doc__, "heat_sink.png")
    tree, temperatures = design(here, 64, 36)
    better = (np.diff(temperatures) < 0).sum()
    print(f"{better} of {len(temperatures) - 1} iterations have cooled the plate.")
    print(f"It is {temperatures[-1] / temperatures[0]:.0%} as warm as with the same metal spread evenly.")
    sc.save_plot(picture, tree, range=(0, 1), zoom=4)
