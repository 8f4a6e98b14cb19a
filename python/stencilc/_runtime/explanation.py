"""What `explain` returns."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any

from .. import _core
from .._display import Section, folded, titled
from .footprints import Footprint, footprints_html

# A notebook shows these sections only on request.
_FOLDED = ("details", "other plans", "terms", "cache key")


class Explanation(str):
    """The text that `explain` returns. A notebook shows it as tables, with a picture of the footprint."""

    _title = ""
    _sections: Sequence[Section] = ()
    _footprints: Sequence[Footprint] = ()

    @classmethod
    def _of(cls, title: str, sections: Iterable[Any], footprints: Iterable[Any]) -> Explanation:
        own = [Section(*section) for section in sections]
        explanation = cls(_core.sections_text(title, own))
        explanation._title, explanation._sections = title, own
        explanation._footprints = [Footprint.of(*footprint) for footprint in footprints]
        return explanation

    def __repr__(self) -> str:
        return str.__str__(self).rstrip("\n")

    def _repr_html_(self) -> str | None:
        def html(section: Section) -> str:
            if section.title.startswith(_FOLDED):
                body = section.body_html()
                return folded(section.title, body) if body else ""
            return section.html() + (
                footprints_html(self._footprints) if section.title == "footprint" else ""
            )

        return titled(self._title, map(html, self._sections)) if self._sections else None
