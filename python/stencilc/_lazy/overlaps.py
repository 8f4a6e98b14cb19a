"""Maps a filter over a Dask array, with overlaps that its caller works out.

A `Patch` finds its own from a program. A filter may run several programs, or the interpreter.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from .windows import Corner, Ranges, map_windows


class Overlap(NamedTuple):
    """How many cells a window needs on each side of its chunk, along one axis."""

    before: int = 0
    after: int = 0
    wraps: bool = False

    @staticmethod
    def under(mode: str, before: int, after: int) -> Overlap:
        """For reads that reach so far, under a border mode."""
        if mode in ("reflect", "symmetric"):
            # A read past one end lands as far to the other side.
            before = after = max(before, after)
        return Overlap(before, after, mode == "wrap")

    def ranges(self, low: int, high: int, size: int) -> Ranges:
        """A wrapped window is the axis less its middle, so that the true borders stay at its ends."""
        start, stop = low - self.before, high + self.after
        if not self.wraps or (start >= 0 and stop <= size):
            return [(max(start, 0), min(stop, size))]
        if stop - start >= size:
            return [(0, size)]
        return [(0, stop % size), (start % size, size)]


class _Filter(NamedTuple):
    function: Callable[[Any], Any]
    overlaps: Sequence[Overlap]
    shape: tuple[int, ...]

    def spans(self, low: Corner, high: Corner) -> list[Ranges]:
        return list(map(Overlap.ranges, self.overlaps, low, high, self.shape))

    def compute(self, low: Corner, high: Corner, windows: list[Any]) -> tuple[Any, ...]:
        return (self.function(windows[0]),)


def map_filter(x: Any, function: Callable[[Any], Any], overlaps: Sequence[Overlap], name: str) -> Any:
    """`function(x)`, lazily, where that keeps the shape and applies its own border modes."""
    # On an array with no cells, it refuses bad arguments now and tells the result's type.
    meta = function(x._meta)
    own = _Filter(function, overlaps, x.shape)
    return map_windows([x], own.spans, own.compute, [meta], name, x.ndim)[0]
