"""Pictures of footprints, in SVG.

Each cell is a square, with axis 0 going down. With three axes or more, the last two make a panel, and the
planes that look alike share one.
"""

from __future__ import annotations

import itertools
from collections import defaultdict
from collections.abc import Iterable, Sequence
from html import escape
from typing import NamedTuple, TypeAlias

Offset: TypeAlias = tuple[int, ...]
# The offsets that are read, and those that are written.
Pattern: TypeAlias = tuple[frozenset[Offset], frozenset[Offset]]
# The offset of each row or column. None stands for a stretch that is left out.
Axis: TypeAlias = list[int | None]

_READ, _WRITTEN = "#5b9bd5", "#e8590c"
_MOST_PANELS = 12
_LONGEST_GAP = 4
# In pixels: the largest cell, the longest side of a panel, and the room for the labels.
_CELL, _SIDE, _LEFT, _TOP, _BOTTOM = 18, 240, 40, 16, 18


class Footprint(NamedTuple):
    """Where the statements read and write one field."""

    field: str
    pattern: Pattern

    @classmethod
    def of(cls, field: str, reads: Iterable[Sequence[int]], writes: Iterable[Sequence[int]]) -> Footprint:
        return cls(field, (frozenset(map(tuple, reads)), frozenset(map(tuple, writes))))


def _axis(used: Iterable[int]) -> Axis:
    ordered = sorted({0, *used})
    axis: Axis = [ordered[0]]
    for before, after in itertools.pairwise(ordered):
        axis += range(before + 1, after + 1) if after - before <= _LONGEST_GAP else [None, after]
    return axis


def _ranges(numbers: Sequence[int]) -> str:
    """From sorted numbers to text such as "-4..-1, 1..4"."""
    runs = [list(run) for _, run in itertools.groupby(enumerate(numbers), lambda pair: pair[1] - pair[0])]
    return ", ".join(f"{run[0][1]}..{run[-1][1]}" if len(run) > 1 else str(run[0][1]) for run in runs)


def _text(x: float, y: float, anchor: str, text: object) -> str:
    return f'<text x="{x:g}" y="{y:g}" text-anchor="{anchor}">{escape(str(text))}</text>'


def _panel(pattern: Pattern, rows: Axis, columns: Axis, caption: str, has_center: bool) -> str:
    """`pattern` has offsets of two axes."""
    cell = max(min(_CELL, _SIDE // max(len(rows), len(columns))), 2)
    width, height = cell * len(columns), cell * len(rows)
    top = {offset: _TOP + cell * place for place, offset in enumerate(rows)}
    left = {offset: _LEFT + cell * place for place, offset in enumerate(columns)}

    def squares(offsets: Iterable[Offset]) -> str:
        return "".join(f"M{left[j]} {top[i]}h{cell}v{cell}h-{cell}z" for i, j in sorted(offsets))

    def ticks(axis: Axis) -> Iterable[tuple[float, object]]:
        wide = cell < _CELL or any(abs(offset or 0) > 99 for offset in axis)
        for place, offset in enumerate(axis):
            if not wide or offset in (0, None) or place in (0, len(axis) - 1):
                yield cell * (place + 0.5), "…" if offset is None else offset

    dot = f'r="{cell / 4:g}" fill="{_WRITTEN}"'
    lines = [f"M{_LEFT} {_TOP + cell * i}h{width}" for i in range(len(rows) + 1)]
    lines += [f"M{_LEFT + cell * j} {_TOP}v{height}" for j in range(len(columns) + 1)]
    parts = [
        f'<path class="read" d="{squares(pattern[0])}" fill="{_READ}"/>',
        f'<path d="{"".join(lines)}" stroke="#888" stroke-opacity="0.5"/>',
        f'<path d="{squares([(0, 0)] * has_center)}" fill="none" stroke="currentColor" stroke-width="2"/>',
        *(
            f'<circle cx="{left[j] + cell / 2:g}" cy="{top[i] + cell / 2:g}" {dot}/>'
            for i, j in sorted(pattern[1])
        ),
        *(_text(_LEFT + x, _TOP - 5, "middle", label) for x, label in ticks(columns)),
        *(_text(_LEFT - 5, _TOP + y + 3, "end", label) for y, label in ticks(rows) if len(rows) > 1),
        _text(_LEFT, _TOP + height + 14, "start", caption),
    ]
    size = f'width="{_LEFT + max(width + 16, 6 * len(caption))}" height="{_TOP + height + _BOTTOM}"'
    style = 'font-size="10" font-family="sans-serif" fill="currentColor"'
    return f'<svg xmlns="http://www.w3.org/2000/svg" {size} {style}>{"".join(parts)}</svg>'


def _planes(pattern: Pattern) -> dict[Offset, Pattern]:
    """By the offset along all axes but the last two. A single axis counts as the last of two."""
    planes: dict[Offset, tuple[set[Offset], set[Offset]]] = defaultdict(lambda: (set(), set()))
    for side, offsets in enumerate(pattern):
        for offset in offsets:
            planes[offset[:-2]][side].add((0, *offset)[-2:])
    return {place: (frozenset(planes[place][0]), frozenset(planes[place][1])) for place in sorted(planes)}


def _caption(places: Sequence[Offset]) -> str:
    if len(places[0]) < 2:
        return f"axis 0 at {_ranges([place[0] for place in places])}" if places[0] else ""
    return f"axes 0..{len(places[0]) - 1} at {', '.join(map(str, places))}"


def _figure(pattern: Pattern, names: Sequence[str]) -> str:
    planes = _planes(pattern)
    cells = [offset for plane in planes.values() for offset in plane[0] | plane[1]]
    rows, columns = (_axis(offset[axis] for offset in cells) for axis in (0, 1))
    alike: dict[tuple[Pattern, bool], list[Offset]] = defaultdict(list)
    for place, plane in planes.items():
        alike[plane, not any(place)].append(place)
    panels = [
        _panel(plane, rows, columns, _caption(places), has_center)
        for (plane, has_center), places in itertools.islice(alike.items(), _MOST_PANELS)
    ]
    if len(alike) > _MOST_PANELS:
        panels.append(f"<span>and {len(alike) - _MOST_PANELS} more</span>")
    title = (
        f'<div style="margin-left: {_LEFT}px; max-width: 24em"><code>{escape(", ".join(names))}</code></div>'
    )
    return f"<div>{title}{''.join(panels)}</div>"


def footprints_html(footprints: Sequence[Footprint]) -> str:
    """One figure for each set of fields that are used alike, with the widest stencils first."""
    if not footprints:
        return ""
    fields: dict[Pattern, list[str]] = defaultdict(list)
    for field, pattern in footprints:
        fields[pattern].append(field)
    figures = [_figure(pattern, fields[pattern]) for pattern in sorted(fields, key=lambda own: -len(own[0]))]
    ranks = {len(offset) for pattern in fields for offset in pattern[0] | pattern[1]}
    legend = (
        f'<span style="color: {_READ}">■</span> read &nbsp; <span style="color: {_WRITTEN}">●</span> written '
        "&nbsp; □ the cell itself."
        + (" The last axis goes across, and the one before it goes down." if max(ranks) > 1 else "")
    )
    layout = "display: flex; flex-wrap: wrap; gap: 0.5em 1em; margin-top: 0.7em"
    return f'<div style="{layout}">{"".join(figures)}</div><div style="font-size: 0.9em">{legend}</div>'
