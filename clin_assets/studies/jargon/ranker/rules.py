"""How much a term is worth to a patient, with no training: how important it is, and how hard."""

from math import log

from clin_assets.studies.jargon.ranker.candidates import Candidate, Occurrence, difficulty
from clin_assets.studies.jargon.ranker.phrases import PROBLEMS

# The weight of a problem that heads its line, and of one in running text.
_PROBLEM_WEIGHTS = {
    "conclusion": (1.0, 0.6),
    "complaint": (0.9, 0.8),
    "course": (0.85, 0.45),
    "plan": (0.55, 0.3),
    "history": (0.5, 0.45),
    "story": (0.45, 0.35),
    "results": (0.3, 0.3),
    "procedures": (0.3, 0.25),
    "medications": (0.15, 0.15),
    "examination": (0.15, 0.15),
    "aside": (0.1, 0.1),
}
_CARE_WEIGHTS = {
    "procedures": 0.9,
    "conclusion": 0.6,
    "plan": 0.55,
    "course": 0.5,
    "complaint": 0.6,
    "medications": 0.35,
}
_KIND_WEIGHTS = {"condition": 1.0, "symptom": 0.85, "procedure": 0.95, "drug": 0.8, "test": 0.7, "other": 0.7}


def weight(occurrence: Occurrence) -> float:
    """What one place in the note says of a term's importance."""
    kind, place = occurrence.phrase.kind, occurrence.place
    if kind == "other":
        # A phrase that no list knows counts only where the note itself sets it out as a diagnosis or an operation.
        return 0.9 if occurrence.heads and place in ("conclusion", "procedures") else 0.0
    if kind not in PROBLEMS:
        return _CARE_WEIGHTS.get(place, 0.25)
    heading, running = _PROBLEM_WEIGHTS[place]
    base = heading if occurrence.heads else (heading + running) / 2 if occurrence.opens else running
    return (base + 0.15 * (place in ("story", "course") and bool(occurrence.cue))) * (
        0.8 + 0.4 / (2 + occurrence.order)
    )


def worth(candidate: Candidate) -> float:
    best = max(weight(it) * (1 if it.phrase.whole else 0.9) for it in candidate.own)
    hard = difficulty(candidate.text)
    if not best or (candidate.kind == "other" and hard < 0.6):
        return 0.0
    places = {it.place: weight(it) for it in sorted(candidate.kin, key=weight)}
    elsewhere = sum(sorted(places.values())[-3:-1])
    importance = best + 0.2 * elsewhere + 0.08 * log(len(candidate.kin))
    return importance * _KIND_WEIGHTS[candidate.kind] * (0.55 + 0.45 * hard) / 1.6
