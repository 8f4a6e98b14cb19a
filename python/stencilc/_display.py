"""Headings and tables, as text and as HTML for notebooks."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from html import escape
from typing import NamedTuple

from . import _core

_LONGEST_UNBROKEN = 36


def _cell(tag: str, text: str) -> str:
    # Notebooks drop style sheets from saved output, and align the cells of tables to the right.
    style = "text-align: left; vertical-align: top" + "; white-space: nowrap" * (
        len(text) <= _LONGEST_UNBROKEN
    )
    return f'<{tag} style="{style}">{escape(text)}</{tag}>'


class Section(NamedTuple):
    """A heading, some lines of text, and then a table. The lines and the table may each be empty."""

    title: str
    lines: Sequence[str] = ()
    columns: Sequence[str] = ()
    rows: Sequence[Sequence[str]] = ()

    def body_html(self) -> str:
        def row(tag: str, cells: Iterable[str]) -> str:
            return f"<tr>{''.join(_cell(tag, cell) for cell in cells)}</tr>"

        lines = "".join(f"<div>{escape(line)}</div>" for line in self.lines)
        if not self.rows:
            return lines
        body = "".join(row("td", cells) for cells in self.rows)
        head = row("th", self.columns)
        return f'{lines}<table style="margin: 0.3em 0"><thead>{head}</thead><tbody>{body}</tbody></table>'

    def html(self) -> str:
        return f'<div style="margin-top: 0.7em"><b>{escape(self.title)}</b>{self.body_html()}</div>'


def folded(title: str, body: str) -> str:
    """HTML that stays hidden until its title is clicked."""
    return f'<details style="margin-top: 0.5em"><summary>{escape(title)}</summary>{body}</details>'


def code_html(text: str) -> str:
    return f'<pre style="margin: 0.5em 0; font-family: monospace">{escape(text)}</pre>'


def titled(title: str, parts: Iterable[str]) -> str:
    """Some HTML under a title. The classes keep a notebook from reading dollar signs as mathematics."""
    heading = f'<div style="font-size: 1.15em"><b>{escape(title)}</b></div>'
    return f'<div class="tex2jax_ignore mathjax_ignore">{heading}{"".join(parts)}</div>'


class Summary(NamedTuple):
    """What an object shows of itself."""

    title: str
    sections: Sequence[Section]

    def text(self) -> str:
        return _core.sections_text(self.title, self.sections).rstrip("\n")

    def html(self, *more: str) -> str:
        return titled(self.title, [*(section.html() for section in self.sections), *more])


def counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'' if count == 1 else 's'}"
