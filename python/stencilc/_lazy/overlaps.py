"""Maps a filter over a Dask array, with overlaps that its caller works out.

A `Patch` finds its own from a program. A filter may run several programs, or the interpreter.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from .windows import Corner, Ranges, map_windows


class Overlap(NamedTuple):
    """How many cells a window needs on each side of its chunk, along one axis."""

    before: int = 0
    after: int = 0
    wraps: bool = False
    period: int = 1
    """A cell's place in the window must equal its place on the axis, modulo this."""

    @staticmethod
    def under(mode: str, before: int, after: int) -> Overlap:
        """For reads that reach so far, under a border mode."""
        if mode in ("reflect", "symmetric"):
            # A read past one end lands as far to the other side.
            before = after = max(before, after)
        return Overlap(before, after, mode == "wrap")

    def then(self, other: Overlap) -> Overlap:
        """For a second filter, which reads the first one's results."""
        return self.beside(other)._replace(before=self.before + other.before, after=self.after + other.after)

    def beside(self, other: Overlap) -> Overlap:
        """For two filters of one input."""
        before, after = max(self.before, other.before), max(self.after, other.after)
        return Overlap(before, after, self.wraps or other.wraps, math.lcm(self.period, other.period))

    def ranges(self, low: int, high: int, size: int) -> Ranges:
        """A wrapped window is the axis less its middle, so that the true borders stay at its ends."""
        start, stop = low - self.before, high + self.after
        if not self.wraps or (start >= 0 and stop <= size):
            return [(max(start, 0) // self.period * self.period, min(stop, size))]
        cut = (size - (stop - start)) // self.period * self.period
        return [(0, stop % size), (stop % size + cut, size)] if cut > 0 else [(0, size)]


class _Filter(NamedTuple):
    function: Callable[..., Any]
    overlaps: Sequence[Overlap]
    shape: tuple[int, ...]

    def spans(self, low: Corner, high: Corner) -> list[Ranges]:
        return list(map(Overlap.ranges, self.overlaps, low, high, self.shape))

    def compute(self, low: Corner, high: Corner, windows: list[Any]) -> tuple[Any, ...]:
        return (self.function(*windows),)


def map_filter(
    x: Any, function: Callable[..., Any], overlaps: Sequence[Overlap], name: str, others: Sequence[Any] = ()
) -> Any:
    """`function(x, *others)`, lazily, where that keeps the shape and applies its own border modes."""
    arrays = [x, *others]
    # On arrays with no cells, it refuses bad arguments now and tells the result's type.
    meta = function(*(array._meta for array in arrays))
    own = _Filter(function, overlaps, x.shape)
    return map_windows(arrays, own.spans, own.compute, [meta], name, x.ndim)[0]
