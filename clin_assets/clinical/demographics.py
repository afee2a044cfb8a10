"""A patient's age and sex, as a note gives them."""

import re
from collections import Counter
from collections.abc import Iterator
from functools import cache, lru_cache
from typing import NamedTuple

from clin_assets.clinical.dates import calendar
from clin_assets.clinical.note import Note
from clin_assets.clinical.patterns import AtWords, alternation
from clin_assets.clinical.wordlists import Lists
from clin_assets.clinical.words import Phrases, phrase_key
from clin_assets.sources.trials.demographics import YEARS_IN

OLDEST = 120
OPENING = 200
"""The characters in which a note introduces its patient."""
BESIDE = 60
"""The characters from an age to the noun that it describes."""
MOST_PRONOUNS = 0.8
"""The share of a note's pronouns that must be of one sex, where nothing else gives it."""

_LETTER = AtWords(
    r"(?:\b(?:sex|gender): *|\d+ ?(?:y[./]?o\.?|years?[ -]old)? ?)(?P<sex>(?-i:[MF]))\b", opens=r"sex|gender|\d+"
)


class Age(NamedTuple):
    years: float
    start: int


class Sex(NamedTuple):
    sex: str
    """`female` or `male`."""
    start: int


class _Wording:
    def __init__(self, lists: Lists) -> None:
        self.words = words = lists.words("people")
        self.relatives = lists.words("cues")["relative"]
        self.nouns, self.pronouns = (
            Phrases({phrase_key(word): sex for sex in ("female", "male") for word in words[sex + kind]})
            for kind in ("", " pronoun")
        )
        self.newborn = re.compile(alternation(words["newborn"]), re.I)
        noun = alternation(words["female"] | words["male"])
        openings = {"age", "aged", *(count.split()[0] for count in calendar(lists).counts)}
        self.ages = AtWords(
            rf"{calendar(lists).length}(?:[ -]*(?:old|of age)\b|(?=[ -]+(?:{noun}|[mf]\b)))"
            r"|(?<![\w.])(?P<years>\d{1,3})(?:[ -]*y[./ ]?o\.?(?=[mf]?\b)"
            r"|(?-i: ?(?=[MF]\b(?:,| (?:[A-Z]\w*[A-Z]|on |c/o|with|w/|who|h/o|hx|s/p|p/w|present|PMH|here|admit)))))"
            r"|\b(?P<stated>aged?(?: is|:)? ?)(?P<number>\d{1,3})\b(?: (?P<stated_unit>month|week|day))?",
            opens="|".join([r"\d.*", *openings]),
        )


_wording = cache(_Wording)


@lru_cache(1)
def find_age(note: Note) -> Age | None:
    """The first age that is the patient's own. A newborn is 0 where the note gives no other."""
    age = next(_ages(note), None)
    newborn = _wording(note.lists).newborn.search(note.text, 0, OPENING)
    if newborn and (not age or (age.start > newborn.start() and age.years > 1)) and _introduces(note, *newborn.span()):
        return Age(0.0, newborn.start())
    return age


def _ages(note: Note) -> Iterator[Age]:
    wording, times = _wording(note.lists), calendar(note.lists)
    for found in wording.ages.find(note):
        if found["count"]:
            count = times.counts.get(found["count"].lower()) or float(found["count"])
            years = count * YEARS_IN[times.units[found["unit"].lower()]]
        else:
            years = float(found["years"] or found["number"]) * YEARS_IN[(found["stated_unit"] or "year").lower()]
        before = _words_before(note, found.start(), 1)
        is_another = found["stated"] and wording.words["another age"].intersection(before)
        is_temperature = found[0].strip().isdigit() and wording.words["temperature"].intersection(before)
        # "A 36-week male" gives the length of a pregnancy.
        is_gestation = re.search(r"w\w*$", found[0], re.I)
        if (
            years <= OLDEST
            and not (is_another or is_temperature or is_gestation)
            and _about_patient(note, *found.span())
        ):
            yield Age(years, found.start())


def find_sex(note: Note) -> Sex | None:
    """From the first noun or letter that introduces the patient, or else from the note's pronouns."""
    wording, age = _wording(note.lists), find_age(note)
    spans = (
        (sex, note.starts[first], note.ends[stop - 1]) for first, stop, sex in wording.nouns.find(note.tokens.lower)
    )
    noun = next((Sex(sex, start) for sex, start, end in spans if _introduces(note, start, end)), None)
    letters = (
        Sex("female" if found["sex"] == "F" else "male", found.start())
        for found in _LETTER.find(note, noun.start if noun else None)
        if not found[0][0].isdigit() or (age and 0 <= found.start() - age.start <= 2)
        if _about_patient(note, *found.span())
    )
    stated = next(letters, noun)
    # Far into a note, and with no age beside it, "a young male" may be anybody.
    if stated and (stated.start < OPENING or (age and abs(stated.start - age.start) < BESIDE)):
        return stated
    return _by_pronouns(note) or stated


def _by_pronouns(note: Note) -> Sex | None:
    pronouns = [
        Sex(sex, note.starts[first])
        for first, stop, sex in _wording(note.lists).pronouns.find(note.tokens.lower)
        if note.assertion(note.starts[first], note.ends[stop - 1]) != "family"
    ]
    for sex, count in Counter(pronoun.sex for pronoun in pronouns).most_common(1):
        if count >= MOST_PRONOUNS * len(pronouns):
            return next(pronoun for pronoun in pronouns if pronoun.sex == sex)
    return None


def _words_before(note: Note, offset: int, count: int) -> list[str]:
    """Up to `count` words, within the sentence."""
    token = note.token(offset)
    return note.words[max(token - count, note.sentence_around(token)[0]) : token]


def _introduces(note: Note, start: int, end: int) -> bool:
    """Whether a noun says who the patient is, as "a 40-year-old man" does and "delivered a healthy boy" does not."""
    others = _wording(note.lists).words["not the patient"]
    return others.isdisjoint(_words_before(note, start, 3)) and _about_patient(note, start, end)


def _about_patient(note: Note, start: int, end: int) -> bool:
    stop = note.token(end)
    following = note.words[stop : stop + 2] if note.text[end : end + 1] == " " else []
    relatives, before = _wording(note.lists).relatives, _words_before(note, start, 3)
    # "Her 80-year-old mother" is another, and "a 30-year-old mother of two" is the patient.
    is_relative = relatives.intersection(following[:1]) and following[1:] != ["of"]
    is_mother = re.search(
        r"(?i)\b(?:born|delivered)\b[^.]{0,60}\bto an? [^.]{0,30}$", note.text[max(start - 100, 0) : start]
    )
    return not (is_relative or is_mother or relatives.intersection(before) or note.assertion(start, end) == "family")
