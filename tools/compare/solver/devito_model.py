"""A solver's arrays as Devito's functions, on a grid of unit spacing."""

from typing import Any

import devito

from .definition import Arrays, Solver


class Model:
    def __init__(self, solver: Solver, start: Arrays, halo: int) -> None:
        self.solver, self.start, self.halo = solver, start, halo
        self.functions: dict[str, Any] = {}
        shape = tuple(side - 2 * halo for side in solver.shape)
        self.grid = devito.Grid(shape, extent=tuple(side - 1 for side in shape), dtype=solver.dtype.type)

    def _add(self, kind: Any, name: str, order: int, **options: Any) -> Any:
        function = kind(name=f"{name}_", grid=self.grid, space_order=(order, self.halo, self.halo), **options)
        function.data_with_halo[:] = self.start.get(name, 0)
        self.functions[name] = function
        return function

    def unknown(self, name: str, order: int, staggered: Any = None) -> Any:
        time_order = 2 if name in self.solver.older else 1
        return self._add(devito.TimeFunction, name, order, time_order=time_order, staggered=staggered)

    def function(self, name: str, order: int) -> Any:
        return self._add(devito.Function, name, order)

    def coefficients(self, names: str) -> list[Any]:
        """As plain accesses, which Devito does not average onto a staggered grid."""
        return [self.function(name, 0).indexify() for name in names.split()]

    def region(self, low: int, high: int | None = None) -> Any:
        """The subdomain that leaves out these layers of the array, at the ends of every axis."""
        high = low if high is None else high
        margins = ("middle", low - self.halo, high - self.halo)
        members = {"name": f"rim{low}_{high}", "define": lambda _, axes: dict.fromkeys(axes, margins)}
        return type("Region", (devito.SubDomain,), members)(grid=self.grid)
