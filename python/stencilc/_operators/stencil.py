from __future__ import annotations

import copy
import functools
import math
import numbers
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from .. import _core
from .._checks import checked, shown
from .._display import code_html, titled
from .._errors import ArgumentError
from .._language.functions import weights_of
from .._language.program import Program
from .._language.statements import Constant, Robin
from .._lazy.overlaps import Overlap, map_filter
from .._lazy.tasks import refuse_lazy, task_name
from .._memory.context import Context, default_context
from .._memory.labels import check_dimensions, is_labelled, relabelled, unlabelled
from .._memory.lending import Loans, is_lazy, number_of, refuse_masked
from .._memory.results import device_of, empty_like, handed_back, target_for
from .._runtime.options import Math, Options, Schedule, schedule_text
from .._types import DTYPES, Dims, dims, type_name
from .locks import fork_safe_lock


def _shape(table: Any) -> tuple[int, ...]:
    if isinstance(table, Sequence) and not isinstance(table, str):
        return (len(table), *_shape(table[0]))
    return tuple(getattr(table, "shape", ()))


def _all_numbers(table: Any) -> bool:
    if isinstance(table, Sequence) and not isinstance(table, str):
        return all(map(_all_numbers, table))
    return isinstance(table, numbers.Number) or getattr(table, "is_number", None) is True


def _is_list_of_arrays(weights: Any) -> bool:
    return isinstance(weights, list | tuple) and any(getattr(row, "ndim", 0) == 1 for row in weights)


def _border(mode: Any) -> tuple[str, float]:
    """The mode's name, and the value outside the array."""
    if isinstance(mode, str):
        return mode, 0
    if type(mode) is not Constant:
        raise ArgumentError(
            f"a Stencil's 'mode' takes a name or Constant(value), not {shown(mode)}; for other borders, "
            "compile a program with boundary and correlate"
        )
    return "constant", float(number_of("Constant(value)", mode.value))


def _overlap(mode: str, before: int, after: int, adjoint: bool) -> Overlap:
    """Along an axis where the weights reach so far."""
    if not adjoint or before == after == 0:
        return Overlap.under(mode, before, after)
    if mode in ("constant", "wrap"):
        return Overlap.under(mode, after, before)
    # A window's cut end acts as a border too. "zero_outside" masks cells there that the chunk must not read,
    # and the other modes fold their pad into cells there: "reflect", which skips the end cell, one further.
    reach = before + after if mode == "zero_outside" else max(before, after) + (mode == "reflect")
    return Overlap(reach, reach)


def _transposed(view: _core.View, order: list[int] | None) -> _core.View:
    if order is None or len(order) != len(view.shape):
        return view
    shape, strides = ([own[axis] for axis in order] for own in (view.shape, view.strides))
    return _core.View(view.address, view.type, shape, strides, view.device, view.writable, view)


class Adjoint:
    """The adjoint of a Stencil as an operator of its own, which `Stencil.T` gives."""

    def __init__(self, stencil: Stencil) -> None:
        self.T, self.apply, self.adjoint = stencil, stencil.adjoint, stencil.apply

    def __call__(self, y: Any, out: Any = None, **options: Any) -> Any:
        return self.apply(y, out, **options)

    def __repr__(self) -> str:
        return f"{self.T!r}.T"


