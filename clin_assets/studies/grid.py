"""A study's cells on today's data: the fits that each needs, and where each result is stored.

One cell goes through these stages. Each is a Dagster asset that reads what the one before it stored.

    augmentations  model-labelled training data, for the few methods that use it    fitting.augment
    models         the method, fitted and saved for each fit of its design          fitting.fit
    prompts        what a prompted method sends, for the user to read               predicting.write_prompts
    predictions    each fit's output for its validation or test items               predicting.predict
    metrics        the scores of those predictions, as bootstrap draws              entries.current_entry

A result is a folder named by a fingerprint of all that made it (`keys.py`), so a stage skips what is already there.
A `Grid` finds and reads results. It never fits or predicts.
"""

from collections.abc import Callable, Iterator, Mapping
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

from clin_assets.core.cache import cached
from clin_assets.core.errors import UserError
from clin_assets.core.files import fingerprint
from clin_assets.studies.catalog import workspace_context
from clin_assets.studies.context import Context
from clin_assets.studies.data import Data, Predictions
from clin_assets.studies.fitted import load_method
from clin_assets.studies.folds import SCORED, Design, Fit, Subset
from clin_assets.studies.keys import Keys
from clin_assets.studies.method import MAIN_DESIGN, Cell, Method
from clin_assets.studies.results_cache import AUGMENTATIONS, MODELS, PREDICTIONS, PROMPTS, ResultsCache
from clin_assets.studies.stored import StoredPredictions
from clin_assets.studies.study import Study

FitKeys = Mapping[str, str]
"""The cache key of each of a cell's fits, by the fit's name. A version keeps them, to be scored on later data."""


class Target(NamedTuple):
    """One fold's items of one split, with the cache keys of the fit that predicts them and of its predictions."""

    split: str
    fold: str
    items: Subset
    fit_key: str
    key: str


class Grid:
    def __init__(self, study: Study[Any], context: Context | None = None) -> None:
        self.study = study
        self.context = context or workspace_context(study.workspace)
        self.cells = {cell.key: cell for cell in study.cells}
        self.results = ResultsCache(self.context.cache)
        self.used: set[str] = set()
        """The key of every result that has been stored or read, which `clean` will spare."""
        self._designs: dict[str, Design] = {}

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
        return self.design(cell.design).fits(self.study.refits(cell.method), cell.design == MAIN_DESIGN)

    def fit_key(self, cell: Cell, fit: Fit) -> str:
        # A plain refit does not know what was held out, so it also serves a method that asks for it as a part.
        held_out = fit.held_out if self.study.methods[cell.method].overrides("refit") else None
        subsets = [subset and subset.fingerprint for subset in (fit.train, fit.validation, held_out)]
        return fingerprint(self.keys.method(cell), fit.fold, subsets)

    def fit_keys(self, cell: Cell) -> FitKeys:
        return {fit.name: self.fit_key(cell, fit) for fit in self.fits(cell)}

    def targets(self, cell: Cell, fit_keys: FitKeys | None = None) -> Iterator[Target]:
        """All that a cell is scored on: by today's fits, or else by an earlier version's."""
        fit_keys = fit_keys or self.fit_keys(cell)
        for split in SCORED:
            for fit in self.fits(cell):
                if items := fit.predicts.get(split):
                    key = self.keys.predictions(cell, fit_keys[fit.name], items.unlabelled_fingerprint)
                    yield Target(split, fit.fold, items, fit_keys[fit.name], key)

    def store(self, stage: str, key: str, fill: Callable[[Path], object], again: bool = False) -> Path:
        """A result's folder, after `fill` has written into it if it was not there."""

        def make(folder: Path) -> None:
            folder.mkdir()
            fill(folder)

        return cached(self._use(stage, key), make, again)

    def stored(self, stage: str, key: str, cell: Cell) -> Path:
        """The folder of a result that an earlier stage has stored for `cell`."""
        if not (folder := self._use(stage, key)).exists():
            asset = f"{self.study.name}_{stage}"
            raise UserError(
                f"{cell.key} has no {stage} for today's data and settings. Materialize {asset} first, "
                f"or run: clin-assets run {self.study.name}"
            )
        return folder

    def _use(self, stage: str, key: str) -> Path:
        if key not in self.used:
            self.used.add(key)
            self.results.add_needed(self.study.name, key)
        return self.results.folder(stage, key)

    def has_run(self, cell: Cell) -> bool:
        """Whether its fits and predictions for today's data are stored."""
        fits = (self.results.folder(MODELS, key) for key in self.fit_keys(cell).values())
        predictions = (self.results.folder(PREDICTIONS, target.key) for target in self.targets(cell))
        return all(folder.exists() for folder in (*fits, *predictions))

    def augmentations(self, cell: Cell) -> dict[str, Path]:
        """By the fit's name, a folder of `labels.parquet` and `counts.json`."""
        if not self.study.methods[cell.method].overrides("augment"):
            return {}
        folders = {name: self.stored(AUGMENTATIONS, key, cell) for name, key in self.fit_keys(cell).items()}
        return {name: folder for name, folder in folders.items() if (folder / "labels.parquet").exists()}

    def models(self, cell: Cell) -> list[Path]:
        """Each fit's folder: `method/`, `fit.json`, `history.parquet`, and `patients.parquet`, whom it learned from."""
        return [self.stored(MODELS, key, cell) for key in self.fit_keys(cell).values()]

    def load(self, cell: Cell, fit_key: str) -> Method:
        return load_method(self.stored(MODELS, fit_key, cell) / "method", self.study.methods, self.context)

    def prompts(self, cell: Cell) -> list[Path]:
        """Tables of what each fit sends for the items that it is scored on."""
        if not self.study.methods[cell.method].overrides("prompts"):
            return []
        files = (self.stored(PROMPTS, target.key, cell) / "prompts.parquet" for target in self.targets(cell))
        return [file for file in files if file.exists()]

    def stored_predictions(self, cell: Cell, fit_keys: FitKeys | None = None) -> StoredPredictions:
        targets = self.targets(cell, fit_keys)
        return StoredPredictions({(one.split, one.fold): self.stored(PREDICTIONS, one.key, cell) for one in targets})

    def predictions(self, key: str, split: str) -> Predictions:
        """A cell's predictions for a split, with a `fold` column."""
        return self.stored_predictions(self.cells[key]).read(split)
