"""A reading as a coder sees it: which parts of the note are the clinician's conclusion, and which only background."""

import re
from collections import Counter
from collections.abc import Callable, Iterable
from enum import IntEnum
from functools import cache, cached_property

from clin_assets.clinical.assertion import AFFIRMED
from clin_assets.clinical.memo import Memo
from clin_assets.clinical.mentions import Mention
from clin_assets.clinical.numbered import Trait, one_of
from clin_assets.clinical.ranges import code_sets
from clin_assets.clinical.reading import Reading
from clin_assets.clinical.wordlists import Lists

ICD10 = "icd10cm"
BY_RULE = 0.9
"""The score of a code that a rule gives, with no match of its own."""


class Place(IntEnum):
    """The weightiest first."""

    DIAGNOSES = 0
    ASSESSMENT = 1
    COURSE = 2
    PROVISIONAL = 3
    """A diagnosis on admission or before an operation."""
    COMPLAINT = 4
    STORY = 5
    HISTORY = 6
    EXAMINATION = 7
    FINDINGS = 8


_PLACES = {
    Place.DIAGNOSES: ("diagnoses",),
    Place.ASSESSMENT: ("assessment",),
    Place.COURSE: ("hospital_course", "plan"),
    Place.COMPLAINT: ("chief_complaint",),
    Place.EXAMINATION: ("physical_exam",),
    Place.FINDINGS: ("results", "procedures", "anesthesia"),
    Place.STORY: ("history_of_present_illness", "none", "instructions"),
}
_PLACE_OF = {section: place for place, sections in _PLACES.items() for section in sections}
_PROVISIONAL = re.compile(r"admi|pre-? ?(?:op|proc|surg)|initial|prelim|provisional|referr|working")
_FINAL = re.compile(r"discharge|final|post")
_MOST_REPEATS = 8
_SAME = re.compile(r"\W*(?:the )?(?:same|as above|unchanged)", re.IGNORECASE)


def first_few(mentions: Iterable[Mention]) -> list[Mention]:
    """Without more than a few that say the same in the same kind of section, so that a long note costs no more."""
    seen: Counter[tuple[str, ...]] = Counter()
    kept = []
    for one in mentions:
        key = one.concept, one.assertion, one.time, one.section
        seen[key] += 1
        if seen[key] <= _MOST_REPEATS:
            kept.append(one)
    return kept


@cache
def _phrases(lists: Lists) -> Memo[Callable[[str], object]]:
    """For each head of the list, a search for its phrases."""
    heads = lists.words("coding_words")
    return Memo(lambda name: re.compile(f" (?:{'|'.join(map(re.escape, sorted(heads[name])))}) ").search)


@cache
def _words(lists: Lists, name: str) -> Trait:
    return one_of(lists.words("coding_words")[name])


class Chart:
    def __init__(self, reading: Reading) -> None:
        self.reading, self.note, self.vocabulary = reading, reading.note, reading.vocabulary
        self.lists = reading.vocabulary.lists
        self._phrases = _phrases(self.lists)
        self.sets = code_sets(self.lists, "coding")
        """Sets of ICD-10-CM codes, such as `symptom`."""
        self.affirmed = first_few(mention for mention in reading.conditions if mention.assertion in AFFIRMED)

    @cached_property
    def is_concluded(self) -> bool:
        """Whether the note has a list of diagnoses or an assessment from which we read a condition."""
        return any(self.place(mention) <= Place.ASSESSMENT for mention in self.affirmed)

    @cached_property
    def is_settled(self) -> bool:
        """Whether that conclusion holds a firm diagnosis, and not only possible ones."""
        return any(one.assertion == "present" and self.place(one) <= Place.ASSESSMENT for one in self.affirmed)

    def place(self, mention: Mention) -> Place:
        return self._places[self.note.section_at(mention.start).start]

    def has_word(self, name: str) -> bool:
        """Whether the note holds any word of this head of `lists/coding_words.txt`; if not, a rule can be skipped."""
        return bool(_words(self.lists, name).of(self.note.tokens.lower).any())

    def is_assessed(self, mention: Mention) -> bool:
        """Whether the clinician weighed it. In a note with no conclusion, all that it says counts."""
        return self.place(mention) <= Place.COMPLAINT or not self.is_concluded

    def coded(self, mention: Mention, code: str) -> Mention:
        """The same evidence for another ICD-10-CM code."""
        code = self.vocabulary.coarsened(ICD10, code)
        name = self.vocabulary.title(ICD10, code) or code
        return mention._replace(kind="diagnosis", system=ICD10, code=code, name=name, wider=frozenset())

    def at(self, start: int, end: int, code: str) -> Mention:
        """A code for words that no mention covers."""
        return self.coded(Mention.at(self.note, start, end, "diagnosis", ICD10, code, "", "present", BY_RULE), code)

    def around(self, mention: Mention, before: int = 40, after: int = 40) -> tuple[str, str]:
        """So many words before and after a mention, within its sentence, in lower case and parted by spaces."""
        note = self.note
        first, stop = note.token(mention.start), note.token(mention.end)
        opening, closing = note.sentence_around(first)
        words = note.words[max(opening, first - before) : first], note.words[stop : min(closing, stop + after)]
        return " ".join(words[0]), " ".join(words[1])

    def says(self, name: str, words: str) -> bool:
        """Whether words from `around` hold a phrase of this head of `lists/coding_words.txt`."""
        return bool(self._phrases[name](f" {words} "))

    @cached_property
    def _places(self) -> dict[int, Place]:
        return {
            section.start: Place.PROVISIONAL
            if self._is_provisional(section.heading) and self._has_final_diagnoses
            else _PLACE_OF.get(section.name, Place.HISTORY)
            for section in self.note.sections
        }

    @staticmethod
    def _is_provisional(heading: str) -> bool:
        is_diagnosis = "diagnos" in heading or "dx" in heading
        return is_diagnosis and bool(_PROVISIONAL.search(heading)) and not _FINAL.search(heading)

    @cached_property
    def _has_final_diagnoses(self) -> bool:
        """Whether a later list settles the diagnoses, and says more than "same"."""
        sections = {self.note.section_at(mention.start) for mention in self.affirmed}
        final = (
            one for one in sections if one.name in ("diagnoses", "assessment") and not self._is_provisional(one.heading)
        )
        return any(not _SAME.match(self.note.text, section.body) for section in final)