@checked
class Stencil:
    """The linear operator `y[i] = sum of weights[q] * x[i + q - center]`. Call it on an array x.

    The weights lie along `axes`, which are numbers or a DataArray's names, and by default the last ones. The
    other axes are batch axes. Integers give floats. It runs where x is, unless `target` is given, and a Dask
    array gives a lazy result.

    `mode` says what lies outside the array: "constant" for 0, `Constant(value)`, "wrap", "reflect",
    "symmetric", "edge" or "zero_outside". Give one mode, or one for each axis. With a constant other than 0
    there is no adjoint.

    With `separable`, `weights` has one 1D table for each axis. For a list of 1D arrays it must be given as
    True or False. `convolve` flips the weights. With `runtime_weights`, `set_weights` changes them without
    compiling.
    """

    def __init__(
        self,
        weights: Any,
        center: Dims | None = None,
        mode: str | Constant | Sequence[str | Constant] = "constant",
        *,
        axes: Sequence[int | str] | None = None,
        separable: bool | None = None,
        convolve: bool = False,
        runtime_weights: bool = False,
        target: str = "",
        math: Math = "reproducible",
        schedule: Schedule = "",
        threads: int = 0,
        context: Context | None = None,
    ) -> None:
        borders = [
            _border(each)
            for each in (
                mode
                if isinstance(mode, Iterable) and not isinstance(mode, str | Constant | Robin)
                else [mode]
            )
        ]
        modes, constants = [name for name, _ in borders], [value for _, value in borders]
        if separable is None and _is_list_of_arrays(weights):
            raise ArgumentError(
                "'weights' is a list of 1D arrays; say separable=True if they are one for each axis, "
                "as in Pyxu, or separable=False if they are the rows of a table"
            )
        self._form = (bool(separable), dims(center, "'center'"), modes, constants, convolve, runtime_weights)
        self._axes = None if axes is None else tuple([axes] if isinstance(axes, int | str) else axes)
        self._options = Options(
            target, math, schedule_text(schedule), threads, True, context or default_context()
        )
        self._start(weights)

    def _start(self, weights: Any) -> None:
        self._lock = fork_safe_lock()
        self._cores: dict[str, _core.Stencil] = {}
        self._weights, self._tables = self._read(weights)
        self._core_for(self._options.target or "cpu")

    def _read(self, weights: Any) -> tuple[Any, list[_core.Weights]]:
        """A copy that can be pickled, and the runtime's form."""

        def plain(table: Any) -> Any:
            refuse_lazy("weights", table)
            refuse_masked("weights", table)
            if hasattr(table, "to_host"):
                table = table.to_host()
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

    def _overlaps(self, rank: int, adjoint: bool) -> list[Overlap]:
        _, center, modes, _, convolve, _ = self._form
        shape = self._shape()
        overlaps = [Overlap()] * (rank - len(shape))
        for axis, size in enumerate(shape):
            before = center[axis] if center else size // 2
            before = size - 1 - before if convolve else before
            overlaps.append(_overlap(modes[axis % len(modes)], before, size - 1 - before, adjoint))
        return overlaps

    def _order(self, x: Any) -> list[int] | None:
        """The axes of x, with those of the weights last."""
        if self._axes is None:
            return None
        rank, count = len(x.shape), next(iter(self._cores.values())).rank()
        known = {number: number % rank for number in range(-rank, rank)}
        known |= {name: number for number, name in enumerate(x.dims)} if is_labelled(x) else {}
        own = [known[axis] for axis in self._axes if axis in known]
        if not len(set(own)) == len(self._axes) == count:
            kind = f"the dimensions {x.dims}" if is_labelled(x) else f"{rank} axes"
            raise ArgumentError(
                f"'axes' is {self._axes}, but must be {count} different ones of an array with {kind}"
            )
        return [axis for axis in range(rank) if axis not in own] + own

    def _lazily(
        self, x: Any, order: list[int] | None, adjoint: bool, block: tuple[int, ...], grid: tuple[int, ...]
    ) -> Any:
        # An expression cannot be pickled, and an index in it would count from the window's corner.
        if not _all_numbers(self._weights):
            raise ArgumentError("with a Dask array, 'weights' takes numbers, not expressions")
        # The result keeps the weights of now, whatever `set_weights` does before it is computed.
        own = copy.copy(self) if self._form[-1] else self
        function = functools.partial(own._eagerly, None, order, adjoint, None, block, grid)
        settings = (own._form, order, own._options._asdict() | {"context": None}, adjoint, block, grid)
        name = task_name("stencil", repr(settings), own._weights)
        overlaps = own._overlaps(x.ndim, adjoint)
        return map_filter(x, function, [overlaps[i] for i in np.argsort(order)] if order else overlaps, name)

    def _eagerly(
        self, out: Any, order: list[int] | None, adjoint: bool, stream: Any, block: Dims, grid: Dims, x: Any
    ) -> Any:
        context = self._options.context
        loans = Loans(context, device_of(x), stream, [out, x])
        source = loans.view("x", x)
        result = (
            empty_like(x, DTYPES[_core.Stencil.result_type(source.type)], context) if out is None else out
        )
        launch = _core.Launch(loans.stream, dims(block, "'block'"), dims(grid, "'grid'"))
        with self._lock:
            core = self._core_for(self._options.target or target_for(x))
        core.apply(
            _transposed(source, order), _transposed(loans.output("out", result), order), adjoint, launch
        )
        loans.finish()
        return handed_back(result, x) if out is None else out

    def _apply(self, x: Any, out: Any, adjoint: bool, stream: Any, block: Dims, grid: Dims) -> Any:
        refuse_lazy("out", out)
        check_dimensions({"x": x, "out": out})
        order, data = self._order(x), unlabelled(x)
        if not is_lazy(data):
            result = self._eagerly(unlabelled(out), order, adjoint, stream, block, grid, data)
            return relabelled(result, x) if out is None else out
        for name, value in (("out", out), ("stream", stream)):
            if value is not None:
                raise ArgumentError(f"a Dask array gives a lazy result, and takes no '{name}'")
        return relabelled(self._lazily(data, order, adjoint, dims(block, "'block'"), dims(grid, "'grid'")), x)

    def __call__(
        self, x: Any, out: Any = None, *, stream: Any = None, block: Dims = (), grid: Dims = ()
    ) -> Any:
        """Applies the operator to x, and returns a new array of x's kind, or else `out`.

        `out` must not overlap x.
        """
        return self._apply(x, out, False, stream, block, grid)

    def adjoint(
        self, y: Any, out: Any = None, *, stream: Any = None, block: Dims = (), grid: Dims = ()
    ) -> Any:
        """Applies the conjugate transpose of the operator to y."""
        return self._apply(y, out, True, stream, block, grid)

    apply = __call__

    @property
    def T(self) -> Adjoint:
        """The adjoint as an operator of its own, as in Pyxu. It follows `set_weights`."""
        return Adjoint(self)

    def as_linear_operator(self, shape: Dims, dtype: Any = "f64") -> Any:
        """Returns a SciPy `LinearOperator` on arrays of this shape, which it takes flattened in C order."""
        from scipy.sparse.linalg import LinearOperator

        grid, own = dims(shape, "'shape'"), DTYPES[_core.Stencil.result_type(type_name(dtype))]

        def flat(function: Any, vector: Any) -> Any:
            return function(np.asarray(vector, np.result_type(own, vector)).reshape(grid)).ravel()

        self(np.empty([0] * len(grid), own))  # Refuses a rank that does not suit the weights.
        forward, backward = (functools.partial(flat, function) for function in (self, self.adjoint))
        return LinearOperator((math.prod(grid),) * 2, forward, backward, dtype=own)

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
        """Returns the program that it runs on arrays of this type and rank. The fields are x and y."""
        core = next(iter(self._cores.values()))
        return Program(core.program(type_name(dtype), rank or core.rank()))

    def _shape(self) -> tuple[int, ...]:
        return tuple(map(len, self._weights)) if self._form[0] else _shape(self._weights)

    def __repr__(self) -> str:
        separable, center, modes, constants, convolve, runtime_weights = self._form
        borders = [
            f"Constant({value:g})" if value else mode for mode, value in zip(modes, constants, strict=True)
        ]
        parts = [f"{'separable ' * separable}weights of shape {self._shape()}", f"mode {', '.join(borders)}"]
        parts += [f"center {center}"] * bool(center) + [f"axes {self._axes}"] * (self._axes is not None)
        parts += ["flipped"] * convolve + ["given at run time"] * runtime_weights
        return f"<stencilc.Stencil: {'; '.join(parts)}>"

    def _repr_html_(self) -> str:
        tables = self._weights if self._form[0] else [self._weights]
        weights = "\n".join(np.array2string(np.array(table), max_line_width=100) for table in tables)
        return titled(repr(self)[len("<stencilc.") : -1], [code_html(weights)])

    def __getstate__(self) -> tuple[Any, ...]:
        return self._form, self._axes, self._options, self._weights

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        self._form, self._axes, self._options, weights = state
        self._start(weights)
