"""Choosing among the senses of a word or an abbreviation by the clues around it."""

from collections import defaultdict
from functools import cache

from clin_assets.clinical.note import Note
from clin_assets.clinical.wordlists import Lists

NO_SENSE = "-"

_REACH = 40
_LONGEST_COUNT = 2
"""In digits. A longer number after a word is likelier a year."""


@cache
def choices(lists: Lists) -> dict[str, list[tuple[str, frozenset[str]]]]:
    """For each word of `lists/senses.txt`, its senses with their clues."""
    senses = defaultdict(list)
    for head, clues in lists.entries("senses"):
        word, _, sense = head.partition(" = ")
        senses[word].append((sense, frozenset(clues)))
    return dict(senses)


def chosen_sense(word: str, note: Note, place: int) -> str | None:
    """The first sense that has a clue at this token."""
    if word not in choices(note.lists):
        return None
    first, stop = note.sentence_around(place)
    first, stop = max(first, place - _REACH), min(stop, place + _REACH)
    before = ["0" if one[0].isdigit() else one for one in note.words[max(first, place - 2) : place]]
    after = note.words[place + 1 : min(place + 3, stop)]
    clues = {*note.words[first:stop], note.section(note.starts[place])}
    counted = ["0" if one.isdigit() and len(one) <= _LONGEST_COUNT else one for one in after]
    for size in (1, 2):
        clues |= {" ".join(words) for words in ([*before[-size:], "_"], ["_", *after[:size]], ["_", *counted[:size]])}
    return next((sense for sense, wanted in choices(note.lists)[word] if wanted & clues), None)
