"""A study: its inputs, its grid of methods and its scores. The rest of the platform knows only this class."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, ClassVar, Generic, Literal, TypeVar

import pandas as pd
from pydantic import JsonValue, StringConstraints

from clin_assets.core.errors import UserError, nearest
from clin_assets.core.schemas import NOTES
from clin_assets.core.section import Location, Section
from clin_assets.core.statistics import Bootstrap, Draws
from clin_assets.core.workspace import Workspace
from clin_assets.sources.inputs import Input
from clin_assets.studies.context import Context
from clin_assets.studies.data import Data, OutputOptions, Predictions
from clin_assets.studies.method import Cell, Method
from clin_assets.studies.notes import note_batches

OVERALL = "overall"
USUAL = OutputOptions()
"""The default of `Study.finish`. The loader inside a version of format 1 gives no request."""

Scores = dict[tuple[str, str], Draws]
"""Draws for each metric and part. A part is a kind, group or collection, or `OVERALL`."""

PromptFiles = dict[Annotated[str, StringConstraints(pattern=r"^[A-Za-z][A-Za-z0-9_-]*$")], Location]
"""A user's own prompts, by names that can be part of a cell's key."""


class StudySettings(Section):
    """The keys that every study's table has."""

    methods: tuple[str, ...] = ()
    """The methods to compare. The study's trivial baseline always runs."""
    models: tuple[str, ...] | None = None
    """The `[models.*]` that prompted methods run on; by default, all of them."""
    method_models: dict[str, tuple[str, ...]] = {}
    """The `[models.*]` of single methods, in place of `models`, as `method_models.lora = ["mistral"]`."""
    options: dict[str, dict[str, JsonValue]] = {}
    """A table of options for each method, as `[STUDY.options.METHOD]`."""
    columns: dict[str, dict[str, str]] = {}
    """Your own column names for each table, as `columns.notes = { text = "report" }`."""
    protocol: Literal["default", "paper"] = "default"
    """`paper` brings back the paper's own choices, for replication."""


@dataclass(frozen=True)
class Results:
    """What exhibits are made from."""

    data: Data
    scores: pd.DataFrame
    """`cell, split, metric, part, value, low, high`, and `gain, gain_low, gain_high` over the cell's baseline."""
    predictions: Callable[[str], Predictions]
    """A cell's predictions for the test items, with a `fold` column."""
    history: Callable[[str], pd.DataFrame] = lambda key: pd.DataFrame()
    """The loss curve of a cell's first fit."""

    def best(self, metric: str) -> str:
        """The cell with the highest overall `metric` on validation."""
        scores = self.scores
        rows = scores[(scores["split"] == "validation") & (scores["metric"] == metric) & (scores["part"] == OVERALL)]
        return str(rows["cell"].iloc[rows["value"].fillna(0).argmax()])


@dataclass(frozen=True)
class Plot:
    """How to draw an exhibit's table. Columns `low` and `high`, if there, are the interval around `y`."""

    x: str
    y: str = "value"
    series: str | None = None
    kind: Literal["bar", "line"] = "bar"


@dataclass(frozen=True)
class Exhibit:
    """A table with no note text, and perhaps its plot: the asset `<study>_<name>`, and a part of the report."""

    name: str
    title: str
    cells: tuple[str, ...]
    """The keys of the cells that it needs."""
    build: Callable[[Results], pd.DataFrame]
    plot: Plot | None = None


S = TypeVar("S", bound=StudySettings)


