"""The judgements table, from a table of the user's, TREC's qrels or BEIR's."""

import re
from pathlib import Path

import pandas as pd

from clin_assets.core.errors import UserError
from clin_assets.core.schemas import Schema, spellings
from clin_assets.sources.tables import Columns, read_table
from clin_assets.sources.trials.documents import Document

GRADES = {"0": "irrelevant", "1": "excluded", "2": "eligible"}

JUDGEMENTS = Schema(
    "judgements",
    required=("patient_id", "trial_id", "label"),
    optional=("collection",),
    key=("patient_id", "trial_id"),
    choices={
        "label": spellings(
            eligible="yes, true, met",
            potential="possible",
            excluded="ineligible, not eligible, no, false, not met, not_met",
            irrelevant="unrelated, not relevant",
        )
        | {grade: grade for grade in GRADES}
    },
    aliases={"query-id": "patient_id", "corpus-id": "trial_id", "score": "label"},
)

_QREL = re.compile(r"\s*(\S+)\s+Q?0\s+(\S+)\s+(\d)\s*")


def is_qrels(document: Document) -> bool:
    return document.suffix not in (".parquet", ".xlsx") and bool(_QREL.fullmatch(document.first_line()))


def read_judgements(path: Path, columns: Columns = None, middle_grade: str | None = None) -> pd.DataFrame:
    """Labels as words. Grade 1 is `middle_grade`: by default `potential` for SIGIR's ids, else `excluded`."""
    document = Document(path.name, path)
    try:
        qrels = is_qrels(document)
        graded = qrels or (document.suffix == ".tsv" and "query-id" in document.first_line())
        source = _qrels(document) if qrels else path
    except UserError as error:
        raise UserError(f"{path}: {error}") from None
    table = read_table(source, JUDGEMENTS, None if qrels else columns)
    if middle_grade:
        middle = pd.Series(middle_grade, table.index)
    elif graded or table.label.eq("2").any():
        sigir = (table.patient_id + table.collection.fillna("")).str.contains("sigir", case=False)
        middle = sigir.map({True: "potential", False: "excluded"})
    else:
        # A table of only 0 and 1 says no and yes.
        middle = pd.Series("eligible", table.index)
    return table.assign(label=table.label.mask(table.label == "1", middle).replace(GRADES))


def _qrels(document: Document) -> pd.DataFrame:
    rows = []
    for number, line in enumerate(document.text().splitlines(), 1):
        if found := _QREL.fullmatch(line):
            rows.append(found.groups())
        elif line.strip():
            raise UserError(f"line {number} is not `topic 0 trial grade`.")
    return pd.DataFrame(rows, columns=JUDGEMENTS.required)
