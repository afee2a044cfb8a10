"""The terms that a note affirms, each with the places where the note names it or a kind of it."""

import re
from collections import defaultdict
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from typing import NamedTuple

from clin_assets.clinical.normalizer import normalizer
from clin_assets.clinical.note import Note
from clin_assets.clinical.phrases import KINDS, PROBLEMS, other_phrases
from clin_assets.clinical.reading import Reading
from clin_assets.clinical.tense import Tense
from clin_assets.clinical.vocabulary import Vocabulary
from clin_assets.studies.jargon.ranker.dismissed import without_dismissed
from clin_assets.studies.jargon.ranker.occurrences import Occurrence, find_clauses, find_occurrences, setting_out
from clin_assets.studies.jargon.ranker.tidying import tidied
from clin_assets.studies.jargon.terms import words

_EVERYDAY, _UNHEARD_OF, _ABBREVIATION = 4.8, 2.2, 2.0
"""Zipf frequencies: 3 is once in a million words, and each step up is ten times as often."""
_LONGEST_ABBREVIATION = 5
_OF = re.compile(r"\sof\s")
_ADJECTIVE = re.compile(r"(?:ed|al|ic|ive|ous|ar|ble)$")


class Wording(NamedTuple):
    """What a text is in any note."""

    words: tuple[str, ...]
    meaning: frozenset[str]
    """Its words with abbreviations, synonyms and qualifiers taken out."""
    loose: bool
    """Whether its last word names only a kind of thing, as "pain" and "surgery" do."""
    is_no_thing: bool
    """Whether it ends in a part of the body or an adjective, and so cannot name a diagnosis or an operation."""


@dataclass(eq=False)
class Candidate:
    """One wording of a term."""

    text: str
    wording: Wording
    denials: list[str]
    """The places where the note denies it."""
    is_clause: bool = True
    own: list[Occurrence] = field(default_factory=list)
    kin: list[Occurrence] = field(default_factory=list)
    """Where the note names the same thing or a kind of it, in any wording."""
    kinds_of_it: int = 0
    a_kind_of: int = 0
    """How many other candidates say more than this, and how many problems say less."""
    grave: bool = False
    standing: str = "current"
    """What the note says of it on the whole; see `Term.standing`."""
    kind: str = "other"
    concept: str = ""
    """The weightiest kind among its own phrases, and the first concept."""

    def __post_init__(self) -> None:
        self.meaning = self.wording.meaning
        self.vague = len(self.meaning) == 1 and self.wording.loose

    def add(self, occurrence: Occurrence, is_clause: bool) -> None:
        self.own.append(occurrence)
        self.is_clause &= is_clause
        self.kind = min(self.kind, occurrence.phrase.kind, key=KINDS.index)
        self.concept = self.concept or occurrence.phrase.concept

    @cached_property
    def _lists(self) -> set[int]:
        """The sections in which it is an item of a list."""
        return {it.section for it in self.own if it.heads and it.phrase.whole}

    def repeats(self, other: "Candidate") -> bool:
        """Whether a list that holds `other` has no need of this."""
        is_alike = self.meaning <= other.meaning or other.meaning <= self.meaning
        if not (is_alike or (self.concept and self.concept == other.concept)):
            return False
        if self.meaning == other.meaning:
            return True
        if (self.kind in PROBLEMS) != (other.kind in PROBLEMS) and "other" not in (self.kind, other.kind):
            return False
        # Two items of one list are two things, even "hypertension" and "pulmonary hypertension", or two of one code.
        return not (self.concept and other.concept and self._lists & other._lists)


def find_candidates(reading: Reading, *, any_words: bool = False) -> list[Candidate]:
    """With `any_words`, also clauses and phrases of no known kind, of which only labels can teach the worth."""
    note, ranking = reading.note, reading.vocabulary.lists.words("ranking")
    stretches = [(0, len(note.text))] if any_words else setting_out(note)
    others = (other for stretch in stretches for other in other_phrases(reading.runs, reading.phrases, *stretch))
    phrases = list(without_dismissed(note, tidied(note, sorted([*reading.phrases, *others]))))
    clauses = set(find_clauses(note, phrases)) if any_words else set()
    by_words: dict[tuple[str, ...], Candidate] = {}
    denials: dict[frozenset[str], list[str]] = defaultdict(list)
    for occurrence in find_occurrences(note, sorted([*phrases, *clauses])):
        phrase = occurrence.phrase
        wording = _wording(phrase.text, reading.vocabulary)
        if phrase.assertion == "absent":
            denials[wording.meaning].append(occurrence.place)
        elif wording.meaning:
            if wording.words not in by_words:
                by_words[wording.words] = Candidate(" ".join(phrase.text.split()), wording, denials[wording.meaning])
            by_words[wording.words].add(occurrence, is_clause=any_words and phrase in clauses)

    _find_kin(list(by_words.values()))
    candidates = [candidate for candidate in by_words.values() if not _is_ruled_out(candidate)]
    grave, drugs = tuple(ranking["grave"]), {drug.name: drug.status for drug in reading.medications}
    for candidate in candidates:
        candidate.grave = candidate.concept.startswith(grave)
        candidate.standing = drugs.get(candidate.concept) or _standing(note, candidate)
    return [
        candidate
        for candidate in candidates
        if candidate.standing not in ("allergy", "not_taken") and candidate.concept not in ranking["routine"]
    ]


