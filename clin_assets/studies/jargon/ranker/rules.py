"""How much a term is worth to a patient, with no training: how important it is, and how hard."""

from collections.abc import Sequence
from math import log

from clin_assets.clinical.phrases import PROBLEMS
from clin_assets.studies.jargon.ranker.candidates import Candidate, difficulty
from clin_assets.studies.jargon.ranker.occurrences import Occurrence

# The weight of a term that heads its line, and of one in running text.
_PROBLEM_WEIGHTS = {
    "conclusion": (1.0, 0.6),
    "complaint": (0.9, 0.8),
    "arrival": (0.75, 0.5),
    "course": (0.85, 0.45),
    "plan": (0.55, 0.3),
    "history": (0.5, 0.45),
    "story": (0.45, 0.35),
    "results": (0.3, 0.3),
    "procedures": (0.3, 0.2),
    "medications": (0.15, 0.15),
    "examination": (0.15, 0.15),
    "aside": (0.1, 0.1),
}
_CARE_WEIGHTS = {"conclusion": 0.6, "complaint": 0.6, "plan": 0.55, "course": 0.5, "medications": 0.35}
_OTHER_CARE = 0.25
_OPERATION, _OPERATIVE_STEP = 0.9, 0.12
"""Under a heading of procedures: the operation's name, and each step and drug in the account of how it was done."""
_SET_OUT = 0.9
"""The weight of a phrase of no known kind, where the note itself lists it as a diagnosis or an operation."""
_INTRODUCED = 0.15
"""Added where the story gives a problem as the complaint or as background."""
_LAST_IN_A_LIST = 0.66
"""What is left of a problem's weight far down its list."""
_PART_OF_A_PHRASE = 0.9

_ELSEWHERE, _REPEATED = 0.2, 0.08
"""Added for the weight of the next two places, and for the logarithm of the number of sentences."""
_UNSURE, _PRINCIPAL, _GRAVE, _A_STATE = 0.8, 1.25, 1.2, 0.8
_SKIN_CANCERS, _SELDOM_GRAVE = ("C44", "D04"), 0.75
"""Where the codes begin of the skin's cancers other than melanoma, and what is left of their worth."""
_KIND_WEIGHTS = {"condition": 1.0, "symptom": 0.85, "procedure": 0.95, "drug": 0.8, "test": 0.7, "other": 0.7}
_SHARE_OF_DIFFICULTY = 0.35
_PLAIN = 0.45
"""The difficulty below which a phrase that no vocabulary knows needs no explaining."""
_SCALE = 1.8
"""Brings a principal diagnosis to about 1."""


def weight(occurrence: Occurrence) -> float:
    """What one place in the note says of a term's importance."""
    kind, place = occurrence.phrase.kind, occurrence.place
    if kind == "other":
        return _SET_OUT if occurrence.heads and (place == "conclusion" or occurrence.in_title) else 0.0
    if kind not in PROBLEMS:
        if place == "procedures":
            return _OPERATION if occurrence.in_title and kind != "drug" else _OPERATIVE_STEP
        return _CARE_WEIGHTS.get(place, _OTHER_CARE)
    heading, running = _PROBLEM_WEIGHTS[place]
    base = heading if occurrence.heads else (heading + running) / 2 if occurrence.opens else running
    if occurrence.role and place in ("story", "course"):
        base += _INTRODUCED
    return base * (_LAST_IN_A_LIST + (1 - _LAST_IN_A_LIST) / (1 + occurrence.order))


def worth(candidate: Candidate) -> float:
    best = max(weight(it) * (1 if it.phrase.whole else _PART_OF_A_PHRASE) for it in candidate.own)
    if not best or _is_plain(candidate):
        return 0.0
    hardness = 1 - _SHARE_OF_DIFFICULTY * (1 - difficulty(candidate.text))
    return _importance(candidate, best) * _KIND_WEIGHTS[candidate.kind] * hardness / _SCALE


def untrained_score(candidate: Candidate) -> float:
    """Its worth, less for a grave condition that is over and for a cancer that is seldom grave.

    Trained rankers read `worth`, and learn such things from their labels.
    """
    score = worth(candidate)
    if candidate.grave and candidate.standing == "past":
        score /= _GRAVE
    if candidate.concept.startswith(_SKIN_CANCERS):
        score *= _SELDOM_GRAVE
    return score


def _is_plain(candidate: Candidate) -> bool:
    """Whether it says too little to list, as "surgery" does. A known kind of thing counts if the note sets it out."""
    is_unknown = candidate.kind == "other"
    if is_unknown and candidate.wording.is_no_thing:
        return True
    is_everyday = candidate.wording.loose or difficulty(candidate.text) < _PLAIN
    if is_everyday and all(map(_is_a_step, candidate.own)):
        return True
    is_easy = (is_unknown or candidate.wording.loose) and not candidate.concept and difficulty(candidate.text) < _PLAIN
    if not (candidate.vague or is_easy):
        return False
    listing = ("conclusion", "arrival", "complaint", "procedures")
    return is_unknown or not any(it.heads and it.place in listing for it in candidate.own)


def _is_a_step(occurrence: Occurrence) -> bool:
    return occurrence.place == "procedures" and not occurrence.in_title


def _importance(candidate: Candidate, best: float) -> float:
    places: dict[str, float] = {}
    for it in candidate.kin:
        places[it.place] = max(places.get(it.place, 0.0), weight(it))
    next_two = sorted(places.values(), reverse=True)[1:3]
    importance = best + _ELSEWHERE * sum(next_two) + _REPEATED * log(len(candidate.kin))
    if all(it.possible for it in candidate.kin):
        importance *= _UNSURE
    if candidate.kind in PROBLEMS:
        if any(it.place == "conclusion" and it.opens and not it.order for it in candidate.kin):
            importance *= _PRINCIPAL
        if candidate.grave:
            importance *= _GRAVE
        elif candidate.concept.startswith("Z"):
            importance *= _A_STATE
    return importance


def most_exact(candidate: Candidate, candidates: Sequence[Candidate]) -> Candidate:
    """The wording that says most, among those that the note gives as much weight: "aspiration pneumonia"."""
    if not candidate.kinds_of_it:
        return candidate
    least = _PART_OF_A_PHRASE * max(map(weight, candidate.own))
    fuller = [
        other
        for other in candidates
        if candidate.meaning < other.meaning
        and (other.kind == candidate.kind or {other.kind, candidate.kind} <= set(PROBLEMS))
        and other.repeats(candidate)
        and any(it.opens and weight(it) >= least for it in other.own)
    ]
    return max(fuller, key=worth, default=candidate)
