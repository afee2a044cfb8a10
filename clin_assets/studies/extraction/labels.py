"""Completing labels from the vocabulary, and notes from their labels."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from clin_assets.clinical.codes import SYSTEMS
from clin_assets.clinical.vocabulary import Vocabulary
from clin_assets.studies.data import Data

RECORDED = {"diagnosis": "is_billed", "procedure": "is_billed", "medication": "has_orders"}
"""For each kind, the column of a MIMIC note that says whether the admission has any record of it."""


def each_distinct(table: pd.DataFrame, function: Callable[..., object]) -> pd.Series:
    """`function` of each row's cells, called once for each distinct row. A missing cell is None."""
    groups = table.groupby(list(table.columns), dropna=False, sort=False).ngroup().to_numpy()
    distinct = table.iloc[np.unique(groups, return_index=True)[1]].astype(object)
    values = [function(*row) for row in distinct.where(distinct.notna(), None).itertuples(index=False)]
    return pd.Series(values, dtype=object).take(groups).set_axis(table.index)


def with_titles(labels: pd.DataFrame, vocabulary: Vocabulary) -> pd.DataFrame:
    """Give a bare code its title, and a bare title its code."""

    def coded(kind: str, name: str) -> tuple[str | None, str | None]:
        found = ((system, vocabulary.code(system, name)) for system in SYSTEMS.get(kind, ()))
        return next((pair for pair in found if pair[1]), (None, None))

    labels = labels.copy()
    if (bare := labels["name"].isna()).any():
        labels.loc[bare, "name"] = each_distinct(labels.loc[bare, ["system", "code"]], vocabulary.title)
    if (bare := labels["code"].isna() & (labels["kind"] != "medication")).any():
        labels.loc[bare, ["system", "code"]] = each_distinct(labels.loc[bare, ["kind", "name"]], coded).tolist()
    return labels


def with_systems(notes: pd.DataFrame, labels: pd.DataFrame) -> pd.DataFrame:
    """Name the ICD version that each note was coded in. A note with no code gets that of most notes."""
    coded = labels.dropna(subset="system")
    icd9_share = coded["system"].str.startswith("icd9").groupby(coded["note_id"]).mean()
    is_icd9 = notes["note_id"].map(icd9_share).astype(float).fillna(icd9_share.mean()) > 0.5
    return notes.assign(**{f"{kind}_system": np.where(is_icd9, icd9, icd10) for kind, (icd10, icd9) in SYSTEMS.items()})


def unrecorded(data: Data, kind: str) -> pd.Series:
    """The ids of the notes whose labels of `kind` are unknown, which is not the same as having none.

    A billed admission with no procedure had none. One with no bill, or with no orders, is a gap in MIMIC's tables.
    """
    notes = data.items.reindex(columns=["note_id", RECORDED[kind]], fill_value=True)
    return notes.loc[~notes[RECORDED[kind]], "note_id"]


def note_systems(data: Data, rows: pd.DataFrame, labels: pd.DataFrame) -> pd.Series:
    """The code system for each row: its note's, or for a new note the newest in `labels`. Empty for a medication."""
    systems = pd.Series("", rows.index)
    items = data.items.filter(regex="^note_id$|_system$").drop_duplicates("note_id").set_index("note_id")
    for kind, choices in SYSTEMS.items():
        newest = next((system for system in choices if (labels["system"] == system).any()), choices[0])
        of_notes = items.get(f"{kind}_system", pd.Series(newest, items.index))
        systems = systems.mask(rows["kind"] == kind, rows["note_id"].map(of_notes))
    return systems
