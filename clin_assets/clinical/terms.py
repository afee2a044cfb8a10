"""A note as terms: its words without spelling, inflection, abbreviations and synonyms.

"Hx of renal calculi" is spelled out (`abbreviations.py`), corrected (`spelling.py`) and turned into the terms
"history", "kidney" and "stone" (`normalizer.py`). A word may give no term or several, so terms have places of their
own, called *slots*.
"""

from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import chain, compress

import numpy as np
from numpy.typing import NDArray

from clin_assets.clinical.abbreviations import Sense
from clin_assets.clinical.assertion import AFFIRMED, ASSERTIONS, assertion_name
from clin_assets.clinical.memo import Traits
from clin_assets.clinical.normalizer import Normalizer, normalizer
from clin_assets.clinical.note import Note
from clin_assets.clinical.spelling import Speller
from clin_assets.clinical.words import split_words

Ints = NDArray[np.int64]

LONGEST_CLAUSE = 120
"""In slots. A longer one is cut, which keeps the time in proportion to the text."""

_BESIDE = 4
_BREAKS = frozenset([*",;:()[]/+", "including"])
_JOINS = frozenset({"and", "or", "&"})
_IS_AFFIRMED = np.array([assertion_name(place) in AFFIRMED for place in range(len(ASSERTIONS))])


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
        return _IS_AFFIRMED[said].tolist()

    def slots(self, start: int, end: int) -> slice:
        """The slots of `text[start:end]`."""
        return slice(*np.searchsorted(self.first, [self.note.token(start), self.note.token(end)]).tolist())

    @cached_property
    def sentence(self) -> list[int]:
        return self.note.sentence[self.first].tolist()

    def word_after(self, slot: int) -> str:
        return "".join(self.note.words[self.last.item(slot) + 1 : self.last.item(slot) + 2])

    def span(self, first_slot: int, last_slot: int) -> tuple[int, int]:
        first = self.first.item(first_slot)
        if first and self.note.words[first - 1] == "type":
            first -= 1
        return self.note.starts[first], self.note.ends[self.last.item(last_slot)]


def read_terms(note: Note, abbreviations: Iterable[Sense], speller: Speller) -> Terms:
    words, firsts, lasts, shortened = _spelled_out(note, abbreviations)
    plain, words = normalizer(note.lists), speller.corrected(words)
    by_word, joined = plain.read(words)
    lasts[list(joined)] = lasts[list(joined.values())]
    word = np.repeat(np.arange(len(words)), np.fromiter(map(len, by_word), np.int64, len(words)))
    # A heading says where we are, and names no finding.
    kept = ~note.in_heading[firsts[word]]
    names, word = list(compress(chain.from_iterable(by_word), kept.tolist())), word[kept]

    is_break, is_join, is_with, lookalike = _word_traits(plain).of(words)
    modifier, site, is_noun, clinging, is_operation, implies = _term_traits(plain).of(names)
    clause = _clauses(note.opens_clause.cumsum()[firsts[word]])
    breaks, joins = is_break.cumsum()[word], is_join.cumsum()[word]
    phrase = clause + breaks + joins
    before_noun = np.zeros(len(names), bool)
    before_noun[:-1] = (word[1:] == word[:-1] + 1) & (phrase[1:] == phrase[:-1]) & is_noun[1:]
    return Terms(
        note,
        plain,
        names,
        firsts[word],
        lasts[word],
        clause,
        breaks,
        joins,
        withs=is_with.cumsum()[word],
        abbreviated=shortened[word],
        modifier=modifier,
        site=site,
        lookalike=lookalike[word],
        clinging=clinging & before_noun,
        remark=np.bincount(phrase, is_noun)[phrase] == 0,
        operative=np.bincount(word, is_operation)[word] > 0,
        implied=[(slot, broad) for slot in np.flatnonzero(implies).tolist() for broad in plain.implied(names[slot])],
    )


@cache
def _word_traits(plain: Normalizer) -> Traits:
    sets = _BREAKS, _JOINS, {"with"}, plain.fillers["lookalike"]
    return Traits(*(words.__contains__ for words in sets))


@cache
def _term_traits(plain: Normalizer) -> Traits:
    modifiers, sites = plain.classes["modifier"], plain.classes["site"]
    describing = modifiers | sites | plain.classes["describing"]
    return Traits(
        modifiers.__contains__,
        sites.__contains__,
        lambda term: term.isalpha() and term not in describing,
        plain.classes["clinging"].__contains__,
        plain.operations.__contains__,
        plain.implied,
    )


def _clauses(of_note: Ints) -> Ints:
    """Each slot's clause, numbered with no gaps, from its number among the note's clauses."""
    place_in_clause = np.arange(len(of_note)) - of_note.searchsorted(of_note)
    return (place_in_clause % LONGEST_CLAUSE == 0).cumsum() - 1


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
