"""From scored candidates to a ranked list: nothing twice, and each drug or test under its condition."""

from collections.abc import Sequence

from clin_assets.clinical.note import Note
from clin_assets.studies.jargon.ranker.candidates import Candidate
from clin_assets.studies.jargon.ranker.phrases import CARE
from clin_assets.studies.jargon.ranker.rules import weight
from clin_assets.studies.jargon.ranker.ties import Ties
from clin_assets.studies.jargon.terms import Term, words

MOST_TERMS = 80
MOST_TIED = 4
SYNONYM = 0.4
WEAKEST = 0.12
"""The share of the best score below which a term is not worth a reader's time."""
UNTIED = {"procedure": 0.95, "drug": 0.75, "test": 0.5}
"""What is left of the score of care that has no condition to stand under."""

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


def flat(candidates: Sequence[Candidate], scores: Sequence[float], groups: int) -> list[Term]:
    """A name that shares no word with a better one ("GERD", "reflux") is a term of its own, further down."""
    chosen = distinct(candidates, scores)[:groups]
    said = {word for best, _ in chosen for word in words(best.text)}
    others = [
        SYNONYM * score * (said.isdisjoint(words(it.text)) and any(it.repeats(best) for best, _ in chosen))
        for it, score in zip(candidates, scores, strict=True)
    ]
    ranked = sorted(chosen + distinct(candidates, others), key=lambda pair: -pair[1])
    return [_term(str(rank), *scored) for rank, scored in enumerate(ranked[:groups], 1)]


def nested(note: Note, chosen: list[Scored], groups: int) -> list[Term]:
    """What the note ties to no condition stands by itself, and so does what matters far more than its condition."""
    conditions = [scored for scored in chosen if scored[0].kind not in CARE]
    ties = Ties(note, [condition for condition, _ in conditions])
    best = max((score for _, score in conditions or chosen), default=0)
    weakest = WEAKEST * best
    outline = [[condition] for condition in conditions]
    for care, score in chosen:
        if care.kind in CARE and score >= weakest:
            if (number := ties.condition_of(care, sum(other >= score / 2 for _, other in conditions))) is None:
                outline.append([(care, UNTIED[care.kind] * min(score, best))])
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
