"""The screener as a method."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from clin_assets.clinical.vocabulary import Vocabulary
from clin_assets.core.models import ModelName
from clin_assets.core.section import Section
from clin_assets.ml.embedder import Embedder
from clin_assets.studies.context import Context
from clin_assets.studies.data import Data, Predictions
from clin_assets.studies.matching.eligibility.lexicon import Lexicon
from clin_assets.studies.matching.eligibility.record import Record
from clin_assets.studies.matching.eligibility.rules import VERDICTS, Answer
from clin_assets.studies.matching.passages import passage_vectors
from clin_assets.studies.matching.screener.embedders import Embedders
from clin_assets.studies.matching.screener.features import Patient, pair_features, violated
from clin_assets.studies.matching.screener.index import VIEWS, Index, Trial
from clin_assets.studies.matching.screener.weights import UNTRAINED, chances, fit_weights
from clin_assets.studies.matching.tables import (
    DETAIL_COLUMNS,
    KEY,
    NO_CRITERIA,
    by_patient,
    predictions,
    scored,
    trials_of,
)
from clin_assets.studies.method import Cell, Method

RELATED = 0.1
"""The least chance of being related at which a trial is worth a coordinator's look."""
RELATED_BY_MEANING_ALONE = 0.3
"""The same for a trial that shares no word with the record."""
NO_HEADINGS = "the criteria have no headings, so all were read as inclusion criteria"


@dataclass
class Screening:
    """One patient against their trials."""

    items: pd.DataFrame
    patient: Patient
    trials: list[Trial]
    cosines: np.ndarray
    answers: list[list[Answer]]
    """For each trial's criteria and then its limits."""

    def features(self) -> pd.DataFrame:
        rows = [pair_features(self.patient, *pair) for pair in zip(self.trials, self.answers, strict=True)]
        return pd.DataFrame(rows).assign(**dict(zip(VIEWS, self.cosines.T, strict=True)))


class ScreenerOptions(Section):
    """`[matching.options.screener]`."""

    second_embedder: ModelName | None = None
    """A sentence-transformers name or folder, whose cosines are averaged with those of `[embedder]`."""


class Screener(Method):
    Options = ScreenerOptions
    works_untrained = True
    parallel = True

    def __init__(self, cell: Cell, context: Context) -> None:
        super().__init__(cell, context)
        self.weights = UNTRAINED

    @cached_property
    def vocabulary(self) -> Vocabulary:
        return Vocabulary.load(self.context.settings, self.context.cache)

    @cached_property
    def embedder(self) -> Embedder:
        first, name = self.context.embedder, self.options.second_embedder
        second = name and Embedder(first.settings.model_copy(update={"name": name}), self.context.cache)
        return Embedders([first, second]) if second else first

    def screenings(self, data: Data) -> Iterator[Screening]:
        lexicon, table = Lexicon(self.vocabulary), trials_of(data)
        indexed, vectors = Index(lexicon, self.embedder, self.context.cache).of(table)
        for rows, items in by_patient(data):
            places = pd.Index(table["trial_id"]).get_indexer(items["trial_id"])
            record, trials = Record(rows, lexicon), [indexed[place] for place in places]
            passages = passage_vectors(self.embedder, [lexicon.expand(text) for text in record.own_texts])
            # In 64 bits, so that a pair's score does not shift with the size of the product that it is part of.
            cosines = np.round(vectors[places].astype(np.float64) @ passages.T, 9).max(axis=2)
            answers = [[check.rule.check(record) for check in (*trial.criteria, *trial.limits)] for trial in trials]
            yield Screening(items, Patient(record), trials, cosines, answers)

    def fit(self, train: Data, validation: Data) -> None:
        pairs = [
            each.features().assign(**{name: each.items[name].array for name in KEY}) for each in self.screenings(train)
        ]
        if pairs:
            self.weights = fit_weights(pd.concat(pairs).merge(train.labels, on=list(KEY)))

    def judge(self, screening: Screening) -> tuple[np.ndarray, list[str]]:
        """Each pair's score and verdict."""
        features = screening.features()
        related, eligible = chances(self.weights, features)
        close = related >= np.where(features["shared_words"] > 0, RELATED, RELATED_BY_MEANING_ALONE)
        return related * eligible, list(map(_verdict, screening.trials, screening.answers, close))

    def review(self, screening: Screening) -> dict[tuple[str, str], dict[str, Any]]:
        """A chance to change the rules' answers. Returns the status and usage of the pairs that it worked on."""
        return {}

    def predict(self, data: Data) -> Predictions:
        rows, details, outcomes = [], [_details([])], {}
        for screening in self.screenings(data):
            items, reviewed = screening.items, self.review(screening)
            rows.append(scored(items, *self.judge(screening)))
            pairs = list(zip(items["patient_id"].tolist(), items["trial_id"].tolist(), strict=True))
            for pair, trial in zip(pairs, screening.trials, strict=True):
                if not trial.criteria:
                    outcomes[pair] = {"status": "partial", "reason": NO_CRITERIA}
                elif not trial.headed:
                    outcomes[pair] = {"status": "done", "reason": NO_HEADINGS}
            outcomes |= reviewed
            wanted = items["explain"] if "explain" in items else [True] * len(items)
            each = zip(pairs, screening.trials, screening.answers, wanted, strict=True)
            details.append(_details([(pair, trial, answers) for pair, trial, answers, explain in each if explain]))
        return predictions(data, rows, outcomes, pd.concat(details, ignore_index=True))

    def holds_note_text(self) -> bool:
        return False

    def save(self, folder: Path) -> None:
        (folder / "weights.json").write_text(json.dumps(self.weights.to_dict(), indent=2))
        self.vocabulary.save(folder / "vocabulary")

    def load(self, folder: Path) -> None:
        self.weights = pd.DataFrame(json.loads((folder / "weights.json").read_text()))
        self.vocabulary = Vocabulary.open(folder / "vocabulary", self.context.cache)


def _is_related(trial: Trial, answers: Sequence[Answer], close: bool) -> bool:
    """Also where the record has the first thing that the trial asks for, or where it asks for no finding at all."""
    first = next((answer for check, answer in zip(trial.criteria, answers, strict=False) if check.clinical), None)
    if first is None:
        return close or bool(trial.criteria and not trial.names_condition)
    return close or bool(first.holds)


def _verdict(trial: Trial, answers: Sequence[Answer], close: bool) -> str:
    if not _is_related(trial, answers, close):
        return "unrelated"
    checks = list(zip((*trial.criteria, *trial.limits), answers, strict=True))
    if any(violated(check.side, answer) for check, answer in checks):
        return "excluded"
    included = [(check, answer) for check, answer in checks[: len(trial.criteria)] if check.side == "inclusion"]
    clinical = [answer.holds for check, answer in included if check.clinical]
    half_met = 2 * sum(bool(answer.holds) for _, answer in included) >= len(included) > 0
    return "likely" if half_met and (not clinical or clinical[0]) else "possible"


def _details(pairs: list[tuple[tuple[str, str], Trial, list[Answer]]]) -> pd.DataFrame:
    """A row for each criterion, and for each of the registry's limits that the patient is not known to be within."""
    rows = [
        (*pair, check.side, check.text, VERDICTS[answer.holds], answer.evidence.quote if answer.evidence else "")
        for pair, trial, answers in pairs
        for place, (check, answer) in enumerate(zip((*trial.criteria, *trial.limits), answers, strict=True))
        if place < len(trial.criteria) or not answer.holds
    ]
    return pd.DataFrame(rows, columns=DETAIL_COLUMNS, dtype="str")
