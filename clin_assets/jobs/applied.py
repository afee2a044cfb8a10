"""A job over all of a workspace's items, which does again only the items that are new or have changed.

Results are saved by batch, each with a hash of each of its items. A run adds batches for the hashes that it does not
find, and takes out the items that are gone. So an item has one place, but the batches are in no useful order:
`Applied.tables` puts the rows in that of the corpus.
"""

import shutil
from collections import deque
from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import NamedTuple
from uuid import uuid4

import numpy as np
import pandas as pd

from clin_assets.core.files import atomic, fingerprint
from clin_assets.jobs.bulk import Job, saved_tables
from clin_assets.studies.data import Data, Predictions
from clin_assets.studies.notes import BATCH

HASHES = "hashes.npy"
"""In a batch's folder: one for each row of its status table."""
ITEMS_AT_ONCE = 2048
"""Whose rows are put in order together."""

Hashed = tuple[Data, np.ndarray]
"""Items, and the hash of each."""


class Applied(NamedTuple):
    keys: pd.DataFrame
    """Every item of the corpus, in order."""
    batches: pd.Series
    """The folder that holds each."""

    def has(self, table: str) -> bool:
        return bool(len(next(saved_tables(self.batches[:1], table)).columns))

    def tables(self, table: str) -> Iterator[pd.DataFrame]:
        """One of the tables of `Predictions`, a part at a time."""
        for start in range(0, len(self.keys), ITEMS_AT_ONCE):
            part = slice(start, start + ITEMS_AT_ONCE)
            yield _rows_for(self.keys[part], pd.concat(saved_tables(self.batches[part].unique(), table)))


def apply_to_corpus(job: Job) -> Applied:
    """Whatever else earlier runs saved is removed."""
    home = job.study.workspace.cache / "applied" / job.study.name
    folder = home / job.fingerprint
    folder.mkdir(0o700, parents=True, exist_ok=True)
    for outdated in set(home.iterdir()) - {folder}:
        shutil.rmtree(outdated)
    places = _done(folder)
    corpus: list[pd.DataFrame] = []
    waiting: deque[np.ndarray] = deque()
    # Counting reads every note, so the last run's count stands in for it.
    progress = job.progress(len(places) or sum(map(len, job.study.corpus())))

    def new_items() -> Iterator[Hashed]:
        for batch in job.study.corpus():
            keys, hashes = batch.items[list(batch.key)], item_hashes(batch)
            corpus.append(keys.set_axis(hashes))
            is_new = np.array([one not in places for one in hashes.tolist()])
            progress.update(int((~is_new).sum()))
            if is_new.any():
                yield next(batch.only(keys[is_new]).batches(len(batch))), hashes[is_new]

    def asked() -> Iterator[Data]:
        for batch, hashes in _filled(new_items()):
            waiting.append(hashes)
            yield batch

    with progress:
        for predictions in job.run(asked()):
            hashes, target = waiting.popleft(), folder / uuid4().hex
            _save(target, predictions, hashes)
            places.update(dict.fromkeys(hashes.tolist(), target))
            progress.update(len(hashes))
    keys = pd.concat(corpus)
    places = {one: places[one] for one in keys.index.tolist()}
    _remove_others(folder, places, list(keys.columns))
    return Applied(keys.reset_index(drop=True), pd.Series(keys.index.map(places)))


def item_hashes(batch: Data) -> np.ndarray:
    """Of all that a method reads for each item: for a pair, also its patient's rows and its trial's."""
    columns = {"item": _row_hashes(batch.items)}
    for name, table in batch.tables.items():
        owner = next((column for column in batch.key if column in table), None)
        if owner:
            rows = pd.Series(_row_hashes(table.assign(place=table.groupby(owner).cumcount())))
            by_owner = rows.groupby(table[owner].to_numpy()).sum()
            columns[name] = by_owner.reindex(batch.items[owner], fill_value=0).to_numpy()
        else:
            columns[name] = np.full(len(batch), fingerprint(table))
    return _row_hashes(pd.DataFrame(columns))


def _row_hashes(table: pd.DataFrame) -> np.ndarray:
    return pd.util.hash_pandas_object(table.astype("str"), index=False, categorize=False).to_numpy()


def _rows_for(keys: pd.DataFrame, table: pd.DataFrame) -> pd.DataFrame:
    """In the order of `keys`."""
    return keys.merge(table, on=list(keys.columns))[table.columns]


def _filled(batches: Iterable[Hashed]) -> Iterator[Hashed]:
    """Small batches joined, as each costs as much as several notes do."""
    held: list[Hashed] = []
    for batch in batches:
        held.append(batch)
        if sum(len(hashes) for _, hashes in held) >= BATCH:
            yield _joined(held)
            held = []
    if held:
        yield _joined(held)


def _joined(batches: list[Hashed]) -> Hashed:
    if len(batches) == 1:
        return batches[0]
    return Data.join(items for items, _ in batches), np.concatenate([hashes for _, hashes in batches])


def _save(target: Path, predictions: Predictions, hashes: np.ndarray) -> None:
    with atomic(target) as draft:
        predictions.write(draft)
        np.save(draft / HASHES, hashes)


def _batches(folder: Path) -> list[Path]:
    return [file.parent for file in folder.glob(f"[!.]*/{HASHES}")]


def _done(folder: Path) -> dict[int, Path]:
    """By its hash, the batch of each item that an earlier run has done."""
    places: dict[int, Path] = {}
    for batch in _batches(folder):
        is_done = pd.read_parquet(batch / "status.parquet", columns=["status"])["status"] == "done"
        places.update(dict.fromkeys(np.load(batch / HASHES)[is_done.to_numpy()].tolist(), batch))
    return places


def _remove_others(folder: Path, places: dict[int, Path], key: list[str]) -> None:
    """Leave in each batch only the items that have their place there."""
    for batch in _batches(folder):
        hashes = np.load(batch / HASHES)
        is_kept = np.array([places.get(one) == batch for one in hashes.tolist()])
        if not is_kept.any():
            (batch / HASHES).unlink()  # Without it, what a kill leaves of the folder is no batch.
        elif not is_kept.all():
            predictions = Predictions.read(batch)
            _save(batch, predictions.map(partial(_rows_for, predictions.status[key][is_kept])), hashes[is_kept])
    for unused in set(folder.iterdir()) - set(places.values()):
        shutil.rmtree(unused)
