"""Notes in batches, for the studies whose items they are."""

from collections.abc import Iterator

import pandas as pd

from clin_assets.core.schemas import NOTES
from clin_assets.sources.tables import Columns, Source, stream_table
from clin_assets.studies.data import Data

BATCH = 128


def note_batch(notes: pd.DataFrame) -> Data:
    items = notes.assign(patient_id=notes["patient_id"].fillna(notes["note_id"]), text=notes["text"].fillna(""))
    return Data(NOTES.key, items.reset_index(drop=True))


def note_batches(source: Source, columns: Columns = None) -> Iterator[Data]:
    for table in stream_table(source, NOTES, columns):
        for start in range(0, len(table), BATCH):
            yield note_batch(table.slice(start, BATCH).to_pandas())
