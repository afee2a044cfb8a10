"""Finding MIMIC-IV's tables in a folder, however it was laid out, and reading a published split of its admissions."""

from pathlib import Path

import pandas as pd
import pyarrow as pa

from clin_assets.core.errors import UserError
from clin_assets.core.schemas import Schema, spellings
from clin_assets.core.workspace import Workspace
from clin_assets.sources.header import Header
from clin_assets.sources.inputs import Input, table_input
from clin_assets.sources.tables import land_batches, naming, table_batches

DEPTH = 6
"""Enough to reach `physionet.org/files/mimiciv/3.1/hosp/` from the folder that it was downloaded to."""

_ID = (r"\d{1,18}", "a whole number")


def _schema(table: str, filled: str, sparse: str = "", optional: str = "", key: str = "") -> Schema:
    """Columns are parted by spaces. `filled` ones need a value in each row; `sparse` ones need only be there."""
    required = (*filled.split(), *sparse.split())
    return Schema(
        table,
        required,
        tuple(optional.split()),
        key=tuple(key.split()),
        may_be_empty=tuple(sparse.split()),
        patterns={"note_seq": _ID} if table == "discharge" else {},
        choices={"icd_version": {"9": "9", "10": "10"}},
        published=True,
    )


SCHEMAS = {
    schema.name: schema
    for schema in (
        _schema("patients", "subject_id", "gender anchor_age anchor_year", "dod"),
        _schema("admissions", "subject_id hadm_id", "admittime dischtime"),
        _schema("diagnoses_icd", "hadm_id icd_code icd_version"),
        _schema("procedures_icd", "hadm_id icd_code icd_version"),
        _schema("prescriptions", "hadm_id", "drug_type drug"),
        _schema("d_icd_diagnoses", "icd_code icd_version", "long_title"),
        _schema("d_icd_procedures", "icd_code icd_version", "long_title"),
        _schema("labevents", "subject_id itemid", "charttime valuenum valueuom", "hadm_id flag"),
        _schema("d_labitems", "itemid", "label", "fluid"),
        _schema("omr", "subject_id chartdate result_name", "result_value"),
        _schema("discharge", "note_id subject_id hadm_id note_type", "note_seq text", "charttime", key="note_id"),
    )
}
"""Only the columns that the studies use are landed. A row's patient is found through `admissions`."""

SPLIT = Schema(
    "split",
    required=("_id", "split"),
    key=("_id",),
    patterns={"_id": _ID},
    choices={"split": spellings(train="", validation="val", test="")},
)
"""The split files of Edin et al. 2023, in which `_id` is the `hadm_id`."""


def find_table(root: Path, table: str) -> Path | None:
    # A table that was unpacked beside its archive is the same table.
    found = {
        file.parent: file
        for suffix in ("csv.gz", "csv")
        for depth in range(DEPTH)
        for file in root.glob(f"{'*/' * depth}{table}.{suffix}")
    }
    found = {folder: file for folder, file in found.items() if folder.name in ("hosp", "note")} or found
    if len(found) > 1:
        raise UserError(
            f"{root} holds {table} more than once: {', '.join(sorted(map(str, found.values())))}. "
            "Point data.mimic at a folder with one version of each table; links will do."
        )
    return next(iter(found.values()), None)


def mimic_file(root: Path, table: str) -> Path:
    if not (found := find_table(root, table)):
        advice = (
            "The notes are a separate download, MIMIC-IV-Note. To try the open demo, which has none, "
            "set synthetic_notes = true under [data]."
            if table == "discharge"
            else "Point data.mimic at the folder that holds both MIMIC-IV and MIMIC-IV-Note."
        )
        raise UserError(f"{root} has no {table}.csv.gz or {table}.csv. {advice}")
    return found


def mimic_input(workspace: Workspace, table: str) -> Input:
    data = workspace.settings.data
    if data.sample or (data.synthetic_notes and table == "discharge"):
        path = workspace.sample / ("note" if table == "discharge" else "hosp") / f"{table}.csv.gz"
    elif data.mimic:
        path = mimic_file(data.mimic, table)
    else:
        raise UserError("clin.toml names no data. Set mimic under [data], or name your own tables under the study.")
    return table_input(f"mimic_raw_{table}", path, SCHEMAS[table])


def split_input(path: Path) -> Input:
    def land(target: Path) -> dict[str, int]:
        with naming(path, SPLIT):
            try:
                listed = pd.read_feather(path)
            except pa.ArrowException:
                raise UserError("it is not a whole Feather file, as the published split files are.") from None
            if missing := [column for column in SPLIT.required if column not in listed]:
                raise UserError(f"there is no column '{missing[0]}'. A split file has _id, the hadm_id, and split.")
            return land_batches(table_batches(listed[list(SPLIT.required)], Header(SPLIT, {})), SPLIT, target)

    return Input("mimic_raw_split", (path,), land)
