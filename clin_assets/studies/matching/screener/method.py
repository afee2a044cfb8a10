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
from clin_assets.ml.embedder import Embedder, Vectors
from clin_assets.studies.context import Context
from clin_assets.studies.data import Data, Predictions
from clin_assets.studies.matching.eligibility.findings import Ruling
from clin_assets.studies.matching.eligibility.record import Record
from clin_assets.studies.matching.eligibility.rules import VERDICTS
from clin_assets.studies.matching.eligibility.thesaurus import thesaurus
from clin_assets.studies.matching.screener.diagnoses import Presentations
from clin_assets.studies.matching.screener.embedders import Embedders
from clin_assets.studies.matching.screener.features import Patient, pair_features
from clin_assets.studies.matching.screener.gist import Gist, gists_of
from clin_assets.studies.matching.screener.index import VIEWS, Index, Trial
from clin_assets.studies.matching.screener.verdicts import Standing, standing, verdict
from clin_assets.studies.matching.screener.weights import UNTRAINED, chances, fit_weights, score_of, upgraded
from clin_assets.studies.matching.tables import (
    DETAIL_COLUMNS,
    KEY,
    NO_CRITERIA,
    by_patient,
    predictions,
    trials_of,
)
from clin_assets.studies.method import Cell, Method

NO_HEADINGS = "the criteria have no headings, so all were read as inclusion criteria"
CHARACTERS_AT_ONCE = 250_000
"""Patients with this much text are embedded together. One note has too few names to fill the embedder's batches."""


@dataclass
class Screening:
    """One patient against their trials."""

    pairs: list[tuple[str, str]]
    patient: Patient
    trials: list[Trial]
    cosines: np.ndarray
    """For each trial: of its views with the gist, and then of the trial with the guessed diagnosis."""
    answers: list[list[Ruling]]
    """For each trial's checks."""

    def standings(self) -> list[Standing]:
        return [standing(self.patient.record, *pair) for pair in zip(self.trials, self.answers, strict=True)]

    def features(self, standings: list[Standing]) -> list[dict[str, float]]:
        return [
            pair_features(self.patient, trial, standing) | dict(zip((*VIEWS, "diagnosis"), cosines, strict=True))
            for trial, standing, cosines in zip(self.trials, standings, self.cosines.tolist(), strict=True)
        ]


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
        place_of = {trial_id: place for place, trial_id in enumerate(table["trial_id"].tolist())}
        for group in self._groups(data):
            gists = gists_of([record for _, record in group], self.embedder, self.presentations)
            for (items, record), gist in zip(group, gists, strict=True):
                pairs = _pairs(items)
                places = [place_of[trial_id] for _, trial_id in pairs]
                trials = [indexed[place] for place in places]
                answers = [[check.rule.check(record) for check in trial.checks] for trial in trials]
                yield Screening(pairs, Patient(record, gist.guesses), trials, _cosines(vectors[places], gist), answers)

    def _groups(self, data: Data) -> Iterator[list[tuple[pd.DataFrame, Record]]]:
        """Each patient's items and record, a few patients at a time."""
        group, characters = [], 0
        for rows, items in by_patient(data):
            group.append((items, record := Record(rows, self.vocabulary)))
            characters += sum(len(page.note.text) for page in record.pages)
            if characters >= CHARACTERS_AT_ONCE:
                yield group
                group, characters = [], 0
        if group:
            yield group

    def fit(self, train: Data, validation: Data) -> None:
        pairs = [
            features | dict(zip(KEY, pair, strict=True))
            for each in self.screenings(train)
            for pair, features in zip(each.pairs, each.features(each.standings()), strict=True)
        ]
        if pairs:
            self.weights = fit_weights(pd.DataFrame(pairs).merge(train.labels, on=list(KEY)))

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
        rows: list[tuple[str, str, float, str]] = []
        details: list[tuple[str, ...]] = []
        outcomes: dict[tuple[str, str], dict[str, Any]] = {}
        wanted = set(_pairs(data.items[data.items["explain"]] if "explain" in data.items else data.items))
        for screening in self.screenings(data):
            pairs, reviewed = screening.pairs, self.review(screening)
            rows += ((*pair, score, said) for pair, score, said in zip(pairs, *self.judge(screening), strict=True))
            for pair, trial in zip(pairs, screening.trials, strict=True):
                if not trial.criteria:
                    outcomes[pair] = {"status": "partial", "reason": NO_CRITERIA}
                elif not trial.headed:
                    outcomes[pair] = {"status": "done", "reason": NO_HEADINGS}
            outcomes |= reviewed
            for pair, trial, answers in zip(pairs, screening.trials, screening.answers, strict=True):
                details += _details(pair, trial, answers) if pair in wanted else ()
        scored = pd.DataFrame(rows, columns=[*KEY, "score", "verdict"]).astype(dict.fromkeys(KEY, "str"))
        return predictions(data, [scored], outcomes, pd.DataFrame(details, columns=DETAIL_COLUMNS, dtype="str"))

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


def _pairs(items: pd.DataFrame) -> list[tuple[str, str]]:
    return list(zip(items["patient_id"].tolist(), items["trial_id"].tolist(), strict=True))


def _cosines(views: Vectors, gist: Gist) -> np.ndarray:
    # In 64 bits, so that a pair's score does not shift with the size of the product that it is part of.
    exact = views.astype(np.float64)
    guessed = [exact.mean(axis=1) @ guess.vector for guess in gist.guesses] or [np.zeros(len(exact))]
    return np.column_stack([(exact @ gist.vectors.T).max(axis=2), np.max(guessed, axis=0)]).round(9)


def _details(pair: tuple[str, str], trial: Trial, answers: list[Ruling]) -> list[tuple[str, ...]]:
    """A row for each criterion, and for each of the registry's limits that the patient is not known to be within."""
    return [
        (
            *pair,
            check.side,
            check.text,
            VERDICTS[holds],
            evidence.quote if evidence else "",
            check.role,
            ", ".join(check.cohorts),
        )
        for place, (check, (holds, evidence)) in enumerate(zip(trial.checks, answers, strict=True))
        if place < trial.criteria or not holds
    ]
