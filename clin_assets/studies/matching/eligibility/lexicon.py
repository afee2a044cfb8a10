"""Criteria and notes as the same terms."""

import re
import tomllib
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from functools import lru_cache
from pathlib import Path
from string import ascii_lowercase
from typing import NamedTuple

from clin_assets.clinical.drugs import SURE, Drug
from clin_assets.clinical.mentions import MentionFinder
from clin_assets.clinical.note import Note
from clin_assets.clinical.terms import read_terms, terms_of
from clin_assets.clinical.vocabulary import Vocabulary
from clin_assets.clinical.words import Phrases, split_words, tokenize
from clin_assets.studies.matching.eligibility.cues import CUES
from clin_assets.studies.matching.eligibility.quantities import NAME

_LISTS = tomllib.loads(Path(__file__).with_name("words.toml").read_text(encoding="utf-8"))
_GRADED = ("type", "stage", "grade", "class")
GRADES = frozenset("12345")
_MISLEADING = frozenset({"medical", "medically", "pathologically", "radiographically", "radiologically", "both"})
"""Empty words whose stems are those of words that matter, as "medical" and "medication" are one."""
_DROPPED = re.compile(
    rf"(?P<graded>\b(?:{'|'.join(_GRADED)}) \w+)|\d+|"
    rf"\b(?:i+|one|two|three|first|second|third|{'|'.join(sorted(_MISLEADING))})\b"
)
_MARKER = re.compile(
    rf"\b({_LISTS['markers'].replace(', ', '|')})(?:[- ]?(?:(?P<positive>positive)|negative)|(?P<plus>\+))", re.I
)
_SPREADING = re.compile(CUES.spreading.pattern, re.I)
_PLAIN_DENIALS = ("smok", "pregn", "diabet", "lactat")
"""After "non", these are denied. Any other word makes a name with it, as in non-small cell."""


def _listed(text: str) -> list[tuple[str, ...]]:
    return [terms_of(item) for item in text.split(",")]


_EMPTY = frozenset(term for terms in _listed(_LISTS["empty"]) for term in terms)
_SYNONYMS = Phrases(
    {" ".join(other): terms_of(key) for key, others in _LISTS["synonyms"].items() for other in _listed(others)}
)


def _folded(terms: Sequence[str]) -> Iterator[tuple[str, int, int]]:
    """Each term that matters, with the first and last of the vocabulary's terms that it stands for."""
    phrases = {first: (stop, meant) for first, stop, meant in _SYNONYMS.find(terms)}
    place = 0
    while place < len(terms):
        stop, meant = phrases.get(place, (place + 1, (terms[place],)))
        if meant == ("non",) and stop < len(terms):
            stop, meant = (stop, ()) if terms[stop].startswith(_PLAIN_DENIALS) else (stop + 1, (f"non{terms[stop]}",))
        for term in meant:
            if (term[0].isalpha() or term in GRADES) and term not in _EMPTY:
                yield term, place, stop - 1
        place = stop


def plain_terms(text: str) -> list[str]:
    words = _DROPPED.sub(lambda found: found["graded"] or " ", text.lower())
    return [term for term, _, _ in _folded(terms_of(words))]


def _marker_word(marker: re.Match[str]) -> str:
    positive = marker["positive"] or marker["plus"]
    return re.sub("[^a-z]", "", marker[1].lower()) + ("pos" if positive else "neg")


def _term_set(text: str) -> frozenset[str]:
    return frozenset(term for item in text.split(",") for term in plain_terms(item))


def _broader() -> Phrases[tuple[str, ...]]:
    kinds: dict[str, tuple[str, ...]] = {}
    for kind, members in _LISTS["kinds"].items():
        for member in members.split(","):
            key = " ".join(plain_terms(member))
            kinds[key] = (*kinds.get(key, ()), *plain_terms(kind))
    return Phrases(kinds)


GENERAL = _term_set(_LISTS["general"]) | GRADES | set(ascii_lowercase)
MODIFIERS = _term_set(_LISTS["modifiers"]) | GENERAL
_BROADER = _broader()


def with_broader(terms: frozenset[str]) -> frozenset[str]:
    """The terms of a finding, and those that it implies."""
    return terms.union(*(implied for member, implied in _BROADER.values.items() if terms.issuperset(member.split())))


class Term(NamedTuple):
    term: str
    start: int
    end: int
    place: int
    """How many terms come before it. What a term implies shares its place."""
    assertion: str


class Lexicon:
    def __init__(self, vocabulary: Vocabulary) -> None:
        self.vocabulary = vocabulary
        self.terms = lru_cache(1 << 16)(self._terms)

    def expand(self, text: str) -> str:
        """Abbreviations in full, but for those of measures, which are read as they are; each marker as one word."""
        text = _MARKER.sub(_marker_word, text)
        tokens = tokenize(text)
        pieces, done = [], 0
        for first, stop, sense in self.vocabulary.abbreviations.find(tokens):
            start, end = tokens.starts[first], tokens.ends[stop - 1]
            if not NAME.fullmatch(text[start:end].lower()):
                pieces += [text[done:start], sense]
                done = end
        return "".join([*pieces, text[done:]])

    def _terms(self, phrase: str) -> list[str]:
        """The terms of an expanded phrase, with each brand as its ingredients."""
        words = split_words(phrase)
        for drug in self.drugs_in(words)[::-1]:
            words[drug.first : drug.stop] = drug.ingredients
        return plain_terms(" ".join(words))

    def drugs_in(self, words: Sequence[str]) -> list[Drug]:
        return [drug for drug in self.vocabulary.drugs.scan(words) if drug.trust >= SURE and drug.ingredients]

    def read(self, note: Note) -> list[Term]:
        """A note's terms in order, with what each implies."""
        reading = read_terms(note, self.vocabulary.abbreviations.in_note(note), self.vocabulary.speller)
        found: list[Term] = []
        # The radiation of a pain is no treatment.
        spreading = {note.token(cue.start(1)) for cue in _SPREADING.finditer(note.text)}
        for term, first, last in _folded(reading.names):
            token = reading.first[first]
            graded = reading.abbreviated[first] or not set(_GRADED).isdisjoint(
                note.words[max(token - 1, 0) : token + 1]
            )
            if (graded or term not in GRADES) and note.words[token] not in _MISLEADING and token not in spreading:
                start, end = reading.span(first, last)
                found.append(Term(term, start, end, len(found), note.assertion(start, end)))
        starts = [term.start for term in found]
        for start, end, assertion, meant in self._named(note):
            found += (Term(term, start, end, bisect_left(starts, start), assertion) for term in plain_terms(meant))
        # To deny one kind of a thing is not to deny the thing.
        implied = [
            found[first]._replace(term=term, place=found[stop - 1].place)
            for first, stop, terms in _BROADER.find([term.term for term in found])
            if found[first].assertion == found[stop - 1].assertion != "absent"
            for term in terms
        ]
        return sorted(dict.fromkeys(found + implied), key=lambda term: (term.start, term.place))

    def _named(self, note: Note) -> Iterator[tuple[int, int, str, str]]:
        """Drugs and markers: where each stands, its assertion, and the words for it."""
        for drug in MentionFinder(self.vocabulary).drugs(note):
            yield drug.start, drug.end, drug.assertion, drug.name + " therapy" * (drug.assertion != "absent")
        for marker in _MARKER.finditer(note.text):
            assertion = note.assertion(*marker.span())
            yield *marker.span(), "present" if assertion == "absent" else assertion, _marker_word(marker)
