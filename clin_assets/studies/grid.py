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

from clin_assets.core.cache import cached
from clin_assets.core.files import fingerprint
from clin_assets.core.statistics import Bootstrap
from clin_assets.studies.catalog import workspace_context
from clin_assets.studies.context import Context
from clin_assets.studies.data import USAGE, Data, Predictions
from clin_assets.studies.fitted import apply, failures, load_method, save_method
from clin_assets.studies.folds import SCORED, Design, Fit, Part
from clin_assets.studies.keys import Keys
from clin_assets.studies.method import MAIN_DESIGN, Cell, Method
from clin_assets.studies.results_cache import FITS, ResultsCache
from clin_assets.studies.study import Study

Fits = Mapping[str, str]
"""The stamp of each of a cell's fits, by name. With it, an earlier version is scored on today's items."""


class Grid:
    def __init__(self, study: Study[Any], context: Context | None = None) -> None:
        self.study = study
        self.context = context or workspace_context(study.workspace)
        self.cells = {cell.key: cell for cell in study.cells}
        self.results = ResultsCache(self.context.cache)
        self.used: set[str] = set()
        """The key of every result that has been asked for."""
        self._designs: dict[str, Design] = {}
        self._retried: set[Path] = set()

    @cached_property
    def data(self) -> Data:
        return self.study.load()

    @cached_property
    def keys(self) -> Keys:
        return Keys(self.study, self.context, self.data.tables)

    def design(self, name: str = MAIN_DESIGN) -> Design:
        if name not in self._designs:
            splits = self.study.workspace.read(f"{self.study.name}_splits")
            self._designs[name] = Design(self.data, splits[splits["design"] == name])
        return self._designs[name]

    def fits(self, cell: Cell) -> list[Fit]:
        return self.design(cell.design).fits(self.study.methods[cell.method].refits, cell.design == MAIN_DESIGN)

    def stamps(self, cell: Cell) -> Fits:
        return {fit.name: self._fit_key(cell, fit) for fit in self.fits(cell)}

    def _fit_key(self, cell: Cell, fit: Fit) -> str:
        own_refit = self.study.methods[cell.method].refit is not Method.refit
        held_out = fit.held_out.stamp if fit.held_out and own_refit else None
        return fingerprint(self.keys.method(cell), fit.fold, fit.train.stamp, fit.validation.stamp, held_out)

    def _once(self, stage: str, key: str, make: Callable[[Path], object], again: bool = False) -> Path:
        def fill(folder: Path) -> None:
            folder.mkdir()
            make(folder)

        if key not in self.used:
            self.used.add(key)
            self.results.add_needed(self.study.name, key)
        return cached(self.results.folder(stage, key), fill, again)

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
            folder = self._once("augmentations", stamps[fit.name], partial(make, fit))
            if (folder / "labels.parquet").exists():
                folders[fit.name] = folder
        return folders

    def models(self, cell: Cell) -> list[Path]:
        """Each fit's folder: `method/`, `fit.json`, `history.parquet`, and `patients.parquet`, whom it learned from."""
        augmentations = self.augmentations(cell)
        return [self._fit(cell, fit, augmentations.get(fit.name)) for fit in self.fits(cell)]

    def _fit(self, cell: Cell, fit: Fit, augmentation: Path | None = None) -> Path:
        def make(folder: Path) -> None:
            method, train, started = self._new(cell, fit), fit.train.data, time.perf_counter()
            method.cached_fit = partial(self._fit_part, cell.design, fit.fold)
            if augmentation:
                augmented = pd.read_parquet(augmentation / "labels.parquet")
                train = replace(train, tables={**train.tables, "augmented": augmented})
            if fit.held_out:
                method.refit(train, fit.held_out.data)
            else:
                method.fit(train, fit.validation.data)
            save_method(method, folder / "method")
            method.history.to_parquet(folder / "history.parquet", index=False)
            train.items[["patient_id"]].drop_duplicates().to_parquet(folder / "patients.parquet", index=False)
            facts = {
                "content": fingerprint(folder / "method", self.keys.program(cell.method)),
                "seconds": time.perf_counter() - started,
                "holds_note_text": any(one.holds_note_text() for one in (method, *method.parts.values())),
                "templates": method.templates(),
            }
            (folder / "fit.json").write_text(json.dumps(facts))

        return self._once(FITS, self._fit_key(cell, fit), make)

    def _fit_part(self, design: str, fold: str, part: Cell, train: Data, validation: Data) -> Method:
        fit = Fit(fold, Part(train, train.items), Part(validation, validation.items), {}, fold)
        return self._load(self._fit(replace(part, design=design), fit).name)

    def _load(self, stamp: str) -> Method:
        return load_method(self.results.folder(FITS, stamp) / "method", self.study.methods, self.context)

    def prompts(self, cell: Cell) -> list[Path]:
        """What each fit sends for the items that it is scored on, as `prompts.parquet`."""
        if self.study.methods[cell.method].prompts is Method.prompts:
            return []
        self.models(cell)

        def make(stamp: str, part: Part, folder: Path) -> None:
            if (prompts := self._load(stamp).prompts(part.data.unlabelled())) is not None:
                prompts.to_parquet(folder / "prompts.parquet", index=False)

        folders = [
            self._once("prompts", self.keys.answers(cell, stamp, part.inputs_stamp), partial(make, stamp, part))
            for split in SCORED
            for _, stamp, part in self._targets(cell, split, self.stamps(cell))
        ]
        return [file for folder in folders if (file := folder / "prompts.parquet").exists()]

    def _targets(self, cell: Cell, split: str, fits: Fits) -> list[tuple[str, str, Part]]:
        return [(fit.fold, fits[fit.name], fit.predicts[split]) for fit in self.fits(cell) if split in fit.predicts]

    def _predicted(self, cell: Cell, stamp: str, part: Part) -> Predictions:
        def make(folder: Path) -> None:
            method, started = self._load(stamp), time.perf_counter()
            predictions = apply(method, part.data)
            seconds = (time.perf_counter() - started) / len(predictions.status)
            unreported = {
                name: seconds if name == "seconds" else 0.0 for name in USAGE if name not in predictions.status
            }
            replace(predictions, status=predictions.status.assign(**unreported)).write(folder)

        key = self.keys.answers(cell, stamp, part.inputs_stamp)
        folder = self.results.folder("predictions", key)
        # Failures are tried once a run. The LLM's own cache spares the rest, and knows which failures are lasting.
        retry = folder not in self._retried and folder.exists() and _unfinished(folder, self.context.retry_failed)
        self._retried.add(folder)
        return Predictions.read(self._once("predictions", key, make, again=retry))

    def predictions(self, key: str, split: str) -> Predictions:
        """A cell's predictions for a split, with a `fold` column."""
        self.models(self.cells[key])
        return self.predictions_of(self.cells[key], split, self.stamps(self.cells[key]))

    def predictions_of(self, cell: Cell, split: str, fits: Fits) -> Predictions:
        return Predictions.join(
            self._predicted(cell, stamp, part).map(partial(pd.DataFrame.assign, fold=fold))
            for fold, stamp, part in self._targets(cell, split, fits)
        )

    def has_predictions(self, cell: Cell) -> bool:
        return all(
            self.results.folder("predictions", self.keys.answers(cell, stamp, part.inputs_stamp)).exists()
            for split in SCORED
            for _, stamp, part in self._targets(cell, split, self.stamps(cell))
        )

    def can_rescore(self, cell: Cell, fits: Fits) -> bool:
        """Whether earlier fits are still here, and learned from none of the patients that they would be scored on."""
        if cell.method not in self.study.methods or fits.keys() != self.stamps(cell).keys():
            return False
        return all(
            (file := self.results.folder(FITS, stamp) / "patients.parquet").exists()
            and not pd.read_parquet(file)["patient_id"].isin(part.data.items["patient_id"]).any()
            for split in SCORED
            for _, stamp, part in self._targets(cell, split, fits)
        )

    def draws(
        self, predictions: Predictions, split: str, design: str = MAIN_DESIGN, fold: str | None = None
    ) -> pd.DataFrame:
        """One row for each metric and part, holding its bootstrap draws: over all the folds, or over one."""
        division = self.design(design)
        folds = list(division.folds) if fold is None else [fold]
        if fold is not None:
            predictions = predictions.map(lambda table: table[table["fold"] == fold].reset_index(drop=True))

        def make(folder: Path) -> None:
            data = division.scored(split, folds)
            scores = self.study.score(data, predictions, Bootstrap(data.items["patient_id"]), self.context)
            index = pd.MultiIndex.from_tuples(scores, names=["metric", "part"])
            pd.DataFrame({"draws": [np.asarray(row) for row in scores.values()]}, index).to_parquet(
                folder / "draws.parquet"
            )

        key = fingerprint(
            self.keys.scorer,
            [division.part(fold, split).stamp for fold in folds],
            [predictions.rows, predictions.details, predictions.status["status"].to_frame()],
        )
        return pd.read_parquet(self._once("scores", key, make) / "draws.parquet")


def _unfinished(folder: Path, any_kind: bool) -> bool:
    status = pd.read_parquet(folder / "status.parquet", columns=["status"])
    return bool((status["status"] != "done").any() if any_kind else len(failures(status)))
