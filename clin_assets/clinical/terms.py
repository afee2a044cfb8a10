"""Terms: the words of a note or a title, with spelling, inflection and synonyms taken out.

"Renal calculi" and "stone of the kidney" have the same terms, and so have "nephrectomy" and "resection of kidney".
"""

import re
import unicodedata
from bisect import bisect_left, bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import chain, compress, product

import numpy as np
import Stemmer
from numpy.typing import NDArray

from clin_assets.clinical.abbreviations import Abbreviations
from clin_assets.clinical.note import Note
from clin_assets.clinical.words import Phrases, places_in, read_list, split_words, word_sets

Ints = NDArray[np.int64]

FILLERS = word_sets("fillers")
LONGEST_CLAUSE = 120

_BESIDE = 4
_REMEMBERED_WORDS = 1 << 15
_KEPT_ENDINGS = ("itis", "osis", "omy", "scopy", "plasty", "pexy", "aphy", "centesis", "ism")
_SPELLINGS = [
    (re.compile(pattern), plain)
    for pattern, plain in {
        r"'s$": "",
        r"[ao]e(?=..)|(?<=[hn])oe(?=a$)": "e",
        r"(?<=...)our(?=s?$)": "or",
        r"(?<=...)is(?=ed$|ation)": "iz",
        r"(?<=..)(em|pen|plas|pleg|ur|alg|ycard|phon|phag|ax|sarthr|therm)(ic|ias)$|(?<=^a)(phas)ic$": r"\1\3ia",
        r"pneic$": "pnea",
        r"(?<=...)otic$|(?<=...)oses$": "osis",
        r"(?<=..)(path|scop|graph|tom)(ic|ies|ical|ically)$": r"\1y",
        r"(?<=...o)grams?$": "graphy",
        r"(?<=..)omas$": "oma",
    }.items()
]
_ENDINGS = {ending: head[1:] for head, endings in read_list("roots") if head[0] == "-" for ending in endings}
_ROOTS = {root: head for head, roots in read_list("roots") if head[0] != "-" for root in roots}
_ROOT = re.compile(f"({'|'.join(sorted(_ROOTS, key=len, reverse=True))})o?")
_COMPOUND = re.compile(f"((?:{_ROOT.pattern})+)(?P<ending>{'|'.join(_ENDINGS)})")


@lru_cache(_REMEMBERED_WORDS)
def _stem(word: str) -> str:
    if not word.isascii():
        word = "".join(sign for sign in unicodedata.normalize("NFKD", word) if not unicodedata.combining(sign))
    if not word[:1].isalpha() or len(word) > 40:
        return word
    for pattern, plain in _SPELLINGS:
        word = pattern.sub(plain, word)
    # The stemmer would take "hepatitis" for "hepatic".
    if word in FILLERS["unstemmed"] or word.endswith(_KEPT_ENDINGS):
        return word
    return Stemmer.Stemmer("english", 0).stemWord(word)


def _stems(phrase: str) -> tuple[str, ...]:
    return tuple(_stem(word) for word in split_words(phrase) if word != "-")


def _spellings(phrase: str) -> Iterator[str]:
    """The phrase's stems, with and without a hyphen at each join."""
    first, *rest = _stems(phrase)
    for joins in product((" ", " - "), repeat=len(rest)):
        yield first + "".join(map(str.__add__, joins, rest))


_SYNONYMS = Phrases(
    {key: _stems(head) for head, items in read_list("terms") for item in items for key in _spellings(item)}
)
_IGNORED = frozenset(map(_stem, FILLERS["ignored"])) | {"a"}
_LETTERED = frozenset(map(_stem, FILLERS["lettered"]))
_BREAKS, _JOINS = frozenset(",;:()[]/+"), frozenset({"and", "or", "&"})


@lru_cache(_REMEMBERED_WORDS)
def _parts(stem: str) -> tuple[str, ...]:
    if stem in _IGNORED or not (stem[:1].isalnum() or stem.startswith("__")):
        return ()
    if compound := _COMPOUND.fullmatch(stem):
        meanings = [_ROOTS[root] for root in _ROOT.findall(compound[1])] + [_ENDINGS[compound["ending"]]]
        return _stems(" ".join(meanings))
    return (stem,)


def _read(words: Sequence[str]) -> tuple[list[tuple[str, ...]], dict[int, int]]:
    """The terms of each word. Where several words give a term, the first has it, and is mapped to the last."""
    stems = list(map(_stem, words))
    terms, lasts = list(map(_parts, stems)), {}
    for place in places_in(("a",), stems):
        if place and stems[place - 1] in _LETTERED:
            terms[place] = ("a",)
    for first, stop, meaning in _SYNONYMS.find(stems):
        terms[first:stop] = [meaning, *[()] * (stop - first - 1)]
        lasts[first] = stop - 1
    return terms, lasts


def terms_of(phrase: str) -> tuple[str, ...]:
    return tuple(dict.fromkeys(chain.from_iterable(_read(split_words(phrase))[0])))


def term_set(phrases: Iterable[str]) -> frozenset[str]:
    return frozenset(term for phrase in phrases for term in terms_of(phrase))


def _broader() -> dict[str, tuple[str, ...]]:
    implied: dict[str, tuple[str, ...]] = defaultdict(tuple)
    for head, items in read_list("broader"):
        for item in items:
            (term,) = terms_of(item)
            implied[term] += terms_of(head)
    return dict(implied)


