"""Regular expressions made from the phrases of a word list."""

import re
from collections import defaultdict
from collections.abc import Iterable


def alternation(phrases: Iterable[str]) -> str:
    """A pattern for any of the phrases as whole words, the longest first."""
    by_opening = defaultdict(list)
    for phrase in sorted(set(phrases), key=lambda phrase: (-len(phrase), phrase)):
        closing = r"\b" if phrase[-1].isalnum() else ""
        by_opening[r"\b" if phrase[0].isalnum() else ""].append(re.escape(phrase) + closing)
    return f"(?:{'|'.join(opening + '(?:' + '|'.join(some) + ')' for opening, some in by_opening.items())})"
