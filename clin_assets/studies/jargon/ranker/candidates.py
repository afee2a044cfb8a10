"""The terms that a note affirms, each with the evidence that it matters."""

import re
from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from typing import NamedTuple

from clin_assets.clinical.assertion import AFFIRMED
from clin_assets.clinical.mentions import MentionFinder
from clin_assets.clinical.note import Note
from clin_assets.clinical.sections import Section
from clin_assets.clinical.sentences import ITEM
from clin_assets.clinical.terms import term_set, terms_of
from clin_assets.studies.jargon.ranker.phrases import KINDS, PROBLEMS, WORDS, Phrase, find_phrases
from clin_assets.studies.jargon.terms import words

PLACES = {
    "complaint": ("chief_complaint",),
    "story": ("history_of_present_illness", "none"),
    "history": ("past_medical_history", "past_surgical_history"),
    "medications": ("medications", "admission_medications", "discharge_medications"),
    "examination": ("review_of_systems", "physical_exam"),
    "results": ("results",),
    "course": ("hospital_course",),
    "procedures": ("procedures",),
    "conclusion": ("diagnoses", "assessment"),
    "arrival": (),
    "plan": ("plan", "instructions"),
    "aside": ("social_history", "family_history", "allergies", "other"),
}
"""Sections that say the same of a term's weight. `arrival` is for diagnoses made before the stay settled them."""

_PLACE_OF = {section: place for place, sections in PLACES.items() for section in sections}
_ARRIVAL = re.compile(r"admi|pre-?op|prelim", re.IGNORECASE)
_QUALIFIERS = term_set(WORDS["qualifier"])
_LEAD = 25
_CLOSES = re.compile(r"[ \t]*(?:[.:;(\r\n]|,\s*\d|\s-|$)")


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
    cue: str
    possible: bool


@dataclass
class Candidate:
    """One wording of a term."""

    text: str
    meaning: frozenset[str]
    """Its words with abbreviations, synonyms and qualifiers taken out."""
    denials: list[str]
    """The places where the note denies it."""
    own: list[Occurrence] = field(default_factory=list)
    kin: list[Occurrence] = field(default_factory=list)
    """Where the note names the same thing or a kind of it, in any wording."""
    kinds_of_it: int = 0
    a_kind_of: int = 0
    """How many other candidates say more than this, and how many problems say less."""

    @cached_property
    def kind(self) -> str:
        return min((occurrence.phrase.kind for occurrence in self.own), key=KINDS.index)

    @cached_property
    def name(self) -> str:
        return next((occurrence.phrase.name for occurrence in self.own if occurrence.phrase.name), "")

    @property
    def is_clause(self) -> bool:
        return all(occurrence.phrase.clause for occurrence in self.own)

    @property
    def vague(self) -> bool:
        """Whether it names only a kind of thing, as "pain" and "surgery" do."""
        return len(self.meaning) == 1 and self.text.lower().split()[-1] in WORDS["vague"]

    def repeats(self, other: "Candidate") -> bool:
        """Whether a list that holds `other` has no need of this."""
        if (self.kind in PROBLEMS) != (other.kind in PROBLEMS) and "other" not in (self.kind, other.kind):
            return self.meaning == other.meaning
        if self.meaning == other.meaning or (self.name and self.name == other.name):
            return True
        return (self.meaning < other.meaning or other.meaning < self.meaning) and not self._is_listed_beside(other)

    def _is_listed_beside(self, other: "Candidate") -> bool:
        """Two items of one list are two things, even "hypertension" and "pulmonary hypertension"."""
        mine, theirs = ({it.section for it in each.own if it.heads and it.phrase.whole} for each in (self, other))
        return bool(self.name and other.name and mine & theirs)


def find_candidates(note: Note, finder: MentionFinder, *, clauses: bool = False) -> list[Candidate]:
    candidates: dict[tuple[str, ...], Candidate] = {}
    denials: dict[frozenset[str], list[str]] = defaultdict(list)
    for occurrence, assertion in _occurrences(note, find_phrases(note, finder, clauses)):
        text = " ".join(occurrence.phrase.text.split())
        meaning = _meaning(text, finder)
        if assertion == "absent":
            denials[meaning].append(occurrence.place)
        elif meaning:
            candidates.setdefault(words(text), Candidate(text, meaning, denials[meaning])).own.append(occurrence)
    _find_kin(list(candidates.values()))
    return [candidate for candidate in candidates.values() if not _is_ruled_out(candidate)]


