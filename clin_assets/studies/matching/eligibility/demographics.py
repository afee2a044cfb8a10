"""A patient's age and sex, as a note gives them."""

import re
from collections import Counter

from clin_assets.clinical.note import Note
from clin_assets.clinical.wordlists import BUILT_IN
from clin_assets.sources.trials.demographics import YEARS_IN
from clin_assets.studies.matching.eligibility.cues import CUES

_UNITS = {"y": "year", "m": "month", "w": "week", "d": "day", "h": "hour"}
_AGES = re.compile(
    r"(?<![\w.])(?P<number>\d{1,3}(?:\.\d)?)(?:[ -]*(?P<unit>year|yr|month|mo|week|wk|day|hour)s?[ -]*(?:old|of age)\b"
    rf"|[ -]*y[./ ]?o\.?(?=[mf]?\b)|[ -]*(?:years?|yrs?|y)(?=[ -]+(?:{CUES.sexes.pattern}|[mf])\b)"
    r"|(?-i: ?(?=[MF]\b(?:,| (?:with|w/|who|h/o|hx|s/p|p/w|present|PMH))))"
    r")|(?:(?<!at )(?<!since )(?<!gestational )(?<!by )(?<!the )\baged?(?: is|:)? ?)(?P<stated>\d{1,3})\b"
    r"(?: (?P<stated_unit>month|week|day))?",
    re.I,
)
_NEWBORN = re.compile(r"\W*(?:\w+ ){0,4}(?:newborn|neonate)\b", re.I)
_SEX = re.compile(CUES.one_sex.pattern, re.I)
_LETTER = re.compile(r"(?i:\b(?:sex|gender): *|\d ?(?:y[./]?o\.?|years?[ -]old)? ?)(?P<sex>[MF])\b")
_PRONOUNS = {"she": "female", "her": "female", "he": "male", "his": "male", "him": "male"}


def find_age(note: Note) -> tuple[float, int] | None:
    """The first age that is the patient's own, in years, and where it is written."""
    for found in _AGES.finditer(note.text):
        if _about_patient(note, found):
            unit = found["unit"] or found["stated_unit"] or "y"
            age = float(found["number"] or found["stated"]) * YEARS_IN[_UNITS[unit[0].lower()]]
            if age <= 120:
                return age, found.start()
    return (0.0, newborn.end() - 1) if (newborn := _NEWBORN.match(note.text)) else None


def find_sex(note: Note) -> tuple[str, int] | None:
    nouns = ((str(found.lastgroup), found) for found in _SEX.finditer(note.text) if _introduces(note, found))
    letters = (
        ("female" if found["sex"] == "F" else "male", found)
        for found in _LETTER.finditer(note.text)
        if not found[0][0].isdigit() or _AGES.search(note.text, max(found.start() - 2, 0), found.end() + 9)
    )
    stated = [(sex, found.start()) for sex, found in (*nouns, *letters) if _about_patient(note, found)]
    if stated:
        return min(stated, key=lambda place: place[1])
    counts = Counter(_PRONOUNS[word] for word in note.words if word in _PRONOUNS)
    if len(counts) != 1:
        return None
    return next(
        (_PRONOUNS[word], start) for word, start in zip(note.words, note.starts, strict=True) if word in _PRONOUNS
    )


def _introduces(note: Note, noun: re.Match[str]) -> bool:
    """Whether it says who the patient is, as "a 40-year-old man" does and "sex with men" does not."""
    before = note.words[max(note.token(noun.start()) - 4, 0) : note.token(noun.start())]
    return not noun[0].lower().endswith(("s", "en")) and not {"with", "to", "delivered", "of"} & set(before[-3:])


def _about_patient(note: Note, found: re.Match[str]) -> bool:
    first, stop = note.token(found.start()), note.token(found.end())
    following = note.words[stop : stop + 1] if note.text[found.end() : found.end() + 1] == " " else []
    preceding = note.words[max(first - 3, 0) : first]
    another = (BUILT_IN.words("cues")["relative"] | {"born"}) & {*following, *preceding} and "." not in preceding
    return not another and note.assertion(*found.span()) != "family"
