"""Reactions to a drug that has been given up, which are over though no word says so.

"Had myalgias on Lipitor" and "Zyprexa (weight gain)" tell why a drug was stopped, and not what ails the patient now.
"""

from collections.abc import Callable, Sequence

from clin_assets.clinical.mentions import Mention
from clin_assets.clinical.note import Note
from clin_assets.clinical.ranges import code_sets
from clin_assets.clinical.tense import BEFORE_NOW, Tense

_OF_THIS_ENCOUNTER = ("chief_complaint", "hospital_course", "diagnoses", "assessment")
_PAST_VERBS = frozenset({"had", "got", "experienced"})
_LINKS = frozenset({"on", "with", "from", "after", "while"})
_REASONS = ("due to", "because of", "secondary to", "2 / 2", "d / t", " for")
_ARRIVAL = frozenset({"presents", "presented", "presenting", "admitted", "ed", "emergency"})
_LONGEST_LIST = 8
_NEAR, _FAR = 3, 30
"""In tokens: between a reaction and its verb or its drug, and as far as its sentence is searched."""


def with_past_reactions(conditions: list[Mention], note: Note, drugs: Callable[[], Sequence[Mention]]) -> list[Mention]:
    """The drugs are read only if some condition is worded as a reaction."""
    possible = (one for one in conditions if one.concept in code_sets(note.lists, "concepts")["reaction"])
    places = {one: tokens for one in possible if (tokens := _where_its_drug_stands(one, note))}
    if not places:
        return conditions
    given_up = (one for one in drugs() if one.time == "past" or one.assertion == "allergy")
    of_drugs = {token for one in given_up for token in range(note.token(one.start), note.token(one.end))}
    return [one if of_drugs.isdisjoint(places.get(one, ())) else one._replace(time="past") for one in conditions]


def _opening_bracket(words: Sequence[str], first: int) -> int | None:
    """The bracket just before a reaction, or before the short list that holds it."""
    if words[first - 1 : first] == ["("]:
        return first - 1
    if words[first - 1 : first] not in ([","], ["/"]):
        return None
    for place in range(first - 2, max(first - _LONGEST_LIST, 0), -1):
        if words[place] in ("(", ")"):
            return place if words[place] == "(" else None
    return None


def _where_its_drug_stands(condition: Mention, note: Note) -> range:
    """The tokens that would name its drug, or none if it is not worded as a reaction."""
    words, first, stop = note.words, note.token(condition.start), note.token(condition.end)
    if bracket := _opening_bracket(words, first):
        tokens = range(bracket - 2, bracket) if "allerg" in words[bracket - 1] else range(bracket - 1, bracket)
    elif words[first - 1 : first] == ["caused"]:
        tokens = range(first - 2, first - 1)
    elif _LINKS.intersection(words[stop : stop + 1]) and _PAST_VERBS.intersection(words[max(first - _NEAR, 0) : first]):
        tokens = range(stop + 1, stop + 1 + _NEAR)
    elif " ".join(words[max(first - _NEAR, 0) : first]).endswith(_REASONS) and note.tenses[first - 1] in BEFORE_NOW:
        tokens = range(max(note.sentence_around(first)[0], first - _FAR), first)
    else:
        return range(0)
    opening, closing = note.sentence_around(first)
    is_of_now = (
        condition.section in _OF_THIS_ENCOUNTER
        or note.tense(condition.start, condition.end) == Tense.NOW
        or not _ARRIVAL.isdisjoint(words[max(opening, first - _FAR) : min(closing, stop + _FAR)])
    )
    return range(0) if is_of_now else tokens
