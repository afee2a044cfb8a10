"""Running a study's cells. Each result is a folder named by the content it came from, so nothing is done twice."""

import json
import time
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from clin_assets.core.files import atomic, fingerprint
from clin_assets.core.statistics import Bootstrap
from clin_assets.studies.catalog import workspace_context
from clin_assets.studies.context import Context
from clin_assets.studies.data import USAGE, Data, Predictions
from clin_assets.studies.fitted import apply, failures, load_method, save_method
from clin_assets.studies.folds import SCORED, Design, Fit, Part
from clin_assets.studies.method import MAIN_DESIGN, Cell, Method
from clin_assets.studies.study import Study

OPERATING = {"api_key_env", "approved_for_restricted", "concurrency", "max_cost", "proxy", "retries", "timeout"}
"""A model's settings that change no answer."""

Fits = Mapping[str, str]
"""The stamp of each of a cell's fits, by name. With it, an earlier version is scored on today's items."""


class Grid:
    def __init__(self, study: Study[Any], context: Context | None = None) -> None:
        self.study = study
        self.context = context or workspace_context(study.workspace)
        self.cells = {cell.key: cell for cell in study.cells}
        self._designs: dict[str, Design] = {}
        self._retried: set[Path] = set()

    @cached_property
    def data(self) -> Data:
        return self.study.load()

    @cached_property
    def _common_stamp(self) -> str:
        settings = self.context.settings
        return fingerprint(self.study.code_stamp, dict(self.data.tables), settings.vocabulary, settings.embedder)

    def design(self, name: str = MAIN_DESIGN) -> Design:
        if name not in self._designs:
            splits = self.study.workspace.read(f"{self.study.name}_splits")
            self._designs[name] = Design(self.data, splits[splits["design"] == name])
        return self._designs[name]

    def fits(self, cell: Cell) -> list[Fit]:
        return self.design(cell.design).fits(self.study.methods[cell.method].refits, cell.design == MAIN_DESIGN)

    def stamps(self, cell: Cell) -> Fits:
        models = {
            name: {key: value for key, value in settings if key not in OPERATING}
            for name, settings in cell.models(self.context.settings).items()
        }
        options = self.study.methods[cell.method](cell, self.context).options
        method = fingerprint(self._common_stamp, cell.key, cell.design, options, models)
        return {
            fit.name: fingerprint(method, fit.fold, fit.train.stamp, fit.validation.stamp) for fit in self.fits(cell)
        }

    def folder(self, stage: str, stamp: str) -> Path:
        return self.context.cache / "grid" / stage / stamp

    def _once(self, folder: Path, make: Callable[[Path], object], again: bool = False) -> Path:
        if again or not folder.exists():
            with atomic(folder) as draft:
                draft.mkdir()
                make(draft)
        return folder

    def _new(self, cell: Cell, fit: Fit) -> Method:
        method = self.study.methods[cell.method](cell, self.context)
        method.fold = f"{cell.design}.{fit.fold}"
        return method

    def augmentations(self, cell: Cell) -> dict[str, Path]:
        """Each fit's model-labelled data, as `labels.parquet` with `counts.json`."""
        if self.study.methods[cell.method].augment is Method.augment:
            return {}

        def make(fit: Fit, folder: Path) -> None:
            if made := self._new(cell, fit).augment(fit.train.data):
                made[0].to_parquet(folder / "labels.parquet", index=False)
                (folder / "counts.json").write_text(json.dumps(made[1]))

        folders, stamps = {}, self.stamps(cell)
        for fit in self.fits(cell):
            folder = self.folder("augmentations", stamps[fit.name])
            self._once(folder, partial(make, fit))
            if (folder / "labels.parquet").exists():
                folders[fit.name] = folder
        return folders

    def models(self, cell: Cell) -> list[Path]:
        """Each fit's folder: `method/`, `fit.json`, `history.parquet`, and `patients.parquet`, whom it learned from."""
        augmentations, stamps = self.augmentations(cell), self.stamps(cell)

        def make(fit: Fit, folder: Path) -> None:
            method, train, started = self._new(cell, fit), fit.train.data, time.perf_counter()
            if fit.name in augmentations:
                augmented = pd.read_parquet(augmentations[fit.name] / "labels.parquet")
                train = replace(train, tables={**train.tables, "augmented": augmented})
            method.fit(train, fit.validation.data)
            save_method(method, folder / "method")
            method.history.to_parquet(folder / "history.parquet", index=False)
            train.items[["patient_id"]].drop_duplicates().to_parquet(folder / "patients.parquet", index=False)
            facts = {
                "content": fingerprint(folder / "method", self.study.code_stamp),
                "seconds": time.perf_counter() - started,
                "holds_note_text": method.holds_note_text(),
                "templates": method.templates(),
            }
            (folder / "fit.json").write_text(json.dumps(facts))

        return [self._once(self.folder("models", stamps[fit.name]), partial(make, fit)) for fit in self.fits(cell)]

    def _load(self, stamp: str) -> Method:
        return load_method(self.folder("models", stamp) / "method", self.study.methods, self.context)

    def prompts(self, cell: Cell) -> list[Path]:
        """What each fit sends for the items that it is scored on, as `prompts.parquet`."""
        if self.study.methods[cell.method].prompts is Method.prompts:
            return []
        self.models(cell)

        def make(stamp: str, part: Part, folder: Path) -> None:
            if (prompts := self._load(stamp).prompts(part.data.unlabelled())) is not None:
                prompts.to_parquet(folder / "prompts.parquet", index=False)

        folders = [
            self._once(self.folder("prompts", self._answer_stamp(stamp, part)), partial(make, stamp, part))
            for split in SCORED
            for _, stamp, part in self._targets(cell, split, self.stamps(cell))
        ]
        return [file for folder in folders if (file := folder / "prompts.parquet").exists()]

    def _targets(self, cell: Cell, split: str, fits: Fits) -> list[tuple[str, str, Part]]:
        return [(fit.fold, fits[fit.name], fit.predicts[split]) for fit in self.fits(cell) if split in fit.predicts]

    def _answer_stamp(self, stamp: str, part: Part) -> str:
        return fingerprint(self._common_stamp, stamp, part.inputs_stamp)

    def _predicted(self, stamp: str, part: Part) -> Predictions:
        def make(folder: Path) -> None:
            method, started = self._load(stamp), time.perf_counter()
            predictions = apply(method, part.data)
            seconds = (time.perf_counter() - started) / len(predictions.status)
            unreported = {
                name: seconds if name == "seconds" else 0.0 for name in USAGE if name not in predictions.status
            }
            replace(predictions, status=predictions.status.assign(**unreported)).write(folder)

        folder = self.folder("predictions", self._answer_stamp(stamp, part))
        # Failures are tried once a run. The LLM's own cache spares the rest, and knows which failures are lasting.
        retry = folder not in self._retried and folder.exists() and _unfinished(folder, self.context.retry_failed)
        self._retried.add(folder)
        return Predictions.read(self._once(folder, make, again=retry))

    def predictions(self, key: str, split: str) -> Predictions:
        """A cell's predictions for a split, with a `fold` column."""
        self.models(self.cells[key])
        return self.predictions_of(self.cells[key], split, self.stamps(self.cells[key]))

    def predictions_of(self, cell: Cell, split: str, fits: Fits) -> Predictions:
        return Predictions.join(
            self._predicted(stamp, part).map(partial(pd.DataFrame.assign, fold=fold))
            for fold, stamp, part in self._targets(cell, split, fits)
        )

    def has_predictions(self, cell: Cell) -> bool:
        return all(
            self.folder("predictions", self._answer_stamp(stamp, part)).exists()
            for split in SCORED
            for _, stamp, part in self._targets(cell, split, self.stamps(cell))
        )

    def can_rescore(self, cell: Cell, fits: Fits) -> bool:
        """Whether earlier fits are still here, and learned from none of the patients that they would be scored on."""
        if cell.method not in self.study.methods or fits.keys() != self.stamps(cell).keys():
            return False
        return all(
            (file := self.folder("models", stamp) / "patients.parquet").exists()
            and not pd.read_parquet(file)["patient_id"].isin(part.data.items["patient_id"]).any()
            for split in SCORED
            for _, stamp, part in self._targets(cell, split, fits)
        )

    def draws(self, predictions: Predictions, split: str, design: str = MAIN_DESIGN) -> pd.DataFrame:
        """One row for each metric and part, holding its bootstrap draws."""
        division = self.design(design)

        def make(folder: Path) -> None:
            data = division.scored(split)
            scores = self.study.score(data, predictions, Bootstrap(data.items["patient_id"]), self.context)
            index = pd.MultiIndex.from_tuples(scores, names=["metric", "part"])
            pd.DataFrame({"draws": [np.asarray(row) for row in scores.values()]}, index).to_parquet(
                folder / "draws.parquet"
            )

        stamp = fingerprint(
            self._common_stamp,
            self.study.scoring_settings(),
            [division.part(fold, split).stamp for fold in division.folds],
            [predictions.rows, predictions.details, predictions.status["status"].to_frame()],
        )
        return pd.read_parquet(self._once(self.folder("scores", stamp), make) / "draws.parquet")


def _unfinished(folder: Path, any_kind: bool) -> bool:
    status = pd.read_parquet(folder / "status.parquet", columns=["status"])
    return bool((status["status"] != "done").any() if any_kind else len(failures(status)))
