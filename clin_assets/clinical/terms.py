"""A note as terms: its words without spelling, inflection, abbreviations and synonyms, each in a slot."""

from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, compress

import numpy as np
from numpy.typing import NDArray

from clin_assets.clinical.abbreviations import Sense
from clin_assets.clinical.assertion import AFFIRMED, ASSERTIONS, assertion_name
from clin_assets.clinical.normalizer import Normalizer, normalizer
from clin_assets.clinical.note import Note
from clin_assets.clinical.spelling import Speller
from clin_assets.clinical.words import split_words

Ints = NDArray[np.int64]

LONGEST_CLAUSE = 120

_BESIDE = 4
_BREAKS = frozenset([*",;:()[]/+", "including"])
_JOINS, _WITH = frozenset({"and", "or", "&"}), frozenset({"with"})


@dataclass(frozen=True)
class Terms:
    """Each term stands in a slot, and each array has one element a slot."""

    note: Note
    normalizer: Normalizer
    names: list[str]
    first: Ints
    last: Ints
    """The tokens that the term comes from."""
    clause: Ints
    breaks: Ints
    """How many commas and the like come before."""
    joins: Ints
    """How many times "and" or "or" comes before."""
    withs: Ints
    """How many times "with" comes before."""
    abbreviated: NDArray[np.bool_]
    modifier: NDArray[np.bool_]
    site: NDArray[np.bool_]
    lookalike: NDArray[np.bool_]
    """Whether its word means something else when it stands alone."""
    clinging: NDArray[np.bool_]
    """Whether it is an adjective of the next word, and that is no body part or further adjective."""
    remark: NDArray[np.bool_]
    """Whether its whole phrase only describes the finding before it, as in "arthritis, left knee"."""
    operative: NDArray[np.bool_]
    """Whether its word names an operation."""
    implied: list[tuple[int, str]]
    """Broader terms, each with the slot of the term that implies it."""

    def around(self, first: int, last: int) -> list[str]:
        """The terms from one slot to another, and a few more on each side up to a comma or an "and"."""
        start = max(first - _BESIDE, bisect_left(self.phrase, self.phrase[first]))
        stop = min(last + _BESIDE + 1, bisect_right(self.phrase, self.phrase[last]))
        return [term for word in self.names[start:stop] for term in (word, *self.normalizer.implied(word))]

    @cached_property
    def phrase(self) -> list[int]:
        return (self.clause + self.breaks + self.joins).tolist()

    @cached_property
    def held(self) -> Counter[str]:
        """How often each term is said or implied."""
        return Counter(self.names + [term for _, term in self.implied])

    @cached_property
    def affirmed(self) -> list[bool]:
        """Whether the note says each slot of its patient."""
        said = np.maximum(self.note.onward[self.first], self.note.backward[self.last])
        return np.isin(said, [place for place in range(len(ASSERTIONS)) if assertion_name(place) in AFFIRMED]).tolist()

    def slots(self, start: int, end: int) -> slice:
        """The slots of `text[start:end]`."""
        return slice(*np.searchsorted(self.first, [self.note.token(start), self.note.token(end)]).tolist())

    @cached_property
    def sentence(self) -> list[int]:
        return self.note.sentence[self.first].tolist()

    def word_after(self, slot: int) -> str:
        return "".join(self.note.words[self.last[slot] + 1 : self.last[slot] + 2])

    def span(self, first_slot: int, last_slot: int) -> tuple[int, int]:
        first = self.first[first_slot]
        if first and self.note.words[first - 1] == "type":
            first -= 1
        return self.note.starts[first], self.note.ends[self.last[last_slot]]


def read_terms(note: Note, abbreviations: Iterable[Sense], speller: Speller) -> Terms:
    words, firsts, lasts, shortened = _spelled_out(note, abbreviations)
    plain, words = normalizer(note.lists), speller.corrected(words)
    by_word, joined = plain.read(words)
    lasts[list(joined)] = lasts[list(joined.values())]
    word = np.repeat(np.arange(len(words)), np.fromiter(map(len, by_word), np.int64))
    # A heading says where we are, and names no finding.
    kept = ~note.in_heading[firsts[word]]
    names, word = list(compress(chain.from_iterable(by_word), kept.tolist())), word[kept]
    clause = np.cumsum(note.opens_clause)[firsts[word]]
    overflow = (np.arange(len(names)) - np.searchsorted(clause, clause)) // LONGEST_CLAUSE
    clause = np.cumsum((np.diff(clause, prepend=clause[:1]) != 0) | (np.diff(overflow, prepend=0) > 0))
    breaks, joins, withs = (np.cumsum(_among(signs, words), dtype=np.int64)[word] for signs in (_BREAKS, _JOINS, _WITH))
    phrase = clause + breaks + joins

    modifier, site = _among(plain.classes["modifier"], names), _among(plain.classes["site"], names)
    is_word = np.fromiter(map(str.isalpha, names), bool, len(names))
    is_noun = is_word & ~(modifier | site | _among(plain.classes["describing"], names))
    before_noun = np.append((np.diff(word) == 1) & (np.diff(phrase) == 0) & is_noun[1:], False)[: len(names)]
    implied = list(map(plain.implied, names))
    return Terms(
        note,
        plain,
        names,
        firsts[word],
        lasts[word],
        clause,
        breaks,
        joins,
        withs,
        abbreviated=shortened[word],
        modifier=modifier,
        site=site,
        lookalike=_among(plain.fillers["lookalike"], words)[word],
        clinging=_among(plain.classes["clinging"], names) & before_noun,
        remark=np.bincount(phrase, is_noun)[phrase] == 0,
        operative=np.isin(word, word[_among(plain.operations, names)]),
        implied=[(slot, broad) for slot in compress(range(len(names)), implied) for broad in implied[slot]],
    )


def _among(wanted: Collection[str], words: Sequence[str]) -> NDArray[np.bool_]:
    return np.fromiter(map(wanted.__contains__, words), bool, len(words))


def _spelled_out(note: Note, abbreviations: Iterable[Sense]) -> tuple[list[str], Ints, Ints, NDArray[np.bool_]]:
    """The words with abbreviations written in full, each one's first and last token, and which were short."""
    words: list[str] = []
    sizes, lasts = np.ones(len(note.words), np.int64), np.arange(len(note.words))
    shortened, done = np.zeros(len(note.words), bool), 0
    for first, stop, sense in abbreviations:
        long = split_words(sense)
        words += note.words[done:first] + long
        sizes[first:stop] = 0
        sizes[first], lasts[first], shortened[first], done = len(long), stop - 1, True, stop
    firsts = np.repeat(np.arange(len(sizes)), sizes)
    return words + note.words[done:], firsts, lasts[firsts], shortened[firsts]
