"""The terms near a mention that may say more of it. A mention is given as the slots of its terms."""

from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from itertools import compress

from clin_assets.clinical.entries import SIDES
from clin_assets.clinical.terms import Terms

_NEAR, _FARTHEST = 5, 30
"""In slots."""
_SHORT_LINKS = (["2", "/", "2"], ["d", "/", "t"])
_MOST_PHRASES = 3
"""A sentence with more is a list, and the words of one item say nothing of another."""


def beside(slots: Sequence[int], terms: Terms) -> set[str]:
    """The terms of its own phrase, and of the remarks after it, such as ", right side"."""
    first, last = min(slots), max(slots)
    start, stop = first, last + 1
    while start > max(first - _NEAR, 0) and terms.runs_on[start - 1]:
        start -= 1
    # In "right and left knee pain", the first side stands before the "and".
    if start and terms.names[start] in SIDES and terms.names[start - 1] in SIDES:
        start -= 1
    while stop < min(last + 2 * _NEAR, len(terms.names)):
        if not ((stop <= last + _NEAR and terms.runs_on[stop - 1]) or _is_remark(stop, last, terms)):
            break
        stop += 1

    said = set()
    for slot in range(start, stop):
        is_denied = terms.affirmed[last] and not terms.affirmed[slot]
        if (slot < first and is_denied) or (slot > last and (is_denied or terms.clinging[slot])):
            continue
        said.add(terms.names[slot])
        said.update(terms.normalizer.implied(terms.names[slot]))
        if terms.abbreviated[slot]:
            # "C5-C6" is read as "cervical", and a title may name the level itself.
            said.update(terms.note.words[terms.first[slot] : terms.last[slot] + 1])
    return said


def after_link(slots: Sequence[int], terms: Terms) -> set[str]:
    """The terms after a "with" or "due to" that closely follows it, but for those of an earlier time."""
    note, last = terms.note, max(slots)
    following = [slot for slot in _affirmed_around(slots, terms) if slot > last]
    linking, after = terms.normalizer.fillers["linking"], terms.last.item(last) + 1
    for place, slot in enumerate(following[:_NEAR]):
        between = note.words[after : terms.last.item(slot) + 1]
        if not linking.isdisjoint(between) or between[:3] in _SHORT_LINKS:
            own = note.tenses[terms.first[last]]
            return {terms.names[other] for other in following[place:] if note.tenses[terms.first[other]] <= own}
    return set()


def in_sentence(slots: Sequence[int], terms: Terms) -> set[str]:
    """The affirmed terms of its sentence or, where that is a list, of its own item."""
    near = _affirmed_around(slots, terms)
    if len({terms.phrase[slot] for slot in near}) > _MOST_PHRASES:
        near = [slot for slot in near if terms.phrase[slot] == terms.phrase[slots[0]]]
    return {terms.names[slot] for slot in near}


def _affirmed_around(slots: Sequence[int], terms: Terms) -> list[int]:
    sentence = terms.sentence[slots[0]]
    first = max(min(slots) - _FARTHEST, bisect_left(terms.sentence, sentence))
    stop = min(max(slots) + _FARTHEST, bisect_right(terms.sentence, sentence))
    return list(compress(range(first, stop), terms.affirmed[first:stop]))


def _is_remark(slot: int, finding: int, terms: Terms) -> bool:
    if terms.clause[slot] != terms.clause[finding] or terms.joins[slot] != terms.joins[finding]:
        return False
    is_after_comma = terms.breaks[slot] > terms.breaks[finding]
    return is_after_comma and (terms.remark[slot] or terms.word_after(slot) == "type")
