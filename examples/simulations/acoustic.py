"""An acoustic shot in 3D: order 8, a Ricker source, a line of receivers and a perfectly matched layer."""

from typing import Any

import numpy as np
from common import FOLDER, Place, command_line, matched_layer

import stencilc as sc

STEP = sc.Program.load(FOLDER / "acoustic.stencil")
COURANT, PERIOD = 0.3, 64  # Cells in a step; steps in the wavelet's main period.
RIM = 4


def ricker(step: Any) -> Any:
    phase = (np.pi * (step / PERIOD - 1.2)) ** 2
    return (1 - 2 * phase) * np.exp(-phase)


def layer_along(size: int, cells: int) -> tuple[Any, Any]:
    depth = abs(np.arange(size) - (size - 1) / 2) - (size / 2 - RIM - cells) + 0.5
    return matched_layer(depth, cells, COURANT, np.pi / PERIOD)


def arrays_for(size: int, layer: int, steps: int, source: Any, receivers: Any) -> dict[str, Any]:
    """A uniform medium at rest."""
    arrays = {
        field.name: np.zeros(field.shape_on((size,) * 3, n=layer), "f4")
        for field in STEP.fields
        if field.rank == 3
    }
    arrays["m"][:] = COURANT**2
    for axis in "zyx":
        arrays["a" + axis], arrays["b" + axis] = layer_along(size, layer)
    return arrays | {
        "sources": np.array([source], float),
        "receivers": np.array(receivers, float),
        "wavelet": ricker(np.arange(steps)).astype("f4"),
        "traces": np.zeros((steps, len(receivers)), "f4"),
    }


def shot(place: Place, size: int, layer: int, steps: int, source: Any, receivers: Any) -> tuple[Any, Any]:
    """The traces and the last wave field."""
    arrays = arrays_for(size, layer, steps, source, receivers)
    placed = {name: place.put(array) for name, array in arrays.items()}
    place.compile(STEP, flush_subnormals=True).run(steps, n=layer, **placed)
    return place.get(placed["traces"]), place.get(placed["u"])


def misfit(traces: Any, source: Any, receivers: Any) -> float:
    """Against the exact wave in open space, as a share of its size."""
    distance = np.linalg.norm(np.subtract(receivers, source), axis=1)
    exact = ricker(np.arange(len(traces))[:, None] - distance / COURANT) / (4 * np.pi * distance)
    return float(np.linalg.norm(traces - exact) / np.linalg.norm(exact))


if __name__ == "__main__":
    here, picture = command_line(__doc__, "shot.png")
    middle, line = (50.3, 63.5, 64), [(70.2, 63.5, x) for x in np.linspace(16, 111, 400)]
    gather, _ = shot(here, 128, 12, 400, middle, line)
    print(f"The traces differ from the exact ones by {misfit(gather, middle, line):.1%}.")
    sc.save_plot(picture, gather, "diverging")
