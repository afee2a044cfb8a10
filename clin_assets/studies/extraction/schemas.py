"""The extraction study's tables."""

from collections.abc import Iterable, Mapping
from dataclasses import replace

import pandas as pd

from clin_assets.core.schemas import Schema, spellings
from clin_assets.studies.extraction.code_forms import code_faults

KINDS = ("diagnosis", "procedure", "medication")

CHOICES = {
    "kind": spellings(diagnosis="diagnoses, dx", procedure="procedures, px", medication="medications, drug, drugs, rx"),
    "system": spellings(
        icd10cm="icd-10-cm, icd10-cm, icd 10 cm, icd_10_cm",
        icd9cm="icd-9-cm, icd9-cm, icd 9 cm, icd_9_cm",
        icd10pcs="icd-10-pcs, icd10-pcs, icd 10 pcs, icd_10_pcs",
        icd9pcs="icd-9-pcs, icd9-pcs, icd9proc, icd-9-proc",
        icd10="icd-10, icd 10, 10",
        icd9="icd-9, icd 9, 9",
    ),
}

LABELS = Schema(
    "labels", required=("note_id", "kind"), optional=("system", "code", "name"), choices=CHOICES, faults=code_faults
)

PREDICTIONS = Schema(
    "predictions",
    required=("note_id", "kind"),
    optional=("system", "code", "name", "mention", "assertion"),
    choices={"kind": CHOICES["kind"]},
)
SCORED_PREDICTIONS = replace(
    PREDICTIONS,
    optional=(*PREDICTIONS.optional, "score"),
    patterns={"score": (r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?", "a number")},
)
"""Another tool's output, where its codes are to be ranked."""

FINDING = {
    **dict.fromkeys(("note_id", "kind", "system", "code", "name", "mention"), "str"),
    **dict.fromkeys(("start", "end"), "Int64"),
    **dict.fromkeys(("section", "assertion"), "str"),
    "score": "float64",
    "principal": "boolean",
}
MENTIONS = {**FINDING, "time": "str"}
MEDICATIONS = {
    **dict.fromkeys(("note_id", "name", "mention"), "str"),
    **dict.fromkeys(("start", "end"), "Int64"),
    "status": "str",
    "dose": "float64",
    **dict.fromkeys(("unit", "route", "frequency"), "str"),
    "as_needed": "boolean",
    "drug_class": "str",
}


def typed(rows: Iterable[Mapping[str, object]] | pd.DataFrame, columns: Mapping[str, str]) -> pd.DataFrame:
    """A table with every column in its type. What a row leaves out is missing."""
    table = rows if isinstance(rows, pd.DataFrame) else pd.DataFrame(list(rows))
    return table.reindex(columns=list(columns)).astype(dict(columns)).reset_index(drop=True)


def findings(rows: Iterable[Mapping[str, object]] | pd.DataFrame) -> pd.DataFrame:
    return typed(rows, FINDING)
