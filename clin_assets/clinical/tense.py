"""When a thing happened, as far as its sentence says. `lists/tenses.txt` holds the cues."""

import re
from collections.abc import Iterator, Mapping, Sequence
from enum import IntEnum
from functools import cache
from typing import NamedTuple

from clin_assets.clinical.wordlists import Lists
from clin_assets.clinical.words import Phrases, phrase_key


class Tense(IntEnum):
    """Where two apply, the later wins."""

    UNSAID = 0
    DISCUSSED = 1
    """Talked of. A condition is then the patient's own, and a drug or a procedure only an option."""
    HISTORY = 2
    """After "history of", or under a past history. It may well go on, as hypertension does."""
    REMOTE = 3
    """Dated before this encounter: "in 2015", "years ago", "status post"."""
    NOW = 4
    """Said to go on: "currently", "for three days", "since 2015"."""
    RESOLVED = 5
    """Over now, though perhaps treated in this encounter."""
    CURED = 6
    """Over before this encounter."""
    PLANNED = 7


class Stretch(NamedTuple):
    tense: Tense
    first: int
    stop: int


_YEAR = re.compile(r"(19[3-9]|20[0-4])\d")
_REACH = 60
_LONGEST_DATE = 5
_ITEM_ENDS = frozenset({",", ";", "and", "but", "who", "with", "presents", "presented", "presenting", "admitted"})


@cache
def _cues(lists: Lists) -> Phrases[str]:
    heads = lists.entries("tenses")
    return Phrases(
        {phrase_key(cue): head for head, cues in heads if head not in ("remark", "unit", "opening") for cue in cues}
    )


def find_tenses(words: Sequence[str], lists: Lists) -> Iterator[Stretch]:
    """The stretches of one sentence that a cue places in time."""
    cues, sets = list(_cues(lists).find(words)), lists.words("tenses")
    for number, (first, stop, head) in enumerate(cues):
        name, _, reach = head.partition(" ")
        if not reach:
            continue
        tense = Tense[name.upper()]
        if reach == "item":
            if tense != Tense.RESOLVED or not {"not", "never", "until"} & set(words[max(first - 3, 0) : first]):
                yield Stretch(tense, *_item(words, first, stop, sets))
            continue
        later = (other for other, _, role in cues[number + 1 : number + _REACH] if role == "stop" and other > stop)
        end = min(next(later, len(words)), stop + _REACH)
        if reach == "phrase":
            end = next((place for place in range(stop + 1, end) if words[place] in _ITEM_ENDS - {"and"}), end)
        yield Stretch(tense, stop, end)
    for place in (place for place, word in enumerate(words) if len(word) == 4 and _YEAR.fullmatch(word)):
        if _dates_the_past(words, place, sets["unit"]):
            yield Stretch(Tense.REMOTE, *_item(words, place, place + 1, sets))


def _dates_the_past(words: Sequence[str], place: int, units: frozenset[str]) -> bool:
    """A year alone or with its month does. A whole date is as a rule of this encounter, and "2000 mg" no date."""
    before = words[max(place - 4, 0) : place]
    follows_day = len(before) > 1 and before[-1] == "," and before[-2].isdigit() and len(before[-2]) <= 2
    is_whole_date = before.count("/") > 1 or before.count("-") > 1 or follows_day
    return not is_whole_date and "since" not in before and units.isdisjoint(words[place + 1 : place + 2])


def _item(words: Sequence[str], first: int, stop: int, sets: Mapping[str, frozenset[str]]) -> tuple[int, int]:
    """The item of a list that holds a cue. A remark, as in "breast cancer, cured in 2005", joins the item before."""
    start, floor = first, max(first - _REACH, 0)
    while start > floor and (
        words[start - 1] not in _ITEM_ENDS or words[start] in sets["remark"] or words[start].isdigit()
    ):
        start -= 1
    ends = (place for place in range(stop, min(stop + _REACH, len(words))) if words[place] in _ITEM_ENDS)
    end = next(ends, min(stop + _REACH, len(words)))
    if start == 0 and words[0] in sets["opening"] and end - stop < 2 and first < _LONGEST_DATE:
        end = min(len(words), _REACH)
    return start, end
