"""Which items each fit of a cell learns from, and which it predicts."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import pandas as pd

from clin_assets.core.errors import UserError
from clin_assets.core.files import fingerprint
from clin_assets.studies.data import Data

SCORED = ("validation", "test")


@dataclass(frozen=True, repr=False)
class Part:
    """Some of a study's items. They are cut out only when needed, as there is a part for every fit."""

    whole: Data
    members: pd.DataFrame

    @property
    def data(self) -> Data:
        return self.whole.only(self.members)

    @cached_property
    def inputs_stamp(self) -> str:
        return fingerprint(self.data.items)

    @cached_property
    def stamp(self) -> str:
        return fingerprint(self.inputs_stamp, self.data.labels)


@dataclass(frozen=True)
class Fit:
    name: str
    train: Part
    validation: Part
    predicts: dict[str, Part]
    """The items that it is scored on, by split."""
    fold: str
    held_out: Part | None = None
    """In a refit, the training items that the first fit had for validation."""


class Design:
    """One way to divide a study's items, from its rows of `<study>_splits`."""

    def __init__(self, data: Data, splits: pd.DataFrame) -> None:
        self.data = data
        self.folds = {str(fold): rows for fold, rows in splits.groupby("fold")}
        self._parts: dict[tuple[str, ...], Part] = {}
        for fold, rows in (self.folds or {"": splits}).items():
            for split in sorted({"train", *SCORED} - set(rows["split"])):
                where = f" of fold {fold}" if len(self.folds) > 1 else ""
                raise UserError(
                    f"The {split} split{where} is empty: {len(data):,} items from "
                    f"{data.items['patient_id'].nunique():,} patients are too few to compare methods on."
                )

    @cached_property
    def stamp(self) -> str:
        return fingerprint([self.part(fold, split).stamp for fold in self.folds for split in ("train", *SCORED)])

    def part(self, fold: str, *splits: str) -> Part:
        rows = self.folds[fold]
        return self._parts.setdefault((fold, *splits), Part(self.data, rows[rows["split"].isin(splits)]))

    def sizes(self) -> dict[str, int]:
        """How many different items each split holds, over all the folds."""
        rows = pd.concat(self.folds.values()).drop_duplicates([*self.data.key, "split"])
        return {split: int((rows["split"] == split).sum()) for split in ("train", *SCORED)}

    def fits(self, refits: bool, registered: bool) -> list[Fit]:
        """The last fit is the one to register: with one fold, the very one that was tested."""
        fits = []
        for fold in self.folds:
            scored = {split: self.part(fold, split) for split in SCORED}
            train, validation = self.part(fold, "train"), scored["validation"]
            if refits:
                both = self.part(fold, "train", "validation")
                fits.append(Fit(fold, train, validation, {"validation": validation}, fold))
                fits.append(Fit(f"{fold}.refit", both, self.part(fold), {"test": scored["test"]}, fold, validation))
            else:
                fits.append(Fit(fold, train, validation, scored, fold))
        if registered and len(self.folds) > 1:
            first = next(iter(self.folds))
            validation = self.part(first, "validation")
            if refits:
                fits.append(Fit("all", self.part(first, "train", *SCORED), self.part(first), {}, first, validation))
            else:
                fits.append(Fit("all", self.part(first, "train", "test"), validation, {}, first))
        return fits

    def scored(self, split: str, folds: Sequence[str] = ()) -> Data:
        """A split's items from `folds`, or from every fold, with `fold` first in the key."""
        parts = {fold: self.part(fold, split).data for fold in folds or self.folds}
        items, labels = (
            pd.concat([getattr(part, table).assign(fold=fold) for fold, part in parts.items()], ignore_index=True)
            for table in ("items", "labels")
        )
        return Data(("fold", *self.data.key), items, labels, self.data.tables)
