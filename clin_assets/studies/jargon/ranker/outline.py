"""From scored candidates to a ranked list: nothing twice, and each drug or test under its condition."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import chain

from clin_assets.clinical.phrases import CARE
from clin_assets.clinical.reading import Reading
from clin_assets.studies.jargon.ranker.candidates import Candidate
from clin_assets.studies.jargon.ranker.rules import weight
from clin_assets.studies.jargon.ranker.ties import Ties
from clin_assets.studies.jargon.standing import in_full
from clin_assets.studies.jargon.terms import Term

MOST_TERMS = 80
MOST_TIED = 4
"""These limits, and the number of groups, never cut a drug that the patient is taking."""
SYNONYM = 0.4
"""What is left of the score of a second name for a listed thing."""
WEAKEST = 0.12
"""The share of the best score below which a term is not worth a reader's time."""
UNTIED = {"procedure": 0.95, "drug": 0.75, "test": 0.5}
"""What is left of the score of care that has no condition to stand under."""

Scored = tuple[Candidate, float]


def _is_taken(scored: Scored) -> bool:
    return scored[0].standing == "taking"


def distinct(candidates: Sequence[Candidate], scores: Sequence[float]) -> list[Scored]:
    """The best wording of each thing, best first."""
    chosen: list[Scored] = []
    # Only candidates that share a term or a concept can repeat each other.
    sharing: dict[str, list[Candidate]] = defaultdict(list)
    for scored in sorted(zip(candidates, scores, strict=True), key=lambda pair: -pair[1]):
        candidate, score = scored
        if score <= 0 or (len(chosen) >= MOST_TERMS and not _is_taken(scored)):
            continue
        groups = [sharing[key] for key in (*candidate.meaning, candidate.concept) if key]
        if not any(map(candidate.repeats, chain.from_iterable(groups))):
            chosen.append(scored)
            for group in groups:
                group.append(candidate)
    return chosen


def flat(reading: Reading, candidates: Sequence[Candidate], scores: Sequence[float], groups: int) -> list[Term]:
    """A name that shares no word with a better one ("GERD", "reflux") is a term of its own, further down."""
    chosen = distinct(candidates, scores)
    listed = [candidate for candidate, _ in chosen[:groups]]
    said = {word for candidate in listed for word in candidate.wording.words}
    second_names = [
        SYNONYM * score if said.isdisjoint(it.wording.words) and any(map(it.repeats, listed)) else 0.0
        for it, score in zip(candidates, scores, strict=True)
    ]
    ranked = sorted(chosen + distinct(candidates, second_names), key=lambda pair: -pair[1])
    kept = [*ranked[:groups], *filter(_is_taken, ranked[groups:])]
    return [_term(reading, str(rank), *scored) for rank, scored in enumerate(kept, 1)]


def nested(reading: Reading, chosen: list[Scored], groups: int) -> list[Term]:
    """Each condition with its care. What the note ties to no condition stands by itself."""
    best = max((score for candidate, score in chosen if candidate.kind not in CARE), default=0.0)
    best = best or max((score for _, score in chosen), default=0.0)
    outline = sorted(_grouped(reading, chosen, best), key=lambda group: -group[0][1])
    kept = [
        group
        for place, group in enumerate(outline)
        if (place < groups and group[0][1] >= WEAKEST * best) or any(map(_is_taken, group))
    ]
    terms = []
    for rank, ((head, top), *tied) in enumerate(kept, 1):
        terms.append(_term(reading, str(rank), head, top))
        for item, (care, score) in enumerate([*tied[:MOST_TIED], *filter(_is_taken, tied[MOST_TIED:])], 1):
            terms.append(_term(reading, f"{rank}.{item}", care, min(score, top)))
    return terms


def _grouped(reading: Reading, chosen: list[Scored], best: float) -> list[list[Scored]]:
    conditions = [scored for scored in chosen if scored[0].kind not in CARE]
    ties = Ties(reading, [condition for condition, _ in conditions])
    groups = [[condition] for condition in conditions]
    for care, score in chosen:
        if care.kind not in CARE or not (score >= WEAKEST * best or _is_taken((care, score))):
            continue
        # An operation that matters far more than its condition would be buried under it.
        among = len(conditions) if care.kind == "drug" else sum(other >= score / 2 for _, other in conditions)
        alone = UNTIED[care.kind] * min(score, best)
        if (number := ties.condition_of(care, among)) is None:
            groups.append([(care, alone)])
        else:
            condition, top = groups[number][0]
            groups[number][0] = condition, max(top, alone)
            groups[number].append((care, score))
    return groups


def _term(reading: Reading, rank: str, candidate: Candidate, score: float) -> Term:
    start, end, text, *_ = max(candidate.own, key=weight).phrase
    return Term(
        rank, " ".join(text.split()), start, end, float(score), candidate.standing, in_full(reading, start, end)
    )
