"""Slips of the keyboard in the names of conditions, such as "pnuemonia"."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import lru_cache

from rapidfuzz.distance import OSA
from rapidfuzz.process import extract

from clin_assets.clinical.wordlists import Lists
from clin_assets.clinical.words import split_words

_SHORTEST = 6
_SHORTEST_WITH_TWO_SLIPS = 11
_OPENING = 5
"""Two slips are allowed only after these first letters, since "hypo" is two from "hyper"."""


class Speller:
    def __init__(self, lists: Lists, is_known: Callable[[str], bool]) -> None:
        """`is_known` tells a word that is right as it stands: English, a drug, or in a code's title."""
        phrases = (phrase for _, phrases in lists.entries("conditions") for phrase in phrases)
        words = {word for phrase in phrases for word in split_words(phrase) if len(word) >= _SHORTEST}
        self._by_initial: dict[str, list[str]] = defaultdict(list)
        for word in sorted(words):
            self._by_initial[word[0]].append(word)
        self._is_known = is_known
        self._slips = {slip: word for word, slips in lists.entries("misspellings") for slip in slips}
        self._corrected = lru_cache(1 << 16)(self._correct)

    def corrected(self, words: Sequence[str]) -> list[str]:
        return list(map(self._corrected, words))

    def _correct(self, word: str) -> str:
        if word in self._slips:
            return self._slips[word]
        if len(word) < _SHORTEST or not word.isalpha() or self._is_known(word):
            return word
        slips = 2 if len(word) >= _SHORTEST_WITH_TWO_SLIPS else 1
        near = extract(word, self._by_initial.get(word[0], ()), scorer=OSA.distance, score_cutoff=slips, limit=2)
        if not near or (len(near) > 1 and near[0][1] == near[1][1] and near[0][0][:-2] != near[1][0][:-2]):
            return word
        right, distance, _ = near[0]
        return right if distance == 1 or (right[:_OPENING] == word[:_OPENING] and right[-2:] == word[-2:]) else word
