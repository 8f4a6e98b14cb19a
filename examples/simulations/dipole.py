"""A dipole's pulse in 3D, by finite differences in time (FDTD) with a perfectly matched layer."""

from typing import Any

import numpy as np
from common import FOLDER, Place, command_line, matched_layer

import stencilc as sc

STEP = sc.Program.load(FOLDER / "dipole.stencil")
DT, WIDTH = 0.5, 8  # The program's time step, and the pulse's width in time.


def moment(time: Any, derivative: int = 0) -> Any:
    """The dipole moment, which is the slope of a bell curve, or one of its derivatives."""
    s = time / WIDTH - 4
    return np.polynomial.Hermite.basis(derivative + 1)(s) * np.exp(-(s**2)) / (-WIDTH) ** derivative


def arrays_for(size: int, layer: int, steps: int, source: Any, receivers: Any) -> dict[str, Any]:
    """Empty space."""
    arrays = {
        field.name: np.zeros(field.shape_on((size,) * 3, n=layer), "f4")
        for field in STEP.fields
        if field.rank == 3
    }
    arrays["c"][:] = 1
    # Across a wall, the magnetic field lies half a cell beyond the electric one.
    for kind, x in {"e": np.arange(size), "h": np.arange(size) + 0.5}.items():
        depth = np.maximum(layer + 0.5 - x, x - (size - 1 - layer))
        for axis in "xyz":
            arrays[f"a{kind}{axis}"], arrays[f"b{kind}{axis}"] = matched_layer(depth, layer, DT, 0.02)
    return arrays | {
        "sources": np.array([source], float),
        "receivers": np.array(receivers, float),
        "current": (np.diff(moment(DT * np.arange(steps + 1))) / DT).astype("f4"),
        "traces": np.zeros((steps, len(receivers)), "f4"),
    }


def radiate(place: Place, size: int, layer: int, steps: int, source: Any, receivers: Any) -> tuple[Any, Any]:
    """The field along the dipole: its traces, and its last values."""
    arrays = arrays_for(size, layer, steps, source, receivers)
    placed = {name: place.put(array) for name, array in arrays.items()}
    place.compile(STEP, flush_subnormals=True).run(steps, n=layer, **placed)
    return place.get(placed["traces"]), place.get(placed["ez"])


def misfit(traces: Any, source: Any, receivers: Any) -> float:
    """Against Hertz's solution in open space, as a share of its size."""
    apart = np.subtract(receivers, source)
    r = np.linalg.norm(apart, axis=1)
    time, cos2 = DT * np.arange(len(traces))[:, None] - r, (apart[:, 2] / r) ** 2
    near = (3 * cos2 - 1) * (moment(time) / r**3 + moment(time, 1) / r**2)
    exact = (near + (cos2 - 1) * moment(time, 2) / r) / (4 * np.pi)
    return float(np.linalg.norm(traces - exact) / np.linalg.norm(exact))


if __name__ == "__main__":
    here, picture = command_line(__doc__, "dipole.png")
    middle, ring = (50, 64, 64), [(70, 64, 64), (64, 70, 78), (50, 44, 54)]
    signals, ez = radiate(here, 128, 10, 150, middle, ring)
    print(f"The traces differ from Hertz's by {misfit(signals, middle, ring):.1%}.")
    sc.save_plot(picture, ez[:, 64].T, "diverging", (-2e-4, 2e-4), zoom=3)
