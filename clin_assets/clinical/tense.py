"""When a thing happened, as far as its sentence says. `lists/tenses.txt` holds the cues."""

from collections.abc import Iterator, Mapping, Sequence
from enum import IntEnum
from functools import cache
from typing import NamedTuple

from clin_assets.clinical.layout import Layout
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


TIMES = {
    **dict.fromkeys((Tense.UNSAID, Tense.DISCUSSED, Tense.NOW), "current"),
    **dict.fromkeys((Tense.HISTORY, Tense.REMOTE, Tense.RESOLVED, Tense.CURED), "past"),
    Tense.PLANNED: "planned",
}
"""The time of a thing that can end."""
BEFORE_NOW = (Tense.HISTORY, Tense.REMOTE, Tense.CURED)
"""The tenses of what came before this encounter."""
YEARS = frozenset(map(str, range(1930, 2050)))


class Stretch(NamedTuple):
    tense: Tense
    first: int
    stop: int


_SHORT_YEARS = [f"' {year:02}" for year in range(100)]
_REACH = 60
_LONGEST_DATE = 5
"""In tokens: the farthest that a cue reaches, and the length of an opening such as "Back in May of 2015"."""
_NO_CUES = ("remark", "unit", "opening", "before resolved")
_DENIALS = frozenset({"not", "never", "until"})
_ITEM_ENDS = frozenset({",", ";", "and", "but", "who", "with", "presents", "presented", "presenting", "admitted"})
_PHRASE_ENDS = _ITEM_ENDS - {"and"}


@cache
def _cues(lists: Lists) -> Phrases[str]:
    heads = (entry for entry in lists.entries("tenses") if entry[0] not in _NO_CUES)
    return Phrases(
        dict.fromkeys([*YEARS, *_SHORT_YEARS], "year") | {phrase_key(cue): head for head, cues in heads for cue in cues}
    )


def find_tenses(note: Layout) -> Iterator[Stretch]:
    """The stretches of a note that a heading, a cue or a year places in time."""
    sets = note.lists.words("tenses")
    for section in note.sections:
        if section.name.startswith("past_"):
            yield Stretch(Tense.HISTORY, note.token(section.body), note.token(section.end))
    for opening, words, cues in note.cued_sentences(_cues(note.lists)):
        for tense, first, stop in _of_cues(words, cues, sets):
            yield Stretch(tense, opening + first, opening + stop)


def _of_cues(
    words: Sequence[str], cues: Sequence[tuple[int, int, str]], sets: Mapping[str, frozenset[str]]
) -> Iterator[Stretch]:
    """The stretches of one sentence."""
    for number, (first, stop, head) in enumerate(cues):
        name, _, reach = head.partition(" ")
        if name == "year" and _dates_the_past(words, first, sets["unit"]):
            yield Stretch(Tense.REMOTE, *_item(words, first, stop, sets))
        if not reach:
            continue
        tense = Tense[name.upper()]
        if reach == "item":
            if tense != Tense.RESOLVED or _DENIALS.isdisjoint(words[max(first - 3, 0) : first]):
                yield Stretch(tense, *_item(words, first, stop, sets))
            continue
        later = (other for other, _, role in cues[number + 1 : number + _REACH] if role == "stop" and other > stop)
        end = min(next(later, len(words)), stop + _REACH)
        if reach == "phrase":
            end = next((place for place in range(stop + 1, end) if words[place] in _PHRASE_ENDS), end)
        yield Stretch(tense, stop, end)


def _dates_the_past(words: Sequence[str], place: int, units: frozenset[str]) -> bool:
    """A year alone or with its month does. A whole date is as a rule of this encounter, and "2000 mg" no date."""
    before = words[max(place - 4, 0) : place]
    if words[place] == "'" and before and before[-1].isdigit() and before[-2:-1] != ["x"]:
        return False  # It is a height, such as 5'10.
    if before[-1:] == ["p"] and before[-2:-1] != ["/"]:
        return False  # It counts births, as in G3P2012.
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
