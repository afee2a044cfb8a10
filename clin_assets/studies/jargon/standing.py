"""What a note says of a listed term: whether it holds now, and what its abbreviations stand for."""

import pandas as pd

from clin_assets.clinical.reading import Reading, read
from clin_assets.clinical.vocabulary import Vocabulary
from clin_assets.studies.data import Data


def with_standing(rows: pd.DataFrame, data: Data, vocabulary: Vocabulary) -> pd.DataFrame:
    """Fill in `standing` and `in_full` for a method that gives neither. Such a method may list what the note denies."""
    rows = rows.copy()
    texts = dict(zip(data.items["note_id"], data.items["text"], strict=True))
    for note_id, unread in rows[rows["standing"].isna() & rows["start"].notna()].groupby("note_id"):
        reading = read(texts[note_id], vocabulary)
        spans = list(zip(unread["start"].tolist(), unread["end"].tolist(), strict=True))
        rows.loc[unread.index, "standing"] = [_standing(reading, *span) for span in spans]
        rows.loc[unread.index, "in_full"] = pd.array([in_full(reading, *span) for span in spans], dtype="str")
    return rows


def _standing(reading: Reading, start: int, end: int) -> str:
    mention = next((one for one in reading.conditions + reading.drugs if one.start < end and start < one.end), None)
    if mention is None:
        assertion, time = reading.note.assertion(start, end), reading.note.time(start, end)
    elif mention.kind == "medication":
        return next(drug.status for drug in reading.medications if drug.name == mention.name)
    else:
        assertion, time = mention.assertion, mention.time
    return time if assertion == "present" else assertion


def in_full(reading: Reading, start: int, end: int) -> str | None:
    """`text[start:end]` with its abbreviations spelled out, if it has any."""
    note, pieces, done = reading.note, [], start
    for first, stop, sense in reading.abbreviations:
        if start <= note.starts[first] and note.ends[stop - 1] <= end:
            pieces += [note.text[done : note.starts[first]], sense]
            done = note.ends[stop - 1]
    return " ".join("".join([*pieces, note.text[done:end]]).split()) if pieces else None
