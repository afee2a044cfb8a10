"""What else bears on a drug's actions: its assertion, section and heading, and the dates and remarks beside it."""

from collections.abc import Sequence
from itertools import dropwhile, takewhile

from clin_assets.clinical.drugs import Drug, Drugs
from clin_assets.clinical.medications.cues import DrugSentence
from clin_assets.clinical.medications.names import is_panel_row
from clin_assets.clinical.medications.shorthand import implied_action
from clin_assets.clinical.note import Note
from clin_assets.clinical.tense import YEARS
from clin_assets.clinical.words import places_in

_BLAMING = (" from", "due to", "secondary to", "related to", "2 / 2", "d / t")
_GOING_ON = frozenset({"cycle", "current", "currently", "ongoing", "today", "weekly", "nausea", "vomiting"})
"""Words that show chemotherapy to be under way."""
WITHOUT_END: tuple[list[str], ...] = ([], ["home"], ["on"])
"""The actions that leave open whether a drug goes on."""
_DATE_REACH = 10
"""How many words after a drug may say when it ended."""
_REMARK = 6
"""How many words before an allergy may say that it is none."""
_BY_ASSERTION = {"absent": "denied", "hypothetical": "supposed", "family": "family", "allergy": "allergy"}


def in_surroundings(
    note: Note,
    drug: Drug,
    actions: list[str],
    sentence: DrugSentence,
    opening: int,
    heading: str | None,
    firsts: Sequence[int],
    drugs: Drugs,
) -> list[str]:
    """A drug's actions, with what the cues do not show. `firsts` holds the first token of each drug in its sentence."""
    start, end = note.starts[drug.first], note.ends[drug.stop - 1]
    assertion, section = note.assertion(start, end, drug=True), note.section(start)
    if is_panel_row(note, drug, drugs):
        return ["culture"]
    if assertion == "family" and not _is_given_by_parent(note, drug, actions, sentence):
        return ["family"]
    if section == "allergies" and _is_harmless(note, drug, sentence):
        return ["past"]
    if assertion == "allergy" and section == "allergies" and {"use", "prescribe", "continue"}.isdisjoint(actions):
        return ["allergy"]
    if heading and "avoid" not in actions:
        return [heading, *actions]
    if note.words[drug.first - 1] in ("his", "her", "your") and "give" not in actions:
        return ["own", *actions]
    if actions in WITHOUT_END and assertion == "present" and _has_ended(note, drug, sentence):
        return ["past"]
    if "treated" in actions and _has_cured(note, drug):
        return [*actions, "finish"]
    if actions:
        return actions
    if assertion in _BY_ASSERTION and not _is_circumstance(note, drug, sentence):
        return [_BY_ASSERTION[assertion]]
    if "vaccine" in drugs.classes(drug.ingredients[0]) and _is_due(note, drug, sentence):
        return ["consider"]
    if assertion == "present" and _is_late_effect(note, drug, sentence, drugs):
        return ["took"]
    if _follows_precaution(note, drug, sentence):
        return ["on"]
    if implied := implied_action(note, drug, sentence, firsts, drugs):
        return [implied]
    later = [first - opening for first in firsts if first > drug.first]
    mood = None if section.endswith("medications") else sentence.mood(later)
    return [mood] if mood else []


def _rest_of_sentence(note: Note, drug: Drug) -> list[str]:
    return note.words[drug.stop : min(drug.stop + _DATE_REACH, note.sentence_around(drug.first)[1])]


def _is_due(note: Note, drug: Drug, sentence: DrugSentence) -> bool:
    """Whether a vaccine is yet to be given, as it is not in "mammogram due, Tdap today"."""
    before = note.words[max(note.sentence_around(drug.first)[0], drug.first - _DATE_REACH) : drug.first]
    entry = [
        word
        for side in (reversed(before), _rest_of_sentence(note, drug))
        for word in takewhile(lambda word: word not in (",", ";"), side)
    ]
    is_done = sentence.has(entry, "vaccine done") or not YEARS.isdisjoint(entry)
    return sentence.has(entry if is_done else sentence.words, "vaccine due")


