"""Neighbours among particles."""

from __future__ import annotations

import numbers
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from .. import _core
from .._checks import checked
from .._display import counted
from .._errors import ArgumentError
from .._language.expr import Expr, ExprLike, as_expr
from .._memory.array import Table
from .._memory.context import Context, default_context
from .._memory.lending import Loans, library_of, number_of
from .._memory.results import converted, device_of, target_for
from .._runtime.options import Options
from ..arrays import take
from .locks import fork_safe_lock


class Pair(NamedTuple):
    """The expressions that a sum knows of a particle and its neighbour, as `NeighborSearch.pair` has them.

    Other values come from fields, as in `mass.at(pair.j)`.
    """

    i: Expr
    """The index of the destination."""
    j: Expr
    """The index of its neighbour among the sources."""
    r: Expr
    """The distance between them."""
    r2: Expr
    """The square of that distance."""
    hi: Expr
    """The smoothing length of i."""
    hj: Expr
    """The smoothing length of j."""
    d: tuple[Expr, ...]
    """For each axis, the position of i less that of j, or of its nearest periodic image."""


class NeighborLists(NamedTuple):
    """All particles' neighbours. Destination i has the sources `indices[offsets[i]:offsets[i + 1]]`."""

    offsets: Any
    """Where each destination's list starts, and then where the last one ends."""
    indices: Any
    """The sources of all the lists, one list after another."""


def _first_array(positions: Any) -> Any:
    return positions[0] if isinstance(positions, list | tuple) and positions else positions


def _periods(periodic: Any) -> list[tuple[float, float] | None]:
    def ends(entry: Any) -> tuple[float, float]:
        low, high = (0, entry) if np.ndim(entry) == 0 else entry
        return float(number_of("periodic", low)), float(number_of("periodic", high))

    try:
        return [None if entry is None else ends(entry) for entry in (() if periodic is None else periodic)]
    except (TypeError, ValueError):
        raise ArgumentError(
            f"'periodic' takes a length, a pair of ends or None for each axis, not {periodic!r}"
        ) from None


