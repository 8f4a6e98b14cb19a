"""PNG files, plots, and snapshots for ParaView."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

from numpy.typing import NDArray

from .. import _core
from .._checks import checked
from .._language.declarations import Field
from .._memory.array import Array, as_numpy
from .._memory.context import Context, default_context
from .._memory.lending import Loans

Path: TypeAlias = str | os.PathLike[str]


def _context_of(array: Any) -> Context:
    return array._context if isinstance(array, Array) else default_context()


def _view(name: str, array: Any) -> _core.View:
    """Once the work that is pending on it is done."""
    context = _context_of(array)
    loans = Loans(context)
    view = loans.view(name, array)
    _core.synchronize(view.device, loans.stream, context._core)
    return view


@checked
def load_png(path: Path, dtype: Any = None, *, grey: bool = False) -> NDArray[Any]:
    """Reads a PNG file as an array of shape (rows, columns), with a last axis of channels unless it is grey.

    Without a `dtype` it has the file's own levels, as uint8 or uint16. Floats run from 0 to 1. With `grey`,
    colours become one level.
    """
    pixels = _core.load_png(os.fspath(path))
    field = Field(
        "picture", pixels.type if dtype is None else dtype, 2, components=() if grey else pixels.shape[2:]
    )
    return as_numpy(_core.pixels_for(field._core, pixels))


@checked
def save_png(path: Path, pixels: Any, bits: int = 8) -> None:
    """Writes a PNG file. It keeps uint8 and uint16 as they are, and scales floats from 0 to 1 to `bits`."""
    _core.save_png(os.fspath(path), _view("pixels", pixels), bits, _context_of(pixels)._core)


@checked
def save_plot(
    path: Path, values: Any, colormap: str = "heat", range: tuple[float, float] | None = None, zoom: int = 0
) -> None:
    """Draws a 2D array as a PNG file, with row 0 at the top.

    The colour maps are "heat", "diverging" and "grey", and NaN is green. `range` gives the values at the
    map's ends, and `zoom` the pixels along each side of a cell.
    """
    _core.save_plot(
        os.fspath(path), _view("values", values), colormap, range, zoom, _context_of(values)._core
    )


@checked
def save_vtk(path: Path, arrays: Mapping[str, Any], spacing: Sequence[float] = (), rank: int = 0) -> None:
    """Writes named arrays to a `.vti` file for ParaView. The last spatial axis is x.

    The axes after the first `rank` are components. By default `rank` is the number of spacings, or else the
    least number of axes among the arrays.
    """
    views = [(name, _view(name, array)) for name, array in arrays.items()]
    rank = rank or len(spacing) or min((len(view.shape) for _, view in views), default=0)
    _core.save_vtk(
        os.fspath(path), views, rank, spacing, _context_of(next(iter(arrays.values()), None))._core
    )
