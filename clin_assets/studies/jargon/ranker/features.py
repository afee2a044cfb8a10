"""What the trees are told of each candidate. No feature is a word, so a trained ranker holds no note text."""

from math import log1p

import numpy as np
from numpy.typing import NDArray

from clin_assets.clinical.note import Note
from clin_assets.studies.jargon.ranker.candidates import PLACES, Candidate, Occurrence
from clin_assets.studies.jargon.ranker.phrases import KINDS
from clin_assets.studies.jargon.ranker.rules import difficulty, worth
from clin_assets.studies.jargon.ranker.ties import usual_uses


def feature_table(note: Note, candidates: list[Candidate]) -> NDArray[np.float32]:
    """A row for each candidate. The first column is its worth by the rules."""
    opening = min((it.sentence for each in candidates for it in each.own if it.place == "story"), default=-1)
    complaints = [each.meaning for each in candidates if each.own[0].place == "complaint"][:20]
    treated = tuple({code for each in candidates if each.kind == "drug" for code in usual_uses(each)})
    rows = [
        [
            *_of_wording(each),
            *_of_places(each.own, opening),
            *_of_places(each.kin, opening),
            each.name.startswith(treated),
            max((len(each.meaning & other) / len(each.meaning | other) for other in complaints), default=0),
            each.kin[-1].phrase.start / len(note.text),
            log1p(len(note.text)),
        ]
        for each in candidates
    ]
    return np.array(rows, np.float32)


def _of_wording(candidate: Candidate) -> list[float]:
    phrases = [it.phrase for it in candidate.own]
    return [
        worth(candidate),
        difficulty(candidate.text),
        len(candidate.text.split()),
        bool(candidate.name),
        candidate.vague,
        candidate.is_clause,
        sum(phrase.whole for phrase in phrases) / len(phrases),
        sum(it.possible for it in candidate.kin) / len(candidate.kin),
        len(candidate.denials),
        candidate.kinds_of_it,
        candidate.a_kind_of,
        *(candidate.kind == kind for kind in KINDS),
    ]


def _of_places(occurrences: list[Occurrence], opening: int) -> list[float]:
    earliness = dict.fromkeys(PLACES, 0.0)
    for it in occurrences:
        earliness[it.place] = max(earliness[it.place], 1 / (1 + it.order))
    return [
        *earliness.values(),
        len(occurrences),
        len({it.place for it in occurrences}),
        log1p(occurrences[0].sentence),
        sum(it.heads for it in occurrences),
        sum(it.opens for it in occurrences),
        sum(it.place == "story" for it in occurrences),
        sum(it.place in ("conclusion", "plan") for it in occurrences),
        any(it.heads and it.place == "conclusion" for it in occurrences),
        any(it.sentence == opening for it in occurrences),
        any(it.cue == "complaint" for it in occurrences),
        any(it.cue == "history" and it.place in ("story", "history") for it in occurrences),
    ]
