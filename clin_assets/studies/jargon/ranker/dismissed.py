"""Phrases that the reading affirms, and that the patient does not have, or has no longer."""

from collections.abc import Iterator, Sequence
from functools import cache

from clin_assets.clinical.note import Note
from clin_assets.clinical.phrases import PROBLEMS, Phrase
from clin_assets.clinical.wordlists import Lists
from clin_assets.clinical.words import split_words

_LINKING = ("is", "was", "are", "were", ":", "-")
_LONGEST_DISMISSAL = 4
"""In tokens."""
_LONGEST_GAP = 16
"""In characters, between a drug and its side effect."""
_HOLDING = frozenset({"hold", "held", "holding", "stop", "discontinue", "dc"})
"""A drug that is held or stopped now may well be so for a problem that is still there."""
_NOT_APPLICABLE = ("n", "/", "a")


def without_dismissed(note: Note, phrases: Sequence[Phrase]) -> Iterator[Phrase]:
    """Leave out "immunotherapy is not an option", "gynecomastia n/a" and the aim in "Ozempic for weight loss".

    The side effect of a drug that was given up, as in "Gilenya (lymphopenia)", becomes past.
    """
    last_drug = None
    for phrase in phrases:
        if phrase.kind == "drug" and phrase.concept:
            last_drug = phrase
            yield phrase
        elif last_drug and _is_why_it_ended(note, phrase, last_drug):
            yield phrase._replace(time="past")
        elif not (_is_dismissed(note, phrase) or (last_drug and _is_aim_of(note, phrase, last_drug))):
            yield phrase


@cache
def _dismissals(lists: Lists) -> dict[str, list[tuple[str, ...]]]:
    """The words of each, by its first."""
    by_first: dict[str, list[tuple[str, ...]]] = {}
    for dismissal in lists.words("ranking")["dismissed"]:
        words = tuple(split_words(dismissal))
        by_first.setdefault(words[0], []).append(words)
    return by_first


def _is_dismissed(note: Note, phrase: Phrase) -> bool:
    if phrase.assertion != "present":
        return False
    last = note.token(phrase.end - 1)
    if " ".join(note.words[last : last + 2]) in note.lists.words("ranking")["no problem"] and " " not in phrase.text:
        return True
    after = note.words[last + 1 : last + 2 + _LONGEST_DISMISSAL]
    if after and after[0] in _LINKING:
        after = after[1:]
    if not after:
        return False
    for words in _dismissals(note.lists).get(after[0], []):
        if tuple(after[: len(words)]) != words or "\n" in note.space_before(last + 1):
            continue
        if phrase.kind == "test" and words == ("declined",):
            continue  # "Hemoglobin declined to 7."
        # In "hyperlipidemia: declined statin", what is declined comes next.
        if phrase.kind not in PROBLEMS or words == _NOT_APPLICABLE:
            return True
    return False


def _is_aim_of(note: Note, phrase: Phrase, drug: Phrase) -> bool:
    if phrase.text.lower() not in ("weight loss", "wt loss"):
        return False
    if drug.concept not in note.lists.words("ranking")["slimming"]:
        return False
    first = note.token(phrase.start)
    return note.words[first - 1] in ("for", "(") and note.sentence[first] == note.sentence[note.token(drug.start)]


def _is_why_it_ended(note: Note, phrase: Phrase, drug: Phrase) -> bool:
    has_ended = drug.time == "past" or drug.assertion == "allergy"
    if not has_ended or phrase.kind not in PROBLEMS or phrase.start - drug.end > _LONGEST_GAP:
        return False
    first = note.token(phrase.start)
    opening, closing = note.sentence_around(note.token(drug.start))
    return first < closing and note.words[first - 1] in ("(", "-") and _HOLDING.isdisjoint(note.words[opening:closing])
