"""Every extraction score with its interval for 40,000 notes, beside a plain loop for exact and fuzzy F1 alone."""

import time

import numpy as np
import pandas as pd
from rapidfuzz.distance import Levenshtein

from benchmarks.speed.processes import SCRATCH
from clin_assets.clinical.vocabulary import Vocabulary
from clin_assets.core.settings import Settings
from clin_assets.core.statistics import Bootstrap
from clin_assets.studies.data import Data
from clin_assets.studies.extraction.labels import with_systems
from clin_assets.studies.extraction.schemas import findings
from clin_assets.studies.extraction.scoring import score

NOTES = 40_000
PER_NOTE = {"diagnosis": 12, "procedure": 2, "medication": 30}


def drawn(notes: pd.DataFrame, vocabulary: Vocabulary, seed: int) -> pd.DataFrame:
    """As many labels as a MIMIC admission has, from real titles and drug names, a few of them common."""
    random, tables = np.random.default_rng(seed), []
    titles = pd.DataFrame(vocabulary.titles("icd10cm").items(), columns=["code", "name"]).sample(20_000, random_state=0)
    drugs = pd.DataFrame({"name": sorted(vocabulary.drugs.names)}).sample(3000, random_state=0)
    pools = titles.assign(system="icd10cm"), titles.assign(system="icd10pcs"), drugs
    for (kind, count), pool in zip(PER_NOTE.items(), pools, strict=True):
        chances = 1 / np.arange(5, len(pool) + 5)
        rows = pool.iloc[random.choice(len(pool), count * len(notes), p=chances / chances.sum())]
        tables.append(rows.assign(kind=kind, note_id=notes["note_id"].repeat(count).to_numpy()).drop_duplicates())
    return findings(pd.concat(tables))


def plain_loop(gold: pd.DataFrame, predicted: pd.DataFrame) -> np.ndarray:
    random, intervals = np.random.default_rng(0), []
    for kind in PER_NOTE:
        names = [table[table["kind"] == kind].groupby("note_id")["name"].agg(set) for table in (gold, predicted)]
        counts = []
        for labels, answers in zip(*names, strict=True):
            left = set(labels)
            for answer in answers:
                left.discard(next((one for one in left if Levenshtein.normalized_similarity(answer, one) >= 0.6), None))
            counts.append((len(labels & answers), len(labels) - len(left), len(labels) + len(answers)))
        table = np.array(counts)
        totals = np.array([table[random.integers(len(table), size=len(table))].sum(axis=0) for _ in range(1000)])
        intervals.append(np.percentile(2 * totals[:, :2] / totals[:, 2:], [2.5, 97.5], axis=0))
    return np.array(intervals)


def main() -> None:
    vocabulary = Vocabulary.load(Settings(), SCRATCH)
    notes = pd.DataFrame({"note_id": map(str, range(NOTES)), "patient_id": [str(note // 2) for note in range(NOTES)]})
    gold, predicted = drawn(notes, vocabulary, 1), drawn(notes, vocabulary, 2)
    data = Data(("note_id",), with_systems(notes, gold), gold[["note_id", "kind", "system", "code", "name"]])
    started = time.perf_counter()
    scores = score(data, predicted, Bootstrap(notes["patient_id"]), vocabulary, one_to_one=True)
    ours = time.perf_counter() - started
    plain_loop(gold, predicted)
    theirs = time.perf_counter() - started - ours
    print(f"{len(gold):,} labels. clin-assets, {len(scores)} scores: {ours:.1f} s. A loop, 6 scores: {theirs:.1f} s.")
    print(f"{theirs / ours:.1f}x")


if __name__ == "__main__":
    main()
