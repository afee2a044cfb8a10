"""Terms: the words of a note or a title, with spelling, inflection and synonyms taken out.

"Renal calculi" and "stone of the kidney" have the same terms, and so have "nephrectomy" and "resection of kidney".
"""

import re
import unicodedata
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np
import Stemmer
import xxhash
from numpy.typing import NDArray

from clin_assets.clinical.abbreviations import Abbreviations
from clin_assets.clinical.note import Note
from clin_assets.clinical.words import Phrases, read_list, split_words, word_sets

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
        r"(?<=..)(em|pen|plas|pleg|ur|alg)(ic|ias)$": r"\1ia",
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


_SYNONYMS = Phrases({" ".join(_stems(item)): _stems(head) for head, items in read_list("terms") for item in items})
_IGNORED = frozenset(map(_stem, FILLERS["ignored"])) | {"a"}
_LETTERED = frozenset(map(_stem, FILLERS["lettered"]))
_BREAKS = frozenset(",;:()[]/+")


@lru_cache(_REMEMBERED_WORDS)
def _parts(stem: str) -> tuple[str, ...]:
    if stem in _IGNORED or not (stem[:1].isalnum() or stem.startswith("__")):
        return ()
    if compound := _COMPOUND.fullmatch(stem):
        meanings = [_ROOTS[root] for root in _ROOT.findall(compound[1])] + [_ENDINGS[compound["ending"]]]
        return _stems(" ".join(meanings))
    return (stem,)


def _read(words: Sequence[str]) -> Iterator[tuple[str, int, int]]:
    """Each term, with the first and last of the words that it comes from."""
    places = [place for place, word in enumerate(words) if word != "-"]
    stems = [_stem(words[place]) for place in places]
    done = 0
    for first, stop, terms in [*_SYNONYMS.find(stems), (len(stems), 0, ())]:
        for at in range(done, first):
            is_letter = at and stems[at] == "a" and stems[at - 1] in _LETTERED
            for term in ("a",) if is_letter else _parts(stems[at]):
                yield term, places[at], places[at]
        for term in terms:
            yield term, places[first], places[stop - 1]
        done = stop


def terms_of(phrase: str) -> tuple[str, ...]:
    return tuple(dict.fromkeys(term for term, _, _ in _read(split_words(phrase))))


def term_set(phrases: Iterable[str]) -> frozenset[str]:
    return frozenset(term for phrase in phrases for term in terms_of(phrase))


@lru_cache(_REMEMBERED_WORDS)
def term_hash(term: str) -> int:
    """A positive number that stands for the term in any process."""
    return xxhash.xxh3_64_intdigest(term.encode("utf-8", "replace")) >> 1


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

    def span(self, first_slot: int, last_slot: int) -> tuple[int, int]:
        first = self.first[first_slot]
        if first and self.note.words[first - 1] == "type":
            first -= 1
        return self.note.starts[first], self.note.ends[self.last[last_slot]]


def read_terms(note: Note, abbreviations: Abbreviations) -> Reading:
    words, firsts, lasts, shortened = _spelled_out(note, abbreviations)
    found = list(_read(words))
    places = np.array([places for _, *places in found], np.int64).reshape(-1, 2)
    # A heading says where we are, and names no finding.
    kept = ~note.in_heading[firsts[places[:, 0]]]
    terms = [term for (term, _, _), keep in zip(found, kept.tolist(), strict=True) if keep]
    opening, closing = places[kept].T
    first = firsts[opening]
    clause = np.cumsum(note.opens_clause)[first]
    overflow = (np.arange(len(terms)) - np.searchsorted(clause, clause)) // LONGEST_CLAUSE
    return Reading(
        note,
        terms,
        first,
        lasts[closing],
        clause=np.cumsum((np.diff(clause, prepend=clause[:1]) != 0) | (np.diff(overflow, prepend=0) > 0)),
        breaks=np.cumsum([word in _BREAKS for word in words], dtype=np.int64)[opening],
        joins=np.cumsum([word in ("and", "or", "&") for word in words], dtype=np.int64)[opening],
        abbreviated=shortened[opening],
        modifier=np.array([term in _MODIFIERS for term in terms], bool),
        site=np.array([term in _SITES for term in terms], bool),
        implied=[(slot, broad) for slot, term in enumerate(terms) for broad in _implied(term)],
    )


def _spelled_out(note: Note, abbreviations: Abbreviations) -> tuple[list[str], Ints, Ints, NDArray[np.bool_]]:
    """The words with abbreviations written in full, each one's first and last token, and which were short."""
    words: list[str] = []
    firsts: list[int] = []
    lasts: list[int] = []
    shortened: list[bool] = []
    done = 0
    for first, stop, sense in [*abbreviations.find(note.tokens), (len(note.words), 0, "")]:
        long = split_words(sense)
        words += note.words[done:first] + long
        firsts += [*range(done, first), *[first] * len(long)]
        lasts += [*range(done, first), *[stop - 1] * len(long)]
        shortened += [False] * (first - done) + [True] * len(long)
        done = stop
    return words, np.array(firsts, np.int64), np.array(lasts, np.int64), np.array(shortened, bool)
