"""How much a term is worth to a patient, with no training: how important it is, and how hard."""

from collections.abc import Sequence
from functools import lru_cache
from math import log

from clin_assets.studies.jargon.ranker.candidates import Candidate, Occurrence
from clin_assets.studies.jargon.ranker.phrases import PROBLEMS, WORDS

# The weight of a problem that heads its line, and of one in running text.
_PROBLEM_WEIGHTS = {
    "conclusion": (1.0, 0.6),
    "complaint": (0.9, 0.8),
    "arrival": (0.75, 0.5),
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

_SET_OUT = ("conclusion", "arrival", "complaint", "procedures")
_PLAIN = 0.45
_GRAVE = tuple(WORDS["grave"])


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
    base += 0.15 if occurrence.cue and place in ("story", "course") else 0
    return base * (0.66 + 0.34 / (1 + occurrence.order))


def most_exact(candidate: Candidate, candidates: Sequence[Candidate]) -> Candidate:
    """The wording that says most, among those that the note gives as much weight: "aspiration pneumonia"."""
    least = 0.9 * max(map(weight, candidate.own))
    fuller = [
        other
        for other in candidates
        if candidate.meaning < other.meaning
        and other.kind == candidate.kind
        and other.repeats(candidate)
        and any(it.opens and weight(it) >= least for it in other.own)
    ]
    return max(fuller, key=worth, default=candidate)


def worth(candidate: Candidate) -> float:
    best = max(weight(it) * (1 if it.phrase.whole else 0.9) for it in candidate.own)
    hard = difficulty(candidate.text)
    set_out = any(it.heads and it.place in _SET_OUT for it in candidate.own)
    is_loose = candidate.kind == "other" or candidate.text.lower().split()[-1] in WORDS["vague"]
    is_plain = candidate.vague or (is_loose and not candidate.name and hard < _PLAIN)
    if not best or (is_plain and (candidate.kind == "other" or not set_out)):
        return 0.0
    places = {it.place: weight(it) for it in sorted(candidate.kin, key=weight)}
    elsewhere = sum(sorted(places.values())[-3:-1])
    importance = best + 0.2 * elsewhere + 0.08 * log(len(candidate.kin))
    importance *= 0.8 if all(it.possible for it in candidate.kin) else 1
    if candidate.kind in PROBLEMS:
        is_principal = any(it.place == "conclusion" and it.opens and not it.order for it in candidate.kin)
        importance *= 1.25 if is_principal else 1
        importance *= 1.2 if candidate.name.startswith(_GRAVE) else 0.8 if candidate.name.startswith("Z") else 1
    return importance * _KIND_WEIGHTS[candidate.kind] * (0.65 + 0.35 * hard) / 1.8


@lru_cache(1 << 15)
def difficulty(text: str) -> float:
    """From 0 for everyday words to 1 for a term whose rarest word a lay reader has hardly met."""
    from wordfreq import zipf_frequency

    # An abbreviation in capitals is hard, however common its letters are as a word.
    rarest = min(2.0 if word.isupper() and 1 < len(word) < 6 else zipf_frequency(word, "en") for word in text.split())
    return min(max((4.8 - rarest) / 2.6, 0.0), 1.0)
