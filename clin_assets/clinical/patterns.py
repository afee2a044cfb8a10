"""Regular expressions made from the phrases of a word list, and tried only where they can match."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator

from clin_assets.clinical.layout import Layout
from clin_assets.clinical.numbered import Trait


def alternation(phrases: Iterable[str]) -> str:
    """A pattern for any of the phrases as whole words, the longest first."""
    by_opening = defaultdict(list)
    for phrase in sorted(set(phrases), key=lambda phrase: (-len(phrase), phrase)):
        closing = r"\b" if phrase[-1].isalnum() else ""
        by_opening[r"\b" if phrase[0].isalnum() else ""].append(re.escape(phrase) + closing)
    return f"(?:{'|'.join(opening + '(?:' + '|'.join(some) + ')' for opening, some in by_opening.items())})"


class AtWords:
    """A pattern that is slow to fail, and so is tried only at the words that can open it."""

    def __init__(self, pattern: str, opens: str) -> None:
        """`opens` is a pattern for those tokens, in lower case. The pattern itself matches in any case."""
        self._pattern, self._opens = re.compile(pattern, re.IGNORECASE), Trait(re.compile(opens).fullmatch)

    def find(self, note: Layout, end: int | None = None) -> Iterator[re.Match[str]]:
        done, text = 0, note.plain[:end]
        for start in note.starts_of(self._opens):
            if done <= start < len(text) and (found := self._pattern.match(text, start)):
                done = found.end()
                yield found
