"""Which items each fit of a cell learns from, and which it predicts."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import pandas as pd

from clin_assets.core.errors import UserError
from clin_assets.core.files import fingerprint
from clin_assets.studies.data import Data, among

SCORED = ("validation", "test")


@dataclass(frozen=True, repr=False)
class Subset:
    """Some of a study's items. They are cut out only when needed, as every fit has its own."""

    whole: Data
    members: pd.DataFrame

    @property
    def data(self) -> Data:
        return self.whole.only(self.members)

    @cached_property
    def unlabelled_fingerprint(self) -> str:
        return fingerprint(among(self.whole.items, self.members, self.whole.key))

    @cached_property
    def fingerprint(self) -> str:
        labels = self.whole.labels
        own = among(labels, self.members, self.whole.key) if len(labels.columns) else labels
        return fingerprint(self.unlabelled_fingerprint, own)


@dataclass(frozen=True)
class Fit:
    """One training of a method."""

    name: str
    train: Subset
    validation: Subset
    predicts: dict[str, Subset]
    """The items that it is scored on, by split."""
    fold: str
    held_out: Subset | None = None
    """In a refit, the training items that the first fit had for validation."""


class Design:
    """One way to divide a study's items, from its rows of `<study>_splits`."""

    def __init__(self, data: Data, splits: pd.DataFrame) -> None:
        self.data = data
        self.folds = {str(fold): rows for fold, rows in splits.groupby("fold")}
        self._subsets: dict[tuple[str, ...], Subset] = {}
        for fold, rows in (self.folds or {"": splits}).items():
            if empty := sorted({"train", *SCORED} - set(rows["split"])):
                where = f" of fold {fold}" if len(self.folds) > 1 else ""
                raise UserError(
                    f"The {empty[0]} split{where} is empty: {len(data):,} items from "
                    f"{data.items['patient_id'].nunique():,} patients are too few to compare methods on."
                )

    @cached_property
    def fingerprint(self) -> str:
        subsets = (self.subset(fold, split) for fold in self.folds for split in ("train", *SCORED))
        return fingerprint([subset.fingerprint for subset in subsets])

    def subset(self, fold: str, *splits: str) -> Subset:
        """A fold's items of these splits. With no split it is empty."""
        if (fold, *splits) not in self._subsets:
            rows = self.folds[fold]
            self._subsets[fold, *splits] = Subset(self.data, rows[rows["split"].isin(splits)])
        return self._subsets[fold, *splits]

    def sizes(self) -> dict[str, int]:
        """How many different items each split holds, over all the folds."""
        rows = pd.concat(self.folds.values()).drop_duplicates([*self.data.key, "split"])
        return {split: int((rows["split"] == split).sum()) for split in ("train", *SCORED)}

    def fits(self, refits: bool, registered: bool) -> list[Fit]:
        """The last fit is the one to register: with one fold, the very one that was tested."""
        fits = []
        for fold in self.folds:
            scored = {split: self.subset(fold, split) for split in SCORED}
            train, validation = self.subset(fold, "train"), scored["validation"]
            if refits:
                both = self.subset(fold, "train", "validation")
                fits.append(Fit(fold, train, validation, {"validation": validation}, fold))
                fits.append(Fit(f"{fold}.refit", both, self.subset(fold), {"test": scored["test"]}, fold, validation))
            else:
                fits.append(Fit(fold, train, validation, scored, fold))
        if registered and len(self.folds) > 1:
            first = next(iter(self.folds))
            validation = self.subset(first, "validation")
            if refits:
                fits.append(Fit("all", self.subset(first, "train", *SCORED), self.subset(first), {}, first, validation))
            else:
                fits.append(Fit("all", self.subset(first, "train", "test"), validation, {}, first))
        return fits

    def scored(self, split: str, folds: Sequence[str] = ()) -> Data:
        """A split's items from `folds`, or from every fold, with `fold` first in the key."""
        by_fold = {fold: self.subset(fold, split).data for fold in folds or self.folds}
        items = pd.concat([data.items.assign(fold=fold) for fold, data in by_fold.items()], ignore_index=True)
        labels = pd.concat([data.labels.assign(fold=fold) for fold, data in by_fold.items()], ignore_index=True)
        return Data(("fold", *self.data.key), items, labels, self.data.tables)
