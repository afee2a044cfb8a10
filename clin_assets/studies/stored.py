"""Predictions on disk, read only when they are needed: a whole grid's would not fit in memory."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import pandas as pd

from clin_assets.core.files import fingerprint
from clin_assets.studies.data import Predictions


@dataclass(frozen=True)
class StoredPredictions:
    """One method's. Each reader takes one fold, or by default all of them."""

    folders: Mapping[tuple[str, str], Path]
    """By split and fold."""

    @property
    def splits(self) -> list[str]:
        return list(dict.fromkeys(split for split, _ in self.folders))

    def read(self, split: str, fold: str | None = None) -> Predictions:
        """Each table has a `fold` column."""
        return Predictions.join(
            Predictions.read(folder).map(partial(pd.DataFrame.assign, fold=name))
            for name, folder in self._folders(split, fold).items()
        )

    def status(self, split: str, fold: str | None = None) -> pd.DataFrame:
        folders = self._folders(split, fold).values()
        return pd.concat([pd.read_parquet(folder / "status.parquet") for folder in folders], ignore_index=True)

    def content(self, split: str, fold: str | None = None) -> str:
        """A fingerprint of what is scored. Times and costs are left out, as they change no score."""
        tables = [
            [folder / "rows.parquet", folder / "details.parquet"] for folder in self._folders(split, fold).values()
        ]
        return fingerprint(tables, self.status(split, fold)[["status"]])

    def _folders(self, split: str, fold: str | None) -> dict[str, Path]:
        return {name: folder for (of, name), folder in self.folders.items() if of == split and fold in (None, name)}
