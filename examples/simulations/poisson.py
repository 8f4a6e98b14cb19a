"""Poisson's equation on the unit square, by Jacobi sweeps and by multigrid. The rim of each array is 0."""

from typing import Any

import numpy as np
from common import Place, command_line

import stencilc as sc

JACOBI = """
    field u, f: f64[2D]
    param h
    let residual = f + laplacian(u, spacing=h)
    reduce largest: max = abs(residual)
    next u = u + h^2 / 4 * residual
"""
LEVEL = """
    field u, f, coarse: f64[2D]
    param h
    let residual = f + laplacian(u, spacing=h)
"""
SMOOTH = (
    LEVEL
    + """
    for colour in 0..2 {
      over [1:-1, 1:-1] parity colour { u = (u[-1,0] + u[1,0] + u[0,-1] + u[0,1] + h^2 * f) / 4 }
    }"""
)
RESTRICT = LEVEL + "ghost 1; coarse = restriction(residual)"
CORRECT = LEVEL + "u += prolongation(coarse)"
MEASURE = LEVEL + "reduce largest: max = abs(residual)"


def problem(cells: int) -> tuple[Any, Any]:
    """The exact solution and the right side."""
    line = np.sin(np.pi * np.linspace(0, 1, cells + 1))
    return np.outer(line, line), 2 * np.pi**2 * np.outer(line, line)


def jacobi(place: Place, cells: int = 32, fall: float = 1e-6, every: int = 1) -> tuple[int, Any]:
    """The sweeps that bring the residual down by `fall`, and the solution."""
    _, f = problem(cells)
    u = place.put(np.zeros_like(f))
    until = f"largest <= {fall * f.max()}"
    result = place.compile(JACOBI).run(10**6, u=u, f=place.put(f), h=1 / cells, until=until, every=every)
    # A step measures what the one before has left.
    return result.steps - 1, place.get(u)


def multigrid(place: Place, f: Any, fall: float = 1e-6) -> tuple[int, Any]:
    """The same in V-cycles, for 2^k + 1 nodes along each side."""
    smooth, restrict, correct, measure = map(place.compile, (SMOOTH, RESTRICT, CORRECT, MEASURE))
    clear = place.compile("field u: f64[2D]; u = 0")

    def zeros(cells: int) -> Any:
        return place.put(np.zeros((cells + 1, cells + 1)))

    sizes = [(len(f) - 1) >> k for k in range((len(f) - 1).bit_length())]
    levels = [{"u": zeros(n), "f": zeros(n), "h": 1 / n} for n in sizes]
    levels[0]["f"] = place.put(f)

    def cycle(own: Any, below: Any = None, *rest: Any) -> None:
        if below is None:
            return
        smooth.run(2, **own, coarse=below["u"])
        restrict(**own, coarse=below["f"])
        clear(u=below["u"])
        cycle(below, *rest)
        correct(**own, coarse=below["u"])
        smooth.run(1, **own, coarse=below["u"])

    cycles = 0
    while measure(**levels[0], coarse=levels[1]["u"])["largest"] > fall * abs(f).max():
        cycle(*levels)
        cycles += 1
    return cycles, place.get(levels[0]["u"])


if __name__ == "__main__":
    here, picture = command_line(__doc__, "poisson.png")
    exact, right_side = problem(32)
    print(f"Jacobi needs {jacobi(here)[0]} sweeps, and multigrid {multigrid(here, right_side)[0]} cycles.")
    print(f"The converged error is {abs(multigrid(here, right_side, 1e-11)[1] - exact).max():.3e}.")
    charges = np.zeros((257, 257))
    charges[[70, 90, 180, 170], [80, 190, 60, 170]] = [1, -1, -1, 1]
    sc.save_plot(picture, multigrid(here, charges)[1], "diverging", (-6e-6, 6e-6))
