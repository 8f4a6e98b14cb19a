"""Spots in X-ray detector frames."""

from __future__ import annotations

import copy
import math
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .. import _core
from .._checks import checked
from .._memory.array import Table
from .._memory.context import Context, default_context
from .._memory.lending import Loans, number_of
from .._memory.results import device_of, empty_beside, handed_back, target_for
from .._runtime.options import Options
from .._types import Dims, dims
from .locks import fork_safe_lock

_WHOLE = ("first", "pixels", "total", "maximum", "top", "left", "bottom", "right")
SPOT = np.dtype([*((name, "i8") for name in _WHOLE), ("row", "f8"), ("col", "f8")])


@checked
class SpotFinder:
    """Finds diffraction spots in detector frames of 16- or 32-bit integers. Call it on a frame.

    `pixel_mask` is not 0 at invalid pixels, and `resolution_mask` comes from the function of that name. It
    runs where the frame is, unless `target` is given, and a GPU takes frames on the host too. Each finder has
    its own stream and buffers, so give each thread a `worker`.
    """

    def __init__(
        self,
        half_width: Dims = 5,
        snr: float = 3,
        threshold: int = 16,
        *,
        second_pass: bool = False,
        min_pixels: int = 1,
        max_pixels: int = 50,
        pixel_mask: Any = None,
        resolution_mask: Any = None,
        expected_pixels: int = 1 << 15,
        target: str = "",
        threads: int = 0,
        context: Context | None = None,
    ) -> None:
        context = context or default_context()
        masks = [
            None if mask is None else (mask if isinstance(mask, Table) else Table(mask, context))._core
            for mask in (pixel_mask, resolution_mask)
        ]
        self._form = (
            dims(half_width, "'half_width'"),
            number_of("snr", snr),
            dims([threshold], "'threshold'")[0],
            bool(second_pass),
            dims([min_pixels, max_pixels, expected_pixels], "a number of pixels"),
            masks,
        )
        self._options = Options(target, "exact", "", threads, False, context)
        # One for each target, which workers get their kernels from.
        self._models: dict[str, _core.SpotFinder] = {}
        self._cores: dict[str, _core.SpotFinder] = {}
        self._lock = fork_safe_lock()
        self._model(target or "reference")

    def worker(self) -> SpotFinder:
        """Returns a finder for another thread, which shares this one's kernels and masks."""
        other = copy.copy(self)
        other._cores, other._lock = {}, fork_safe_lock()
        return other

    def __repr__(self) -> str:
        half_width, snr, threshold, second_pass, (least, most, _), _ = self._form
        settings = f"half_width {half_width}, snr {snr}, threshold {threshold}, {least} to {most} pixels"
        return f"<stencilc.SpotFinder: {settings}{', with a second pass' * second_pass}>"

    def _model(self, target: str) -> _core.SpotFinder:
        return self._models.get(target) or self._models.setdefault(
            target, _core.SpotFinder(*self._form, self._options._replace(target=target).core())
        )

    def _start(self, frame: Any) -> tuple[_core.SpotFinder, Loans]:
        target = self._options.target or target_for(frame)
        core = self._cores.get(target) or self._cores.setdefault(target, self._model(target).worker())
        return core, Loans(self._options.context, device_of(frame), None, [frame])

    def __call__(self, frame: Any) -> NDArray[Any]:
        """Returns a NumPy record for each spot, in the order of their lowest flat indices.

        That index is the column `first`. The others are `pixels`, `total`, `maximum`, the box `top`, `left`,
        `bottom` and `right` with both ends included, and the centroid `row` and `col`.
        """
        core, loans = self._start(frame)
        with self._lock:
            return np.frombuffer(core.find(loans.view("frame", frame), loans.stream), SPOT)

    def detect(self, frame: Any) -> Any:
        """Returns the strong pixels, packed by flat index into u32 words, the least significant bit first."""
        core, loans = self._start(frame)
        view, context = loans.view("frame", frame), self._options.context
        bits = empty_beside(frame, [(math.prod(view.shape) + 31) // 32], np.uint32, context)
        with self._lock:
            core.detect(view, loans.view("bits", bits), loans.stream, context._core)
        return handed_back(bits, frame)

    def extract(self, frame: Any, bits: Any) -> NDArray[Any]:
        """Returns the spots that are formed by strong pixels, which are packed as `detect` packs them."""
        core, loans = self._start(frame)
        with self._lock:
            return np.frombuffer(
                core.extract(loans.view("frame", frame), loans.view("bits", bits), loans.stream), SPOT
            )


_finder = lru_cache(maxsize=4)(SpotFinder)


@checked
def find_spots(
    image: Any, half_width: Dims = 5, snr: float = 3, threshold: int = 16, **options: Any
) -> NDArray[Any]:
    """Returns the spots of one frame, with columns by name. It takes the options of `SpotFinder`."""
    context = options.get("context")
    for name in ("pixel_mask", "resolution_mask"):
        if not isinstance(options.get(name), Table | None):
            options[name] = Table(options[name], context)
    return _finder(dims(half_width, "'half_width'"), snr, threshold, **options)(image)


@checked
def resolution_mask(
    shape: Dims,
    beam_center: tuple[float, float],
    distance: float,
    pixel_size: float,
    wavelength: float,
    d_min: float = 0,
    d_max: float = math.inf,
    *,
    target: str = "cpu",
    context: Context | None = None,
) -> Table:
    """Returns the packed bits of the pixels whose resolution is outside [d_min, d_max].

    Those limits are in the wavelength's unit. `beam_center` is (row, column) in pixels, and `distance` and
    `pixel_size` share a unit.
    """
    options = Options(target, "exact", "", 0, False, context or default_context())
    row, col = beam_center
    numbers = [row, col, distance, pixel_size, wavelength, d_min, d_max]
    core = _core.resolution_mask(
        dims(shape, "'shape'"), [number_of("a length", each) for each in numbers], options.core()
    )
    return Table._of(core, options.context)
