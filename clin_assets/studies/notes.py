"""Notes in batches, for the studies whose items they are."""

from collections.abc import Iterable, Iterator

import pandas as pd
import pyarrow as pa

from clin_assets.core.schemas import NOTES
from clin_assets.sources.notes import stream_notes
from clin_assets.sources.tables import Columns, Source
from clin_assets.studies.data import Data

BATCH = 128


def note_batch(notes: pd.DataFrame) -> Data:
    items = notes.assign(patient_id=notes["patient_id"].fillna(notes["note_id"]), text=notes["text"].fillna(""))
    return Data(NOTES.key, items.reset_index(drop=True))


def note_batches(source: Source, columns: Columns = None) -> Iterator[Data]:
    """Each note as plain text. `problem` says why one is empty, or is not whole."""
    return in_batches(stream_notes(source, columns))


def in_batches(tables: Iterable[pa.Table]) -> Iterator[Data]:
    for table in tables:
        notes = table.drop_columns("converted")
        for start in range(0, len(notes), BATCH):
            yield note_batch(notes.slice(start, BATCH).to_pandas())
