"""Slips of the keyboard in the names of conditions, such as "pnuemonia".

Medicine is full of near neighbours, such as nephrostomy and nephrectomy. So only one slip is corrected, and only of a
kind that typists make: two letters swapped, one left out or doubled, or one put for another that sounds alike.
"""

from collections import defaultdict
from collections.abc import Callable, Container, Iterable
from functools import cache

from rapidfuzz.distance import OSA
from rapidfuzz.process import extract

from clin_assets.clinical.numbered import Rewording
from clin_assets.clinical.wordlists import Lists
from clin_assets.clinical.words import split_words

_SHORTEST = 6
_ALIKE = (frozenset("aeiouy"), frozenset("cstz"), frozenset("ck"))


class NearWords:
    """Finds the right words that a typed one may be a slip for. The first letter is taken to be right."""

    def __init__(self, words: Iterable[str]) -> None:
        self._by_shape: dict[tuple[str, int], list[str]] = defaultdict(list)
        for word in words:
            self._by_shape[word[0], len(word)].append(word)
        self._possible = cache(self._of_like_length)

    def within(self, slips: int, typed: str) -> list[str]:
        """The nearest first."""
        possible = self._possible(typed[0], len(typed), slips)
        return [word for word, _, _ in extract(typed, possible, scorer=OSA.distance, score_cutoff=slips, limit=None)]

    def _of_like_length(self, initial: str, length: int, slips: int) -> list[str]:
        lengths = range(length - slips, length + slips + 1)
        return sorted(word for other in lengths for word in self._by_shape.get((initial, other), ()))


class Speller:
    def __init__(self, lists: Lists, english: Container[str], is_medical: Callable[[str], bool]) -> None:
        """A word is right as it stands if it is in `english`, or `is_medical`: a drug, or in a code's title."""
        names = " ".join(phrase for _, phrases in lists.entries("conditions") for phrase in phrases)
        self._right = {word for word in split_words(names) if len(word) >= _SHORTEST}
        self._near, self._english, self._is_medical = NearWords(self._right), english, is_medical
        listed = lists.entries("misspellings")
        self._listed = {slip: slip if word == "-" else word for word, slips in listed for slip in slips}
        self.corrected = Rewording(self._correct).of

    def _correct(self, word: str) -> str:
        if word in self._listed:
            return self._listed[word]
        if len(word) < _SHORTEST or not word.isalpha() or word in self._right or word in self._english:
            return word
        meant = [right for right in self._near.within(1, word) if _is_slip(word, right)]
        return meant[0] if meant and not self._is_medical(word) else word


def _is_slip(typed: str, right: str) -> bool:
    if len(typed) != len(right):
        return True
    changed = {letter for pair in zip(typed, right, strict=True) if pair[0] != pair[1] for letter in pair}
    return sorted(typed) == sorted(right) or any(changed <= alike for alike in _ALIKE)
