"""The layout of a trial's eligibility text: its bullets, paragraphs and headings, and which holds which."""

import re
from dataclasses import dataclass, field
from functools import cache
from itertools import pairwise

from clin_assets.clinical.wordlists import Lists
from clin_assets.studies.matching.eligibility.wording import wording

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
_INLINE_LETTERS = re.compile(r"^a\) .* b\) .*", re.M)
_HEADING = re.compile(
    rf"\W*(?:[\w/&()-]+ ){{0,5}}(?:{_SIDE}s?(?: criteri\w+.{{0,60}}|\W*)|criteri\w+ (?:for|of) {_SIDE}\W*"
    rf"|(?:in|ex)clusions? (?:for|related to|specific to) .{{1,60}}|(?<=-related )criteria\W*)",
    re.I,
)
_MEETS = re.compile(r"\b(?:meets?|meeting|met|fulfil\w*|satisf\w+|no|not|any|all)\b.*criteri", re.I)
_SECTION = re.compile(r"^(?:DISEASE CHARACTERISTICS|PATIENT CHARACTERISTICS|PRIOR CONCURRENT THERAPY): ")
_RUN_ON = re.compile(rf"{_SECTION.pattern}(?=.{{100}})")
_RUN_ON_BREAK = re.compile(
    r"(?<=[\w)%])(?<!\bor)(?<!\bof)(?<!\bOR)(?<!\bNo)(?<!\band)(?<!\bNew)(?<!\bYork)(?<!York Heart)"
    r" (?=[A-Z][a-z]+[ :]|WBC|SGOT|AST)"
)
_AFTER_ONE_OF = re.compile(r"(\b(?:one|any|1) of the following[^:]{0,200}:) ", re.I)
_WRAP_WIDTH = 60
_LONGEST_LABEL = 3
_DEEPEST = 8


@dataclass
class Item:
    text: str
    indent: int
    bullet: str | None
    children: list["Item"] = field(default_factory=list)

    def flattened(self) -> str:
        return " ".join([self.text, *(child.flattened() for child in self.children)])


def read_items(text: str, lists: Lists) -> list[Item]:
    """The outermost items, each with those that it holds."""
    items = [part for whole in _items(text) for part in _unpacked(whole, lists)]
    for item, following in pairwise(items):
        # A few words on a line of their own, above a list, are its heading even without a colon.
        is_short = len(item.text.split()) <= _LONGEST_LABEL and item.text[-1:].isalpha()
        if is_short and not item.bullet and following.bullet and not is_heading(item):
            item.text += ":"
    return _nest(items)


def _items(text: str) -> list[Item]:
    """Bullets and paragraphs, with their wrapped lines joined."""
    text = _ESCAPE.sub(r"\1", text).replace("**", "")
    text = _INLINE_LETTERS.sub(lambda line: re.sub(r" (?=[b-h]\) )", "\n", line[0]), text)
    text = _INLINE_NUMBER.sub("\n", _INLINE_HEADING.sub(r"\n\n\1\n\n", text))
    items: list[Item] = []
    for above, line in pairwise(["", *text.expandtabs(4).splitlines()]):
        if not (words := " ".join(line.split())):
            continue
        bullet = _BULLET.match(words)
        item = Item(words[bullet.end() if bullet else 0 :], len(line) - len(line.lstrip()), bullet and bullet.lastgroup)
        if above.strip() and _continues(items[-1], above, item):
            items[-1].text += " " + words
        else:
            items.append(item)
    return items


@cache
def _inner_breaks(lists: Lists) -> re.Pattern[str]:
    """Where a second label, a second cohort or a second limit begins on a criterion's line."""
    words = wording(lists)
    label = rf"(?i:{words.any('label')}|{words.any('cohort')} \w{{1,3}}): "
    next_limit = rf"[A-Z][A-Za-z]+(?: [a-z]+){{0,3}} (?i:{words.any('at least', 'at most', 'over', 'under')})"
    return re.compile(
        rf"(?<=[\w)%.;])(?<!\bor)(?<!\band) (?=(?=[A-Z]){label})"
        rf"|(?:(?<=/d[lL])|(?<=/mm3)|(?<=/min)|(?<=ULN)|(?<=/L)) (?={next_limit})"
    )


def _unpacked(item: Item, lists: Lists) -> list[Item]:
    """Old cancer trials run their criteria into one paragraph, in which only capitals part them."""
    if label := _RUN_ON.match(item.text):
        # Nothing shows where a list of alternatives ends, so it takes the rest of the paragraph.
        required, *listed = _AFTER_ONE_OF.split(item.text[label.end() :], maxsplit=1)
        lead, rest = listed or ("", "")
        return [
            *(Item(text, item.indent, None) for text in _RUN_ON_BREAK.split(required + lead)),
            *(Item(text, item.indent, "dash") for text in _RUN_ON_BREAK.split(rest) if text),
        ]
    if is_heading(item) or item.text.endswith(":"):
        return [item]
    return [Item(text, item.indent, item.bullet) for text in _inner_breaks(lists).split(_SECTION.sub("", item.text))]


def _continues(previous: Item, above: str, item: Item) -> bool:
    if item.bullet or is_heading(previous) or (is_heading(item) and item.text[0].isupper()):
        return False
    if previous.bullet and item.indent > previous.indent:
        return True
    unfinished = re.search(r"(?:,|\b(?:and|or|of|with|the|to|in|for|than))$", above.rstrip())
    full = len(above) >= _WRAP_WIDTH and (item.indent > 0 or not item.text[0].isupper())
    return bool(unfinished or full or (previous.bullet and item.text[0].islower()))


def is_heading(item: Item) -> bool:
    if not (heading := _HEADING.fullmatch(item.text)):
        return False
    if re.search(r"(?:^exclusions|^inclusions|criteria) (?:for|related to|specific to) [^.,;]*$", item.text, re.I):
        return not _MEETS.search(item.text)
    # "Meets the inclusion criteria of the parent study" is a criterion.
    return bool(
        re.search(rf":$|(?:criteri\w+|{_SIDE}s?)\W*$", item.text, re.I) or heading[0].isupper()
    ) and not _MEETS.search(item.text)


def _nest(items: list[Item]) -> list[Item]:
    roots: list[Item] = []
    path: list[Item] = []
    for item in items:
        while path and (len(path) > _DEEPEST or is_heading(item) or not _holds(path[-1], item)):
            path.pop()
        (path[-1].children if path else roots).append(item)
        path.append(item)
    return roots


def _holds(parent: Item, item: Item) -> bool:
    if is_heading(parent):
        return False
    if item.indent > parent.indent + 1 and item.bullet:
        return bool(parent.bullet) or parent.text.endswith(":")
    opens_list = parent.text.endswith(":") and item.indent >= parent.indent
    same_list = not parent.children or parent.children[0].bullet == item.bullet
    # A list that has lost its indent still shows in the small letters of its items.
    goes_on = parent.text[:1].isupper() and item.text[:1].islower()
    return opens_list and same_list and item.bullet is not None and (item.bullet != parent.bullet or goes_on)
