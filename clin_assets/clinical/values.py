"""Measured values in a note, each with its unit, date and role.

"Creatinine 3.1 today, up from 1.0" has two: a result of today, and an earlier one. After a measure's name, numbers are
read for as long as only linking words and dates part them. The words nearest to a number give its role, and failing
those, the opening of its sentence or the label of its list.
"""

import re
from collections.abc import Iterator
from functools import cache
from itertools import groupby
from math import inf
from typing import NamedTuple

from clin_assets.clinical.dates import Date, calendar
from clin_assets.clinical.measures import NUMBER, Measure, Name, lower_case, measures, number, with_classes_as_numbers
from clin_assets.clinical.note import Note
from clin_assets.clinical.patterns import alternation
from clin_assets.clinical.wordlists import Lists
from clin_assets.clinical.words import split_words

REACH = 160
"""How many characters on each side of a measure's name can bear on its values."""

_LIST_SO_FAR = re.compile(r":(?<=[^\n.]:)[ \t]*\n(?:[^\n]{1,60}(?<!:)\n){0,12}[ \t*•-]*\Z")
"""The colon that ends a list's label, and the short lines under it."""
_LONGEST_LABEL = 60
_ASIDE = re.compile(r"\([^()]{0,40}\)")
_TWO_NUMBERS = re.compile(rf"(?<![\d./])({NUMBER}) ?(?:/|and) ?({NUMBER})(?![\d/])")
_UNDER, _OVER = ("<", "≤", "less", "below"), (">", "≥", "greater", "more", "above")
_ARROW = re.compile(r"-+>|→|=>")


class Value(NamedTuple):
    measure: str
    low: float
    high: float
    """The same as `low`, unless the note gives a range or a bound, as in "EF 25-30%" and "eGFR > 60"."""
    unit: str
    role: str
    """`result`, `goal`, or `earlier` for a result that the note sets in the past."""
    date: Date | None
    start: int
    end: int
    """Where the measure is named."""


class _Number(NamedTuple):
    found: re.Match[str]
    before: str
    after: str
    """The words on each side that are its own."""


class _Wording:
    def __init__(self, lists: Lists) -> None:
        self.words = words = lists.words("values")
        self.measures, self.calendar = measures(lists), calendar(lists)
        cues = ("goal", "earlier", "latest", "earlier after")
        self.links = {word for head in ("link", *cues) for phrase in words[head] for word in split_words(phrase)}
        self.links |= lists.words("dates")["months"]
        self.role = re.compile("|".join(f"(?P<{head}>{alternation(words[head])})" for head in ("plain", *cues[:3])))
        self.earlier_after = re.compile(alternation(words["earlier after"]))
        self.breaks = re.compile(rf"[,;]|{alternation(words['break'])}|\bto\b(?<!prior to)|{_ARROW.pattern}")
        self.fluid = re.compile(rf"{alternation(words['fluid'])} \Z")
        self.not_own = re.compile(rf"{alternation(words['not own'])} (?:body )?\Z")
        self.in_fluid = re.compile(rf"[^,;]{{0,20}}\bin (?:the )?{alternation(words['fluid'])}")
        self.specimen = re.compile(
            rf"(?P<fluid>{alternation(map(str.lower, words['fluid test']))})|{alternation(words['blood'])}"
        )
        self.number = re.compile(
            rf"(?P<sign>(?<!-)(?<!=)[<>≤≥]=? ?|(?:less|greater|more) than |above |below )?"
            rf"(?<![a-z\d./])(?P<low>{NUMBER})"
            rf"(?:(?P<joint>%? ?[-–/+] ?)(?P<high>{NUMBER}))?\*?(?P<unit>{self.measures.unit})?(?![\d/]|\.\d|[a-z])"
        )


_wording = cache(_Wording)


def find_values(note: Note) -> list[Value]:
    """The patient's own values, in order."""
    wording = _wording(note.lists)
    values: list[Value] = []
    names = wording.measures.find(note.tokens)
    for (first, stop), found in groupby(names, lambda name: note.sentence_around(note.token(name.start))):
        own, start, end = list(found), note.starts[first], note.ends[stop - 1]
        if note.words[stop - 1] == ":" and note.in_heading[first]:
            continue
        lead = note.text[max(start, own[0].start - REACH) : own[0].start]
        opening = lower_case(f"{_list_label(note.text[max(start - 4 * REACH, 0) : start])}: {lead}")
        values += _of_sentence(note, _without_restated(note, own), start, end, opening)
    return values


