"""Where each phrase stands in its note, which is most of what tells how much it matters."""

import re
from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from clin_assets.clinical.assertion import AFFIRMED
from clin_assets.clinical.note import Note
from clin_assets.clinical.phrases import KINDS, PROBLEMS, Phrase
from clin_assets.clinical.runs import LONGEST
from clin_assets.clinical.sections import Section
from clin_assets.clinical.sentences import ITEM
from clin_assets.clinical.tense import Tense
from clin_assets.clinical.words import places_in
from clin_assets.studies.jargon.terms import words

PLACES = {
    "complaint": ("chief_complaint",),
    "story": ("history_of_present_illness", "none"),
    "history": ("past_medical_history", "past_surgical_history"),
    "medications": ("medications", "admission_medications", "discharge_medications"),
    "examination": ("review_of_systems", "physical_exam"),
    "results": ("results",),
    "course": ("hospital_course",),
    "procedures": ("procedures", "anesthesia"),
    "conclusion": ("diagnoses", "assessment"),
    "arrival": (),
    "plan": ("plan", "instructions"),
    "aside": ("social_history", "family_history", "allergies", "warnings", "other"),
}
"""Sections that say the same of a term's weight. `arrival` is for diagnoses made before the stay settled them."""

_PLACE_OF = {section: place for place, sections in PLACES.items() for section in sections}
_ARRIVAL = re.compile(r"admi|pre-?op|prelim")
_LONGEST_LEAD = 25
"""The most characters before a phrase that opens its sentence."""
_COMPLAINT_REACH = 25
"""In tokens."""
_CLOSES = re.compile(r"[ \t]*(?:[.:;(\r\n]|,\s*\d|\s-|$)")
_CLAUSE = re.compile(r"\b(?!(?:and|to|of|in) )[^\W_](?:(?:[\w'’/?\s]|-(?!\s))*[^\W_])?")


class Occurrence(NamedTuple):
    phrase: Phrase
    sentence: int
    section: int
    place: str
    order: int
    """How many problems come before it in that place."""
    opens: bool
    """Whether it is the first phrase of a sentence or list item, and near its start."""
    heads: bool
    """Whether it opens a sentence and little follows: an item of a list, or the heading of a problem."""
    in_title: bool
    """Whether it stands in a sentence that names an operation, and not in the account of its steps."""
    role: str
    """`complaint` for what brought the patient in, `history` for what is given as background, or nothing."""

    @property
    def possible(self) -> bool:
        return self.phrase.assertion != "present"


def find_occurrences(note: Note, phrases: Sequence[Phrase]) -> Iterator[Occurrence]:
    """The phrases that the note affirms or denies of its own patient."""
    problems: Counter[str] = Counter()
    openings = [start for start, _ in note.sentences]
    section_starts = [section.start for section in note.sections]
    places = list(map(_place, note.sections))
    complaints = list(places_in(note.lists.words("ranking")["complaint"], note.words))
    verbs, sentences = note.lists.words("phrases")["verb"], note.sentence.tolist()
    title_ends = dict(_titles(note))
    for phrase in filter(_is_of_the_patient, phrases):
        first, section = note.token(phrase.start), bisect_right(section_starts, phrase.start) - 1
        sentence, place = sentences[first], places[section]
        opens = heads = False
        if phrase.start - openings[sentence] < _LONGEST_LEAD:
            lead = note.plain[openings[sentence] : phrase.start]
            said = words(ITEM.sub("", lead))
            opens = len(said) <= 2 and verbs.isdisjoint(said)
            heads = opens and bool(_CLOSES.match(note.plain, phrase.end) or ITEM.match(lead))

        in_title = phrase.start < title_ends.get(note.sections[section].body, 0)
        role = ""
        if note.tense(phrase.start, phrase.end) == Tense.HISTORY and place != "history":
            role = "history"
        elif earlier := bisect_left(complaints, first):
            cue = complaints[earlier - 1]
            role = "complaint" if first - cue < _COMPLAINT_REACH and sentences[cue] == sentence else ""
        yield Occurrence(phrase, sentence, section, place, problems[place], opens, heads, in_title, role)
        is_problem = phrase.kind in PROBLEMS or (phrase.kind == "other" and heads and place == "conclusion")
        problems[place] += phrase.whole and is_problem and phrase.assertion != "absent"


def _is_of_the_patient(phrase: Phrase) -> bool:
    """A suspected condition matters to its patient. A possible operation is only an option."""
    if phrase.assertion == "possible":
        return phrase.kind not in ("procedure", "test")
    return phrase.assertion in ("present", "absent")


def setting_out(note: Note) -> list[tuple[int, int]]:
    """The stretches in which a phrase of no known kind may still be a diagnosis or an operation."""
    return [*_titles(note), *((it.body, it.end) for it in note.sections if _place(it) == "conclusion")]


def _titles(note: Note) -> Iterator[tuple[int, int]]:
    """What stands under each heading of procedures, up to the first sentence that tells what someone did."""
    telling = note.lists.words("ranking")["auxiliary"]
    for section in note.sections:
        if section.name == "procedures":
            first, stop = note.token(section.body), note.token(section.end)
            told = next(places_in(telling, note.words[first:stop]), None)
            yield section.body, section.end if told is None else note.starts[note.sentence_around(first + told)[0]]


def _place(section: Section) -> str:
    if section.name == "diagnoses" and _ARRIVAL.match(section.heading):
        return "arrival"
    return _PLACE_OF.get(section.name, "aside")


def find_clauses(note: Note, phrases: Sequence[Phrase]) -> Iterator[Phrase]:
    """Short clauses with no verb, such as "follow-up of chronic problems". A person who labels may take one whole."""
    listed = note.lists.words("phrases")
    spoken = (listed["grammar"] | listed["verb"] | {"positive", "patient"}) - note.lists.words("ranking")["linking"]
    starts, spans = [phrase.start for phrase in phrases], {phrase[:2] for phrase in phrases}
    for clause in (clause for sentence in note.sentences for clause in _CLAUSE.finditer(note.text, *sentence)):
        (start, end), said = clause.span(), clause[0].lower().split()
        if not 1 < len(said) <= LONGEST or said[0] in ("the", "a", "an") or not spoken.isdisjoint(said):
            continue
        inside = phrases[bisect_left(starts, start) : bisect_left(starts, end)]
        if not inside or (start, end) in spans or note.in_heading[note.token(start)]:
            continue
        main = min(inside, key=lambda phrase: KINDS.index(phrase.kind))
        two_in_one = "and" in said and sum(it.whole and it.kind == "condition" for it in inside) > 1
        is_an_order = main.kind == "drug" and main.concept
        if not (is_an_order or two_in_one) and all(it.assertion in AFFIRMED for it in inside):
            yield main._replace(start=start, end=end, text=clause[0], whole=False)
