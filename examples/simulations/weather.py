"""Layers of haze in rising and sinking air, on a staggered grid. Under mpirun, ranks share the columns."""

from typing import Any

import numpy as np
from common import FOLDER, Place, command_line

import stencilc as sc

STEP = sc.Program.load(FOLDER / "weather.stencil")
Shape = tuple[int, int, int]


def lift(shape: Shape) -> Any:
    """The speed of the air at half height. The top is at the height 1, and a run lasts for the time 1."""
    x, y, _ = np.ogrid[: shape[0], : shape[1], :1]
    return 0.2 * np.sin(2 * np.pi * x / shape[0]) + 0.05 * np.cos(2 * np.pi * y / shape[1])


def layers(shape: Shape, time: float) -> Any:
    """The closed form with no diffusion. Air at the height z rises at `lift` * sin(pi z)."""
    z = (np.arange(shape[2]) + 0.5) / shape[2]
    start = 2 / np.pi * np.arctan(np.tan(np.pi * z / 2) * np.exp(-np.pi * lift(shape) * time))
    return np.sin(3 * np.pi * start) ** 2 * np.sin(np.pi * start) / np.sin(np.pi * z)


def arrays_for(shape: Shape, steps: int) -> tuple[Any, Any]:
    """Level layers, with ripples of two cells that the diffusion should remove, and the wind."""
    x, y, _ = np.ogrid[: shape[0], : shape[1], :1]
    w = lift(shape) * np.sin(np.linspace(0, np.pi, shape[2] + 1)) * shape[2] / steps
    w[..., -1] = 0
    return layers(shape, 0) * (1 + 0.3 * (-1) ** (x + y)), w


def forecast(place: Place, q: Any, w: Any, steps: int) -> Any:
    """The tracer after some steps, on rank 0."""
    cells = sc.Decomposition(q.shape, split=(0, 0, 1))  # Each column stays whole.
    faces = cells.within(STEP.fields[1])
    own = place.put(cells.part_of(q).copy())
    place.compile(STEP).run(steps, q=own, w=place.put(faces.part_of(w).copy()), parts=cells)
    return cells.gather(own, place.context)


if __name__ == "__main__":
    here, picture = command_line(__doc__, "haze.png")
    grid, count = (192, 48, 128), 20
    first, wind = arrays_for(grid, count)
    last, exact = forecast(here, first, wind, count), layers(grid, 1)
    if last is not None:
        print(f"The air crosses up to {abs(wind).max():.1f} cells in a step.")
        print(f"The mass has changed by {abs(last.sum() / first.sum() - 1):.0e} of itself.")
        print(f"The haze is within {abs(last - exact).max() / exact.max():.1%} of the closed form.")
        sc.save_plot(picture, last[:, 0].T[::-1], zoom=2)
