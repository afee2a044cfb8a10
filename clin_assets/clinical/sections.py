"""The sections of a note."""

import re
from typing import NamedTuple

from clin_assets.clinical.wordlists import BUILT_IN, Lists

UNHEADED = "none"
SECTIONS = (UNHEADED, *(name for name, _ in BUILT_IN.entries("sections")))

_NAMES = {heading: name for name, headings in BUILT_IN.entries("sections") for heading in headings}
_LONGEST = max(map(len, _NAMES)) + 8
_BEFORE_COLON = re.compile(r"(?:^|(?<=[\n.,;:])|(?<=  ))[ \t#*•=-]*([A-Za-z][A-Za-z /&-]*?)[ \t*]*\Z")
_OWN_LINE = re.compile(r"^[ \t#*=]*+([A-Za-z][A-Za-z /&-]{1,45}+)[ \t*=\r]*+$", re.MULTILINE)
_CAPITALS = re.compile(r"\b[A-Z][A-Z /&-]+\Z")


class Section(NamedTuple):
    name: str
    start: int
    end: int
    body: int
    """Where the heading ends."""


def find_sections(text: str, lists: Lists = BUILT_IN) -> list[Section]:
    """Sections that cover the whole text. What comes before any heading is named `none`."""
    headings = sorted(_headings(text))
    if not headings or headings[0][0] > 0:
        headings.insert(0, (0, 0, UNHEADED))
    ends = [start for start, _, _ in headings[1:]] + [len(text)]
    return [Section(name, start, end, body) for (start, body, name), end in zip(headings, ends, strict=True)]


def _headings(text: str) -> list[tuple[int, int, str]]:
    found = []
    for colon in re.finditer(":", text):
        window = max(0, colon.start() - _LONGEST), colon.start()
        for pattern in _BEFORE_COLON, _CAPITALS:
            if (match := pattern.search(text, *window)) and (name := _name(match[match.lastindex or 0])):
                # "# PE:" opens a problem in a hospital course, and not the physical exam.
                if not (match[0].lstrip().startswith("#") and len(match[1]) < 4):
                    found.append((match.start(match.lastindex or 0), colon.end(), name))
                break
    for line in _OWN_LINE.finditer(text):
        # Alone on a line, a word in lower case is the tail of a wrapped sentence, and "PE" an item of a list.
        if line[1][0].isupper() and (name := _name(line[1])) and line[1].strip() not in ("PE", "CC", "PC"):
            found.append((line.start(1), line.end(), name))
    return found


def _name(heading: str) -> str | None:
    return _NAMES.get(" ".join(heading.lower().split()))
