"""What the examples share: a command line, and arrays on either target."""

import argparse
from pathlib import Path
from typing import Any, NamedTuple

import stencilc as sc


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


def command_line(description: str | None, picture: str) -> tuple[Place, Path]:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--target", choices=["cpu", "cuda"], default="cpu")
    parser.add_argument("--out", type=Path, default=Path(picture), help="the picture to draw")
    settings = parser.parse_args()
    return Place(settings.target), settings.out