@checked
class NeighborSearch:
    """Finds the neighbours of particles, and adds up terms over them.

    Source j is a neighbour of destination i if their distance is below `radius_scale * max(hi, hj)`.
    Positions are an array of shape (n,) or (n, dimensions), or a tuple with an array for each axis. The
    smoothing length `h` is an array of the same type, or a number.

    `destinations` is another pair of positions and h. By default the sources are the destinations too.
    `periodic` has a length, a pair of ends or None for each axis. It runs where the positions are.
    """

    def __init__(
        self,
        positions: Any,
        h: Any,
        destinations: tuple[Any, Any] | None = None,
        *,
        radius_scale: float = 2,
        periodic: Sequence[float | tuple[float, float] | None] | None = None,
        target: str = "",
        threads: int = 0,
        check_indices: bool = True,
        context: Context | None = None,
    ) -> None:
        self._context = context or default_context()
        self._lock = fork_safe_lock()
        schedule = "" if check_indices else "check_indices=off"
        options = Options(
            target or target_for(_first_array(positions)), "exact", schedule, threads, False, self._context
        )
        loans, sets = self._borrow(positions, h, destinations)
        scale = float(number_of("radius_scale", radius_scale))
        self._core = _core.NeighborSearch(sets, scale, _periods(periodic), options.core(), loans.stream)
        named, steps = self._core.pair()
        i, j, r, r2, hi, hj = (Expr(each) for each in named)
        self.pair = Pair(i, j, r, r2, hi, hj, tuple(Expr(each) for each in steps))

    def __repr__(self) -> str:
        return f"<stencilc.NeighborSearch of {len(self._model)} particles in {len(self.pair.d)}D>"

    def _borrow(self, positions: Any, h: Any, destinations: Any) -> tuple[Loans, list[Any]]:
        if destinations is not None and not (
            isinstance(destinations, list | tuple) and len(destinations) == 2
        ):
            raise ArgumentError("'destinations' takes a pair: their positions and their h")
        first = _first_array(positions)
        loans = Loans(self._context, device_of(first), None, [first])

        def lent(places: Any, lengths: Any) -> Any:
            several = isinstance(places, list | tuple)
            return (
                [loans.view("positions", each) for each in places]
                if several
                else loans.view("positions", places),
                float(lengths) if isinstance(lengths, numbers.Real) else loans.view("h", lengths),
            )

        sets = [lent(positions, h), *([] if destinations is None else [lent(*destinations)])]
        # Results are of its library, and go on that library's stream.
        self._model = first
        return loans, sets

    def _loans(self) -> Loans:
        return Loans(self._context, device_of(self._model), None, [self._model])

    def _result(self, view: _core.View) -> Any:
        return converted(view, library_of(self._model), self._context)

    def update(self, positions: Any, h: Any, destinations: tuple[Any, Any] | None = None) -> None:
        """Takes any number of new particles in its own memory. If they are refused, the old ones stay."""
        with self._lock:
            model = self._model
            try:
                loans, sets = self._borrow(positions, h, destinations)
                self._core.update(sets, loans.stream)
            except ArgumentError:
                self._model = model
                raise

    def pairs(self) -> int:
        """Returns the length of all the neighbour lists together."""
        with self._lock:
            return self._core.pairs(self._loans().stream)

    def lists(self, out: tuple[Any, Any] | None = None) -> NeighborLists:
        """Returns the neighbour lists, as i64 offsets and i32 indices. Each follows `source_order`.

        `out` is such a pair from an earlier call, whose indices may be longer than is needed.
        """
        with self._lock:
            loans = self._loans()
            if out is None:
                return NeighborLists(*map(self._result, self._core.lists(loans.stream)))
            if not isinstance(out, list | tuple) or len(out) != 2:
                raise ArgumentError("'out' takes a pair: the offsets and the indices")
            offsets, indices = out
            self._core.lists_into(
                loans.output("offsets", offsets), loans.output("indices", indices), loans.stream
            )
            loans.finish()
            return NeighborLists(offsets, indices[: self.pairs()])

    def _order(self, of_sources: bool) -> Any:
        with self._lock:
            return self._result(self._core.order(of_sources, self._context._core))

    def source_order(self) -> Any:
        """Returns the permutation that sorts the sources by cell."""
        return self._order(True)

    def destination_order(self) -> Any:
        """Returns the permutation that sorts the destinations by cell."""
        return self._order(False)

    def reorder(self, *arrays: Any, destinations: bool = False) -> tuple[Any, ...]:
        """Returns copies of the arrays sorted by cell, which makes sums faster.

        Update the search with the sorted positions afterwards.
        """
        order = self._order(not destinations)
        for number, array in enumerate(arrays):
            if (shape := tuple(self._loans().view("arrays", array).shape))[:1] != tuple(order.shape):
                raise ArgumentError(f"array {number} has shape {shape}, but there are {len(order)} particles")
        return tuple(take(array, order, context=self._context) for array in arrays)

    def sum(self, terms: ExprLike | Sequence[ExprLike]) -> NeighborSum:
        """Compiles the sum over each destination's neighbours of a term, or of each of several."""
        several = isinstance(terms, list | tuple)
        own = terms if isinstance(terms, list | tuple) else [terms]
        return NeighborSum(self, self._core.sum([as_expr(term)._core for term in own]), len(own), several)


@checked
class NeighborSum:
    """A compiled sum over neighbours, which `NeighborSearch.sum` returns.

    It stores no list, and follows the search's updates.
    """

    def __init__(self, search: NeighborSearch, core: _core.NeighborSum, count: int, several: bool) -> None:
        self._search, self._core, self._count, self._several = search, core, count, several

    def __repr__(self) -> str:
        return f"<stencilc.NeighborSum of {counted(self._count, 'term')} over {self._search!r}>"

    def __call__(
        self, arguments: Mapping[str, Any] | None = None, /, *, out: Any = None, **named: Any
    ) -> Any:
        """Takes the terms' fields and parameters by name. Returns an array for a term, or a tuple of them.

        `out` is the same; for several terms it may also be one array with a column for each.
        """
        search = self._search
        with search._lock:
            loans = search._loans()
            given = [
                (name, value._core if isinstance(value, Table) else _value(loans, name, value), ())
                for name, value in {**(arguments or {}), **named}.items()
            ]
            if out is None:
                results = tuple(map(search._result, self._core.run(given, loans.stream)))
                loans.finish()
                return results if self._several else results[0]
            if not self._several:
                parts = [out]
            elif isinstance(out, list | tuple):
                parts = list(out)
            elif len(shape := loans.view("out", out).shape) == 2:
                parts = [out[:, column] for column in range(shape[1])]
            else:
                raise ArgumentError(f"'out' takes {self._count} arrays, or one with as many columns")
            self._core.run_into([loans.output("out", part) for part in parts], given, loans.stream)
            loans.finish()
            return out


def _value(loans: Loans, name: str, value: Any) -> Any:
    if isinstance(value, list | tuple):
        value = np.asarray(value)
    return (
        number_of(name, value)
        if isinstance(value, numbers.Number) or getattr(value, "shape", None) == ()
        else loans.view(name, value)
    )
