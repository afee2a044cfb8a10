"""A mention: one place where a note names a condition, a procedure or a drug."""

from typing import NamedTuple

from clin_assets.clinical.note import Note

NOWHERE = -1
"""The start and end of what has no evidence in the text."""


class Mention(NamedTuple):
    kind: str
    system: str | None
    code: str | None
    name: str
    """The code's title, or the drug's ingredient."""
    text: str
    start: int
    end: int
    section: str
    assertion: str
    score: float
    time: str = "current"
    """`current`, `past` or `planned`."""
    wider: frozenset[str] = frozenset()
    """The concepts that this is a kind of: codes and their prefixes, or a drug's classes."""

    @property
    def concept(self) -> str:
        """The code, without its dot, or the ingredient."""
        return self.code or self.name

    @classmethod
    def at(
        cls,
        note: Note,
        start: int,
        end: int,
        kind: str,
        system: str | None,
        code: str | None,
        name: str,
        assertion: str,
        score: float,
    ) -> "Mention":
        place = note.text[start:end], start, end, note.section(start)
        return cls(kind, system, code, name, *place, assertion, score, note.time(start, end))
