"""What f16 and bf16 storage costs in accuracy: two flows and a wave, against the same runs in f64."""

import argparse
import itertools
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

import stencilc as sc

TYPES = ("f32", "f16", "bf16")
VELOCITIES = np.array([c for c in itertools.product((0, 1, -1), repeat=3) if np.abs(c).sum() < 3])
WEIGHTS = np.array([1 / 3, 1 / 18, 1 / 36])[np.abs(VELOCITIES).sum(1)]
ELASTIC = (Path(__file__).parents[1] / "bench" / "solvers" / "elastic.stencil").read_text()

# With `rest` = 1 it stores each population less its weight.
LATTICE = """
    field f(19): {type}[3D] layout soa
    param omega = 1.9
    boundary f: wrap
    const rest = {rest}
    const cx = {0}; const cy = {1}; const cz = {2}
    let excess = sum(q in 0..19: f[-cx[q], -cy[q], -cz[q]](q))
    let rho = rest + excess
    let ux = sum(q in 0..19: cx[q] * f[-cx[q], -cy[q], -cz[q]](q)) / rho
    let uy = sum(q in 0..19: cy[q] * f[-cx[q], -cy[q], -cz[q]](q)) / rho
    let uz = sum(q in 0..19: cz[q] * f[-cx[q], -cy[q], -cz[q]](q)) / rho
    for q in 0..19 {{
      const length = cx[q]^2 + cy[q]^2 + cz[q]^2
      const w = select(length == 0, 1/3, select(length == 1, 1/18, 1/36))
      let cu = cx[q] * ux + cy[q] * uy + cz[q] * uz
      let balance = w * (excess + rho * (3 * cu + 4.5 * cu^2 - 1.5 * (ux^2 + uy^2 + uz^2)))
      let arrived = f[-cx[q], -cy[q], -cz[q]](q)
      next f(q) = arrived + omega * (balance - arrived)
    }}
"""


def run(text: str, steps: int, target: str, start: dict[str, NDArray[Any]]) -> dict[str, NDArray[Any]]:
    kernel = sc.compile(text, target, flush_subnormals=True)
    arrays: dict[str, Any] = {f.name: start[f.name].astype(f.dtype) for f in kernel.program.fields}
    if target == "cuda":
        arrays = {name: sc.to_device(array) for name, array in arrays.items()}
    kernel.run(steps, arrays)
    return {name: (x.to_host() if target == "cuda" else x).astype("f8") for name, x in arrays.items()}


@cache
def vortex(kind: str, rest: int, speed: float, target: str) -> NDArray[Any]:
    """The velocity of a Taylor-Green vortex in 48^3 cells, after 500 steps."""
    x, y, z = np.meshgrid(*[np.arange(48) * 2 * np.pi / 48] * 3, indexing="ij")
    u = speed * np.cos(z) * np.array([np.sin(x) * np.cos(y), -np.cos(x) * np.sin(y), 0 * z])
    cu = np.tensordot(VELOCITIES, u, 1)
    f = WEIGHTS * np.moveaxis(1 - rest + 3 * cu + 4.5 * cu**2 - 1.5 * (u**2).sum(0), 0, -1)
    f = run(LATTICE.format(*VELOCITIES.T.tolist(), type=kind, rest=rest), 500, target, {"f": f})["f"]
    return np.asarray(f @ VELOCITIES / (rest + f.sum(-1, keepdims=True)))


@cache
def wave(kind: str, materials: str, peak: float, target: str) -> NDArray[Any]:
    """The velocities of a pulse in two layers of 96^3 cells, after 300 steps, per unit of its pressure."""
    x, y, z = np.meshgrid(*[np.arange(96) - 48] * 3, indexing="ij")
    start = dict.fromkeys(["vx", "vy", "vz", "xy", "xz", "yz"], 0.0 * x)
    start |= dict.fromkeys(["xx", "yy", "zz"], peak * np.exp(-(x**2 + y**2 + z**2) / 16))
    layers = {"b": (1, 0.87), "lam": (2.9, 5.7), "mu": (2.3, 5.1)}
    start |= {name: np.where(x < 10, *values) for name, values in layers.items()}
    text = ELASTIC.replace(", b, lam, mu: f32[3D]", f": {kind}[3D]; field b, lam, mu: {materials}[3D]")
    end = run(text, 300, target, start)
    return np.stack([end[name] / peak for name in ("vx", "vy", "vz")])


def row(name: str, exact: NDArray[Any], results: list[NDArray[Any]]) -> None:
    errors = (f"{np.linalg.norm(each - exact) / np.linalg.norm(exact):.1e}" for each in results)
    print(f"| {name} | {' | '.join(errors)} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--target", default="cpu", choices=["cpu", "cuda"])
    target = parser.parse_args().target
    print(f"| Relative error of the velocity | {' | '.join(TYPES)} |\n|---|--:|--:|--:|")
    for speed, rest in (0.05, 1), (0.005, 1), (0.05, 0):
        name = f"D3Q19 at a speed of {speed}, {'less the weights' if rest else 'whole populations'}"
        row(name, vortex("f64", 1, speed, target), [vortex(kind, rest, speed, target) for kind in TYPES])
    exact = wave("f64", "f64", 1, target)
    for peak, materials in (1000, ""), (1000, "f32"), (0.001, "f32"):
        name = f"Elastic with a peak of {peak}" + (", materials in f32" if materials else "")
        row(name, exact, [wave(kind, materials or kind, peak, target) for kind in TYPES])


if __name__ == "__main__":
    main()
