"""Ranked lists as text: written for a model to learn from, and read as models really write them."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from clin_assets.ml.parsing import with_line_breaks
from clin_assets.studies.jargon.terms import Term, words

_ITEM = re.compile(
    r"""(?P<indent>\s*)(?:\#+\s*)?(?P<bullet>[-*+]\s+|[•●◦▪–]\s*)?
    (?: \(?(?P<group>[1-9]\d{0,2})
        (?: \.(?P<item>\d{1,2})(?:\.\d+)*(?:[.):]\s*|\s+) | (?P<lettered>[a-z])[.)]\s+
          | [.):](?!\d)\s* | (?(bullet)(?!)|\s+(?:-\s+)?) )
      | \(?(?P<letter>[a-z])[.)]\s+ )?
    (?P<rest>.*)""",
    re.VERBOSE,
)
_RUN_ON = re.compile(r"[,;]\s+(?=\d{1,2}(?:[.)]|\.\d{1,2}\.?)\s+[^\W\d])")
_BOLD = re.compile(r"\*\*(.+?)\*\*")
_LABEL = re.compile(
    r"(?:(?:key|medical|related|associated) )?"
    r"(?:term|condition|diagnos[ie]s|medication|drug|test|procedure|treatment)s?"
    r"(?: \d+)?(?::\s*|$)",
    re.IGNORECASE,
)
_GLOSS = re.compile(r":\s|:$|\s[-–—]\s|—")
_SPEECH = {"i", "you", "is", "are", "sorry", "sure"}
_NOTHING = {(), ("none",), ("n", "a")}


class _Line(NamedTuple):
    indent: int
    group: int | None
    item: int | None
    marked: bool
    term: str


def write_list(terms: list[Term]) -> str:
    return "\n".join(f"{term.rank}{'' if term.tied else '.'} {' '.join(term.term.split())}" for term in terms)


def read_list(answer: str) -> list[Term]:
    """The terms of an answer, in its order. Prose around a list, and what it says about each term, are left out."""
    lines = list(_lines(answer))
    listed = [line for line in lines if line.marked] or _bare(lines)
    terms: list[Term] = []
    group = item = 0
    head: _Line | None = None
    for line in listed:
        if words(line.term) in _NOTHING:
            continue
        nested = head is not None and line.indent > head.indent + 1
        if line.group is not None and line.item:
            group, item = line.group, line.item
        elif nested or (head is not None and head.group is not None and line.group is None):
            item += 1
        else:
            group, item, head = line.group or group + 1, 0, line
        terms.append(Term(f"{group}.{item}" if item else str(group), line.term, score=1 / (1 + len(terms))))
    return terms


def _lines(answer: str) -> Iterator[_Line]:
    for written in with_line_breaks(_RUN_ON.sub("\n", answer)).expandtabs(4).splitlines():
        parts = _ITEM.match(re.sub(r"\*\*|__|`", "", written))
        if parts and not written.lstrip().startswith("```"):
            group = int(parts["group"]) if parts["group"] else None
            item = ord(parts["lettered"]) - ord("a") + 1 if parts["lettered"] else int(parts["item"] or 0)
            bold = _BOLD.search(written)
            marked = bool(group or parts["bullet"] or parts["letter"])
            yield _Line(len(parts["indent"]), group, item, marked, _term(parts["rest"], bold[1] if bold else ""))


def _term(rest: str, bold: str) -> str:
    if label := _LABEL.match(rest):
        rest = rest[label.end() :]
    elif bold and rest.startswith(bold):
        rest = bold
    return _GLOSS.split(rest)[0].strip(" .,;*_\"'“”")


def _bare(lines: list[_Line]) -> list[_Line]:
    """An answer with no numbers or bullets is a list only if it is several short lines, or one of short items."""
    filled = [line for line in lines if line.term]
    if len(filled) == 1:
        filled = [filled[0]._replace(term=part.strip()) for part in re.split("[,;]", filled[0].term)]
    short = all(len(said := words(line.term)) <= 5 and _SPEECH.isdisjoint(said) for line in filled)
    return filled if short and len(filled) > 1 else []
