"""Abbreviations, and what they stand for."""

import re
from collections.abc import Iterator, Mapping

from clin_assets.clinical.wordlists import BUILT_IN, Lists
from clin_assets.clinical.words import Phrases, Tokens, phrase_key, tokenize

_SHOUTED = frozenset({"THE", "OF", "AND", "TO", "IS", "WAS", "HAS", "FOR", "WITH", "ARE", "IN", "AT", "OR", "BE", "IF"})
_ENGLISH = frozenset(
    {"ALL", "AS", "US", "CAP", "HIT", "PAD", "PET", "TIPS", "GIST", "AIDS", "OCT", "AKA", "TEE", "DOE"}
)
_COUNTED = re.compile(r"of|the|your|his|her|other|\w{3,}[^siu]s")


class Abbreviations:
    """An abbreviation in lower case is read in any case; any other, only as it is written."""

    def __init__(self, added: Mapping[str, str], lists: Lists = BUILT_IN) -> None:
        own = {short: sense for sense, shorts in lists.entries("abbreviations") for short in shorts}
        taken = set(map(phrase_key, own))
        self.senses = {short: sense for short, sense in added.items() if phrase_key(short) not in taken} | own
        self._phrases = Phrases(
            {
                phrase_key(short): (None if short.islower() else tokenize(short).written, sense)
                for short, sense in self.senses.items()
            }
        )

    def find(self, tokens: Tokens) -> Iterator[tuple[int, int, str]]:
        """Each abbreviation's first token, the token after its last, and its sense."""
        for first, stop, (spelling, sense) in self._phrases.find(tokens.words):
            if spelling in (None, tokens.written[first:stop]) and not _is_a_word(tokens, first, stop):
                yield first, stop, sense

    def expand(self, text: str) -> str:
        tokens = tokenize(text)
        pieces, done = [], 0
        for first, stop, sense in self.find(tokens):
            pieces += [text[done : tokens.starts[first]], sense]
            done = tokens.ends[stop - 1]
        return "".join([*pieces, text[done:]])


def _is_a_word(tokens: Tokens, first: int, stop: int) -> bool:
    """Whether this is "AS" in a sentence of capitals, "ALL your pills", or the tail of a code such as "5HD"."""
    if first and tokens.ends[first - 1] == tokens.starts[first] and tokens.words[first - 1].isalnum():
        return True
    if tokens.written[first] == "ALL" and _COUNTED.fullmatch("".join(tokens.words[stop : stop + 1])):
        return True
    around = tokens.written[max(0, first - 2) : first] + tokens.written[stop : stop + 2]
    return tokens.written[first] in _ENGLISH and any(
        word in _SHOUTED or (word.isupper() and len(word) > 4) for word in around
    )
