"""The screener as a method."""

import json
from collections.abc import Iterator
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
from clin_assets.studies.matching.eligibility.findings import Ruling
from clin_assets.studies.matching.eligibility.record import Record
from clin_assets.studies.matching.eligibility.rules import VERDICTS
from clin_assets.studies.matching.eligibility.thesaurus import thesaurus
from clin_assets.studies.matching.screener.diagnoses import Presentations
from clin_assets.studies.matching.screener.embedders import Embedders
from clin_assets.studies.matching.screener.features import Patient, pair_features
from clin_assets.studies.matching.screener.gist import gist_of
from clin_assets.studies.matching.screener.index import VIEWS, Index, Trial
from clin_assets.studies.matching.screener.verdicts import Standing, standing, verdict
from clin_assets.studies.matching.screener.weights import UNTRAINED, chances, fit_weights, score_of, upgraded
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

NO_HEADINGS = "the criteria have no headings, so all were read as inclusion criteria"


@dataclass
class Screening:
    """One patient against their trials."""

    items: pd.DataFrame
    patient: Patient
    trials: list[Trial]
    cosines: np.ndarray
    """For each trial: of its views with the gist, and then of the trial with the guessed diagnosis."""
    answers: list[list[Ruling]]
    """For each trial's checks."""

    def standings(self) -> list[Standing]:
        return [standing(self.patient.record, *pair) for pair in zip(self.trials, self.answers, strict=True)]

    def features(self, standings: list[Standing]) -> pd.DataFrame:
        rows = [pair_features(self.patient, *pair) for pair in zip(self.trials, standings, strict=True)]
        return pd.DataFrame(rows).assign(**dict(zip((*VIEWS, "diagnosis"), self.cosines.T, strict=True)))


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

    @cached_property
    def presentations(self) -> Presentations:
        return Presentations(thesaurus(self.vocabulary), self.embedder)

    def screenings(self, data: Data) -> Iterator[Screening]:
        table = trials_of(data)
        indexed, vectors = Index(self.vocabulary, self.embedder, self.context.cache).of(table)
        for rows, items in by_patient(data):
            places = pd.Index(table["trial_id"]).get_indexer(items["trial_id"])
            record, trials = Record(rows, self.vocabulary), [indexed[place] for place in places]
            gist = gist_of(record, self.embedder, self.presentations)
            # In 64 bits, so that a pair's score does not shift with the size of the product that it is part of.
            views = vectors[places].astype(np.float64)
            guessed = [views.mean(axis=1) @ guess.vector for guess in gist.guesses] or [np.zeros(len(views))]
            cosines = np.column_stack([(views @ gist.vectors.T).max(axis=2), np.max(guessed, axis=0)]).round(9)
            answers = [[check.rule.check(record) for check in trial.checks] for trial in trials]
            yield Screening(items, Patient(record, gist.guesses), trials, cosines, answers)

    def fit(self, train: Data, validation: Data) -> None:
        pairs = [
            each.features(each.standings()).assign(**{name: each.items[name].array for name in KEY})
            for each in self.screenings(train)
        ]
        if pairs:
            self.weights = fit_weights(pd.concat(pairs).merge(train.labels, on=list(KEY)))

    def judge(self, screening: Screening) -> tuple[np.ndarray, list[str]]:
        """Each pair's score and verdict."""
        standings = screening.standings()
        related, eligible = chances(self.weights, screening.features(standings))
        scores = score_of(related, eligible)
        return scores, list(map(verdict, standings, related, scores))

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

    def upgrade(self, folder: Path, format: int) -> None:
        weights = upgraded(pd.DataFrame(json.loads((folder / "weights.json").read_text())))
        (folder / "weights.json").write_text(json.dumps(weights.to_dict(), indent=2))
        Vocabulary.upgrade(folder / "vocabulary")

    def load(self, folder: Path) -> None:
        self.weights = pd.DataFrame(json.loads((folder / "weights.json").read_text()))
        self.vocabulary = Vocabulary.open(folder / "vocabulary", self.context.cache)


def _details(pairs: list[tuple[tuple[str, str], Trial, list[Ruling]]]) -> pd.DataFrame:
    """A row for each criterion, and for each of the registry's limits that the patient is not known to be within."""
    rows = [
        (
            *pair,
            check.side,
            check.text,
            VERDICTS[holds],
            evidence.quote if evidence else "",
            check.role,
            ", ".join(check.cohorts),
        )
        for pair, trial, answers in pairs
        for place, (check, (holds, evidence)) in enumerate(zip(trial.checks, answers, strict=True))
        if place < trial.criteria or not holds
    ]
    return pd.DataFrame(rows, columns=DETAIL_COLUMNS, dtype="str")
