"""What the examples share: a command line, arrays on either target, and absorbing layers."""

import argparse
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

import stencilc as sc

FOLDER = Path(__file__).parent


class Place(NamedTuple):
    """Where an example runs."""

    target: str = "cpu"
    context: sc.Context | None = None

    def compile(self, program: Any, **options: Any) -> sc.Kernel:
        return sc.compile(program, self.target, context=self.context, **options)

    def put(self, array: Any) -> Any:
        return sc.to_device(array, context=self.context) if self.target == "cuda" else array

    def get(self, array: Any) -> Any:
        return array.to_host() if self.target == "cuda" else array


def matched_layer(depth: Any, cells: int, speed: float, shift: float) -> tuple[Any, Any]:
    """What the memory of a perfectly matched layer gains and keeps in a step, `depth` cells into the layer.

    `speed` is in cells for each step. Waves that turn by less than `shift` in a step are damped less, which
    keeps the layer stable.
    """
    share = np.clip(depth / max(cells, 1), 0, 1)
    # In theory, a wave that meets the layer head on comes back at 10⁻⁵ of its size.
    damping = 2 * speed * np.log(1e5) / max(cells, 1) * share**3
    rate = damping + shift * (1 - share)
    return (damping / rate * np.expm1(-rate)).astype("f4"), np.exp(-rate).astype("f4")


def command_line(description: str | None, picture: str) -> tuple[Place, Path]:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--target", choices=["cpu", "cuda"], default="cpu")
    parser.add_argument("--out", type=Path, default=Path(picture), help="the picture to draw")
    settings = parser.parse_args()
    return Place(settings.target), settings.out
