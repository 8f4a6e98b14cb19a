"""Binary morphology. A cell is true if it is not 0. `brute_force` changes nothing here."""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .. import _core
from .._checks import checked
from .._lazy.overlaps import Overlap, map_filter
from .._lazy.tasks import refuse_lazy, task_name
from .._memory.labels import check_dimensions
from .._memory.lending import is_lazy
from .._operators.filters.arguments import (
    Axes,
    FilterError,
    Image,
    Integers,
    as_array,
    as_table,
    per_axis,
    window_of,
    with_footprint,
)
from .._operators.filters.calls import call, given_output, is_array, new_like, returned
from .._operators.filters.lazy import in_one_task
from .._operators.filters.steps import Window

_BOOL = np.dtype(bool)


@functools.lru_cache(maxsize=32)
def cube(rank: int, connectivity: int) -> NDArray[np.bool_]:
    """It is shared, and so must not be changed."""
    steps = functools.reduce(np.add.outer, [np.array([1, 0, 1])] * rank, np.array(0))
    return np.array(steps <= max(connectivity, 1))


@checked
def generate_binary_structure(rank: int, connectivity: int) -> NDArray[np.bool_]:
    """Returns a cube of side 3 whose true cells differ from its middle along at most `connectivity` axes."""
    return cube(operator.index(rank), int(connectivity)).copy()


