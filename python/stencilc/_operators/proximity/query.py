"""What eager and lazy searches share: the question, its engine and its outputs."""

from __future__ import annotations

from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ... import _core
from ..._memory.lending import Loans
from ..._memory.results import target_for
from ..._runtime.options import Options

OUTPUTS = {"distance": "f4", "allocation": "f4", "direction": "f4", "place": "i8"}


@lru_cache(maxsize=32)
def _engine(options: Options) -> _core.Proximity:
    return _core.Proximity(options.core())


class Query(NamedTuple):
    """All but the raster. It can be pickled, for Dask's workers."""

    x: NDArray[np.float64]
    y: NDArray[np.float64]
    target_values: tuple[int | float, ...]
    max_distance: float
    metric: str
    chunk: tuple[int, ...]
    options: Options

    def engine(self, pixels: Any) -> _core.Proximity:
        return _engine(self.options._replace(target=self.options.target or target_for(pixels)))

    def core(self, stream: int = 0) -> _core.ProximityOptions:
        view = Loans(self.options.context).view
        return _core.ProximityOptions(
            view("x", self.x),
            view("y", self.y),
            self.target_values,
            self.max_distance,
            self.metric,
            self.chunk,
            stream,
        )


def output_views(loans: Loans, outputs: dict[str, Any]) -> list[_core.View | None]:
    return [loans.output("out", outputs[name]) if name in outputs else None for name in OUTPUTS]