_BROADER = _broader()
_IMPLYING_ENDINGS = {_stem(f"xxxx{item}")[4:]: terms_of(head) for head, items in read_list("endings") for item in items}
_MODIFIERS, _SITES = term_set(FILLERS["modifier"]), term_set(FILLERS["site"])
OPERATIONS = term_set([*_ENDINGS.values(), *FILLERS["operation"]])


@lru_cache(_REMEMBERED_WORDS)
def _implied(term: str) -> tuple[str, ...]:
    """Broader terms: from the list, or else from the word's root and ending, as "nephropathy" is of the kidney."""
    if term in _BROADER:
        return _BROADER[term]
    for ending, meaning in _IMPLYING_ENDINGS.items():
        if term.endswith(ending) and term != ending:
            root = _ROOT.fullmatch(term.removesuffix(ending))
            return meaning + (terms_of(_ROOTS[root[1]]) if root else ())
    return ()


@dataclass(frozen=True)
class Reading:
    """A note as terms. Each stands in a slot, and each array has one element a slot."""

    note: Note
    terms: list[str]
    first: Ints
    last: Ints
    """The tokens that the term comes from."""
    clause: Ints
    breaks: Ints
    """How many commas and the like come before."""
    joins: Ints
    """How many times "and" or "or" comes before."""
    abbreviated: NDArray[np.bool_]
    modifier: NDArray[np.bool_]
    site: NDArray[np.bool_]
    lookalike: NDArray[np.bool_]
    """Whether its word means something else when it stands alone."""
    operative: NDArray[np.bool_]
    """Whether its word names an operation."""
    implied: list[tuple[int, str]]
    """Broader terms, each with the slot of the term that implies it."""

    def around(self, first: int, last: int) -> list[str]:
        """The terms from one slot to another, and a few more on each side up to a comma or an "and"."""
        start = max(first - _BESIDE, bisect_left(self.phrase, self.phrase[first]))
        stop = min(last + _BESIDE + 1, bisect_right(self.phrase, self.phrase[last]))
        return [term for word in self.terms[start:stop] for term in (word, *_implied(word))]

    @cached_property
    def phrase(self) -> list[int]:
        return (self.clause + self.breaks + self.joins).tolist()

    @cached_property
    def held(self) -> Counter[str]:
        """How often each term is said or implied."""
        return Counter(self.terms + [term for _, term in self.implied])

    def span(self, first_slot: int, last_slot: int) -> tuple[int, int]:
        first = self.first[first_slot]
        if first and self.note.words[first - 1] == "type":
            first -= 1
        return self.note.starts[first], self.note.ends[self.last[last_slot]]


def read_terms(note: Note, abbreviations: Abbreviations) -> Reading:
    words, firsts, lasts, shortened = _spelled_out(note, abbreviations)
    by_word, joined = _read(words)
    lasts[list(joined)] = lasts[list(joined.values())]
    word = np.repeat(np.arange(len(words)), np.fromiter(map(len, by_word), np.int64))
    # A heading says where we are, and names no finding.
    kept = ~note.in_heading[firsts[word]]
    terms, word = list(compress(chain.from_iterable(by_word), kept.tolist())), word[kept]
    clause = np.cumsum(note.opens_clause)[firsts[word]]
    overflow = (np.arange(len(terms)) - np.searchsorted(clause, clause)) // LONGEST_CLAUSE
    implied = list(map(_implied, terms))
    return Reading(
        note,
        terms,
        firsts[word],
        lasts[word],
        clause=np.cumsum((np.diff(clause, prepend=clause[:1]) != 0) | (np.diff(overflow, prepend=0) > 0)),
        breaks=np.cumsum(_among(_BREAKS, words), dtype=np.int64)[word],
        joins=np.cumsum(_among(_JOINS, words), dtype=np.int64)[word],
        abbreviated=shortened[word],
        modifier=_among(_MODIFIERS, terms),
        site=_among(_SITES, terms),
        lookalike=_among(FILLERS["lookalike"], words)[word],
        operative=np.isin(word, word[_among(OPERATIONS, terms)]),
        implied=[(slot, broad) for slot in compress(range(len(terms)), implied) for broad in implied[slot]],
    )


def _among(wanted: frozenset[str], words: Sequence[str]) -> NDArray[np.bool_]:
    return np.fromiter(map(wanted.__contains__, words), bool, len(words))


def _spelled_out(note: Note, abbreviations: Abbreviations) -> tuple[list[str], Ints, Ints, NDArray[np.bool_]]:
    """The words with abbreviations written in full, each one's first and last token, and which were short."""
    words: list[str] = []
    sizes, lasts = np.ones(len(note.words), np.int64), np.arange(len(note.words))
    shortened, done = np.zeros(len(note.words), bool), 0
    for first, stop, sense in abbreviations.find(note.tokens):
        long = split_words(sense)
        words += note.words[done:first] + long
        sizes[first:stop] = 0
        sizes[first], lasts[first], shortened[first], done = len(long), stop - 1, True, stop
    firsts = np.repeat(np.arange(len(sizes)), sizes)
    return words + note.words[done:], firsts, lasts[firsts], shortened[firsts]
