from __future__ import annotations

import threading
from collections.abc import Sequence
from typing import Any

from . import _core
from ._context import Context, default_context
from ._errors import ArgumentError
from ._functions import weights_of
from ._lending import Loans
from ._options import Math, Options, Schedule, schedule_text
from ._program import Program
from ._results import device_of, empty_like, handed_back, target_for
from ._types import DTYPES, Dims, dims, type_name


class Stencil:
    """The linear operator y[i] = sum of weights[q] * x[i + q - center], on f32 or f64 arrays.

    Axes of x before those of the weights are batch axes. It runs where x is, unless `target` is given.
    `mode` is "constant", "wrap", "reflect", "symmetric", "edge" or "zero_outside": one, or one for each axis.
    With `separable`, `weights` is one 1D table for each axis.
    With `runtime_weights`, `set_weights` compiles nothing.
    """

    def __init__(
        self,
        weights: Any,
        center: Dims | None = None,
        mode: str | Sequence[str] = "constant",
        *,
        separable: bool = False,
        convolve: bool = False,
        runtime_weights: bool = False,
        target: str = "",
        math: Math = "reproducible",
        schedule: Schedule = "",
        threads: int = 0,
        context: Context | None = None,
    ) -> None:
        modes = [mode] if isinstance(mode, str) else list(mode)
        self._form = (separable, dims(center, "'center'"), modes, convolve, runtime_weights)
        self._options = Options(
            target, math, schedule_text(schedule), threads, True, context or default_context()
        )
        self._start(weights)

    def _start(self, weights: Any) -> None:
        self._lock = threading.Lock()
        self._cores: dict[str, _core.Stencil] = {}
        self._weights, self._tables = self._read(weights)
        self._core_for(self._options.target or "cpu")

    def _read(self, weights: Any) -> tuple[Any, list[_core.Weights]]:
        """A copy that can be pickled, and the runtime's form."""

        def plain(table: Any) -> Any:
            if hasattr(table, "tolist"):
                return table.tolist()
            return [plain(row) for row in table] if isinstance(table, list | tuple) else table

        own = plain(weights)
        return own, [weights_of(table) for table in (own if self._form[0] else [own])]

    def _core_for(self, target: str) -> _core.Stencil:
        if target not in self._cores:
            self._cores[target] = _core.Stencil(
                self._tables, *self._form, self._options._replace(target=target).core()
            )
        return self._cores[target]

    def _apply(self, x: Any, out: Any, adjoint: bool, stream: Any, block: Dims, grid: Dims) -> Any:
        context = self._options.context
        loans = Loans(context, device_of(x), stream, [out, x])
        source = loans.view("x", x)
        result = empty_like(x, DTYPES[source.type], context) if out is None else out
        launch = _core.Launch(loans.stream, dims(block, "'block'"), dims(grid, "'grid'"))
        with self._lock:
            core = self._core_for(self._options.target or target_for(x))
        core.apply(source, loans.view("out", result), adjoint, launch)
        loans.finish()
        return handed_back(result, x) if out is None else out

    def __call__(
        self, x: Any, out: Any = None, *, stream: Any = None, block: Dims = (), grid: Dims = ()
    ) -> Any:
        """The result is `out`, which must not overlap x, or a new array of x's kind."""
        return self._apply(x, out, False, stream, block, grid)

    def adjoint(
        self, y: Any, out: Any = None, *, stream: Any = None, block: Dims = (), grid: Dims = ()
    ) -> Any:
        """The transpose of the operator, applied to y."""
        return self._apply(y, out, True, stream, block, grid)

    def set_weights(self, weights: Any) -> None:
        """Gives run-time weights new values, in tables of the same shapes."""
        own, tables = self._read(weights)
        if not self._form[-1]:
            raise ArgumentError(
                "these weights are part of the code; make the Stencil with runtime_weights=True"
            )
        with self._lock:
            for core in self._cores.values():
                core.set_weights(tables)
            self._weights, self._tables = own, tables

    def program(self, dtype: Any = "f64", rank: int | None = None) -> Program:
        """What it runs on arrays of this type and rank. The fields are x and y."""
        core = next(iter(self._cores.values()))
        return Program(core.program(type_name(dtype), rank or core.rank()))

    def __getstate__(self) -> tuple[Any, ...]:
        return self._form, self._options, self._weights

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        self._form, self._options, weights = state
        self._start(weights)