def _list_label(before: str) -> str:
    """The label of the list, if any, that goes on after this text."""
    if not (found := _LIST_SO_FAR.search(before)):
        return ""
    return re.split(r"[\n.]", before[: found.start()][-_LONGEST_LABEL:])[-1]


def _without_restated(note: Note, names: list[Name]) -> list[Name]:
    """In "alanine aminotransferase (ALT) 14" and "ECOG performance status 1", two names are one."""
    kept = names[:1]
    for name in names[1:]:
        between = note.text[kept[-1].end : name.start]
        same = name.measure is kept[-1].measure or name.measure.name == "ecog"
        if same and len(between) <= 3 and not between.strip(" ()"):
            kept[-1] = kept[-1]._replace(end=name.end)
        else:
            kept.append(name)
    return kept


def _of_sentence(note: Note, names: list[Name], start: int, end: int, opening: str) -> Iterator[Value]:
    wording = _wording(note.lists)
    shared_role, shared_date = _role(wording, opening), _date(wording, opening)
    for place, name in enumerate(names):
        stop = min(names[place + 1].start if names[place + 1 :] else end, name.end + REACH)
        before = lower_case(note.text[max(start, name.start - REACH) : name.start])
        written = with_classes_as_numbers(lower_case(note.text[name.start : stop]))[name.end - name.start :]
        if name.measure.name == "pack-years" and (count := re.search(r"(\d+)\+?[ -]\Z", before)):
            written = f" {count[1]}"
        written = _own_half(note, names, place, end) or written
        is_anothers = note.assertion(name.start, name.end) == "family" or wording.not_own.search(before)
        if is_anothers or _of_another_fluid(wording, name.measure, f"{opening} {before}", written):
            continue
        lead = _lead(wording, lower_case(note.text[names[place - 1].end : name.start])) if place else ""
        for order, (found, ahead, after) in enumerate(_numbers(wording, written)):
            ahead = f"{lead} {ahead}" if not order else ahead
            date = _date(wording, f"{ahead} , {after}")
            role = "earlier" if wording.earlier_after.search(after) else _role(wording, ahead)
            if place and not order and (_role(wording, lead) == "latest" or _date(wording, lead)):
                shared_role, shared_date = None, _date(wording, lead)
            if not role and not date and not order:
                role, date = shared_role, shared_date
            elif shared_role == "goal" and not place and not order:
                role = "goal"
            # "A normal LVEF of 60%" is a result, and "a normal LVEF is 55%" is none.
            if role == "goal" and before.endswith("a normal ") and not ahead.endswith(" is "):
                role = None
            role = role if role in ("goal", "earlier") else "result"
            for measure, low, high in _amounts(wording, name.measure, found, written):
                yield Value(measure.name, low, high, measure.unit, role, date, name.start, name.end)


def _own_half(note: Note, names: list[Name], place: int, end: int) -> str | None:
    """In "BUN and creatinine were 40 and 2.0" and "AST/ALT 30/45", each name has one of the numbers."""
    for half, first in enumerate((place, place - 1)):
        pair = names[max(first, 0) : first + 2]
        if len(pair) == 2 and note.text[pair[0].end : pair[1].start].strip() in ("and", "/", "&"):
            rest = lower_case(note.text[pair[1].end : min(end, pair[1].end + REACH)])
            if both := _TWO_NUMBERS.search(rest):
                return rest[: both.start()] + both[half + 1]
    return None


def _lead(wording: _Wording, between: str) -> str:
    """Of the words between two measures' names, those that belong to the second."""
    breaks = [found.start() for found in wording.breaks.finditer(between)] + [between.rfind("(")]
    return between[max(breaks) :] if max(breaks) >= 0 else re.split(r"\d", between)[-1]


