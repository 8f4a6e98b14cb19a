"""What a filter does, in plain values that the bindings read and that Dask can send to its workers.

These mirror `stencilc/filters.hpp`.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from ..._lazy.overlaps import Overlap

CORRELATE, CORRELATE_LINE, MEAN, MINIMUM, MAXIMUM, RANK = range(6)
ASSIGN, ADD, SUBTRACT, SUBTRACT_FROM, SQUARE, ADD_SQUARE = range(6)
# In the order of `BorderMode`.
BORDERS = ("none", "constant", "wrap", "reflect", "symmetric", "edge")


class Window(NamedTuple):
    shape: Sequence[int]
    axes: Sequence[int]
    center: Sequence[int]
    footprint: bytes = b""

    def mirrored(self) -> Window:
        center = [size - 1 - own for size, own in zip(self.shape, self.center, strict=True)]
        return Window(self.shape, self.axes, center, self.footprint[::-1])


class Step(NamedTuple):
    operation: int
    window: Window
    modes: Sequence[int]
    weights: bytes = b""
    rank: int = 0


class Term(NamedTuple):
    steps: Sequence[Step]
    merge: int = ASSIGN
    root: bool = False


def overlaps(terms: Sequence[Term], rank: int) -> list[Overlap]:
    """What a chunk needs of its neighbours."""
    found = [Overlap()] * rank
    for term in terms:
        own = [Overlap()] * rank
        for operation, window, modes, _, _ in term.steps:
            for size, axis, center, mode in zip(window.shape, window.axes, window.center, modes, strict=True):
                reach = Overlap.under(BORDERS[mode], center, size - 1 - center)
                # The order in which a mean adds depends on where its window starts.
                own[axis] = own[axis].then(reach._replace(period=size) if operation == MEAN else reach)
        found = list(map(Overlap.beside, found, own))
    return found
