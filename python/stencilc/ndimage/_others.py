"""The functions that are no stencils. They pass to SciPy, or to cupyx if an array is on a GPU."""

from __future__ import annotations

import importlib
from collections.abc import Callable
from typing import Any

from .._memory.labels import is_labelled, relabelled, unlabelled
from .._memory.lending import HOST, library_of
from .._memory.results import device_of


def _passed_on(name: str, keeps_grid: bool = False) -> Callable[..., Any]:
    """If the result lies on the input's grid, it gets a DataArray's labels."""

    def function(*arguments: Any, **keywords: Any) -> Any:
        given = [unlabelled(each) for each in (*arguments, *keywords.values())]
        on_gpu = any(device_of(each) != HOST for each in given if not isinstance(each, type))
        peer = "cupyx.scipy.ndimage" if on_gpu else "scipy.ndimage"
        try:
            theirs = getattr(importlib.import_module(peer), name)
        except (ImportError, AttributeError) as error:
            raise ImportError(f"stencilc.ndimage.{name} passes its work to {peer}.{name}: {error}") from error
        if on_gpu:
            cupy = importlib.import_module("cupy")
            given = [cupy.from_dlpack(each) if _is_foreign(each) else each for each in given]
        result = theirs(*given[: len(arguments)], **dict(zip(keywords, given[len(arguments) :], strict=True)))
        model: Any = arguments[0] if arguments else keywords.get("input")
        return (
            relabelled(result, model)
            if keeps_grid and is_labelled(model) and result.shape == model.shape
            else result
        )

    function.__name__ = function.__qualname__ = name
    function.__doc__ = f"Calls `scipy.ndimage.{name}`, or that of `cupyx.scipy.ndimage` for arrays on a GPU."
    return function


def _is_foreign(value: Any) -> bool:
    return not isinstance(value, type) and library_of(value) != "cupy" and device_of(value) != HOST


generic_filter = _passed_on("generic_filter", keeps_grid=True)
generic_filter1d = _passed_on("generic_filter1d", keeps_grid=True)
vectorized_filter = _passed_on("vectorized_filter", keeps_grid=True)
spline_filter = _passed_on("spline_filter", keeps_grid=True)
spline_filter1d = _passed_on("spline_filter1d", keeps_grid=True)
fourier_ellipsoid = _passed_on("fourier_ellipsoid", keeps_grid=True)
fourier_gaussian = _passed_on("fourier_gaussian", keeps_grid=True)
fourier_shift = _passed_on("fourier_shift", keeps_grid=True)
fourier_uniform = _passed_on("fourier_uniform", keeps_grid=True)
watershed_ift = _passed_on("watershed_ift", keeps_grid=True)
affine_transform = _passed_on("affine_transform")
geometric_transform = _passed_on("geometric_transform")
map_coordinates = _passed_on("map_coordinates")
rotate = _passed_on("rotate")
shift = _passed_on("shift")
zoom = _passed_on("zoom")
center_of_mass = _passed_on("center_of_mass")
extrema = _passed_on("extrema")
histogram = _passed_on("histogram")
labeled_comprehension = _passed_on("labeled_comprehension")
maximum = _passed_on("maximum")
maximum_position = _passed_on("maximum_position")
mean = _passed_on("mean")
median = _passed_on("median")
minimum = _passed_on("minimum")
minimum_position = _passed_on("minimum_position")
standard_deviation = _passed_on("standard_deviation")
sum = _passed_on("sum")
sum_labels = _passed_on("sum_labels")
value_indices = _passed_on("value_indices")
variance = _passed_on("variance")
