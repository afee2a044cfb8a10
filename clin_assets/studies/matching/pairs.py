"""New patients and trials as batches of pairs."""

import mmap
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from datetime import date
from functools import lru_cache
from pathlib import Path
from tempfile import TemporaryFile

import pandas as pd
import pyarrow as pa

from clin_assets.core.errors import UserError, nearest
from clin_assets.core.files import fingerprint
from clin_assets.core.schemas import Schema
from clin_assets.sources.notes import Spool, note_header, readable_rows, table_notes
from clin_assets.sources.tables import Columns, Source, naming, read_table
from clin_assets.sources.trials.patients import PATIENT_COLUMNS, PATIENTS, read_patients
from clin_assets.sources.trials.records import RECORDS
from clin_assets.sources.trials.trials import PROBLEM_COLUMNS, TRIALS, read_trials
from clin_assets.studies.data import Data
from clin_assets.studies.matching.tables import KEY, pair_data

PAIRS = Schema("pairs", required=KEY, key=KEY, aliases={"query-id": "patient_id", "corpus-id": "trial_id"})

BATCH_PAIRS = 20_000
BATCH_PATIENTS = 128


def read_pairs(
    patients: Source | Spool,
    trials: Source,
    pairs: Source | None = None,
    as_of: date | None = None,
    columns: Columns = None,
) -> tuple[Iterable[Data], pd.DataFrame]:
    """Every patient with every trial, or only the listed `pairs`; and a status row for all that cannot be scored."""
    known = {*PATIENT_COLUMNS, *RECORDS.columns, *TRIALS.columns}
    for name in sorted((columns or {}).keys() - known):
        raise UserError(f"Neither patients nor trials have a column '{name}' to map. {nearest(name, known)}")
    table, problems = _trials(trials, _own(columns, TRIALS))
    records = _Records(patients if isinstance(patients, Spool) else read_patients(patients, columns, as_of=as_of))
    listed = None
    if pairs is not None:
        listed = _listed(pairs, _own(columns, PAIRS))
        reasons = pd.Series(None, listed.index, dtype="str")
        reasons[~listed["trial_id"].isin(table["trial_id"])] = "the trial is not among the readable trials"
        reasons[~listed["patient_id"].isin(records.places.keys())] = "the patient is not among the patients"
        unknown = listed.assign(status="failed", reason=reasons).dropna()
        problems, listed = pd.concat([problems, unknown], ignore_index=True), listed[reasons.isna()]
        if listed.empty:
            raise UserError("No listed pair names both a known patient and a known trial. Ids are text: 007 is not 7.")
    return _batches(records, table, listed, as_of), problems[PROBLEM_COLUMNS]


def flat_pairs(table: pd.DataFrame) -> Data:
    """Pairs from one table that has a patient's row and a trial on each line."""
    table = table.rename(columns={"sex": "patient_sex", "trial_sex": "sex"})
    trials, problems = read_trials(table[[name for name in TRIALS.columns if name in table]].drop_duplicates())
    if len(problems):
        raise UserError(problems["reason"].iloc[0])
    rows = table.drop(columns="sex", errors="ignore").rename(columns={"patient_sex": "sex"})
    schema = Schema(**vars(PATIENTS) | {"optional": (*PATIENTS.optional, "as_of"), "dates": ("date", "as_of")})
    with naming(rows, schema):
        patients = pa.concat_tables(table_notes(rows, note_header(schema, None), schema)).to_pandas().drop_duplicates()
    patients["as_of"] = patients.groupby("patient_id")["as_of"].transform("first")
    return pair_data(read_table(table, PAIRS), patients, trials)


def _own(columns: Columns, schema: Schema) -> dict[str, str]:
    """The part of a mapping that is this table's. Both tables have a `sex`, and the mapping means the patient's."""
    return {ours: theirs for ours, theirs in (columns or {}).items() if ours in schema.columns and ours != "sex"}


def _listed(pairs: Source, columns: Mapping[str, str]) -> pd.DataFrame:
    try:
        return read_table(pairs, PAIRS)
    except UserError:
        if not columns:
            raise
        return read_table(pairs, PAIRS, columns)


def _trials(source: Source, columns: Mapping[str, str]) -> tuple[pd.DataFrame, pd.DataFrame]:
    if isinstance(source, Path) and source.exists():
        return _remembered_trials(source, fingerprint(source), tuple(columns.items()))
    return read_trials(source, columns)


@lru_cache(1)
def _remembered_trials(
    path: Path, content: str, columns: tuple[tuple[str, str], ...]
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """`content` only keys the memo."""
    return read_trials(path, dict(columns))


class _Records:
    """A patient's rows may lie anywhere in the table, so it waits in a nameless file, and not in memory."""

    def __init__(self, patients: Spool) -> None:
        self.places: dict[str, list[tuple[int, int]]] = defaultdict(list)
        with TemporaryFile() as file:
            with pa.ipc.new_file(file, pa.schema([(name, pa.string()) for name in PATIENTS.columns])) as writer:
                tables = (readable_rows(table).select(PATIENTS.columns) for table in patients)
                batches = (batch for table in tables for batch in table.to_batches())
                for number, batch in enumerate(batches):
                    writer.write_batch(batch)
                    for row, patient_id in enumerate(batch["patient_id"].to_pylist()):
                        self.places[patient_id].append((number, row))
            file.flush()
            self._file = pa.ipc.open_file(pa.py_buffer(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)))

    def of(self, patient_ids: Iterable[str]) -> pd.DataFrame:
        rows = [self._file.get_batch(number).slice(row, 1) for name in patient_ids for number, row in self.places[name]]
        return pa.Table.from_batches(rows).combine_chunks().to_pandas()


def _batches(
    records: _Records, trials: pd.DataFrame, listed: pd.DataFrame | None, as_of: date | None
) -> Iterator[Data]:
    patients = pd.Series(list(records.places), dtype="str", name="patient_id")
    if listed is None:
        size = min(max(BATCH_PAIRS // len(trials), 1), BATCH_PATIENTS)
        chosen = (patients[start : start + size].to_frame() for start in range(0, len(patients), size))
        groups = (some.merge(trials[["trial_id"]], how="cross") for some in chosen)
    else:
        groups = (pairs for _, pairs in listed.groupby(pd.factorize(listed["patient_id"])[0] // BATCH_PATIENTS))
    for pairs in groups:
        rows = records.of(pairs["patient_id"].unique()).assign(as_of=as_of and f"{as_of:%Y-%m-%d}")
        yield pair_data(pairs, rows, trials if listed is None else trials[trials["trial_id"].isin(pairs["trial_id"])])
