"""Split a trial's eligibility text into criteria, each on its side."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Literal

Side = Literal["inclusion", "exclusion"]

_ESCAPE = re.compile(r"\\([^\w\s])")
_BULLET = re.compile(
    r"(?P<dash>[-*–—+o](?=\s)|[•·▪◦●]|[-*](?=[A-Za-z]))\s*"
    r"|(?P<number>\(?\d{1,2}(?:\.\d{1,2})?[.)])(?:\s+|(?=[A-Z]))"
    r"|(?P<letter>\(?(?:[a-z]|[ivx]{2,4})\)|(?:[a-z]|[ivx]{2,4})\.(?=\s))\s*"
)
_SIDE = r"(?:non[- ]?inclusion|inclusion|exclusion(?:ary)?|(?:in)?eligibility)"
_QUALIFIER = r"(?:key|main|major|general|principal|additional|specific|patients?|subjects?|participants?|study)"
_INLINE_HEADING = re.compile(
    rf"(?:^[ \t*-]*|(?<=[.;)] ))((?:{_QUALIFIER} ){{0,2}}{_SIDE}s?(?: criteri(?:a|on))? ?[:：])[ \t]*(?=\S)",
    re.I | re.M,
)
_INLINE_NUMBER = re.compile(r"(?<=[.;:]) (?=\(?\d{1,2}[.)] [A-Z])")
_HEADING = re.compile(
    rf"\W*(?:[\w/&-]+ ){{0,4}}(?:{_SIDE}s?(?: criteri\w+.{{0,60}}|\W*)|criteri\w+ (?:for|of) {_SIDE}\W*)", re.I
)
_EXCLUDES = re.compile(
    r"exclu[ds]|non[- ]?inclusion|ineligib|not (?:be |to be )?(?:eligible|included|enrolled)|none of|must not", re.I
)
_INCLUDES = re.compile(r"inclu(?:sion|ded)|eligib", re.I)
_PREAMBLE = re.compile(r"criteri|eligib|exclu[ds]|enrol|included|participat", re.I)
_ANY = re.compile(r"\b(?:any|one|1|either)\b(?: or more| one)?(?: of\b|\W*$)|\bat least (?:one|1)\b|\beither\b", re.I)
_ALL = re.compile(r"\b(?:all|each|both|two|three|four|[2-9])(?: or more)? of\b", re.I)
_EMPTY = re.compile(
    r"-+[\w /]+--|(?:[\w ]{1,30}:)?\W{0,9}(?:none|n/?a|not (?:specified|applicable|provided)|or|and|"
    r"see(?: disease characteristics)?)?\W*",
    re.I,
)
_RUN_ON = re.compile(r"(?:DISEASE CHARACTERISTICS|PATIENT CHARACTERISTICS|PRIOR CONCURRENT THERAPY): (?=.{100})")
_RUN_ON_BREAK = re.compile(
    r"(?<=[\w)%])(?<!\bor)(?<!\bof)(?<!\bOR)(?<!\bNo)(?<!\band) (?=[A-Z][a-z]+[ :]|WBC|SGOT|AST)"
)
_WRAP_WIDTH = 60
_DEEPEST = 8


@dataclass(frozen=True)
class Criterion:
    side: Side
    lead: str
    """The criterion, or the words that introduce its `parts`."""
    parts: tuple[str, ...] = ()

    @property
    def text(self) -> str:
        return f"{self.lead} {'; '.join(part.rstrip(';,.') for part in self.parts)}".strip()

    @property
    def either(self) -> bool:
        """Whether one part is enough. A list with no such words is of alternatives only where it excludes."""
        if _ALL.search(self.lead):
            return False
        joined_by_or = any(re.search(r"\bor\W*$|^or\b", part, re.I) for part in self.parts)
        return bool(_ANY.search(self.lead)) or joined_by_or or self.side == "exclusion"


@dataclass
class _Item:
    text: str
    indent: int
    bullet: str | None
    children: list["_Item"] = field(default_factory=list)

    def flattened(self) -> str:
        return " ".join([self.text, *(child.flattened() for child in self.children)])


def split_criteria(text: str) -> list[Criterion]:
    """The criteria in order. Those under no heading count as inclusion criteria."""
    criteria: list[Criterion] = []
    side: Side = "inclusion"
    for item in _nest([part for whole in _items(text) for part in _unpacked(whole)]):
        side = _side_named(item) or side
        criteria.extend(_criteria(item, side))
    return criteria


def has_headings(text: str) -> bool:
    return any(_side_named(item) for item in _items(text))


def _items(text: str) -> list[_Item]:
    """Bullets and paragraphs, with their wrapped lines joined."""
    text = _ESCAPE.sub(r"\1", text).replace("**", "")
    text = _INLINE_NUMBER.sub("\n", _INLINE_HEADING.sub(r"\n\n\1\n\n", text))
    items: list[_Item] = []
    for above, line in pairwise(["", *text.expandtabs(4).splitlines()]):
        if not (words := " ".join(line.split())):
            continue
        bullet = _BULLET.match(words)
        item = _Item(
            words[bullet.end() if bullet else 0 :], len(line) - len(line.lstrip()), bullet and bullet.lastgroup
        )
        if above.strip() and _continues(items[-1], above, item):
            items[-1].text += " " + words
        else:
            items.append(item)
    return items


def _unpacked(item: _Item) -> list[_Item]:
    """Old cancer trials run their criteria into one paragraph, in which only capitals part them."""
    if not (label := _RUN_ON.match(item.text)):
        return [item]
    return [_Item(text, item.indent, None) for text in _RUN_ON_BREAK.split(item.text[label.end() :])]


def _continues(previous: _Item, above: str, item: _Item) -> bool:
    if item.bullet or _is_heading(previous) or (_is_heading(item) and item.text[0].isupper()):
        return False
    if previous.bullet and item.indent > previous.indent:
        return True
    unfinished = re.search(r"(?:,|\b(?:and|or|of|with|the|to|in|for|than))$", above.rstrip())
    full = len(above) >= _WRAP_WIDTH and (item.indent > 0 or not item.text[0].isupper())
    return bool(unfinished or full or (previous.bullet and item.text[0].islower()))


def _is_heading(item: _Item) -> bool:
    if not (heading := _HEADING.fullmatch(item.text)):
        return False
    # "Meets the inclusion criteria of the parent study" is a criterion.
    return bool(
        re.search(rf":$|(?:criteri\w+|{_SIDE}s?)\W*$", item.text, re.I) or heading[0].isupper()
    ) and not re.search(r"\b(?:meets?|meeting|met|fulfil\w*|satisf\w+|no|not|any|all)\b.*criteri", item.text, re.I)


def _side_named(item: _Item) -> Side | None:
    introduces = not item.bullet and item.text.endswith(":")
    if not (_is_heading(item) or introduces):
        return None
    excludes, includes = _EXCLUDES.search(item.text), _INCLUDES.search(item.text)
    if excludes and not (includes and includes.end() <= excludes.start() and _is_heading(item)):
        return "exclusion"
    return "inclusion" if includes and _is_heading(item) else None


def _nest(items: list[_Item]) -> list[_Item]:
    roots: list[_Item] = []
    path: list[_Item] = []
    for item in items:
        while path and (len(path) > _DEEPEST or _is_heading(item) or not _holds(path[-1], item)):
            path.pop()
        (path[-1].children if path else roots).append(item)
        path.append(item)
    return roots


def _holds(parent: _Item, item: _Item) -> bool:
    if _is_heading(parent):
        return False
    if item.indent > parent.indent + 1 and item.bullet:
        return bool(parent.bullet) or parent.text.endswith(":")
    opens_list = parent.text.endswith(":") and item.indent >= parent.indent
    same_list = not parent.children or parent.children[0].bullet == item.bullet
    return opens_list and same_list and item.bullet not in (None, parent.bullet)


def _criteria(item: _Item, side: Side) -> Iterator[Criterion]:
    if _is_heading(item) or (not item.children and (item.text.endswith(":") or _EMPTY.fullmatch(item.text))):
        return
    alternatives = side == "inclusion" and _ANY.search(item.text)
    label = not item.bullet and len(item.text.split()) <= 3
    preamble = item.text.endswith(":") and (not item.bullet or (side == "exclusion" and _EXCLUDES.search(item.text)))
    if item.children and not alternatives and (label or (preamble and _PREAMBLE.search(item.text))):
        # "Age:" gives its items their meaning; "DISEASE CHARACTERISTICS:" does not.
        prefix = f"{item.text} " if label and not item.text.isupper() else ""
        for child in item.children:
            yield from (Criterion(side, prefix + found.lead, found.parts) for found in _criteria(child, side))
    else:
        parts = (child.flattened() for child in item.children)
        yield Criterion(side, item.text, tuple(part for part in parts if not _EMPTY.fullmatch(part)))
