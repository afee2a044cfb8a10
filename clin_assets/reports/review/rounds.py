"""A round of review: sending it out, and taking the answers back."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from clin_assets.core.errors import UserError
from clin_assets.core.files import write_parquet, write_text
from clin_assets.core.workspace import Workspace
from clin_assets.reports.pages import Row
from clin_assets.reports.review.ballots import count_ballots
from clin_assets.reports.review.codebook import Codebook
from clin_assets.reports.review.labels import Ballots, disputes, extraction_labels, jargon_terms, settling_task
from clin_assets.reports.review.measures import TITLES, measure
from clin_assets.reports.review.page import page
from clin_assets.reports.review.records import KINDS, FinishedNote, ReviewStore, Task
from clin_assets.sources.export import write_table

LABELS = {
    "extraction": ("labels", ("note_id", "kind", "system", "code", "name"), extraction_labels),
    "jargon": ("terms", ("note_id", "rank", "term"), jargon_terms),
}
"""For each study, the setting that names its labels, their columns, and how they are made."""

Counted = list[tuple[FinishedNote, Ballots]]


@dataclass(frozen=True)
class Imported:
    tables: dict[str, pd.DataFrame]
    """By title."""
    labelled: dict[str, tuple[int, dict[str, Path]]]
    """For each study, how many notes have labels, and the keys of `clin.toml` that train it on them."""
    disputes: int
    bad_codes: int
    disputes_file: Path


def export_review(workspace: Workspace, tasks: list[Task], target: Path | None = None) -> Path:
    store = ReviewStore(workspace)
    review = store.add_review(tasks)
    target = target or store.folder / f"review-{review.id}.html"
    write_text(target, page(review, Codebook(workspace)))
    return target


def disputed_tasks(workspace: Workspace, studies: Sequence[str], count: int) -> list[Task]:
    """The first `count` notes of each study that have something to settle."""
    store, codebook, tasks = ReviewStore(workspace), Codebook(workspace), []
    for study in studies:
        counted = _counted(store, study, codebook)
        tasks += [settling_task(note, ballots) for note, ballots in counted if any(disputes(note, ballots))][:count]
    if not tasks:
        raise UserError("The imported answers leave nothing to settle.")
    return tasks


def import_answers(workspace: Workspace, files: Sequence[Path]) -> Imported:
    """Keep the files, then make every table again from all the answers so far."""
    store, codebook = ReviewStore(workspace), Codebook(workspace)
    store.add_answers(list(files))
    tables = _write_measures(workspace, store, codebook)
    labelled, unsettled = {}, []
    for study in KINDS:
        counted = _counted(store, study, codebook)
        paths = _write_labels(store, study, counted)
        if counted:
            labelled[study] = len(counted), paths
        unsettled += [row for note, ballots in counted for row in disputes(note, ballots)]
    disputes_file = store.folder / "disagreements.csv"
    if unsettled:
        write_table(disputes_file, pd.DataFrame(unsettled))
    else:
        _remove(disputes_file)
    return Imported(tables, labelled, len(unsettled), sum(bool(row["bad_code"]) for row in unsettled), disputes_file)


def _counted(store: ReviewStore, study: str, codebook: Codebook) -> Counted:
    return [(note, count_ballots(note, codebook)) for note in store.finished_notes(study).values()]


def _write_measures(workspace: Workspace, store: ReviewStore, codebook: Codebook) -> dict[str, pd.DataFrame]:
    rows: dict[str, list[Row]] = defaultdict(list)
    for review in store.reviews():
        # A round that settles disagreements says nothing about a method.
        if not any(task.settles for task in review.tasks):
            for name, measured in measure(review, store.answers(review), codebook).items():
                rows[name] += measured
    tables = {}
    for name, title in TITLES.items():
        table, file = pd.DataFrame(rows[name]), store.folder / f"{name.removeprefix('review_')}.csv"
        if table.empty:
            _remove(file, workspace.table(name))
        else:
            write_table(file, table)
            write_parquet(workspace.table(name), table)
            tables[title] = table
    return tables


def _write_labels(store: ReviewStore, study: str, counted: Counted) -> dict[str, Path]:
    setting, columns, settle = LABELS[study]
    paths = {key: store.folder / f"{study}_{key}.csv" for key in ("notes", setting)}
    if counted:
        notes = [note.task.model_dump(include={"note_id", "patient_id", "text"}) for note, _ in counted]
        labels = [row for note, ballots in counted for row in settle(note, ballots)]
        write_table(paths["notes"], pd.DataFrame(notes))
        write_table(paths[setting], pd.DataFrame(labels, columns=columns))
    else:
        _remove(*paths.values())
    return paths


def _remove(*stale: Path) -> None:
    for file in stale:
        file.unlink(missing_ok=True)
