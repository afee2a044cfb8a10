"""Words with offsets, and phrases made of them."""

import re
from collections.abc import Collection, Container, Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from itertools import compress, count
from typing import Any, Generic, TypeVar

import numpy as np

from clin_assets.clinical.arrays import true_at
from clin_assets.clinical.numbered import Numbered, Rewording, Trait, numbered

_TOKEN = r"[^\W\d_]++(?:'[sStT]\b|)|\d++(?:\.\d++|)|__++|\S"
_BARE_TOKEN = re.compile(_TOKEN)
# A plain word before a space or a stop is tried first only for speed: it is matched with no look into Unicode's tables.
_SPACED_TOKEN = re.compile(rf"\s*+(?:[a-zA-Z]++(?=[ ,.])|{_TOKEN})")
_VALUE = ""
"""The key under which a node of the trie holds the value of the phrase that ends there. No word is empty."""
_WHOLE, _OPENS, _FOLLOWS = 1, 2, 4
"""Bits that say what a word may be: a phrase by itself, the first word of one, or the second."""

_WITHOUT_SPACE, _LOWER_CASE, _LENGTH = Rewording(str.lstrip), Rewording(str.lower), Trait(len, np.int64)

T = TypeVar("T")


class Tokens:
    """Runs of letters, numbers, `___` and single signs."""

    def __init__(self, text: str, spaced_token: re.Pattern[str] = _SPACED_TOKEN) -> None:
        """`spaced_token` matches one token with the space before it."""
        spaced = numbered(spaced_token.findall(text.replace("’", "'").rstrip()))
        self.cased = _WITHOUT_SPACE.of(spaced)
        self.lower = _LOWER_CASE.of(self.cased)
        ends = _LENGTH.of(spaced).cumsum()
        self.spans = np.array([ends - _LENGTH.of(self.cased), ends])
        """A row of starts and a row of ends."""
        self.starts, self.ends = self.spans.tolist()
        self.words = self.lower.words

    @cached_property
    def written(self) -> list[str]:
        return self.cased.words


def split_written(text: str) -> list[str]:
    return _BARE_TOKEN.findall(text.replace("’", "'"))


def split_words(text: str) -> list[str]:
    return split_written(text.lower())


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

    def find(self, text: Sequence[str] | Numbered, bounds: Container[int] = ()) -> Iterator[tuple[int, int, T]]:
        """Each phrase's first word, the word after its last, and its value. None runs on into a word at `bounds`."""
        trie, ignored, size, taken = self._trie, self._ignored, len(text), 0
        words = text.words if isinstance(text, Numbered) else text
        firsts = self._firsts(text) if isinstance(text, Numbered) else places_in(trie, text)
        for first in firsts:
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

    def _firsts(self, text: Numbered) -> list[int]:
        """The places at which a phrase may begin, going by the word there and the next."""
        roles = self._roles.of(text)
        may_begin = (roles & _WHOLE) > 0
        may_begin[:-1] |= ((roles[:-1] & _OPENS) > 0) & ((roles[1:] & _FOLLOWS) > 0)
        return true_at(may_begin)

    @cached_property
    def _roles(self) -> Trait:
        roles = {word: _WHOLE if _VALUE in node else _OPENS for word, node in self._trie.items()}
        for word in set(self._ignored).union(*self._trie.values()):
            roles[word] = roles.get(word, 0) | _FOLLOWS
        return Trait(lambda word: roles.get(word, 0), np.int8)
