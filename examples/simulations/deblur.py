"""Deblurs a PNG by the Richardson-Lucy iteration, with a Stencil and its adjoint."""

import tempfile
from pathlib import Path
from typing import Any

import numpy as np
from common import Place, command_line

import stencilc as sc

# A streak down and to the right. It is lopsided, so its adjoint is another operator.
STREAK = np.diag(np.linspace(1, 0.3, 9)) + np.diag(np.linspace(0.6, 0.2, 8), 1)
STREAK /= STREAK.sum()


def chart(size: int) -> Any:
    """Rings that get finer outwards."""
    y, x = np.indices((size, size)) - size / 2
    return np.where(np.sin((x**2 + y**2) / (1.5 * size)) > 0, 0.85, 0.15).astype("f4")


def deblur(place: Place, path: Path, turns: int) -> Any:
    picture = sc.load_png(path, "f32", grey=True)
    blur = sc.Stencil(STREAK, mode="reflect", context=place.context)
    divide = place.compile("field ratio, seen: f32[2D]; ratio = seen / max(ratio, 1e-6)")
    improve = place.compile("field guess, back, reach: f32[2D]; guess *= back / reach")
    seen, guess, ratio, back = (place.put(picture.copy()) for _ in range(4))
    reach = blur.adjoint(place.put(np.ones_like(picture)))
    for _ in range(turns):
        divide(ratio=blur(guess, ratio), seen=seen)
        improve(guess=guess, back=blur.adjoint(ratio, back), reach=reach)
    return place.get(guess)


def trial(place: Place, size: int, turns: int) -> tuple[Any, Any, Any]:
    """The sharp picture, the blurred one and the mended one."""
    sharp = chart(size)
    blurred = place.get(sc.Stencil(STREAK, mode="reflect", context=place.context)(place.put(sharp)))
    with tempfile.TemporaryDirectory() as folder:
        sc.save_png(Path(folder, "blurred.png"), blurred, bits=16)
        return sharp, blurred, deblur(place, Path(folder, "blurred.png"), turns)


if __name__ == "__main__":
    here, out = command_line(__doc__, "deblurred.png")
    truth, before, after = trial(here, 256, 100)
    print(
        f"The mean error has fallen from {abs(before - truth).mean():.3f} to {abs(after - truth).mean():.3f}."
    )
    sc.save_png(out, np.hstack([before, after]).clip(0, 1))