def _occurrences(note: Note, phrases: list[Phrase]) -> Iterator[tuple[Occurrence, str]]:
    """The phrases that the note affirms or denies of its own patient, each with its assertion."""
    problems: Counter[str] = Counter()
    openings = [start for start, _ in note.sentences]
    section_starts = [section.start for section in note.sections]
    for phrase in phrases:
        assertion = note.assertion(phrase.start, phrase.end, drug=phrase.kind not in PROBLEMS)
        # A test or a procedure that is only planned still matters to its patient; a risk is no condition of theirs.
        planned = assertion == "hypothetical" and phrase.kind in ("procedure", "test")
        if not (planned or assertion in (*AFFIRMED, "absent")):
            continue
        first, section = note.token(phrase.start), bisect_right(section_starts, phrase.start) - 1
        sentence, place = int(note.sentence[first]), _place(note, note.sections[section])
        lead = note.text[max(openings[sentence], phrase.start - _LEAD) : phrase.start]
        opens = len(lead) < _LEAD and len(said := words(ITEM.sub("", lead))) <= 2 and WORDS["verb"].isdisjoint(said)
        heads = opens and bool(_CLOSES.match(note.text, phrase.end) or ITEM.match(lead))
        cue, possible = _cue(note, first), assertion != "present"
        yield Occurrence(phrase, sentence, section, place, problems[place], opens, heads, cue, possible), assertion
        is_problem = phrase.kind in PROBLEMS or (phrase.kind == "other" and heads and place == "conclusion")
        problems[place] += phrase.whole and is_problem and assertion != "absent"


def _place(note: Note, section: Section) -> str:
    if section.name == "diagnoses" and _ARRIVAL.match(note.text, section.start):
        return "arrival"
    return _PLACE_OF.get(section.name, "aside")


def _is_ruled_out(candidate: Candidate) -> bool:
    """Whether it is only suspected and also denied, or the note's conclusion denies it and nowhere lists it."""
    firm = [it for it in candidate.kin if not it.possible]
    if "conclusion" in candidate.denials:
        return not any(it.place in ("conclusion", "complaint", "history") for it in firm)
    return bool(candidate.denials) and all(it.place == "arrival" for it in firm) and candidate.kind in PROBLEMS


@lru_cache(1 << 15)
def _meaning(text: str, finder: MentionFinder) -> frozenset[str]:
    return frozenset(terms_of(finder.vocabulary.abbreviations.expand(text))) - _QUALIFIERS


def _cue(note: Note, first: int) -> str:
    """Whether the nearest cue before a phrase, in its sentence, makes it a complaint or a part of the history."""
    for token in range(first - 1, max(first - 25, -1), -1):
        if note.sentence[token] != note.sentence[first]:
            break
        for cue in ("complaint", "history"):
            if note.words[token] in WORDS[f"{cue} cue"]:
                return cue
    return ""


def _find_kin(candidates: list[Candidate]) -> None:
    holding: dict[str, set[int]] = defaultdict(set)
    for number, candidate in enumerate(candidates):
        for key in (*candidate.meaning, f"={candidate.name}"):
            holding[key].add(number)
    for candidate in candidates:
        kin = set.intersection(*(holding[term] for term in candidate.meaning))
        for fuller in (candidates[number] for number in kin if candidates[number].meaning != candidate.meaning):
            candidate.kinds_of_it += 1
            fuller.a_kind_of += candidate.kind in PROBLEMS
        # A bare "pain" or "infection" takes no credit from every kind of it.
        if candidate.vague or (len(candidate.meaning) == 1 and not candidate.name):
            kin = {number for number in kin if candidates[number].meaning == candidate.meaning}
        elif candidate.name:
            kin |= holding[f"={candidate.name}"]
        by_sentence = {it.sentence: it for number in sorted(kin) for it in candidates[number].own[::-1]}
        candidate.kin = sorted(by_sentence.values())
