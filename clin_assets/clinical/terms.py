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
from itertools import chain

import numpy as np

from clin_assets.clinical.abbreviations import Sense
from clin_assets.clinical.arrays import Flags, Ints
from clin_assets.clinical.assertion import AFFIRMED, ASSERTIONS, assertion_name
from clin_assets.clinical.normalizer import Normalizer, normalizer
from clin_assets.clinical.note import Note
from clin_assets.clinical.numbered import Numbered, Trait, one_of
from clin_assets.clinical.spelling import Speller
from clin_assets.clinical.words import split_words

LONGEST_CLAUSE = 120
"""In slots. A longer one is cut, which keeps the time in proportion to the text."""

_BESIDE = 4
_BREAKS, _JOINS, _WITH = one_of({*",;:()[]/+", "including"}), one_of({"and", "or", "&"}), one_of({"with"})
_IS_AFFIRMED = np.array([assertion_name(place) in AFFIRMED for place in range(len(ASSERTIONS))])


@dataclass(frozen=True)
class Terms:
    """Each term stands in a slot, and each array has one element a slot."""

    note: Note
    normalizer: Normalizer
    numbered: Numbered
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
    abbreviated: Flags
    modifier: Flags
    site: Flags
    lookalike: Flags
    """Whether its word means something else when it stands alone."""
    clinging: Flags
    """Whether it is an adjective of the next word, and that is no body part or further adjective."""
    remark: Flags
    """Whether its whole phrase only describes the finding before it, as in "arthritis, left knee"."""
    operative: Flags
    """Whether its word names an operation."""
    implied: Numbered
    implying: Ints
    """Broader terms, and for each the slot of the term that implies it."""

    def around(self, first: int, last: int) -> list[str]:
        """The terms from one slot to another, and a few more on each side up to a comma or an "and"."""
        start = max(first - _BESIDE, bisect_left(self.phrase, self.phrase[first]))
        stop = min(last + _BESIDE + 1, bisect_right(self.phrase, self.phrase[last]))
        return [term for word in self.names[start:stop] for term in (word, *self.normalizer.implied(word))]

    @cached_property
    def phrase(self) -> list[int]:
        return (self.clause + self.breaks + self.joins).tolist()

    @cached_property
    def runs_on(self) -> list[bool]:
        """Whether each slot and the next are parted by no comma, "and" or word such as "after"."""
        is_parting = _questions(self.normalizer).is_parting.of(self.note.tokens.lower)
        partings = is_parting.cumsum()
        between = partings[self.first[1:]] - (partings - is_parting)[self.last[:-1]]
        return ((np.diff(self.clause + self.breaks + self.joins) == 0) & (between <= 0)).tolist()

    @cached_property
    def held(self) -> Counter[str]:
        """How often each term is said or implied."""
        return Counter(self.names + self.implied.words)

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


class _Questions:
    """What is asked of each word and each term."""

    def __init__(self, plain: Normalizer) -> None:
        modifiers, sites = plain.classes["modifier"], plain.classes["site"]
        describing = modifiers | sites | plain.classes["describing"]
        self.is_lookalike, self.is_parting = one_of(plain.fillers["lookalike"]), one_of(plain.fillers["parting"])
        self.is_modifier, self.is_site = one_of(modifiers), one_of(sites)
        self.is_noun = Trait(lambda term: term.isalpha() and term not in describing)
        self.is_clinging, self.is_operation = one_of(plain.classes["clinging"]), one_of(plain.operations)


_questions = cache(_Questions)


def read_terms(note: Note, abbreviations: Iterable[Sense], speller: Speller) -> Terms:
    words, firsts, lasts, shortened = _spelled_out(note, abbreviations)
    plain, words = normalizer(note.lists), speller.corrected(words)
    terms, word, joined = plain.read(words)
    lasts[list(joined)] = lasts[list(joined.values())]
    # A heading says where we are, and names no finding.
    kept = ~note.in_heading[firsts[word]]
    terms, word, asked = terms.at(kept), word[kept], _questions(plain)

    clause = _clauses(note.opens_clause.cumsum()[firsts[word]])
    breaks, joins, withs = (signs.of(words).cumsum()[word] for signs in (_BREAKS, _JOINS, _WITH))
    phrase, is_noun = clause + breaks + joins, asked.is_noun.of(terms)
    before_noun = np.zeros(len(terms), bool)
    before_noun[:-1] = (word[1:] == word[:-1] + 1) & (phrase[1:] == phrase[:-1]) & is_noun[1:]
    implied, implying = plain.implications.of(terms)
    return Terms(
        note,
        plain,
        terms,
        terms.words,
        firsts[word],
        lasts[word],
        clause,
        breaks,
        joins,
        withs,
        abbreviated=shortened[word],
        modifier=asked.is_modifier.of(terms),
        site=asked.is_site.of(terms),
        lookalike=asked.is_lookalike.of(words)[word],
        clinging=asked.is_clinging.of(terms) & before_noun,
        remark=np.bincount(phrase, is_noun)[phrase] == 0,
        operative=np.bincount(word, asked.is_operation.of(terms))[word] > 0,
        implied=implied,
        implying=implying,
    )


def _clauses(of_note: Ints) -> Ints:
    """Each slot's clause, numbered with no gaps, from its number among the note's clauses."""
    slots, opens = np.arange(len(of_note)), np.diff(of_note, prepend=-1) > 0
    place_in_clause = slots - np.maximum.accumulate(slots * opens)
    return (place_in_clause % LONGEST_CLAUSE == 0).cumsum() - 1


def _spelled_out(note: Note, abbreviations: Iterable[Sense]) -> tuple[Numbered, Ints, Ints, Flags]:
    """The words with abbreviations written in full, each one's first and last token, and which were short."""
    sizes, lasts = np.ones(len(note.words), np.int64), np.arange(len(note.words))
    shortened = np.zeros(len(note.words), bool)
    in_full: dict[int, list[str]] = {}
    for first, stop, sense in abbreviations:
        in_full[first] = split_words(sense)
        sizes[first:stop] = 0
        sizes[first], lasts[first], shortened[first] = len(in_full[first]), stop - 1, True
    firsts = np.repeat(np.arange(len(sizes)), sizes)
    was_short = shortened[firsts]
    words = note.tokens.lower.at(firsts).replacing(was_short.nonzero()[0], chain.from_iterable(in_full.values()))
    return words, firsts, lasts[firsts], was_short
