"""Words with offsets, and phrases made of them."""

import re
from collections.abc import Collection, Container, Iterable, Iterator, Mapping, Sequence
from itertools import accumulate, compress, count
from operator import sub
from typing import Any, Generic, NamedTuple, TypeVar

from clin_assets.clinical.memo import Memo

_TOKEN = r"[^\W\d_]++(?:'[sStT]\b|)|\d++(?:\.\d++|)|__++|\S"
_BARE_TOKEN = re.compile(_TOKEN)
# A plain word before a space or a stop is tried first only for speed: it is matched with no look into Unicode's tables.
_SPACED_TOKEN = re.compile(rf"\s*+(?:[a-zA-Z]++(?=[ ,.])|{_TOKEN})")
_VALUE = ""
"""The key under which a node of the trie holds the value of the phrase that ends there. No word is empty."""

T = TypeVar("T")

lower_case = Memo(str.lower).each


class Tokens(NamedTuple):
    """Runs of letters, numbers, `___` and single signs."""

    written: list[str]
    words: list[str]
    """The same in lower case."""
    starts: list[int]
    ends: list[int]


def tokenize(text: str) -> Tokens:
    return tokens_of(text, _SPACED_TOKEN)


def tokens_of(text: str, spaced_token: re.Pattern[str]) -> Tokens:
    """The tokens of a text, by a pattern for one token with the space before it."""
    spaced = spaced_token.findall(text.replace("’", "'").rstrip())
    written, ends = list(map(str.lstrip, spaced)), list(accumulate(map(len, spaced)))
    return Tokens(written, lower_case(written), list(map(sub, ends, map(len, written))), ends)


def split_words(text: str) -> list[str]:
    return _BARE_TOKEN.findall(text.lower().replace("’", "'"))


def phrase_key(text: str) -> str:
    """The form in which `Phrases` holds a phrase."""
    return " ".join(split_words(text))


def places_in(wanted: Container[str], words: Iterable[str]) -> Iterator[int]:
    return compress(count(), map(wanted.__contains__, words))


class Phrases(Generic[T]):
    """Finds the keys of a mapping among words: from the left, the longest first, never overlapping."""

    def __init__(self, values: Mapping[str, T], ignoring: Collection[str] = frozenset()) -> None:
        """A word of `ignoring` may stand anywhere inside a phrase, as "completely" does in "cannot be excluded"."""
        self.values, self._ignored = values, ignoring
        self._trie: dict[str, Any] = {}
        for key, value in values.items():
            node = self._trie
            for word in key.split():
                node = node.setdefault(word, {})
            node[_VALUE] = value

    def find(self, words: Sequence[str], bounds: Container[int] = ()) -> Iterator[tuple[int, int, T]]:
        """Each phrase's first word, the word after its last, and its value. None runs on into a word at `bounds`."""
        trie, ignored, size, taken = self._trie, self._ignored, len(words), 0
        for first in places_in(trie, words):
            if first < taken:
                continue
            node, stop = trie[words[first]], first + 1
            if _VALUE in node:
                taken, value = stop, node[_VALUE]
            while stop < size and ((word := words[stop]) in node or word in ignored) and stop not in bounds:
                stop += 1
                if word not in ignored and _VALUE in (node := node[word]):
                    taken, value = stop, node[_VALUE]
            if taken > first:
                yield first, taken, value
