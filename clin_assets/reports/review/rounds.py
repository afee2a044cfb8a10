"""A round of review: sending it out, and taking the answers back."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from clin_assets.core.files import write_parquet, write_text
from clin_assets.core.workspace import Workspace
from clin_assets.reports.pages import Row
from clin_assets.reports.review.labels import extraction_labels, jargon_terms
from clin_assets.reports.review.measures import TITLES, measure
from clin_assets.reports.review.page import page
from clin_assets.reports.review.records import KINDS, Answer, Store, Task
from clin_assets.sources.export import write_table

LABELS = {
    "extraction": ("labels", ("note_id", "kind", "system", "code", "name"), extraction_labels),
    "jargon": ("terms", ("note_id", "rank", "term"), jargon_terms),
}
"""For each study, the setting that names its labels, their columns, and how they are made."""


@dataclass(frozen=True)
class Outcome:
    tables: dict[str, pd.DataFrame]
    """By title."""
    labelled: dict[str, tuple[int, dict[str, Path]]]
    """For each study, how many notes have labels, and the keys of `clin.toml` that train it on them."""


def export_review(workspace: Workspace, tasks: list[Task], target: Path | None = None) -> Path:
    store = Store(workspace)
    review = store.add_review(tasks)
    target = target or store.folder / f"review-{review.id}.html"
    write_text(target, page(review, workspace))
    return target


def finished_notes(workspace: Workspace, study: str) -> dict[str, tuple[Task, list[Answer]]]:
    """By note id, the answers of those who finished it, in the last round in which anyone did."""
    store, notes = Store(workspace), {}
    for review in store.reviews():
        received = store.answers(review)
        for place, task in enumerate(review.tasks):
            answers = [answer for one in received if (answer := one.notes.get(place)) and answer.finished]
            if answers and task.study == study:
                notes[task.note_id] = task, answers
    return notes


def import_answers(workspace: Workspace, files: Sequence[Path]) -> Outcome:
    """Keep the files, then make every table again from all the answers so far."""
    store = Store(workspace)
    store.add_answers(list(files))
    rows: dict[str, list[Row]] = defaultdict(list)
    for review in store.reviews():
        for name, measured in measure(review, store.answers(review)).items():
            rows[name] += measured
    outcome = Outcome({}, {})
    for name, title in TITLES.items():
        table, file = pd.DataFrame(rows[name]), store.folder / f"{name.removeprefix('review_')}.csv"
        if table.empty:
            _remove(file, workspace.table(name))
        else:
            write_table(file, table)
            write_parquet(workspace.table(name), table)
            outcome.tables[title] = table
    for study in KINDS:
        setting, columns, settle = LABELS[study]
        paths = {key: store.folder / f"{study}_{key}.csv" for key in ("notes", setting)}
        finished = list(finished_notes(workspace, study).values())
        # A trial run on the sample must not end up among a site's own labels.
        finished = [(task, answers) for task, answers in finished if not task.synthetic] or finished
        if not finished:
            _remove(*paths.values())
            continue
        notes = [task.model_dump(include={"note_id", "patient_id", "text"}) for task, _ in finished]
        write_table(paths["notes"], pd.DataFrame(notes))
        write_table(paths[setting], pd.DataFrame([row for pair in finished for row in settle(*pair)], columns=columns))
        outcome.labelled[study] = len(notes), paths
    return outcome


def _remove(*stale: Path) -> None:
    for file in stale:
        file.unlink(missing_ok=True)
