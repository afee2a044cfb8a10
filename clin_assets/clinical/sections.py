"""The sections of a note.

A heading is a few words before a colon, or alone on a line. It is known by its whole wording or, failing that, by its
key words, so that "Medications and advice on discharge" needs no entry of its own.
"""

import re
from collections.abc import Iterator
from functools import cache, lru_cache
from itertools import accumulate
from typing import NamedTuple

from clin_assets.clinical.sentences import line_start
from clin_assets.clinical.wordlists import Lists

UNHEADED = "none"
OTHER = "other"

_LONGEST = 70
"""The most characters in a heading."""
_MOST_WORDS = 8
_LONGEST_ACRONYM = 5
_LONGEST_PROBLEM_ACRONYM = 3
_NO_HEADING = "-"
_BEFORE_COLON = re.compile(
    r"(?:^|(?<=[\n.,;:|\t])|(?<=  ))[ \t#*•=-]*+"
    r"(?P<heading>[A-Za-z](?:[A-Za-z/&'-]| (?! ))*+(?:\([^()\n]*\))?)[ \t*]*\Z"
)
_WITH_SPACES = re.compile(r"(?m)^[ \t#*•=-]*+(?P<heading>[A-Za-z][A-Za-z ,/&-]*+)\Z")
_CAPITALS = re.compile(r"(?P<heading>[A-Z](?<!\w.)[A-Z /&-]++)\Z")
_OWN_LINE = re.compile(r"(?m)^[ \t#*=]*+(?P<heading>[A-Za-z][A-Za-z /&-]{1,45}+)[ \t*=\r]*+$")
_FIRST_CELL = re.compile(r"(?m)^[ \t|]*+(?P<heading>[A-Za-z][A-Za-z /&-]{1,45}+)\|(?: *(?i:reaction).*)?")
"""A table's first cell, and the rest of its row if that names the columns of a table of allergies."""
_BEFORE_LIST = re.compile(r"(?P<heading>[A-Z][A-Z /&-]{6,45}+)(?=, ?[A-Z1])")
"""In a transcription that has commas for its line breaks, a heading in capitals may have no colon."""
_ASIDE = re.compile(r"\(.*\)")
_ALWAYS_HEADED = (
    "allergies",
    "family_history",
    "warnings",
    "discharge_medications",
    "admission_medications",
    "diagnoses",
)
_REPORTED = ("impression", "impressions", "conclusion", "conclusions")
_OF_PROBLEMS = ("assessment", "plan", "hospital_course", "diagnoses")
_OF_FINDINGS = ("physical_exam", "results")
_PROBLEM = re.compile(r"# ?[A-Za-z?][^\n]*?(?::| - )")
_SHORT_SECTIONS = ("chief_complaint", "diagnoses", "allergies", "warnings", "procedures")
"""Any heading ends these, known or not."""


class Section(NamedTuple):
    name: str
    start: int
    end: int
    body: int
    """Where the heading ends."""
    heading: str = ""
    """In lower case."""


class _Headings:
    def __init__(self, lists: Lists) -> None:
        self.whole = {heading: name for name, headings in lists.entries("sections") for heading in headings}
        self._keyed = [(name, set(key.split())) for name, keys in lists.entries("heading_words") for key in keys]
        self.by_words = lru_cache(1 << 12)(self._by_words)

    def _by_words(self, heading: str) -> str | None:
        words = re.findall(r"[a-z]+", heading)
        is_among = set(words).issuperset
        named = (name for name, key in self._keyed if is_among(key))
        return next(named, None) if len(words) <= _MOST_WORDS else None


_headings = cache(_Headings)


@cache
def section_numbers(lists: Lists) -> dict[str, int]:
    return {name: number for number, name in enumerate([UNHEADED, *lists.words("sections")])}


