"""An acoustic shot in 3D: order 8, a Ricker source, a line of receivers and a damping layer."""

from typing import Any

import numpy as np
from common import Place, command_line

import stencilc as sc

# m is (speed * dt / spacing)², and damping is the share of a wave that half a step takes away.
STEP = """
    field u, old, m, damping: f32[3D]
    field sources(3), receivers(3): f64[1D]
    field wavelet: f32[1D]
    field traces: f32[2D]
    record(traces, u, at=receivers)
    next u = (2 * u - (1 - damping) * old + m * laplacian(u, order=8)) / (1 + damping)
    next old = u
    inject(u, wavelet, at=sources, scale=m)
"""
COURANT, PERIOD = 0.3, 64  # Cells in a step; steps in the wavelet's main period.


def ricker(step: Any) -> Any:
    phase = (np.pi * (step / PERIOD - 1.2)) ** 2
    return (1 - 2 * phase) * np.exp(-phase)


def damping_layer(size: int, cells: int) -> Any:
    depth = np.maximum(abs(np.arange(size, dtype="f4") - (size - 1) / 2) - (size / 2 - 4 - cells), 0) / cells
    return 0.08 * (depth[:, None, None] ** 2 + depth[:, None] ** 2 + depth**2)


def arrays_for(size: int, steps: int, source: Any, receivers: Any) -> dict[str, Any]:
    """A uniform medium at rest."""
    return {
        "u": np.zeros((size,) * 3, "f4"),
        "old": np.zeros((size,) * 3, "f4"),
        "m": np.full((size,) * 3, COURANT**2, "f4"),
        "damping": damping_layer(size, 14),
        "sources": np.array([source], float),
        "receivers": np.array(receivers, float),
        "wavelet": ricker(np.arange(steps)).astype("f4"),
        "traces": np.zeros((steps, len(receivers)), "f4"),
    }


def shot(place: Place, size: int, steps: int, source: Any, receivers: Any) -> tuple[Any, Any]:
    """The traces and the last wave field."""
    placed = {name: place.put(array) for name, array in arrays_for(size, steps, source, receivers).items()}
    place.compile(STEP, flush_subnormals=True).run(steps, **placed)
    return place.get(placed["traces"]), place.get(placed["u"])


def misfit(traces: Any, source: Any, receivers: Any) -> float:
    """Against the exact wave, as a share of its size."""
    distance = np.linalg.norm(np.subtract(receivers, source), axis=1)
    exact = ricker(np.arange(len(traces))[:, None] - distance / COURANT) / (4 * np.pi * distance)
    return float(np.linalg.norm(traces - exact) / np.linalg.norm(exact))


if __name__ == "__main__":
    here, picture = command_line(__doc__, "shot.png")
    middle, line = (50.3, 63.5, 64), [(70.2, 63.5, x) for x in np.linspace(20, 107, 260)]
    gather, _ = shot(here, 128, 300, middle, line)
    print(f"The traces differ from the exact ones by {misfit(gather, middle, line):.1%}.")
    sc.save_plot(picture, gather, "diverging")
