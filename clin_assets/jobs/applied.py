"""A job over all of a workspace's items, which does again only the items that are new or have changed.

Results are saved by batch, as for any job. One new note moves every later note into another batch, so each batch also
keeps a hash of each of its items, by which the next run finds that item's result.
"""

import shutil
from collections import deque
from collections.abc import Iterator
from functools import lru_cache, partial
from pathlib import Path

import numpy as np
import pandas as pd

from clin_assets.core.files import atomic, fingerprint
from clin_assets.jobs.bulk import Job
from clin_assets.studies.data import Data, Predictions

HASHES = "hashes.npy"
"""In a batch's folder: one for each row of its status table."""
OPEN_BATCHES = 4
"""Earlier batches held in memory. A batch's items mostly come from two that are neighbours."""


def apply_to_corpus(job: Job) -> list[Path]:
    """The folder of each batch's predictions, in order. Whatever else earlier runs saved is removed."""
    home = job.study.workspace.cache / "applied" / job.study.name
    folder = home / job.fingerprint
    folder.mkdir(0o700, parents=True, exist_ok=True)
    earlier = _Earlier(folder)
    saved: list[Path] = []
    waiting: deque[tuple[Path, pd.DataFrame, np.ndarray]] = deque()
    # Counting reads every note, so the last run's count stands in for it.
    progress = job.progress(len(earlier) or sum(map(len, job.study.corpus())))

    def save(target: Path, keys: pd.DataFrame, hashes: np.ndarray, *fresh: Predictions) -> None:
        predictions = Predictions.join([*earlier.predictions(keys, hashes), *fresh])
        with atomic(target) as draft:
            predictions.map(partial(_rows_for, keys)).write(draft)
            np.save(draft / HASHES, hashes)
        progress.update(len(keys))

    def new_items() -> Iterator[Data]:
        for batch in job.study.corpus():
            keys, hashes = batch.items[list(batch.key)], item_hashes(batch)
            target = folder / fingerprint(hashes.tolist())
            saved.append(target)
            if (is_new := ~earlier.has(hashes)).any():
                waiting.append((target, keys, hashes))
                yield batch.only(keys[is_new])
            elif target.exists():
                progress.update(len(keys))
            else:
                save(target, keys, hashes)

    with progress:
        for fresh in job.run(new_items()):
            save(*waiting.popleft(), fresh)
    for outdated in {*home.iterdir(), *folder.iterdir()} - {folder, *saved}:
        shutil.rmtree(outdated)
    return saved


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


class _Earlier:
    """The items that earlier runs have done, and the batch that holds each."""

    def __init__(self, folder: Path) -> None:
        self._batches = sorted(file.parent for file in folder.glob(f"[!.]*/{HASHES}"))
        self._read = lru_cache(OPEN_BATCHES)(Predictions.read)
        places = [pd.Series([], pd.Index([], np.uint64), int)]
        for place, batch in enumerate(self._batches):
            is_done = pd.read_parquet(batch / "status.parquet", columns=["status"])["status"] == "done"
            places.append(pd.Series(place, np.load(batch / HASHES)[is_done.to_numpy()], int))
        every = pd.concat(places)
        self._places = every[~every.index.duplicated()]

    def __len__(self) -> int:
        return len(self._places)

    def has(self, hashes: np.ndarray) -> np.ndarray:
        return self._places.index.get_indexer(hashes) >= 0

    def predictions(self, keys: pd.DataFrame, hashes: np.ndarray) -> Iterator[Predictions]:
        """For those of these items that it has."""
        known = self.has(hashes)
        for place, rows in keys[known].groupby(self._places.loc[hashes[known]].to_numpy()):
            yield self._read(self._batches[place]).map(partial(_rows_for, rows))