def find_sections(text: str, lists: Lists) -> list[Section]:
    """Sections that cover the whole text. What comes before any heading is named `none`."""
    found = {one.start: one for one in (*_without_colons(text, _headings(lists)), *_at_colons(text, _headings(lists)))}
    course = max((one.start for one in found.values() if one.name == "hospital_course"), default=0)
    opened = [Section(UNHEADED, 0, 0, 0)]
    for section in sorted(found.values(), key=lambda one: one.start):
        last = opened[-1]
        is_unknown = section.name == OTHER and section.body == section.start
        if is_unknown and not (last.name in _SHORT_SECTIONS and text[last.start : last.body].isupper()):
            continue
        # Among a patient's problems, "ALL:" is a leukemia, and elsewhere it opens the allergies.
        if section.start >= last.body and not (section.heading == "all" and last.name in _OF_PROBLEMS):
            # Among the results of a stay, an impression is a radiologist's and not the clinician's.
            is_reported = last.name == "results" and section.heading in _REPORTED and section.start < course
            opened.append(section._replace(name="results") if is_reported else section)
    ends = [section.start for section in opened[1:]] + [len(text)]
    sections = []
    for section, end in zip(opened, ends, strict=True):
        # Problems marked with "#" are the clinician's own, even with no heading between them and the examination.
        problems = text.find("\n#", section.body, end) + 1 if section.name in _OF_FINDINGS else 0
        if problems and _PROBLEM.match(text, problems):
            sections += [section._replace(end=problems), Section("plan", problems, end, problems)]
        else:
            sections.append(section._replace(end=end))
    return sections[1:] if len(sections) > 1 and not sections[0].end else sections


def _at_colons(text: str, headings: _Headings) -> Iterator[Section]:
    for colon in re.finditer(r":(?<!\d:)", text):
        window = line_start(text, colon.start(), _LONGEST), colon.start()
        found = _WITH_SPACES.match(text, *window), _BEFORE_COLON.search(text, *window), _CAPITALS.search(text, *window)
        matches = list(filter(None, found))
        # "# PE:" opens a problem in a hospital course, and not the physical exam.
        if matches and not (_is_problem(matches[0]) and len(matches[0]["heading"]) <= _LONGEST_PROBLEM_ACRONYM):
            yield from _known(matches, colon.end(), headings) or _guessed(matches, colon.end(), headings)


def _known(matches: list[re.Match[str]], body: int, headings: _Headings) -> list[Section]:
    for match in matches:
        if name := headings.whole.get(heading := _plain(match["heading"])):
            return [Section(name, match.start("heading"), 0, body, heading)]
    return []


def _guessed(matches: list[re.Match[str]], body: int, headings: _Headings) -> list[Section]:
    """A section known by key words. Where its heading may also name a finding, that is left in its body."""
    match = max((one for one in matches if one.re is not _CAPITALS), key=re.Match.start, default=None)
    if not match:
        return []
    heading, start, in_capitals = _plain(match["heading"]), match.start("heading"), match["heading"].isupper()
    name = headings.by_words(heading)
    if not name:
        return [Section(OTHER, start, 0, start, heading)] if in_capitals and len(heading) > _LONGEST_ACRONYM else []
    if name == _NO_HEADING:
        return []
    if in_capitals or name in _ALWAYS_HEADED:
        return [Section(name, start, 0, body, heading)]
    # "Biopsy results: benign" may be a line of any section, and "Plan for gout:" on its own line opens one.
    ends_line = not match.string[body : body + _LONGEST].partition("\n")[0].strip()
    return [Section(name, start, 0, start, heading)] if ends_line and not _is_problem(match) else []


def _is_problem(match: re.Match[str]) -> bool:
    return match[0].lstrip().startswith("#")


def _without_colons(text: str, headings: _Headings) -> Iterator[Section]:
    line_starts = accumulate((len(line) + 1 for line in text.split("\n")), initial=0)
    own_lines = filter(None, (_OWN_LINE.match(text, start) for start in line_starts))
    cells = _FIRST_CELL.finditer(text) if "|" in text else ()
    for line in (*own_lines, *cells, *_BEFORE_LIST.finditer(text)):
        written, heading = line["heading"].strip(), _plain(line["heading"])
        # Alone on a line, a word in lower case is the tail of a wrapped sentence, and "PE" an item of a list.
        if written[0].isupper() and written not in ("PE", "CC", "PC", "ALL", "All"):
            name = headings.whole.get(heading)
            is_title = (written.isupper() and line.re is not _FIRST_CELL) or (
                line.re is _OWN_LINE and headings.by_words(heading) in _ALWAYS_HEADED and written.istitle()
            )
            if not name and is_title and len(heading.split()) <= _MOST_WORDS // 2:
                name = headings.by_words(heading)
            if name and name != _NO_HEADING:
                yield Section(name, line.start("heading"), 0, line.end(), heading)


@lru_cache(1 << 12)
def _plain(heading: str) -> str:
    return " ".join(_ASIDE.sub(" ", heading).lower().split())
