"""A method: anything that is fitted, predicts, and can be saved."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar, Self

import pandas as pd

from clin_assets.core.models import ModelSettings
from clin_assets.core.section import Section
from clin_assets.core.settings import Settings
from clin_assets.studies.context import Context
from clin_assets.studies.data import Data, Predictions

MAIN_DESIGN = "patient"


@dataclass(frozen=True)
class Cell:
    """A method with one model and set of options. It is a Dagster partition, a leaderboard row and a version."""

    key: str
    """Unique in the study; letters, digits, `_`, `-` and `.`."""
    method: str
    model: str | None = None
    """The `[models.*]` table that the method runs, if it runs one."""
    options: dict[str, Any] = field(default_factory=dict)
    """JSON values for the method's `Options`. A prompt goes in as its text, never as a path."""
    design: str = MAIN_DESIGN
    """Which rows of `<study>_splits` divide the data. Only the main design's cells compete and are registered."""
    baseline: str | None = None
    """The key of a cell that this one builds on; the leaderboard shows their paired difference."""
    parts: dict[str, "Cell"] = field(default_factory=dict)
    """The cells of the method's `Parts`, as the study sets them up. A part with none has its default options."""

    @classmethod
    def from_json(cls, saved: Mapping[str, Any]) -> Self:
        parts = {name: cls.from_json(part) for name, part in saved.get("parts", {}).items()}
        return cls(**{**saved, "parts": parts})

    def models(self, settings: Settings) -> dict[str, ModelSettings]:
        """The models that the cell runs: its own, any that one of its options names, and those of its parts."""
        named = [self.model, *self.options.values()]
        named += [name for part in self.parts.values() for name in part.models(settings)]
        return {name: model for name, model in settings.models.items() if name in named}

    def calls_a_server(self, settings: Settings) -> bool:
        """Such work stays in one process, where one spending cap and one rate limit govern it."""
        return any(model.base_url for model in self.models(settings).values())


class Method(ABC):
    """Subclasses are cheap to import and to construct: heavy libraries load inside `fit` and `predict`."""

    Options: ClassVar[Any] = Section
    """The `Section` that checks the cell's options."""
    Parts: ClassVar[Mapping[str, type["Method"]]] = {}
    """The study's other methods that this one is built from, by name. See `fit_part`."""
    uses_model: ClassVar[bool] = False
    works_untrained: ClassVar[bool] = False
    """Whether `predict` works without `fit` or `load`."""
    refits: ClassVar[bool] = True
    """Whether, once scored on validation items, it is fitted again on those too, with none held back."""
    parallel: ClassVar[bool] = False
    """Whether a bulk job should run one copy on each core, because `predict` itself uses one."""

    def __init__(self, cell: Cell, context: Context) -> None:
        self.cell = cell
        self.context = context
        self.options: Any = self.Options.parse(cell.options, f"options.{cell.method}", context.root)
        self.fold = ""
        """Names the training set while fitting, so that what is pinned for one fold stays with it."""
        self.history = pd.DataFrame()
        """A loss curve left by `fit`: `step`, and a column for each loss."""
        self.saved_in: Path | None = None
        """The folder that it was loaded from."""
        self.cached_fit: Callable[[Cell, Data, Data], Method] | None = None
        """During a run, gives a cell fitted on training and validation items, through the run's cache."""

    @classmethod
    def overrides(cls, hook: str) -> bool:
        return getattr(cls, hook) is not getattr(Method, hook)

    @cached_property
    def parts(self) -> dict[str, Any]:
        """Each of `Parts`, untrained until `fit_part`. They are saved and loaded with this method, before `load`."""
        return {name: self._new_part(name) for name in self.Parts}

    def fit_part(self, name: str, train: Data, validation: Data | None = None) -> Any:
        """Fit one of `Parts`, put it in `parts` and return it. Do not change what it returns.

        In a run, a part is fitted once on the same items, whichever cell asks first: its own, or this one.
        """
        part = self._new_part(name)
        validation = train.emptied() if validation is None else validation
        if self.cached_fit:
            part = self.cached_fit(part.cell, train, validation)
        else:
            part.fit(train, validation)
        self.parts[name] = part
        return part

    def _new_part(self, name: str) -> "Method":
        part = self.Parts[name](self.cell.parts.get(name, Cell(name, name)), self.context)
        part.fold = self.fold
        return part

    def augment(self, train: Data) -> tuple[pd.DataFrame, dict[str, int]] | None:
        """Model-labelled data, which `fit` finds as `train.tables["augmented"]`, and counts that describe it."""
        return None

    def fit(self, train: Data, validation: Data) -> None:
        """Learn from `train`. `validation` may only tune thresholds or stop training, and is empty in a refit."""
        return

    def refit(self, train: Data, held_out: Data) -> None:
        """Learn, on a new instance, from all of `train`. It includes `held_out`, which was `validation` in `fit`."""
        self.fit(train, train.emptied())

    @abstractmethod
    def predict(self, data: Data) -> Predictions:
        """An item's prediction must not depend on the other items that come with it."""

    def prompts(self, data: Data) -> pd.DataFrame | None:
        """What a fitted method would send for each item: the key and `prompt`."""
        return None

    def templates(self) -> dict[str, str]:
        """The prompt templates in use, by name, with no note text in them."""
        return {}

    def holds_note_text(self) -> bool:
        """Whether what `save` writes can reveal training notes: examples, learned phrases or tuned weights."""
        return True

    def save(self, folder: Path) -> None:
        """Write all that `load` needs, vocabularies too, in formats that outlive this code: no pickles."""
        return

    def load(self, folder: Path) -> None:
        return

    def upgrade(self, folder: Path, format: int) -> None:
        """Rewrite `folder`, which `save` wrote in an earlier `format`, as today's `load` reads it.

        It is called once, on a copy. The copy takes the original's place only if this returns.
        """
        return
