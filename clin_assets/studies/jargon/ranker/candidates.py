"""The terms that a note affirms, each with the evidence that it matters."""

import re
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from math import log1p
from typing import NamedTuple

from clin_assets.clinical.assertion import AFFIRMED
from clin_assets.clinical.mentions import MentionFinder
from clin_assets.clinical.note import Note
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
    "plan": ("plan", "instructions"),
    "aside": ("social_history", "family_history", "allergies", "other"),
}
"""Sections that say the same of a term's weight."""

_PLACE_OF = {section: place for place, sections in PLACES.items() for section in sections}
_QUALIFIERS = term_set(WORDS["qualifier"])
_CLOSES = re.compile(r"[ \t]*(?:[.:;(\r\n]|,\s*\d|\s-|$)")


class Occurrence(NamedTuple):
    phrase: Phrase
    sentence: int
    place: str
    order: int
    """How many problems its section names before it."""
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
    own: list[Occurrence] = field(default_factory=list)
    kin: list[Occurrence] = field(default_factory=list)
    """Where the note names the same thing or a kind of it, in any wording."""
    denials: int = 0

    @cached_property
    def kind(self) -> str:
        return min((occurrence.phrase.kind for occurrence in self.own), key=KINDS.index)

    @cached_property
    def name(self) -> str:
        return next((occurrence.phrase.name for occurrence in self.own if occurrence.phrase.name), "")

    def repeats(self, other: "Candidate") -> bool:
        """Whether a list that holds `other` has no need of this."""
        if (self.kind in PROBLEMS) != (other.kind in PROBLEMS) and "other" not in (self.kind, other.kind):
            return self.meaning == other.meaning
        same_name = bool(self.name) and self.name == other.name
        return same_name or self.meaning <= other.meaning or other.meaning <= self.meaning


def find_candidates(note: Note, finder: MentionFinder) -> list[Candidate]:
    candidates: dict[tuple[str, ...], Candidate] = {}
    denials: Counter[frozenset[str]] = Counter()
    problems: Counter[int] = Counter()
    openings = {number: start for number, (start, _) in enumerate(note.sentences)}
    section = 0
    for phrase in find_phrases(note, finder):
        text = " ".join(phrase.text.split())
        meaning = _meaning(text, finder)
        assertion = note.assertion(phrase.start, phrase.end, drug=phrase.kind not in PROBLEMS)
        # A test or a treatment that is only planned still matters to its patient; a risk is no condition of theirs.
        planned = assertion == "hypothetical" and phrase.kind in ("procedure", "test")
        if not meaning or not (assertion in AFFIRMED or planned):
            denials[meaning] += 1
            continue
        while note.sections[section].end <= phrase.start:
            section += 1
        first = note.token(phrase.start)
        sentence = int(note.sentence[first])
        lead = note.text[openings[sentence] : phrase.start]
        opens = len(lead) < 25 and len(words(ITEM.sub("", lead))) <= 2 and not WORDS["verb"] & set(words(lead))
        occurrence = Occurrence(
            phrase,
            sentence,
            _PLACE_OF.get(note.sections[section].name, "aside"),
            problems[section],
            opens,
            heads=opens and bool(_CLOSES.match(note.text, phrase.end) or ITEM.match(lead)),
            cue=_cue(note, first),
            possible=assertion != "present",
        )
        problems[section] += phrase.whole and phrase.kind in PROBLEMS
        candidates.setdefault(words(text), Candidate(text, meaning)).own.append(occurrence)
    _find_kin(list(candidates.values()))
    for candidate in candidates.values():
        candidate.denials = denials[candidate.meaning]
    return list(candidates.values())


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
        # A bare "pain" or "infection" takes no credit from every kind of it.
        is_bare = not candidate.name or (len(candidate.meaning) == 1 and candidate.text.lower() in _HEADS)
        kin = set.intersection(*(holding[term] for term in candidate.meaning))
        if is_bare and len(candidate.meaning) == 1:
            kin = {number for number in kin if candidates[number].meaning == candidate.meaning}
        elif candidate.name:
            kin |= holding[f"={candidate.name}"]
        by_sentence = {it.sentence: it for number in sorted(kin) for it in candidates[number].own[::-1]}
        candidate.kin = sorted(by_sentence.values())


_HEADS = WORDS["condition"] | WORDS["symptom"] | WORDS["procedure"] | WORDS["test"]


@lru_cache(1 << 15)
def difficulty(text: str) -> float:
    """From 0 for everyday words to 1 for a term whose rarest word a lay reader has hardly met."""
    from wordfreq import zipf_frequency

    # An abbreviation in capitals is hard, however common its letters are as a word.
    rarest = min(2.0 if word.isupper() and 1 < len(word) < 6 else zipf_frequency(word, "en") for word in text.split())
    return min(max((4.8 - rarest) / 2.6, 0.0), 1.0)


def features(candidate: Candidate, note: Note) -> dict[str, float]:
    own, kin = candidate.own, candidate.kin
    row: dict[str, float] = {
        "words": len(candidate.text.split()),
        "difficulty": difficulty(candidate.text),
        "known": bool(candidate.name),
        "whole": sum(it.phrase.whole for it in own) / len(own),
        "own_count": len(own),
        "kin_count": len(kin),
        "places": len({it.place for it in kin}),
        "denials": candidate.denials,
        "possible": sum(it.possible for it in kin) / len(kin),
        "own_first": log1p(own[0].sentence),
        "kin_first": log1p(kin[0].sentence),
        "kin_last": kin[-1].phrase.start / len(note.text),
        "heads": sum(it.heads for it in kin),
        "own_heads": sum(it.heads for it in own),
        "opens": sum(it.opens for it in kin),
        "length": log1p(len(note.text)),
    }
    row |= {f"is_{kind}": candidate.kind == kind for kind in KINDS}
    row |= {f"{cue}_cue": any(it.cue == cue for it in kin) for cue in ("complaint", "history")}
    for place in PLACES:
        row[f"kin_{place}"] = max((1 / (1 + it.order) for it in kin if it.place == place), default=0)
        row[f"own_{place}"] = max((1 / (1 + it.order) for it in own if it.place == place), default=0)
    return row
