"""The patients table, one row a note: from a table of the user's, TREC's topics, BEIR's queries or n2c2's files."""

from collections.abc import Iterator

import pandas as pd
import pyarrow as pa

from clin_assets.core.errors import UserError
from clin_assets.core.files import files_in
from clin_assets.core.schemas import Schema, spellings
from clin_assets.sources.tables import Columns, Source, stream_table
from clin_assets.sources.trials import n2c2
from clin_assets.sources.trials.demographics import AGE, SEXES
from clin_assets.sources.trials.documents import Document, documents

PATIENTS = Schema(
    "patients",
    required=("patient_id", "text"),
    optional=("date", "age", "sex", "modality"),
    may_be_empty=("text",),
    choices={
        "sex": SEXES | spellings(unknown="u, other, x, n/a"),
        "modality": spellings(notes="note", structured=""),
    },
    patterns={"age": (f"(?i:{AGE})", "an age such as 63 or 6 months")},
    dates=("date",),
    numbers=("age",),
    aliases={"_id": "patient_id", "subject_id": "patient_id", "gender": "sex"},
)

RECORDS = Schema(
    "records",
    required=("patient_id", "kind", "name"),
    optional=("value", "unit", "date"),
    choices={
        "kind": spellings(
            diagnosis="condition, problem",
            procedure="surgery",
            medication="drug",
            measurement="vital, vitals",
            lab="laboratory",
            allergy="",
        )
    },
    dates=("date",),
    numbers=("value",),
)


def patient_table(source: Source, columns: Columns = None) -> tuple[Source, Columns]:
    """What to give the table reader: the source itself, unless it is XML."""
    if isinstance(source, pd.DataFrame) or not any(
        file.suffix.lower() in (".xml", ".zip") for file in files_in(source)
    ):
        return source, columns
    rows = []
    for document in documents(source):
        try:
            rows += _rows(document)
        except UserError as error:
            raise UserError(f"{source if document.path == source else document.name}: {error}") from None
    if not rows:
        raise UserError(f"{source} holds no patients.")
    return pd.DataFrame(rows), None


def stream_patients(source: Source, columns: Columns = None) -> Iterator[pa.Table]:
    table, names = patient_table(source, columns)
    return stream_table(table, PATIENTS, names)


def _rows(document: Document) -> list[dict[str, str | None]]:
    if document.suffix == ".txt":
        return [{"patient_id": document.stem, "text": document.text()}]
    if document.suffix != ".xml":
        return []
    root = document.xml()
    if root.tag == n2c2.ROOT:
        return n2c2.notes(document.stem, root)
    if root.tag != "topics":
        raise UserError("it is XML, but holds neither TREC topics nor an n2c2 patient.")
    rows: list[dict[str, str | None]] = []
    for topic in root.iter("topic"):
        fields = (f"{field.get('name')}: {field.text}" for field in topic.iter("field") if field.text)
        text = topic.findtext("description") or "\n".join(fields) or "".join(topic.itertext())
        rows.append({"patient_id": topic.get("number"), "text": text.strip()})
    return rows