@checked
def iterate_structure(structure: Any, iterations: int, origin: Integers | None = None) -> Any:
    """Returns the one structure that does what so many iterations of this one do.

    If an origin is given, it returns the new origin too.
    """
    table = as_table("structure", structure)
    if iterations < 2:
        return table.copy()
    more = iterations - 1
    room = np.zeros([size + more * (size - 1) for size in table.shape], bool)
    room[tuple(slice(more * (size // 2), more * (size // 2) + size) for size in table.shape)] = table
    grown = binary_dilation(room, table, more)
    return (
        grown
        if origin is None
        else (grown, [iterations * each for each in per_axis("origin", origin, table.ndim)])
    )


def _structure(image: Image, structure: Any, origin: Integers, axes: Axes) -> Window:
    own = image.real().axes(axes)
    table = cube(len(own), 1) if structure is None else as_table("structure", structure)
    return with_footprint(window_of("structure", table.shape, image, own, origin), table)


def _fill(function: Callable[..., None], settings: Sequence[Any], *inputs: Any) -> Any:
    result = new_like(inputs[0], _BOOL)
    call(function, (result,), inputs, *settings)
    return result


def _on_windows(name: str, settings: Sequence[Any], x: Any, mask: Any = None) -> Any:
    """Bindings cannot be pickled, so they go by name."""
    inputs = [Image(x).data, mask] if name == "binary_morphology" else [Image(x).data]
    return _fill(getattr(_core, name), settings, *inputs)


def _listed(function: Callable[..., Any], *arrays: Any) -> list[Any]:
    return [function(*arrays)]


def _run(
    function: Callable[..., None],
    image: Image,
    output: Any,
    inputs: Sequence[Any],
    settings: Sequence[Any],
    windows: Sequence[Window],
    iterations: int,
) -> Any:
    """The results depend on `iterations` steps of the windows, or on all cells if that is less than 1."""
    if is_array(output):
        call(function, [given_output(image, output)], inputs, *settings)
        return output
    if not image.is_lazy:
        return returned(image, _fill(function, settings, *inputs))
    import dask.array as da

    arrays = [
        each if is_lazy(each) else da.from_array(each, asarray=False) for each in inputs if each is not None
    ]
    own = functools.partial(_on_windows, function.__name__, settings)
    if iterations < 1:
        return returned(image, in_one_task(functools.partial(_listed, own), arrays)[0])
    overlaps = [Overlap()] * image.ndim
    for window in windows:
        for size, axis, center in zip(window.shape, window.axes, window.center, strict=True):
            reach = iterations * max(center, size - 1 - center)
            overlaps[axis] = overlaps[axis].beside(Overlap(reach, reach))
    return returned(
        image, map_filter(arrays[0], own, overlaps, task_name(function.__name__, repr(settings)), arrays[1:])
    )


def _morph(
    dilates: bool,
    input: Any,
    structure: Any,
    iterations: int,
    mask: Any,
    output: Any,
    border_value: int,
    origin: Integers,
    axes: Axes,
) -> Any:
    image = Image(input)
    count = min(max(operator.index(iterations), 0), 2**62)
    window = _structure(image, structure, origin, axes)
    if mask is not None:
        check_dimensions({"input": input, "mask": mask})
        if not image.is_lazy:
            refuse_lazy("mask", mask)
        mask = as_array("mask", mask)
        if tuple(mask.shape) != tuple(image.data.shape):
            raise FilterError(
                f"'mask' has shape {tuple(mask.shape)}, but the input has {tuple(image.data.shape)}"
            )
    settings = (window, dilates, count, bool(border_value))
    return _run(_core.binary_morphology, image, output, (image.data, mask), settings, (window,), count)


@checked
def binary_erosion(
    input: Any,
    structure: Any = None,
    iterations: int = 1,
    mask: Any = None,
    output: Any = None,
    border_value: int = 0,
    origin: Integers = 0,
    brute_force: bool = False,
    *,
    axes: Axes = None,
) -> Any:
    """Keeps true the cells where the whole structure lies on true cells.

    With `iterations` below 1, it repeats until nothing changes.
    """
    return _morph(False, input, structure, iterations, mask, output, border_value, origin, axes)


@checked
def binary_dilation(
    input: Any,
    structure: Any = None,
    iterations: int = 1,
    mask: Any = None,
    output: Any = None,
    border_value: int = 0,
    origin: Integers = 0,
    brute_force: bool = False,
    *,
    axes: Axes = None,
) -> Any:
    """Puts the structure on each true cell. With `iterations` below 1, it repeats until nothing changes."""
    return _morph(True, input, structure, iterations, mask, output, border_value, origin, axes)


@checked
def binary_opening(
    input: Any,
    structure: Any = None,
    iterations: int = 1,
    output: Any = None,
    origin: Integers = 0,
    mask: Any = None,
    border_value: int = 0,
    brute_force: bool = False,
    *,
    axes: Axes = None,
) -> Any:
    """Erodes and then dilates, which removes small true features."""
    eroded = _morph(False, input, structure, iterations, mask, None, border_value, origin, axes)
    return _morph(True, eroded, structure, iterations, mask, output, border_value, origin, axes)


@checked
def binary_closing(
    input: Any,
    structure: Any = None,
    iterations: int = 1,
    output: Any = None,
    origin: Integers = 0,
    mask: Any = None,
    border_value: int = 0,
    brute_force: bool = False,
    *,
    axes: Axes = None,
) -> Any:
    """Dilates and then erodes, which closes small gaps."""
    dilated = _morph(True, input, structure, iterations, mask, None, border_value, origin, axes)
    return _morph(False, dilated, structure, iterations, mask, output, border_value, origin, axes)


@checked
def binary_propagation(
    input: Any,
    structure: Any = None,
    mask: Any = None,
    output: Any = None,
    border_value: int = 0,
    origin: Integers = 0,
    *,
    axes: Axes = None,
) -> Any:
    """Dilates within the mask until nothing changes."""
    return _morph(True, input, structure, 0, mask, output, border_value, origin, axes)


@checked
def binary_hit_or_miss(
    input: Any,
    structure1: Any = None,
    structure2: Any = None,
    output: Any = None,
    origin1: Integers = 0,
    origin2: Integers | None = None,
    *,
    axes: Axes = None,
) -> Any:
    """Finds the cells where the first structure lies on true cells, and the second on false ones.

    As in SciPy, it returns None if `output` is an array.
    """
    image = Image(input)
    hit = _structure(image, structure1, origin1, axes)
    if structure2 is None:
        structure2 = ~np.frombuffer(hit.footprint, bool).reshape(hit.shape)
    windows = hit, _structure(image, structure2, origin1 if origin2 is None else origin2, axes)
    result = _run(_core.binary_hit_or_miss, image, output, (image.data,), windows, windows, 1)
    return None if result is output else result


@checked
def binary_fill_holes(
    input: Any, structure: Any = None, output: Any = None, origin: Integers = 0, *, axes: Axes = None
) -> Any:
    """Makes true the false cells that cannot be reached from outside.

    As in SciPy, it returns None if `output` is an array.
    """
    image = Image(input)
    windows = (_structure(image, structure, origin, axes),)
    result = _run(_core.binary_fill_holes, image, output, (image.data,), windows, windows, 0)
    return None if result is output else result
