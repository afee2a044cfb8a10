"""What a method is given, and what it gives back."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd

USAGE = ("input_tokens", "output_tokens", "cost", "seconds")


def among(table: pd.DataFrame, others: pd.DataFrame, key: tuple[str, ...]) -> pd.DataFrame:
    """The rows of `table` whose key is in `others`, in their own order."""
    return _rows(table, _is_among(table, others, key))


def _is_among(table: pd.DataFrame, others: pd.DataFrame, key: tuple[str, ...]) -> np.ndarray:
    marked = others[list(key)].drop_duplicates().assign(is_among=1.0)
    return table[list(key)].merge(marked, how="left")["is_among"].notna().to_numpy()


def _rows(table: pd.DataFrame, chosen: np.ndarray) -> pd.DataFrame:
    """A column at a time, as `table[chosen]` would first make a whole copy of a column of notes."""
    columns = table.reset_index(drop=True).items()
    return pd.DataFrame({name: column[chosen] for name, column in columns}, copy=False).reset_index(drop=True)


# Neither class has a repr, because libraries log the arguments of a task that fails.
@dataclass(frozen=True, repr=False)
class Data:
    """The items of a study (notes, or patient-trial pairs) with their labels."""

    key: tuple[str, ...]
    """The columns that name an item, in `items`, `labels` and every prediction."""
    items: pd.DataFrame
    """One row an item: the key, `patient_id`, and what a method reads, such as `text`."""
    labels: pd.DataFrame = field(default_factory=pd.DataFrame)
    """Any number of rows an item. A method is never given the labels of what it predicts."""
    tables: Mapping[str, pd.DataFrame] = field(default_factory=dict)
    """What no split divides, such as trials or an unlabelled pool. Never labels."""

    def __len__(self) -> int:
        return len(self.items)

    def only(self, items: pd.DataFrame) -> Self:
        labels = among(self.labels, items, self.key) if len(self.labels.columns) else self.labels
        return replace(self, items=among(self.items, items, self.key), labels=labels)

    def without(self, others: "Data") -> Self:
        return self.only(self.items[list(self.key)][~_is_among(self.items, others.items, self.key)])

    def emptied(self) -> Self:
        """The same columns and tables, with no item."""
        return replace(self, items=self.items.iloc[:0], labels=self.labels.iloc[:0])

    def batches(self, size: int) -> Iterator[Self]:
        """Of `size` notes, or of `size` patients with all their pairs and only their own rows of each table."""
        first = self.key[0]
        for _, items in self.items.groupby(pd.factorize(self.items[first])[0] // size):
            tables = {
                name: table[table[first].isin(items[first])] if first in table else table
                for name, table in self.tables.items()
            }
            yield replace(self.only(items), tables=tables)

    @classmethod
    def join(cls, batches: Iterable["Data"]) -> Self:
        """Unlabelled batches as one. Batches may share rows of their tables."""
        parts = list(batches)
        distinct = {name: {id(part.tables[name]): part.tables[name] for part in parts} for name in parts[0].tables}
        tables = {name: pd.concat(same.values()).drop_duplicates(ignore_index=True) for name, same in distinct.items()}
        return cls(parts[0].key, pd.concat([part.items for part in parts], ignore_index=True), tables=tables)

    def unlabelled(self) -> Self:
        return replace(self, labels=self.labels.iloc[:0])


@dataclass(frozen=True, repr=False)
class Predictions:
    rows: pd.DataFrame
    """The study's output table."""
    status: pd.DataFrame
    """One row an item: the key, `status` (done, partial, refused, failed), `reason`, and any of `USAGE`."""
    details: pd.DataFrame = field(default_factory=pd.DataFrame)
    """A second output table, such as the verdict on each criterion."""
    extras: Mapping[str, pd.DataFrame] = field(default_factory=dict)
    """Further tables that are not scored, such as `medications`. A job writes each beside its output."""
    tuned: Mapping[str, float] = field(default_factory=dict)
    """From `Study.tune_scoring`, and only while they are being scored."""

    @classmethod
    def done(cls, data: Data, rows: pd.DataFrame, details: pd.DataFrame | None = None) -> Self:
        """Predictions from a method that cannot fail on one item."""
        status = data.items[list(data.key)].assign(status="done", reason="")
        return cls(rows, status, pd.DataFrame() if details is None else details)

    @classmethod
    def join(cls, parts: Iterable["Predictions"]) -> Self:
        tables = [part._tables for part in parts]
        return cls._of({name: pd.concat([part[name] for part in tables], ignore_index=True) for name in tables[0]})

    def map(self, change: Callable[[pd.DataFrame], pd.DataFrame]) -> Self:
        """The same change to each table that there is."""
        return self._of({name: change(table) if len(table.columns) else table for name, table in self._tables.items()})

    def write(self, folder: Path) -> None:
        folder.mkdir(exist_ok=True)
        for name, table in self._tables.items():
            table.to_parquet(folder / f"{name}.parquet", index=False)

    @classmethod
    def read(cls, folder: Path) -> Self:
        return cls._of({file.stem: pd.read_parquet(file) for file in sorted(folder.glob("*.parquet"))})

    @property
    def _tables(self) -> dict[str, pd.DataFrame]:
        return {"rows": self.rows, "status": self.status, "details": self.details, **self.extras}

    @classmethod
    def _of(cls, tables: dict[str, pd.DataFrame]) -> Self:
        return cls(tables.pop("rows"), tables.pop("status"), tables.pop("details"), tables)


@dataclass(frozen=True)
class OutputOptions:
    """What a user asks of a job's output."""

    top: int | None = None
    """How many terms `jargon` gives for each note."""
    mentions: bool = False
    """Whether `extract` also lists every mention."""
    any_status: bool = False
    """Whether `match` offers trials that cannot enrol."""
