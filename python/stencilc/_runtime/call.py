"""Turns the arguments of a call into those of the runtime."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Mapping
from typing import Any, TypeAlias, TypeVar

import numpy as np

from .. import _core
from .._checks import shown
from .._errors import ArgumentError
from .._memory.array import Table
from .._memory.labels import Dimensions, check_order, dimensions_of, unlabelled
from .._memory.lending import HOST, Loans, library_of, scalar_of
from .._types import Dims, dims
from .compiled import Compiled
from .parts import Decomposition, checked_parts

T = TypeVar("T")
_Named: TypeAlias = tuple[str, _core.View | _core.Table | int | float | complex, tuple[int, ...]]


def tensors_of(kernel: Compiled, arrays: Mapping[str, Any]) -> _core.Tensors:
    return _core.Tensors(
        [
            (name, value, kernel.program.writes(name))
            for name, value in arrays.items()
            if library_of(value) == "torch"
        ]
    )


def check_labels(kernel: Compiled, dimensions: Mapping[str, Dimensions]) -> None:
    """DataArrays must agree on their order, and a profile's dimensions must be those that it runs along."""
    check_order(dimensions)
    if len(dimensions) < 2:
        return
    fields = {field.name: field for field in kernel.program._core.fields()}
    ranks = {field.rank for field in fields.values() if not field.along}

    def has_on_axis(name: str, dim: Hashable, axis: int) -> bool:
        rank, place = fields[name].rank, list(dimensions[name]).index(dim)
        if axis in (place, place - rank):
            return True
        # A movie has the grid's axes after that of its rows.
        return axis == place - 1 and rank - 1 in ranks and name not in kernel.inputs

    grids = [name for name in dimensions if name in fields and not fields[name].along]
    for name, own in dimensions.items():
        for dim, axis in zip(own, fields[name].along if name in fields else (), strict=False):
            sharing = [other for other in grids if dim in dimensions[other]]
            if sharing and not any(has_on_axis(other, dim, axis) for other in sharing):
                raise ArgumentError(
                    f"the profile '{name}' runs along axis {axis}, but has the dimension {dim!r}, and "
                    f"'{sharing[0]}' has {tuple(dimensions[sharing[0]])}; transpose that, or change 'along'"
                )


class Call:
    """A call's arguments, as the runtime takes them."""

    def __init__(
        self,
        kernel: Compiled,
        named: dict[str, Any],
        stream: Any = None,
        block: Dims | None = None,
        grid: Dims | None = None,
        origins: Mapping[str, Dims] | None = None,
        parts: Decomposition | None = None,
    ) -> None:
        self.kernel = kernel
        self.dimensions = dimensions_of(named)
        check_labels(kernel, self.dimensions)
        named = {name: unlabelled(value) for name, value in named.items()}
        origins = {} if origins is None else origins
        if not isinstance(origins, Mapping):
            raise ArgumentError(f"'origins' takes a dictionary of coordinates by field, not {shown(origins)}")
        if unknown := [name for name in origins if name not in kernel.fields]:
            raise ArgumentError(f"'origins' names '{unknown[0]}', which is not a field")
        if kernel.device == HOST and stream is not None:
            raise ArgumentError("'stream' is for the cuda target")
        # Results go on the stream of whoever gets them.
        leaders = [named[name] for name in kernel.fields if name in named] if kernel.device != HOST else []
        self.loans = Loans(kernel.options.context, kernel.device, stream, leaders)
        self.named = [
            as_argument(kernel, self.loans, name, value, origins.get(name)) for name, value in named.items()
        ]
        self.arrays = {name: value for name, value in named.items() if name in kernel.fields}
        self.tensors = tensors_of(kernel, self.arrays)
        self.launch = _core.Launch(self.loans.stream, dims(block, "'block'"), dims(grid, "'grid'"))
        self.parts = parts
        if parts is not None:
            self.launch.parts = parts._core

    def check_beside(self, role: str, arrays: Mapping[str, Any]) -> None:
        """Further DataArrays must suit the arguments."""
        check_order(
            self.dimensions | {f"{name} ({role})": own for name, own in dimensions_of(arrays).items()}
        )


def together(parts: Any, work: Callable[[], T]) -> T:
    """An exception on one rank must reach the others, wherever it arises."""
    return work() if parts is None else checked_parts(parts).communicator.together(work)


def as_argument(kernel: Compiled, loans: Loans, name: str, value: Any, origin: Dims | None = None) -> _Named:
    place = dims(origin, f"the origin of '{name}'")
    if isinstance(value, Table):
        return name, value._core, place
    if name in kernel.fields:
        return name, loans.in_place(name, value), place
    if name in kernel.tables:
        return name, loans.view(name, np.asarray(value) if isinstance(value, list | tuple) else value), place
    # The runtime refuses an unknown name, and lists those that there are.
    return name, scalar_of(name, value) if name in kernel.names else 0, place
