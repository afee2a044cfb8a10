"""How well a ranked list matches the gold terms: the standard way, and as the paper's code has it."""

from math import log2

import numpy as np
import pandas as pd

from clin_assets.core.statistics import Bootstrap
from clin_assets.studies.data import Data
from clin_assets.studies.jargon.terms import Term, first_groups, rank_order, terms_by, words
from clin_assets.studies.study import OVERALL, Scores

FIRST = 3
TOPS = (3, 5, 10)
HEADLINE = f"f1_first{FIRST}"
EXTRA_WORDS = 3


def covers(predicted: tuple[str, ...], gold: tuple[str, ...]) -> bool:
    """Whether a prediction holds the gold term's words together, and so few others that it is no sentence."""
    extra = len(predicted) - len(gold)
    return extra <= EXTRA_WORDS and any(predicted[at : at + len(gold)] == gold for at in range(extra + 1))


def pair(predicted: list[Term], gold: list[Term]) -> dict[int, Term]:
    """The gold term that each prediction hits, by position: one to one, as many as can be, and earlier ones first."""
    gold_words = [words(term.term) for term in gold]
    options = [[i for i, wanted in enumerate(gold_words) if covers(words(term.term), wanted)] for term in predicted]
    holder: dict[int, int] = {}

    def claim(position: int, tried: set[int]) -> bool:
        for index in sorted(options[position], key=holder.__contains__):
            if index not in tried:
                tried.add(index)
                if index not in holder or claim(holder[index], tried):
                    holder[index] = position
                    return True
        return False

    for position in range(len(predicted)):
        claim(position, set())
    return {position: gold[index] for index, position in holder.items()}


def standard(predicted: list[Term], gold: list[Term]) -> dict[str, float]:
    hits = pair(predicted, gold)
    return _rates(len(hits), len(predicted), len(gold), 1 / (1 + min(hits)) if hits else 0.0)


def as_published(predicted: list[Term], gold: list[Term]) -> dict[str, float]:
    """Any line that holds a gold string is a hit, and only a hit at the gold term's own rank counts for MRR."""
    held = [(line, [term for term in gold if term.term.lower() in line.term.lower()]) for line in predicted]
    placed = (line.group for line, terms in held if any(rank_order(t.rank) == rank_order(line.rank) for t in terms))
    return _rates(sum(bool(terms) for _, terms in held), len(predicted), len(gold), 1 / next(placed, np.inf))


def _rates(hits: int, predicted: int, gold: int, reciprocal_rank: float) -> dict[str, float]:
    precision, recall = (hits / predicted, min(hits / gold, 1.0)) if hits else (0.0, 0.0)
    f1 = 2 * precision * recall / (precision + recall) if hits else 0.0
    return {"precision": precision, "recall": recall, "f1": f1, "mrr": reciprocal_rank}


def ndcg(predicted: list[Term], gold: list[Term], depth: int = 10) -> float:
    """A term of the n-th gold group gains 1/n."""
    gain = {group: 1 / place for place, group in enumerate(sorted({term.group for term in gold}), 1)}
    best = sorted((gain[term.group] for term in gold), reverse=True)[:depth]
    found = sum(gain[term.group] / log2(position + 2) for position, term in pair(predicted[:depth], gold).items())
    return found / sum(value / log2(position + 2) for position, value in enumerate(best))


def score_note(predicted: list[Term], gold: list[Term], protocol: str = "default") -> dict[str, float]:
    """Every metric for one note. The protocol changes only the paper's metrics, so it never chooses a champion."""
    first = predicted[:FIRST]
    scores = {
        HEADLINE: 2 * len(pair(first, gold)) / (FIRST + len(gold)),
        f"mrr_first{FIRST}": standard(first, gold)["mrr"],
        "ndcg_first10": ndcg(predicted, gold),
    }
    measure = as_published if protocol == "paper" else standard
    for top in TOPS:
        rates = measure(first_groups(predicted, top), first_groups(gold, top))
        scores |= {f"{name}_top{top}": value for name, value in rates.items()}
    return scores


def score_terms(data: Data, rows: pd.DataFrame, bootstrap: Bootstrap, protocol: str) -> Scores:
    """The mean over notes, overall and for each group of notes. A note with no rows is a miss."""
    predicted, gold = terms_by(rows, data.key), terms_by(data.labels, data.key)
    keys = data.items[list(data.key)].itertuples(index=False, name=None)
    table = pd.DataFrame([score_note(predicted.get(key, []), gold[key], protocol) for key in keys])
    groups, patients = data.items["group"], data.items["patient_id"].to_numpy()
    parts = {name: (groups == name).to_numpy() for name in sorted(groups.dropna().unique())}
    return {
        (metric, part): draws
        for part, chosen in (parts | {OVERALL: np.ones(len(table), dtype=bool)}).items()
        for metric, draws in zip(table, bootstrap.mean(table[chosen], patients[chosen]).T, strict=True)
    }
