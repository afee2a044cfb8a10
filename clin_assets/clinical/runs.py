"""Runs: the stretches of a note's words with no mark or common word between them, from which phrases are made.

A head is a word that names a kind of thing, as "panel" names a test and "ureteroplasty" a procedure, or the last word
of one of the glossary's longer names, such as "central line".
"""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from functools import cache
from itertools import product
from typing import NamedTuple

import numpy as np

from clin_assets.clinical.arrays import spread, true_at
from clin_assets.clinical.memo import Memo
from clin_assets.clinical.note import Note
from clin_assets.clinical.numbered import Trait, one_of
from clin_assets.clinical.wordlists import Lists
from clin_assets.clinical.words import Phrases, Tokens

LONGEST = 7
"""The most words in a phrase."""

_LONGEST_WORD = 40
_LINKS = "b/c", "c/b", "c/f", "c/w", "d/c", "d/t"
"""Shorthand for words such as "because", whose letters are no words of a phrase."""
_SPACED_WORD = re.compile(
    rf"\s*+(?:[a-zA-Z]++(?=[ ,.])|(?:{'|'.join(_LINKS)})\b|[^\W_]+(?:'[sStT]\b)?(?:-[^\W_]+(?:'[sS]\b)?)*|\S)"
)
"""As a token, but with its digits and across hyphens: "HbA1c" and "follow-up" are one word each."""
_MEASURE = re.compile(r"(?<!covid)-(?:\d{2}|\d\.\d)")
_DAY = re.compile(r"(?:pod|ppd|hd|day|c\d+d)-?\d+")
"""A count of days, such as "POD1" and "C2D8"."""


class Head(NamedTuple):
    end: int
    kind: str
    name: str = ""
    """The glossary's name that ends here, if one does."""


class Run(NamedTuple):
    starts: list[int]
    ends: list[int]
    words: list[str]
    heads: list[Head]


class PhraseWords:
    """What each word in lower case is to a phrase."""

    def __init__(self, lists: Lists) -> None:
        self.listed = listed = lists.words("phrases")
        self.clausal = listed["grammar"] | listed["verb"]
        self._breaks = self.clausal | listed["filler"].union(_LINKS)
        kinds = ("procedure", "test", "drug", "condition", "symptom")
        self._heads = {word: kind for kind in kinds for word in listed[kind]}
        self._endings = {kind: tuple(listed[f"{kind} ending"]) for kind in ("condition", "test", "procedure")}
        self._not_adverbs = tuple(listed["not adverb"])
        self.names = Phrases(dict(_long_names(lists)))
        self.kinds = Memo(self._kind)
        self.is_content, self.is_head = Trait(self._is_content), Trait(self._kind)
        self.is_numbered = one_of(listed["numbered"])

    def _kind(self, word: str) -> str | None:
        if word in self._heads or word in self.listed["false ending"]:
            return self._heads.get(word)
        return next((kind for kind, endings in self._endings.items() if word.endswith(endings)), None)

    def _is_content(self, word: str) -> bool:
        if not word[0].isalpha() or len(word) >= _LONGEST_WORD or word in self._breaks:
            return False
        is_adverb = word.endswith("ly") and not word.endswith(self._not_adverbs)
        return not (is_adverb or _MEASURE.search(word) or _DAY.fullmatch(word))


def _long_names(lists: Lists) -> Iterator[tuple[str, tuple[str, str]]]:
    """Each spelling of the glossary's names of several words, with its kind and the name."""
    everyday = lists.words("phrases")["everyday"]
    for kind in ("condition", "procedure", "test"):
        for head, (_, *others) in lists.entries(f"glossary_{kind}s"):
            for name in (name for name in (head, *others) if " " in name and name not in everyday):
                first, *rest = name.split()
                for joins in product(" -", repeat=len(rest)):
                    yield first + "".join(map(str.__add__, joins, rest)), (kind, name)


phrase_words = cache(PhraseWords)


class Runs:
    """The runs of a note, by number."""

    def __init__(self, note: Note) -> None:
        self.note = note
        words = phrase_words(note.lists)
        tokens = Tokens(note.plain, _SPACED_WORD)
        self._said, self._starts, self._ends = tokens.words, tokens.starts, tokens.ends
        is_content = words.is_content.of(tokens.lower)
        # The number of "type 2" and "stage I" is part of a name.
        for place in true_at(words.is_numbered.of(tokens.lower)[:-1]):
            is_content[place + 1] |= self._said[place + 1].isdigit() or self._said[place + 1] == "i"
        places = true_at(words.is_head.of(tokens.lower))
        heads = {place: Head(self._ends[place], str(words.kinds[self._said[place]])) for place in places}
        for first, stop, (kind, name) in words.names.find(tokens.lower):
            is_content[first:stop] = True
            # The glossary files symptoms with conditions.
            is_symptom = words.kinds[self._said[stop - 1]] == "symptom"
            heads[stop - 1] = Head(self._ends[stop - 1], "symptom" if is_symptom else kind, name)

        starts = tokens.spans[0]
        is_content[spread(*starts.searchsorted(note.tokens.spans[:, note.in_heading]))[1]] = False
        # Whether each word, and the end of the note, carries on the run before it.
        carries_on = np.zeros(len(is_content) + 1, bool)
        carries_on[1:-1] = is_content[:-1] & is_content[1:]
        carries_on[starts.searchsorted(note.tokens.spans[0, note.bounds[:-1]])] = False
        self._firsts = np.flatnonzero(is_content & ~carries_on[:-1]).tolist()
        self._lasts = np.flatnonzero(is_content & ~carries_on[1:]).tolist()
        self._heads: dict[int, list[Head]] = {}
        for place in sorted(heads):
            if is_content[place]:
                self._heads.setdefault(bisect_right(self._firsts, place) - 1, []).append(heads[place])
        self.headed = self._heads.keys()
        """The runs that have a head."""

    def __getitem__(self, number: int) -> Run | None:
        """None for a run too long to be a phrase, or past the last."""
        if number >= len(self._firsts) or self._lasts[number] - self._firsts[number] >= LONGEST:
            return None
        words = slice(self._firsts[number], self._lasts[number] + 1)
        return Run(self._starts[words], self._ends[words], self._said[words], self._heads.get(number, []))

    def start(self, number: int) -> int:
        return self._starts[self._firsts[number]]

    def touching(self, start: int, end: int) -> range:
        first = bisect_left(self._lasts, bisect_right(self._ends, start))
        return range(first, bisect_left(self._firsts, bisect_left(self._starts, end)))