def _standing(note: Note, candidate: Candidate) -> str:
    times = {it.phrase.time for it in candidate.kin}
    if all(it.phrase.assertion == "possible" for it in candidate.kin):
        return "possible"
    if len(times) == 1:
        return times.pop()
    return "past" if candidate.kind in PROBLEMS and _ends_resolved(note, candidate) else "current"


def _ends_resolved(note: Note, candidate: Candidate) -> bool:
    """Whether the note's last word on a problem, which is its conclusion's if it has one, is that it has resolved."""
    concluded = [it for it in candidate.kin if it.place == "conclusion"]
    last = max(concluded or candidate.kin, key=lambda it: it.sentence).phrase
    is_all_past = all(it.phrase.time == "past" for it in concluded)
    return is_all_past and last.time == "past" and note.tense(last.start, last.end) == Tense.RESOLVED


def _is_ruled_out(candidate: Candidate) -> bool:
    """Whether it is only suspected and also denied, or the note's conclusion denies it and nowhere lists it."""
    if not candidate.denials:
        return False
    firm = [it for it in candidate.kin if not it.possible]
    if "conclusion" in candidate.denials:
        return not any(it.place in ("conclusion", "complaint", "history") for it in firm)
    return all(it.place == "arrival" for it in firm) and candidate.kind in PROBLEMS


@lru_cache(1 << 16)
def _wording(text: str, vocabulary: Vocabulary) -> Wording:
    terms = frozenset(vocabulary.terms_of(vocabulary.abbreviations.expand(text)))
    last = text.lower().split()[-1]
    listed = vocabulary.lists.words("ranking")
    loose = last in listed["vague"] or _OF.split(text.lower())[0].split()[-1] in listed["step"]
    return Wording(words(text), terms - _qualifiers(vocabulary), loose, _is_no_thing(last, vocabulary))


@lru_cache(1 << 16)
def _is_no_thing(word: str, vocabulary: Vocabulary) -> bool:
    is_a_site = not normalizer(vocabulary.lists).classes["site"].isdisjoint(vocabulary.terms_of(word)[-1:])
    return is_a_site or word in vocabulary.lists.words("ranking")["part"] or bool(_ADJECTIVE.search(word))


@lru_cache(4)
def _qualifiers(vocabulary: Vocabulary) -> frozenset[str]:
    return vocabulary.term_set(vocabulary.lists.words("phrases")["qualifier"])


@lru_cache(1 << 16)
def difficulty(text: str) -> float:
    """From 0 for everyday words to 1 for a term whose rarest word a lay reader has hardly met."""
    rarest = min(map(_frequency, text.split()))
    return min(max((_EVERYDAY - rarest) / (_EVERYDAY - _UNHEARD_OF), 0.0), 1.0)


@lru_cache(1 << 16)
def _frequency(word: str) -> float:
    from wordfreq import zipf_frequency

    # An abbreviation in capitals is hard, however common its letters are as a word.
    return _ABBREVIATION if word.isupper() and 1 < len(word) <= _LONGEST_ABBREVIATION else zipf_frequency(word, "en")


def _find_kin(candidates: list[Candidate]) -> None:
    with_term: dict[str, set[int]] = defaultdict(set)
    with_concept: dict[str, set[int]] = defaultdict(set)
    for number, candidate in enumerate(candidates):
        with_concept[candidate.concept].add(number)
        for term in candidate.meaning:
            with_term[term].add(number)
    for candidate in candidates:
        kin = set.intersection(*sorted(map(with_term.__getitem__, candidate.meaning), key=len))
        fuller = {number for number in kin if candidates[number].meaning != candidate.meaning}
        candidate.kinds_of_it = len(fuller)
        for number in fuller:
            candidates[number].a_kind_of += candidate.kind in PROBLEMS
        # A bare "pain" or "infection" takes no credit from every kind of it.
        if candidate.vague or (len(candidate.meaning) == 1 and not candidate.concept):
            kin -= fuller
        elif candidate.concept:
            kin |= with_concept[candidate.concept]
        by_sentence = {it.sentence: it for number in sorted(kin) for it in reversed(candidates[number].own)}
        candidate.kin = sorted(by_sentence.values())
