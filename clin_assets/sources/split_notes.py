"""Putting together notes that an export has split over rows."""

import json
import re
import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from itertools import groupby, pairwise
from operator import itemgetter
from typing import Any

import pyarrow as pa

from clin_assets.core import limits
from clin_assets.core.errors import UserError
from clin_assets.sources.streams import BLOCK
from clin_assets.sources.text import rtf

LONG_ROW = 200
"""A row longer than this is a stretch of the note, and not one line of it."""
COLUMN_WIDTHS = frozenset({250, 254, 255, 256, 500, 1000, 1024, 2000, 2048, 4000, 4096, 8000, 32000, 32767})
"""A row of just this many characters has filled its database column."""

Row = dict[str, Any]


def joined(batches: Iterable[pa.Table]) -> Iterator[pa.Table]:
    """One row for each note, with `problem` and `converted`. A note's rows may lie anywhere, so they wait on disk."""
    with closing(sqlite3.connect("")) as store:
        store.execute("create table parts (note, body)")
        for batch in batches:
            shape = pa.schema([*batch.schema, ("problem", pa.string()), ("converted", pa.bool_())])
            store.executemany(
                "insert into parts values (?, ?)", ((_key(row), json.dumps(row)) for row in batch.to_pylist())
            )
        store.execute("create index by_note on parts (note)")
        query = """
            select note, body from parts inner join (select note, min(rowid) as first from parts group by note)
            using (note) order by first"""
        held, size = [], 0
        for _, parts in groupby(store.execute(query), itemgetter(0)):
            held.append(_note([json.loads(body) for _, body in parts]))
            if (size := size + 500 + len(held[-1]["text"] or "")) > BLOCK:
                yield pa.Table.from_pylist(held, shape)
                held, size = [], 0
        if held:
            yield pa.Table.from_pylist(held, shape)


def _key(row: Row) -> str:
    """Without a note's id, a patient's rows of one day are one note."""
    return json.dumps([row["note_id"]] if row["note_id"] else [row["patient_id"], row["date"]])


def _note(rows: list[Row]) -> Row:
    if len(rows) == 1:
        return rows[0] | {"converted": False}
    column = "note_id" if rows[0]["note_id"] else "patient_id"
    name = f"{column} '{rows[0][column][:80]}'"
    texts: dict[int, str] = {}
    for row in rows:
        if not re.fullmatch(r"\d{1,18}(\.0*)?", row["line"] or ""):
            raise UserError(f"{name} is on several rows, and one has no whole number for its line.")
        if texts.setdefault(int(float(row["line"])), row["text"] or "") != (row["text"] or ""):
            advice = "" if column == "note_id" else " Add a note_id column, to tell the notes apart."
            raise UserError(f"{name} has two texts for line {row['line']}.{advice}")
    if len({row["patient_id"] for row in rows} - {None}) > 1:
        raise UserError(f"{name} is on rows of different patients.")
    if sum(map(len, texts.values())) > limits.CELL_CHARACTERS:
        raise UserError(f"{name} is over the limit of {limits.CELL_CHARACTERS:,} characters.")
    numbers = sorted(texts)
    rows.sort(key=lambda row: float(row["line"]))
    note = {name: next(filter(None, (row[name] for row in rows)), None) for name in rows[0]}
    gap = next((one + 1 for one, other in pairwise(numbers) if other > one + 1), None)
    problem = f"its line {gap} is missing" if gap and numbers[0] <= 1 and min(_steps(numbers)) < 10 else None
    return note | {"text": join([texts[number] for number in numbers]) or None, "problem": problem, "converted": True}


def _steps(numbers: Sequence[int]) -> Iterator[int]:
    """Some systems number lines in tens."""
    return (other - one for one, other in pairwise(numbers))


def join(parts: Sequence[str]) -> str:
    """Some exports give a row to each line, and others cut the text wherever a row is full."""
    if _is_cut(parts):
        return "".join(parts)
    return parts[0] + "".join(_between(before, after) + after for before, after in pairwise(parts))


def _is_cut(parts: Sequence[str]) -> bool:
    width, *others = {len(part) for part in parts[:-1]} or {0}
    # Two short lines are often of one length by chance.
    same_width = not others and len(parts[-1]) <= width and (width in COLUMN_WIDTHS or (len(parts) - 2) * width >= 20)
    is_rtf = parts[0].lstrip().startswith(rtf.START)
    return same_width or any(_splits_a_word(before[-LONG_ROW:], after, is_rtf) for before, after in pairwise(parts))


def _splits_a_word(before: str, after: str, is_rtf: bool) -> bool:
    if is_rtf and re.search(r"\\(?:[a-z]*-?\d*|'\w?)\Z", before):
        return bool(re.match(r"[a-z\d' ]", after))
    if re.search(r"(?:<|</\w*|<\w+|&#?\w+)\Z", before) and re.match(r"/?\w*(?: ?/)?[>;]", after):
        return True
    head, tail = re.search(r"\b[^\W\d]+\Z", before), re.match(r"[a-z]+", after)
    if not (head and tail):
        return False
    from wordfreq import zipf_frequency

    whole, *pieces = (zipf_frequency(word, "en") for word in (head[0] + tail[0], head[0], tail[0]))
    return whole > min(pieces)


def _between(before: str, after: str) -> str:
    if before.endswith(("\n", "\r")) or after.startswith(("\n", "\r")):
        return ""
    stretch = len(before) > LONG_ROW or "\n" in before or "\n" in after
    if before.endswith(" ") or after.startswith(" "):
        return "" if stretch or re.match(r" ?[a-z]", after) else "\n"
    return (
        " "
        if stretch and (after[:1].islower() or re.search(r"\b(?:no|not|of|for|denies)\Z", before[-9:], re.I))
        else "\n"
    )
