"""Turning words into terms, so that a note and a code's title can be compared.

"Renal calculi" and "stone of the kidney" have the same terms, and so have "nephrectomy" and "resection of kidney".
"""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from itertools import chain, product

import Stemmer

from clin_assets.clinical.arrays import Ints
from clin_assets.clinical.memo import Memo
from clin_assets.clinical.numbered import Numbered, Rewording, Splitting
from clin_assets.clinical.wordlists import Lists
from clin_assets.clinical.words import Phrases, split_words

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
_MAY_BE_RESPELLED = re.compile(r"ae|oe|our|is[ea]|(?:'s|ic|ias|ies|oses|ical|ically|grams?|omas)$")
"""A quick test, which every word passes that one of those would change."""
_STEMMER = Stemmer.Stemmer("english", 0)
_LONGEST_WORD = 40
_APART = Splitting(str.split)
_ANY_ROOT = "xxxx"
"""The stemmer leaves a short word whole, so an ending is stemmed with these letters before it."""


class Normalizer:
    def __init__(self, lists: Lists) -> None:
        self.fillers = lists.words("fillers")
        self._stem_of, self._parts_of = Memo(self._stem), Memo(self._split)
        self.stem, self.implied = self._stem_of.__getitem__, Memo(self._implied).__getitem__
        self._stemmed, self._meant = Rewording(self._stem), Rewording(lambda stem: " ".join(self._split(stem)))
        self.implications = Splitting(self.implied)

        roots = lists.entries("roots")
        self._endings = {ending: head[1:] for head, endings in roots if head[0] == "-" for ending in endings}
        self._compound_endings = tuple(self._endings)
        self._roots = {root: head for head, forms in roots if head[0] != "-" for root in forms}
        self._root = re.compile(f"({'|'.join(sorted(self._roots, key=len, reverse=True))})o?")
        self._compound = re.compile(f"((?:{self._root.pattern})+)(?P<ending>{'|'.join(self._endings)})")
        synonyms = ((head, item) for head, items in lists.entries("terms") for item in items)
        self._synonyms = Phrases({key: self._stems(head) for head, item in synonyms for key in self._spellings(item)})
        self._ignored = frozenset(map(self.stem, self.fillers["ignored"])) | {"a"}
        self._lettered = Phrases({f"{self.stem(word)} a": True for word in self.fillers["lettered"]})

        self._broader: dict[str, tuple[str, ...]] = defaultdict(tuple)
        for head, items in lists.entries("broader"):
            for item in items:
                (term,) = self.terms_of(item)
                self._broader[term] += self.terms_of(head)
        self._implying_endings = {
            self.stem(_ANY_ROOT + ending).removeprefix(_ANY_ROOT): self.terms_of(head)
            for head, endings in lists.entries("endings")
            for ending in endings
        }
        self.classes = {name: self.term_set(words) for name, words in self.fillers.items()}
        """The terms of each head of the list of fillers, such as `site` and `modifier`."""
        self.operations = self.term_set(self._endings.values()) | self.classes["operation"]

    def read(self, words: Numbered) -> tuple[Numbered, Ints, dict[int, int]]:
        """The terms of a text, and the word that gives each.

        Where several words give a term, the first has it, and the third result maps that word to the last.
        """
        stems = self._stemmed.of(words)
        meanings, lasts = self._read_together(stems)
        meant = self._meant.of(stems).replacing(list(meanings), map(" ".join, meanings.values()))
        return *_APART.of(meant), lasts

    def _read_together(self, stems: Sequence[str] | Numbered) -> tuple[dict[int, tuple[str, ...]], dict[int, int]]:
        """The terms of those words that mean something else beside their neighbours, and each synonym's last word."""
        # The "A" of "hepatitis A" is no article.
        meanings: dict[int, tuple[str, ...]] = {stop - 1: ("a",) for _, stop, _ in self._lettered.find(stems)}
        lasts = {}
        for first, stop, meaning in self._synonyms.find(stems):
            meanings[first] = meaning
            if stop > first + 1:
                meanings.update(dict.fromkeys(range(first + 1, stop), ()))
                lasts[first] = stop - 1
        return meanings, lasts

    def terms_of(self, phrase: str) -> tuple[str, ...]:
        return tuple(dict.fromkeys(self.terms_in_order(phrase)))

    def terms_in_order(self, phrase: str) -> list[str]:
        """With repeats, such as each "non" of "non-squamous non-small cell"."""
        return self.terms_of_words(split_words(phrase))

    def terms_of_words(self, words: Iterable[str]) -> list[str]:
        stems = self._stem_of.each(words)
        terms = self._parts_of.each(stems)
        for place, meaning in self._read_together(stems)[0].items():
            terms[place] = meaning
        return list(chain.from_iterable(terms))

    def term_set(self, phrases: Iterable[str]) -> frozenset[str]:
        return frozenset(term for phrase in phrases for term in self.terms_of(phrase))

    def _stem(self, word: str) -> str:
        if not word.isascii():
            word = "".join(sign for sign in unicodedata.normalize("NFKD", word) if not unicodedata.combining(sign))
        if not word[:1].isalpha() or len(word) > _LONGEST_WORD:
            return word
        if _MAY_BE_RESPELLED.search(word):
            for pattern, plain in _SPELLINGS:
                word = pattern.sub(plain, word)
        # The stemmer would take "hepatitis" for "hepatic".
        if word in self.fillers["unstemmed"] or word.endswith(_KEPT_ENDINGS):
            return word
        return _STEMMER.stemWord(word)

    def _stems(self, phrase: str) -> tuple[str, ...]:
        return tuple(self.stem(word) for word in split_words(phrase) if word != "-")

    def _spellings(self, phrase: str) -> Iterator[str]:
        """The phrase's stems, with and without a hyphen at each join."""
        first, *rest = self._stems(phrase)
        for joins in product((" ", " - "), repeat=len(rest)):
            yield first + "".join(map(str.__add__, joins, rest))

    def _split(self, stem: str) -> tuple[str, ...]:
        if stem in self._ignored or not (stem[:1].isalnum() or stem.startswith("__")):
            return ()
        if stem.endswith(self._compound_endings) and (compound := self._compound.fullmatch(stem)):
            parts = [self._roots[root] for root in self._root.findall(compound[1])]
            return self._stems(" ".join([*parts, self._endings[compound["ending"]]]))
        return (stem,)

    def _implied(self, term: str) -> tuple[str, ...]:
        """Broader terms: from the list, or else from the word's root and ending, as "nephropathy" is of the kidney."""
        if term in self._broader:
            return self._broader[term]
        if not term.endswith(tuple(self._implying_endings)):
            return ()
        for ending, meaning in self._implying_endings.items():
            if term.endswith(ending) and term != ending:
                root = self._root.fullmatch(term.removesuffix(ending))
                return meaning + (self.terms_of(self._roots[root[1]]) if root else ())
        return ()


@cache
def normalizer(lists: Lists) -> Normalizer:
    return Normalizer(lists)
