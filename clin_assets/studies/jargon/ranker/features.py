"""What the trees are told of each candidate. No feature is a word, so a trained ranker holds no note text.

A saved ranker asks for its features by name. A new feature gets a new name, and an old name keeps its meaning.
"""

from collections.abc import Sequence
from math import log1p

import numpy as np
from numpy.typing import NDArray

from clin_assets.clinical.phrases import KINDS
from clin_assets.clinical.reading import Reading
from clin_assets.studies.jargon.ranker.candidates import Candidate, difficulty
from clin_assets.studies.jargon.ranker.occurrences import PLACES, Occurrence
from clin_assets.studies.jargon.ranker.rules import worth
from clin_assets.studies.jargon.ranker.ties import usual_uses

_MOST_COMPLAINTS = 20

_OF_WORDING = ("worth", "difficulty", "words", "has_concept", "vague", "is_clause", "whole", "possible", "denials")
_OF_FAMILY = ("kinds_of_it", "a_kind_of", *(f"is_{kind}" for kind in KINDS))
_OF_PLACES = (
    *(f"early_in_{place}" for place in PLACES),
    *("sentences", "places", "first_sentence", "heads", "opens", "in_story", "in_conclusion_or_plan"),
    *("heads_conclusion", "in_opening", "as_complaint", "as_history"),
)
_OF_NOTE = ("treated", "like_complaint", "last_position", "note_length")
FEATURES = (
    *_OF_WORDING,
    *_OF_FAMILY,
    *(f"{whose}_{name}" for whose in ("own", "kin") for name in _OF_PLACES),
    *_OF_NOTE,
)
FORMAT_1_FEATURES = 67
"""Rankers of format 1 saved no names, and use this many from the start. So new features go at the end."""


def feature_table(reading: Reading, candidates: list[Candidate], names: Sequence[str]) -> NDArray[np.float32]:
    """A row for each candidate, and a column for each of `names`."""
    length = len(reading.note.text)
    opening = min((it.sentence for each in candidates for it in each.own if it.place == "story"), default=-1)
    complaints = [each.meaning for each in candidates if each.own[0].place == "complaint"][:_MOST_COMPLAINTS]
    drugs = (each for each in candidates if each.kind == "drug")
    treated = tuple({code for drug in drugs for code in usual_uses(drug, reading.vocabulary)})
    rows = [
        [
            *_of_wording(each),
            *(each.kinds_of_it, each.a_kind_of, *(each.kind == kind for kind in KINDS)),
            *_of_places(each.own, opening),
            *_of_places(each.kin, opening),
            each.concept.startswith(treated),
            max((len(each.meaning & other) / len(each.meaning | other) for other in complaints), default=0),
            each.kin[-1].phrase.start / length,
            log1p(length),
        ]
        for each in candidates
    ]
    return np.array(rows, np.float32)[:, [FEATURES.index(name) for name in names]]


def _of_wording(candidate: Candidate) -> list[float]:
    return [
        worth(candidate),
        difficulty(candidate.text),
        len(candidate.text.split()),
        bool(candidate.concept),
        candidate.vague,
        candidate.is_clause,
        sum(it.phrase.whole for it in candidate.own) / len(candidate.own),
        sum(it.possible for it in candidate.kin) / len(candidate.kin),
        len(candidate.denials),
    ]


def _of_places(occurrences: list[Occurrence], opening: int) -> list[float]:
    earliness = dict.fromkeys(PLACES, 0.0)
    heads = opens = in_story = argued = 0
    heads_conclusion = in_opening = as_complaint = as_history = False
    for it in occurrences:
        earliness[it.place] = max(earliness[it.place], 1 / (1 + it.order))
        heads += it.heads
        opens += it.opens
        in_story += it.place == "story"
        argued += it.place in ("conclusion", "plan")
        heads_conclusion |= it.heads and it.place == "conclusion"
        in_opening |= it.sentence == opening
        as_complaint |= it.role == "complaint"
        as_history |= it.role == "history" and it.place == "story"
    spread = len(occurrences), len({it.place for it in occurrences}), log1p(occurrences[0].sentence)
    counts = heads, opens, in_story, argued
    return [*earliness.values(), *spread, *counts, heads_conclusion, in_opening, as_complaint, as_history]
