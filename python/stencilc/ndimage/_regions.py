"""Connected components, and distances to the nearest cell that is 0."""

from __future__ import annotations

import functools
import math
import operator
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from .. import _core
from .._checks import checked
from .._memory.labels import relabelled
from .._memory.results import empty_beside, handed_back
from .._operators.filters.arguments import FilterError, Image, as_table, per_axis, with_footprint
from .._operators.filters.calls import FILTERED, call, context_of, given_output, is_array, returned
from .._operators.filters.lazy import find_in_chunks, in_one_task, label_chunks
from .._operators.filters.steps import Window
from .._types import numpy_dtype
from ._binary import cube

_EUCLIDEAN, _TAXICAB, _CHESSBOARD = range(3)
_NORMS = {"euclidean": _EUCLIDEAN, "chessboard": _CHESSBOARD} | dict.fromkeys(
    ["taxicab", "cityblock", "manhattan"], _TAXICAB
)


def _cube_window(name: str, table: Any, rank: int) -> Window:
    if table.shape != (3,) * rank:
        raise FilterError(f"'{name}' has the shape {table.shape}, but must have {(3,) * rank}")
    return with_footprint(Window(table.shape, (), ()), table)


def _new(model: Any, shape: Sequence[int], dtype: Any) -> Any:
    return (
        np.empty(shape, dtype)
        if type(model) is np.ndarray
        else empty_beside(model, shape, dtype, context_of(model))
    )


def _label(window: Window, output: Any, given: Any) -> tuple[Any, int]:
    x = Image(given).data
    wide = math.prod(x.shape) >= 2**31 - 2
    labels = _new(x, x.shape, (np.intp if wide else np.int32) if output is None else numpy_dtype(output))
    return labels, call(_core.label, (labels,), (x,), window)


@checked
def label(input: Any, structure: Any = None, output: Any = None) -> Any:
    """Numbers the connected sets of cells that are not 0, and returns the labels and their number.

    If `output` is an array it returns only the number. With a Dask array both are lazy.
    """
    image = Image(input).real()
    table = cube(image.ndim, 1) if structure is None else as_table("structure", structure)
    window = _cube_window("structure", table, image.ndim)
    if is_array(output):
        return call(_core.label, [given_output(image, output)], [image.data], window)
    if image.is_lazy:
        dtype = (
            np.dtype(np.intp if image.data.size >= 2**31 - 2 else np.int32)
            if output is None
            else numpy_dtype(output)
        )
        labels, count = label_chunks(
            functools.partial(_label, window, None), image.data, table.astype(bool), dtype
        )
    else:
        labels, count = _label(window, output, image.data)
    return returned(image, labels), count


@checked
def find_objects(input: Any, max_label: int = 0) -> list[Any]:
    """Returns the slices of the least box around each label from 1 on, or None where a label is unused.

    A Dask array is computed at once.
    """
    image = Image(input).real()
    last = min(max(operator.index(max_label), 0), 2**62)
    if last == 0 and (image.dtype.kind == "f" or 0 in image.data.shape):
        raise FilterError("an input of floats, or with no cells, has no greatest label; give 'max_label'")
    if image.is_lazy:
        return find_in_chunks(functools.partial(find_objects, max_label=last), image.data)
    return call(_core.find_objects, (), (image.data,), last)


class _Transform(NamedTuple):
    dtype: str
    sampling: Sequence[float] = ()
    structure: Window | None = None
    norm: int | None = None

    def fill(self, wanted: Sequence[bool], given: Sequence[Any], array: Any) -> list[Any]:
        """Returns the new arrays."""
        x = Image(array).data
        # SciPy asks of any type only whether it is 0.
        if isinstance(x, np.ndarray) and x.dtype not in FILTERED:
            x = x.astype(bool)
        forms = (x.shape, self.dtype), ((len(x.shape), *x.shape), "i4")
        outputs = [
            _new(x, *form) if wants and own is None else own
            for wants, own, form in zip(wanted, given, forms, strict=True)
        ]
        call(_core.distances, outputs, (x,), self.sampling, self.structure, self.norm)
        return [result for result, own in zip(outputs, given, strict=True) if result is not own]

    def run(
        self, image: Image, return_distances: bool, return_indices: bool, distances: Any, indices: Any
    ) -> Any:
        wanted = return_distances, return_indices
        if not any(wanted):
            raise FilterError("'return_distances' and 'return_indices' are both false")
        given = []
        for name, array, wants in zip(("distances", "indices"), (distances, indices), wanted, strict=True):
            if is_array(array) and not wants:
                raise FilterError(f"'{name}' is given, but 'return_{name}' is false")
            given.append(given_output(image, array, name) if is_array(array) else None)
        if image.is_lazy:
            results = in_one_task(functools.partial(self.fill, wanted, given), [image.data])
        else:
            results = [handed_back(result, image.data) for result in self.fill(wanted, given, image.data)]
        if return_distances and given[0] is None:
            results[0] = relabelled(results[0], image.labels)
        return tuple(results) if len(results) == 2 else results[0] if results else None


def _sampling(sampling: Any, rank: int) -> list[float]:
    return [] if sampling is None else list(map(float, per_axis("sampling", sampling, rank)))


def _norm(metric: str, norms: Sequence[str]) -> int:
    if metric not in norms:
        raise FilterError(f"invalid metric provided: {metric!r} is not one of {', '.join(norms)}")
    return _NORMS[metric]


@checked
def distance_transform_edt(
    input: Any,
    sampling: float | Sequence[float] | None = None,
    return_distances: bool = True,
    return_indices: bool = False,
    distances: Any = None,
    indices: Any = None,
) -> Any:
    """Returns the exact Euclidean distance to the nearest 0, or that cell's indices, or both."""
    image = Image(input)
    if image.ndim == 0:
        image = Image(image.data[None])
    return _Transform("f8", _sampling(sampling, image.ndim)).run(
        image, return_distances, return_indices, distances, indices
    )


@checked
def distance_transform_cdt(
    input: Any,
    metric: Any = "chessboard",
    return_distances: bool = True,
    return_indices: bool = False,
    distances: Any = None,
    indices: Any = None,
) -> Any:
    """Returns the number of steps to the nearest 0.

    The metric is "chessboard", "taxicab" or a structure of side 3.
    """
    image = Image(input)
    if isinstance(metric, str):
        metric = cube(image.ndim, 1 if _norm(metric, list(_NORMS)[1:]) == _TAXICAB else image.ndim)
    transform = _Transform("i4", structure=_cube_window("metric", as_table("metric", metric), image.ndim))
    return transform.run(image, return_distances, return_indices, distances, indices)


@checked
def distance_transform_bf(
    input: Any,
    metric: str = "euclidean",
    sampling: float | Sequence[float] | None = None,
    return_distances: bool = True,
    return_indices: bool = False,
    distances: Any = None,
    indices: Any = None,
) -> Any:
    """Returns the distances that `distance_transform_edt` or `distance_transform_cdt` would give.

    Only the indices are found by brute force, which takes much time.
    """
    image, norm = Image(input), _norm(metric.lower(), list(_NORMS))
    transform = _Transform("f8" if norm == _EUCLIDEAN else "u4", _sampling(sampling, image.ndim), norm=norm)
    return transform.run(image, return_distances, return_indices, distances, indices)
