"""When a thing happened, as far as its sentence and section say."""

import re
from collections.abc import Iterator, Sequence
from enum import IntEnum
from functools import cache
from typing import NamedTuple

from clin_assets.clinical.wordlists import Lists
from clin_assets.clinical.words import Phrases, phrase_key


class Tense(IntEnum):
    """Where two apply, the later wins."""

    UNSAID = 0
    HISTORY = 1
    """"History of", or under a past history. It may well go on, as hypertension does."""
    REMOTE = 2
    """Dated before this encounter: "in 2015", "as a child", "status post"."""
    RESOLVED = 3
    """Over now, though perhaps treated in this encounter."""
    CURED = 4
    """Over before this encounter."""
    NOW = 5
    PLANNED = 6


class Stretch(NamedTuple):
    tense: Tense
    first: int
    stop: int


_YEAR = re.compile(r"(19[3-9]|20[0-4])\d")
_REACH = 60


@cache
def _cues(lists: Lists) -> Phrases[str]:
    return Phrases({phrase_key(cue): head for head, cues in lists.entries("tenses") for cue in cues})


def find_tenses(words: Sequence[str], lists: Lists) -> Iterator[Stretch]:
    """The stretches of one sentence that a cue places in time."""
    cues = list(_cues(lists).find(words))
    for number, (first, stop, head) in enumerate(cues):
        name, _, reach = head.partition(" ")
        if reach == "onward":
            later = (other for other, _, role in cues[number + 1 :] if role == "stop")
            yield Stretch(Tense[name.upper()], stop, min(next(later, len(words)), stop + _REACH))
        elif reach == "item":
            yield Stretch(Tense[name.upper()], *_item(words, first))
    for place, word in enumerate(words):
        if _YEAR.fullmatch(word):
            yield Stretch(Tense.REMOTE, *_item(words, place))


def _item(words: Sequence[str], place: int) -> tuple[int, int]:
    first = next((at + 1 for at in range(place, max(place - _REACH, -1), -1) if words[at] in (",", "and", ";")), 0)
    return first, next((at for at in range(place, len(words)) if words[at] in (",", "and", ";")), len(words))