class Study(ABC, Generic[S]):
    """A study as one workspace sets it up.

    Its dbt models live in `dbt_project/models/<name>/`. Among them is `<name>_splits`: `design, fold`, the
    `key`, and `split` (train, validation or test). `<name>_attrition`, if there, is
    `step, name, rule, removed, remaining`.
    """

    name: ClassVar[str]
    Settings: ClassVar[type[StudySettings]]
    key: ClassVar[tuple[str, ...]]
    methods: ClassVar[Mapping[str, type[Method]]]
    trivial: ClassVar[str]
    """The baseline that every leaderboard shows."""
    own: ClassVar[str]
    """The method that works untrained, used where there is no champion."""
    headline: str
    """The metric whose `OVERALL` part chooses the champion."""
    headline_title: str
    dbt_tables: ClassVar[tuple[str, ...]] = ("splits", "attrition")
    """The dbt models that `load` and the report read, with or without the study's name before them."""
    fresh_columns: ClassVar[tuple[str, ...]] = NOTES.required
    """The columns that `fresh` needs."""
    fresh_optional: ClassVar[tuple[str, ...]] = ()
    """The others that it reads. MLflow drops any column that is in neither."""

    def __init__(self, workspace: Workspace) -> None:
        self.workspace = workspace
        self.settings: S = workspace.section(self.name, self.Settings)  # type: ignore[assignment]

    @abstractmethod
    def inputs(self) -> list[Input]:
        """The tables to land. Each is named `<name>_raw_<table>`, unless it is one of MIMIC's."""

    @abstractmethod
    def dbt_vars(self) -> dict[str, Any]:
        """JSON values that the study's SQL reads as `var('<name>')`. No paths."""

    @abstractmethod
    def load(self) -> Data:
        """Every item with its labels, from the tables that dbt built, in a fixed order."""

    @abstractmethod
    def score(self, data: Data, predictions: Predictions, bootstrap: Bootstrap, context: Context) -> Scores:
        """Score the items of one split. All folds come at once, and `data.key` then begins with `fold`."""

    @abstractmethod
    def read_predictions(self, path: Path) -> pd.DataFrame:
        """Another tool's output, as rows that `score` accepts."""

    @property
    def synthetic(self) -> bool:
        """Whether the study runs on generated data, and not on tables that its own settings name."""
        return self.workspace.settings.data.synthetic and any(
            self.workspace.sample in path.parents for source in self.inputs() for path in source.paths
        )

    @property
    def data_set(self) -> str:
        """What to call the study's data."""
        own = [source.paths[0].name for source in self.inputs() if source.paths and source.name.startswith(self.name)]
        return "synthetic sample" if self.synthetic else " + ".join(dict.fromkeys(own)) or "MIMIC-IV"

    @property
    def item(self) -> str:
        """What the study scores."""
        return "note" if self.key == NOTES.key else "pair"

    def fresh(self, table: pd.DataFrame) -> Data:
        """New items, from one flat table such as a registered model is given."""
        return Data.join(note_batches(table))

    def corpus(self) -> Iterator[Data]:
        """All that the workspace holds for the champion to be applied to, in batches."""
        yield self.load().unlabelled()

    def finish(
        self, data: Data, predictions: Predictions, context: Context, request: OutputOptions = USUAL
    ) -> Predictions:
        """Predictions as a user is given them."""
        return predictions

    def refits(self, method: str) -> bool:
        """Whether a method, once scored on validation items, is fitted again on those too."""
        return self.methods[method].refits

    def tune_scoring(self, validation: Data, predictions: Predictions) -> dict[str, float]:
        """What `score` takes from a method's validation predictions, such as a threshold, as `Predictions.tuned`."""
        return {}

    def scoring_settings(self) -> object:
        """The settings that change a score when predictions and labels stay the same."""
        return self.settings.protocol

    def exhibits(self) -> list[Exhibit]:
        return []

    def grid(self, method: str, model: str | None) -> list[Cell]:
        """The cells of one method on one model. The first is what `--method` and `--model` choose."""
        key = f"{method}.{model}" if model else method
        parts = {
            name: self.grid(name, model if part.uses_model else None)[0]
            for name, part in self.method_class(method).Parts.items()
        }
        return [Cell(key, method, model, self.settings.options.get(method, {}), parts=parts)]

    def method_class(self, method: str) -> type[Method]:
        if method not in self.methods:
            raise UserError(f"{self.name} has no method '{method}'. {nearest(method, self.methods)}")
        return self.methods[method]

    def models_for(self, method: str) -> list[str | None]:
        if not self.method_class(method).uses_model:
            return [None]
        if models := self.settings.method_models.get(method) or self.settings.models or self.workspace.settings.models:
            return list(models)
        raise UserError(f"{method} needs a language model: add a [models.NAME] table to clin.toml.")

    @cached_property
    def cells(self) -> list[Cell]:
        methods = dict.fromkeys((self.trivial, *self.settings.methods))
        cells = [cell for method in methods for model in self.models_for(method) for cell in self.grid(method, model)]
        return cells + self.more_cells()

    def more_cells(self) -> list[Cell]:
        """Cells that `methods` does not name, such as a user's own prompts."""
        return []

    def models_used(self) -> set[str]:
        """Every `[models.*]` that a run sends text to. Each is checked before any work starts."""
        named = {name for cell in self.cells for name in cell.models(self.workspace.settings)}
        return named | {cell.model for cell in self.cells if cell.model}
