"""From scored candidates to a ranked list: nothing twice, and each drug or test under its condition."""

from collections.abc import Sequence

from clin_assets.clinical.note import Note
from clin_assets.studies.jargon.ranker.candidates import Candidate
from clin_assets.studies.jargon.ranker.phrases import CARE
from clin_assets.studies.jargon.ranker.rules import weight
from clin_assets.studies.jargon.ranker.ties import Ties
from clin_assets.studies.jargon.terms import Term

MOST_TERMS = 80
MOST_TIED = 4
WEAKEST = 0.15
"""The share of the best score below which a term is not worth a reader's time."""

Scored = tuple[Candidate, float]


def distinct(candidates: Sequence[Candidate], scores: Sequence[float]) -> list[Scored]:
    """The best wording of each thing, best first."""
    chosen: list[Scored] = []
    for candidate, score in sorted(zip(candidates, scores, strict=True), key=lambda pair: -pair[1]):
        if score <= 0 or len(chosen) == MOST_TERMS:
            break
        if not any(candidate.repeats(other) for other, _ in chosen):
            chosen.append((candidate, score))
    return chosen


def flat(chosen: list[Scored], groups: int) -> list[Term]:
    return [_term(str(rank), *scored) for rank, scored in enumerate(chosen[:groups], 1)]


def nested(note: Note, chosen: list[Scored], groups: int) -> list[Term]:
    """What the note ties to no condition stands by itself."""
    conditions = [scored for scored in chosen if scored[0].kind not in CARE]
    ties = Ties(note, [condition for condition, _ in conditions])
    weakest = WEAKEST * max((score for _, score in chosen), default=0)
    outline = [[condition] for condition in conditions]
    for care, score in chosen:
        if care.kind in CARE and score >= weakest:
            if (number := ties.condition_of(care)) is None:
                outline.append([(care, score)])
            else:
                outline[number].append((care, score))
    outline = sorted((group for group in outline if group[0][1] >= weakest), key=lambda group: -group[0][1])
    terms = []
    for rank, ((head, top), *tied) in enumerate(outline[:groups], 1):
        terms.append(_term(str(rank), head, top))
        terms += [_term(f"{rank}.{n}", care, min(score, top)) for n, (care, score) in enumerate(tied[:MOST_TIED], 1)]
    return terms


def _term(rank: str, candidate: Candidate, score: float) -> Term:
    phrase = max(candidate.own, key=weight).phrase
    return Term(rank, " ".join(phrase.text.split()), phrase.start, phrase.end, float(score))
