"""Writing the sample, one patient at a time."""

import json
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from io import TextIOWrapper
from pathlib import Path
from random import Random

from isal.igzip import IGzipFile

from clin_assets.core.files import atomic, write_text
from clin_assets.sources.sample import rows
from clin_assets.sources.sample.catalog import catalog
from clin_assets.sources.sample.patients import Stay, draw_stays
from clin_assets.sources.sample.summary import BANNER, write_summary
from clin_assets.sources.sample.trials import judge, trial_records

# Gives MIMIC-IV-Note's 331,793 notes for 546,028 admissions, with the addenda.
SUMMARIZED = 0.596
AMENDED = 0.02

HEADERS = rows.HEADERS | {"jargon_terms": "note_id,rank,term", "judgements": "patient_id,trial_id,label"}
NOT_FOR_EXTRACTION = ("labevents", "d_labitems", "omr", "jargon_terms", "judgements")
ADDENDUM = f"{BANNER}\n \nAddendum:\nThe follow-up appointment was moved to ___.\n"

Lines = Iterator[tuple[str, Iterable[str]]]
"""Lines of CSV, each lot with the name of its table."""


def write_sample(
    folder: Path, patients: int, seed: int = 42, *, brief: bool = False, extraction_only: bool = False
) -> None:
    """Write the first `patients` of the endless series that `seed` names.

    `brief` cuts routine prose from the summaries. `extraction_only` leaves out measurements, terms and judgements.
    """
    skipped = NOT_FOR_EXTRACTION if extraction_only else ()
    with ExitStack() as files:
        writers = {table: files.enter_context(open_table(folder, table)) for table in HEADERS if table not in skipped}
        for table, lines in _lines(patients, seed, brief):
            if table in writers:
                writers[table](lines)
    for table in skipped:
        _path(folder, table).unlink(missing_ok=True)
    write_text(folder / "trials.jsonl", "".join(f"{json.dumps(trial)}\n" for trial in trial_records()))
    write_text(
        folder / "SYNTHETIC.txt", "These tables, notes and trials are synthetic. They describe no real person.\n"
    )


def _path(folder: Path, table: str) -> Path:
    if table not in rows.HEADERS:
        return folder / f"{table}.csv"
    return folder / ("note" if table == "discharge" else "hosp") / f"{table}.csv.gz"


@contextmanager
def open_table(folder: Path, table: str) -> Iterator[Callable[[Iterable[str]], object]]:
    """A function that adds lines to the table, which appears only once it is whole."""
    with atomic(_path(folder, table)) as draft, draft.open("wb") as file:
        # With no time in the gzip header, the same rows give the same bytes.
        stream = IGzipFile(mode="wb", fileobj=file, mtime=0, compresslevel=1) if draft.suffix == ".gz" else file
        with TextIOWrapper(stream, encoding="utf-8", newline="") as text:
            text.write(f"{HEADERS[table]}\n")
            yield lambda lines: text.write("".join(lines))


def _lines(patients: int, seed: int, brief: bool) -> Lines:
    yield "d_icd_diagnoses", rows.dictionary(catalog().conditions.values(), catalog().unused_diagnoses)
    yield "d_icd_procedures", rows.dictionary(catalog().procedures.values())
    yield "d_labitems", rows.lab_items()
    for number in range(patients):
        random = Random(f"{seed}/{number}")
        yield from _patient(draw_stays(number, random), random, brief)


def _patient(stays: list[Stay], random: Random, brief: bool) -> Lines:
    version, labelled = 9 if random.random() < 0.45 else 10, random.random() < 0.6
    yield "patients", [rows.patient(stays[0], version)]
    for sequence, stay in enumerate(stays, 1):
        yield "admissions", [rows.admission(stay)]
        yield "diagnoses_icd", rows.diagnoses(stay, version, random)
        yield "procedures_icd", rows.procedures(stay, version, random)
        yield "prescriptions", rows.prescriptions(stay, random)
        yield "labevents", rows.labevents(stay)
        yield "omr", rows.omr(stay)
        if random.random() >= SUMMARIZED:
            continue
        summary = write_summary(stay, Random(random.random()), brief=brief)
        yield "discharge", [rows.note(stay, "DS", sequence, summary.text)]
        if random.random() < AMENDED:
            yield "discharge", [rows.note(stay, "AD", sequence, ADDENDUM)]
        if labelled:
            note_id = rows.note_id(stay, "DS", sequence)
            yield "jargon_terms", (f"{note_id},{rank},{term}\n" for rank, term in summary.terms)
        # Only a patient whose latest values are in a note can be judged from notes and tables alike.
        if stay is stays[-1]:
            trials = catalog().trials.items()
            yield "judgements", (f"{stay.subject_id},{name},{judge(trial, stays)}\n" for name, trial in trials)