def _numbers(wording: _Wording, written: str) -> Iterator[_Number]:
    """The numbers that follow a measure's name and are values of it."""
    masked = written
    for date in wording.calendar.find(written):
        masked = masked[: date.start] + "@" * (date.end - date.start) + masked[date.end :]
    masked = re.sub(r"(?<=\bon )\d\d?/\d\d?\b", lambda day: "@" * len(day[0]), masked)
    masked = re.sub(rf"\({wording.measures.unit}\)", lambda unit: " " * len(unit[0]), masked)
    done = 0
    for found in wording.number.finditer(masked):
        gap = masked[done : found.start()]
        # Underscores stand for a number that the transcriber did not catch.
        if (gap.strip() == "," and not done) or "__" in gap:
            return
        if any(word.isalpha() and word not in wording.links for word in split_words(_ASIDE.sub(" ", gap))):
            return
        gap = written[done : found.start()]
        parted = wording.breaks.search(gap) if done else None
        ahead = gap[parted.start() :] if parted else gap
        rest = masked[found.end() :]
        ends = [stop.start() for pattern in (wording.breaks, wording.number) if (stop := pattern.search(rest))]
        after = written[found.end() : found.end() + min(ends, default=len(rest))]
        if (following := wording.number.search(rest)) and following.start() == len(after):
            after = after.rpartition("(")[0]
        tied = wording.role.search(ahead) or _ARROW.search(ahead) or _date(wording, f"{ahead} , {after}")
        if done and not (
            tied or wording.earlier_after.search(after) or re.search(r"\b(?:was|then|in)\b", ahead + after)
        ):
            return
        if done and not tied and re.search(r"\bwas\b", ahead):
            ahead += " previously"
        if _ARROW.match(rest[len(after) :]):
            after += " previously"
        yield _Number(found, ahead, after)
        done = found.end()


def _role(wording: _Wording, words: str) -> str | None:
    """`goal`, `earlier` or `latest`, by the last cue. A goal stays one whatever follows."""
    roles = [cue.lastgroup for cue in wording.role.finditer(words) if cue.lastgroup != "plain"]
    return "goal" if "goal" in roles else roles[-1] if roles else None


def _date(wording: _Wording, words: str) -> Date | None:
    dates = wording.calendar.find(words)
    return dates[-1] if dates else None


def _of_another_fluid(wording: _Wording, measure: Measure, before: str, after: str) -> bool:
    if measure.name in ("albuminuria", "proteinuria"):
        return False
    if wording.fluid.search(before) or wording.in_fluid.match(after):
        return True
    specimens = list(wording.specimen.finditer(before)) if measure.name in wording.words["in any fluid"] else []
    return bool(specimens and specimens[-1]["fluid"])


def _amounts(
    wording: _Wording, measure: Measure, found: re.Match[str], written: str
) -> Iterator[tuple[Measure, float, float]]:
    """What one written number says. "120/80" is two values, "3+4" is their sum, and "28/30" is the first."""
    # A unit in brackets may come before the value, as in "Weight (Lbs): 180".
    bracketed = re.search(rf"\(({wording.measures.unit})\)", written[: found.start()])
    unit = wording.measures.plain_unit(found["unit"] or (bracketed[1] if bracketed else ""))
    low, joint = number(found["low"]), (found["joint"] or "").strip("% ")
    high = number(found["high"]) if joint else low
    parts = [(measure, low, high if joint in ("-", "–") else low)]
    if measure.name == "blood pressure":
        named = wording.measures.named
        parts = [(named["systolic"], low, low), (named["diastolic"], high, high)] if joint == "/" else []
    elif joint == "+" and measure.name == "gleason":
        parts = [(measure, low + high, low + high)]
    elif measure.name == "weight" and not unit:
        # It may be in pounds or in kilograms.
        parts = [(measure, low * measure.units["lb"][0], low)]
    elif measure.possible[0] < 0 and written[: found.start()].endswith(("-", "−")):
        parts = [(measure, -low, -low)]
    sign = ">" if written.startswith("+", found.end()) and not joint else (found["sign"] or "")
    for part, *ends in parts:
        first, last = (part.standard(end, unit) for end in ends)
        if first is not None and last is not None and first <= last:
            yield part, -inf if sign.startswith(_UNDER) else first, inf if sign.startswith(_OVER) else last
