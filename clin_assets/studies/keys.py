"""What each of a study's cached results depends on. Anything else may change without work being done again."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any

import pandas as pd

from clin_assets.core.code import reached
from clin_assets.core.files import fingerprint
from clin_assets.sources.mimic import mimic_file
from clin_assets.studies import fitted
from clin_assets.studies.context import Context
from clin_assets.studies.method import Cell
from clin_assets.studies.study import Study

OPERATING = {
    "api_key_env", "approved_for_restricted", "concurrency", "device", "max_cost", "proxy", "retries", "timeout",
}  # fmt: skip
"""A model's settings that change neither an answer nor its cost."""
STAGE_MODULES = ("clin_assets.studies.fitting", "clin_assets.studies.predicting")
"""They import every study, so their own text counts in a key, and not their imports."""


class Keys:
    def __init__(self, study: Study[Any], context: Context, tables: Mapping[str, pd.DataFrame]) -> None:
        """`tables` are the study's tables that no split divides."""
        self.study, self.context = study, context
        self._tables = fingerprint(dict(tables))
        self._programs: dict[str, str] = {}

    def program(self, method: str) -> str:
        """A method's code, and the shared settings that this code reads."""
        if method not in self._programs:
            self._programs[method] = self._code(self.study.methods[method].__module__, fitted.__name__)
        return self._programs[method]

    def method(self, cell: Cell) -> str:
        """All that a fit depends on but its items."""
        models = {
            name: {key: value for key, value in settings if key not in OPERATING and not _is_price(key)}
            for name, settings in cell.models(self.context.settings).items()
        }
        options = self.study.methods[cell.method](cell, self.context).options
        parts = {name: self.method(part) for name, part in cell.parts.items()}
        return fingerprint(self.program(cell.method), self._tables, cell.key, cell.design, options, models, parts)

    def predictions(self, cell: Cell, fit: str, items: str) -> str:
        """Predictions hold their cost. At a new price they are made again from the model's kept answers."""
        models = cell.models(self.context.settings).values()
        prices = [{key: value for key, value in settings if _is_price(key)} for settings in models]
        return fingerprint(self.program(cell.method), self._tables, fit, items, prices)

    @cached_property
    def scorer(self) -> str:
        """All that a score depends on but its predictions and labels."""
        return fingerprint(self._code(type(self.study).__module__), self._tables, self.study.scoring_settings())

    def _code(self, *roots: str) -> str:
        settings, modules = self.context.settings, reached(self.context.cache, *roots)
        stages = reached(self.context.cache, *STAGE_MODULES)
        parts: list[object] = [modules, [stages[name] for name in STAGE_MODULES]]
        if "clin_assets.ml.embedder" in modules:
            parts.append(settings.embedder)
        if "clin_assets.clinical.vocabulary" in modules:
            mimic, tables = settings.data.mimic, ("d_icd_diagnoses", "d_icd_procedures")
            parts += [settings.vocabulary, mimic and [mimic_file(mimic, table) for table in tables]]
        return fingerprint(parts)


def _is_price(setting: str) -> bool:
    return setting.endswith("_price")
