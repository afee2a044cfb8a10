"""How a note is laid out: its tokens, sentences and sections. `note.py` adds what it asserts of them."""

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterator
from itertools import pairwise
from typing import TypeVar

import numpy as np

from clin_assets.clinical.numbered import Trait
from clin_assets.clinical.sections import Section, find_sections
from clin_assets.clinical.sentences import sentence_breaks
from clin_assets.clinical.wordlists import Lists
from clin_assets.clinical.words import Phrases, Tokens

_LINE_BREAKS = "\r\v\f\x1c\x1d\x1e\x85\u2028\u2029"
_SPACES = "\x1f\xa0\u1680\u202f\u205f\u3000" + "".join(map(chr, range(0x2000, 0x200B)))
_PLAIN = {"\r\n": " \n", **dict.fromkeys(_LINE_BREAKS, "\n"), **dict.fromkeys(_SPACES, " ")}

T = TypeVar("T")


class Layout:
    """`start` and `end` count characters, and `first` and `stop` count tokens. Each array has one element a token."""

    def __init__(self, text: str, lists: Lists) -> None:
        self.text, self.lists = text, lists
        self.plain = text
        """The text, letter for letter, with one kind of line break and one of space."""
        for sign, plain in _PLAIN.items():
            self.plain = self.plain.replace(sign, plain)
        self.tokens = Tokens(self.plain)
        self.words, self.starts, self.ends = self.tokens.words, self.tokens.starts, self.tokens.ends
        ended = np.bincount(self.tokens.spans[1], minlength=len(text) + 1).cumsum(dtype=np.int32)
        self.token: Callable[[int], int] = ended.data.__getitem__
        """The token at an offset, or else the next."""
        self.sections = find_sections(self.plain, lists)
        self._section_starts = [section.start for section in self.sections]

        headings = [(self.token(section.start), self.token(section.body)) for section in self.sections]
        self._firsts = {0, len(self.words), *map(self.token, sentence_breaks(self.plain, lists))}.union(*headings)
        self.bounds = sorted(self._firsts)
        """The first token of each sentence, and then the number of tokens. A heading is a sentence of its own."""
        self.sentence = np.repeat(np.arange(len(self.bounds) - 1), np.diff(self.bounds))
        self._heading_tokens = {token for first, stop in headings for token in range(first, stop)}
        self.in_heading = np.zeros(len(self.words), bool)
        """Whether a token is part of a heading, or numbers an item of a list."""
        self.in_heading[[*self._heading_tokens, *self._item_numbers()]] = True

    @property
    def sentences(self) -> list[tuple[int, int]]:
        """The start and end of each sentence."""
        return [(self.starts[first], self.ends[stop - 1]) for first, stop in pairwise(self.bounds)]

    def sentences_from(self, first: int, stop: int) -> Iterator[tuple[int, int]]:
        """The first and stop of each sentence that opens between two tokens."""
        for number in range(bisect_left(self.bounds, first), bisect_left(self.bounds, stop)):
            yield self.bounds[number], self.bounds[number + 1]

    def sentence_around(self, token: int) -> tuple[int, int]:
        """The first token of the sentence that holds this one, and the token after its last."""
        number = self.sentence.item(token)
        return self.bounds[number], self.bounds[number + 1]

    def starts_of(self, wanted: Trait) -> list[int]:
        """Where each token begins that, in lower case, has this trait."""
        return self.tokens.spans[0].compress(wanted.of(self.tokens.lower)).tolist()

    def space_before(self, token: int) -> str:
        return self.plain[self.ends[token - 1] : self.starts[token]]

    def section_at(self, offset: int) -> Section:
        return self.sections[bisect_right(self._section_starts, offset) - 1]

    def section(self, offset: int) -> str:
        return self.section_at(offset).name

    def cued_sentences(self, cues: Phrases[T]) -> Iterator[tuple[int, list[str], list[tuple[int, int, T]]]]:
        """Each sentence that holds a cue and is no heading: its first token, its words, and its cues among those."""
        first = stop = 0
        by_sentence: dict[tuple[int, int], list[tuple[int, int, T]]] = {}
        for cue_first, cue_stop, value in cues.find(self.tokens.lower, self._firsts):
            if cue_first >= stop:
                first, stop = self.sentence_around(cue_first)
                found = by_sentence[first, stop] = []
            found.append((cue_first - first, cue_stop - first, value))
        for (first, stop), found in by_sentence.items():
            if first not in self._heading_tokens:
                yield first, self.words[first:stop], found

    def _item_numbers(self) -> list[int]:
        return [
            first
            for first, stop in pairwise(self.bounds)
            if self.words[first].isdigit() and first + 1 < stop and self.words[first + 1] in (".", ")")
        ]