def _has_cured(note: Note, drug: Drug) -> bool:
    """Whether what a drug treated is over, as in "pneumonitis treated with prednisone, now resolved"."""
    after = [word for word in _rest_of_sentence(note, drug) if word not in ("now", "since", "fully")]
    remark = list(dropwhile(lambda word: word not in (",", ";", "(", "-"), after))
    return remark[1:2] == ["resolved"]


def _is_given_by_parent(note: Note, drug: Drug, actions: list[str], sentence: DrugSentence) -> bool:
    """Whether a relative only hands out the drug, as in "Mom alternating Tylenol and Motrin"."""
    first = drug.first
    before = note.words[max(note.sentence_around(first)[0], first - _DATE_REACH) : first]
    return actions[:1] in (["use"], ["give"]) and sentence.has(before, "parent") and sentence.has(before, "dosing")


def _is_harmless(note: Note, drug: Drug, sentence: DrugSentence) -> bool:
    """Whether a drug among the allergies is none, as in "contrast (premedicate with prednisone)"."""
    before = note.words[max(note.sentence_around(drug.first)[0], drug.first - _REMARK) : drug.first]
    remark = list(takewhile(lambda word: word not in ("(", ")", ";", ":", "but"), reversed(before)))
    return sentence.has(remark, "harmless") and not sentence.has(remark, "negation", "harm")


def _has_ended(note: Note, drug: Drug, sentence: DrugSentence) -> bool:
    """Whether a drug's time is over: "tamoxifen 2012-2017", "was on Eliquis until June" or "for six months"."""
    after = list(takewhile(lambda word: word not in (",", ";", "and"), _rest_of_sentence(note, drug)))
    label = sentence.words[: sentence.words.index(":")] if ":" in sentence.words[:_DATE_REACH] else []
    if _has_two_dates(after) or _has_two_dates(label):
        return True
    was_on = note.words[max(drug.first - 2, 0) : drug.first] in (["was", "on"], ["was", "taking"])
    for word, second, third in zip(after, after[1:], [*after[2:], ""], strict=False):
        if was_on and word == "until":
            return second in YEARS or sentence.has([second], "earlier date")
        if was_on and word == "for" and third in ("months", "years"):
            return not sentence.has(sentence.words, "here") and {"prior", "still"}.isdisjoint(sentence.words)
    return False


def _has_two_dates(words: Sequence[str]) -> bool:
    """As in "2012-2017" and "3/2020 to 9/2020"."""
    years = list(places_in(YEARS, words))
    return len(years) == 2 and words[years[0] + 1] in ("-", "–", "to", "through")


def _follows_precaution(note: Note, drug: Drug, sentence: DrugSentence) -> bool:
    """Whether something else is avoided for the drug's sake, as in "avoid grapefruit with simvastatin"."""
    return note.words[drug.first - 1] == "with" and sentence.has(note.words[drug.first - 2 : drug.first], "precaution")


def _is_late_effect(note: Note, drug: Drug, sentence: DrugSentence, drugs: Drugs) -> bool:
    """Whether a drug is named only for what it once did: "neuropathy from Taxol", "history of cough due to Zestril"."""
    is_blamed = " ".join(note.words[max(drug.first - 3, 0) : drug.first]).endswith(_BLAMING)
    if not is_blamed or not _GOING_ON.isdisjoint(sentence.words):
        return False
    return sentence.words[0] in ("history", "hx", "h") or "chemotherapy" in drugs.classes(drug.ingredients[0])


def _is_circumstance(note: Note, drug: Drug, sentence: DrugSentence) -> bool:
    """Whether a general cue speaks of something else, as in "no rash from the amoxicillin"."""
    before = [word for word in note.words[max(drug.first - 2, 0) : drug.first] if word not in ("the", "a")]
    return sentence.has(before[-1:], "circumstance") and note.onward[drug.first] > note.backward[drug.first]
