"""Full-waveform inversion: L-BFGS finds the speed of sound in the ground from the traces of a few shots."""

from typing import Any

import numpy as np
from common import Place, command_line
from scipy.optimize import minimize

import stencilc as sc

# The axes are shot, z and x. m is (speed * dt / spacing)^2, and a sponge along the sides swallows the waves.
STEP = """
    field u, old: f32[3D]
    field m, sponge: f32[2D] along 1, 2
    field sources(2): f64[2D]
    field receivers(2): f64[1D]
    field wavelet: f32[1D]
    field traces: f32[3D]
    record(traces, u, at=receivers)
    next u = 2 * u - old - sponge * (u - old) + m * laplacian(u, order=4, axes=(1, 2))
    next old = u
    inject(u, wavelet, at=sources)
"""
COURANT = 0.18  # Cells in a step, at 1 km/s.
SPONGE = 12


def ground(shape: tuple[int, int]) -> tuple[Any, Any]:
    """In km/s: a speed that grows with depth, and the same with a fast lens, a slow one and a bent bed."""
    z, x = np.meshgrid(*(np.linspace(0, 1, side) for side in shape), indexing="ij")
    smooth = 1.8 + 0.8 * z
    fast, slow = (np.hypot((z - 0.35) / 0.12, (x - middle) / 0.11) < 1 for middle in (0.3, 0.7))
    bed = abs(z - 0.68 - 0.07 * np.cos(2 * np.pi * x)) < 0.06
    return smooth, smooth + 0.25 * fast - 0.2 * slow + 0.2 * bed


class Survey:
    """Shots from the surface, which receivers hear there and in a well at each side."""

    def __init__(self, place: Place, shape: tuple[int, int], shots: int, steps: int) -> None:
        self.place, self.steps, self.kernel = place, steps, place.compile(STEP, flush_subnormals=True)
        depth, width = shape[0] - 1.0, shape[1] - 1.0
        receivers = [(0, x) for x in np.arange(0, width, 2)]
        receivers += [(z, x) for z in np.arange(2, depth, 2) for x in (0, width)]
        sponge = np.pad(np.zeros(shape), SPONGE, "linear_ramp", end_values=1) ** 2 / 2
        arrays = {
            "u": np.zeros((shots, *sponge.shape), "f4"),
            "old": np.zeros((shots, *sponge.shape), "f4"),
            "sponge": sponge.astype("f4"),
            "sources": np.array([[(1, x)] for x in np.linspace(2, width - 2, shots)]) + SPONGE,
            "receivers": np.array(receivers) + SPONGE,
            "traces": np.zeros((steps, shots, len(receivers)), "f4"),
        }
        self.arrays = {name: place.put(array) for name, array in arrays.items()}

    def shoot(self, speed: Any, period: float) -> tuple[Any, Any]:
        """The traces of a Ricker wavelet with a period of so many steps, and their pullback."""
        phase = (np.pi * (np.arange(self.steps, dtype="f4") / period - 1.2)) ** 2
        m = np.pad((COURANT * speed) ** 2, SPONGE, "edge").astype("f4")
        given = {"m": self.place.put(m), "wavelet": self.place.put((1 - 2 * phase) * np.exp(-phase))}
        outputs, pull = self.kernel.vjp(self.steps, self.arrays | given, wrt="m")
        return self.place.get(outputs["traces"]), pull


def invert(
    survey: Survey, start: Any, observed: dict[float, Any], iterations: int
) -> tuple[Any, list[float]]:
    """Fits the traces of each period in turn. Also returns the share of each one's misfit that is left."""
    # The outermost cells stay, since the sponge repeats them. Deep cells are faint, so they move further.
    reach = np.pad(np.ones(np.subtract(start.shape, 2)), 1) * np.linspace(0.3, 1, len(start))[:, None]

    def misfit(change: Any, period: float) -> tuple[float, Any]:
        speed = start + reach * change.reshape(start.shape)
        traces, pull = survey.shoot(speed, period)
        residual = traces - observed[period]
        by_m = survey.place.get(pull(traces=survey.place.put(residual))["m"])[SPONGE:-SPONGE, SPONGE:-SPONGE]
        return (residual.astype("f8") ** 2).sum() / 2, (by_m * 2 * COURANT**2 * speed * reach).ravel()

    change, left = np.zeros(start.size), []
    for period in observed:
        bounds, options = [(-0.6, 0.6)] * start.size, {"maxiter": iterations, "gtol": 0}
        found = minimize(misfit, change, (period,), "L-BFGS-B", jac=True, bounds=bounds, options=options)
        change = found.x
        left.append(found.fun / misfit(0 * change, period)[0])
    return start + reach * change.reshape(start.shape), left


def trial(
    place: Place, shape: tuple[int, int], shots: int, steps: int, iterations: int
) -> tuple[Any, Any, Any, list[float]]:
    """The first guess, the truth, what the inversion finds, and the misfits that it leaves."""
    (start, truth), survey = ground(shape), Survey(place, shape, shots, steps)
    # Long waves go first, since short ones could settle a whole period off.
    observed = {period: survey.shoot(truth, period)[0] for period in (50.0, 25.0)}
    return start, truth, *invert(survey, start, observed, iterations)


if __name__ == "__main__":
    here, picture = command_line(__doc__, "inversion.png")
    guess, true, result, misfits = trial(here, (48, 104), 6, 400, 20)
    print(f"The misfit has fallen to {misfits[-1]:.2%} of the first guess's.")
    print(
        f"The speed's error has fallen to {np.linalg.norm(result - true) / np.linalg.norm(guess - true):.0%}."
    )
    sc.save_plot(picture, np.vstack([true, guess, result]), range=(true.min(), true.max()), zoom=2)
