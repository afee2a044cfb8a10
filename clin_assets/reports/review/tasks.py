"""Drawing the notes of a review, and having methods read them."""

import heapq
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd

from clin_assets.clinical.codes import SYSTEMS
from clin_assets.core.errors import UserError, nearest
from clin_assets.core.files import fingerprint
from clin_assets.core.schemas import NOTES
from clin_assets.reports.pages import Row, by_note, records
from clin_assets.reports.review.records import KINDS, ShownFinding, Task
from clin_assets.sources.mimic import mimic_input
from clin_assets.sources.tables import Columns
from clin_assets.studies.catalog import open_study, workspace_context
from clin_assets.studies.context import Context
from clin_assets.studies.data import Data, OutputOptions, Predictions, among
from clin_assets.studies.extraction.judge import row_verdicts
from clin_assets.studies.fitted import apply
from clin_assets.studies.grid import Grid
from clin_assets.studies.jargon.terms import rank_order
from clin_assets.studies.method import MAIN_DESIGN, Cell, Method
from clin_assets.studies.notes import note_batches
from clin_assets.studies.study import Study

Load = Callable[[Study[Any], str | None, Context], tuple[str, Method]]
"""A method by name, or the default one, with its description."""


@dataclass(frozen=True)
class Draw:
    """One study's share of a review: its test notes if it has been run, and otherwise any of its notes."""

    study: Study[Any]
    load: Load
    notes: Path | None = None
    """Other notes, in place of the study's."""
    columns: Columns = None

    def tasks(self, count: int, seed: int, methods: Sequence[str], skip: Collection[str] = ()) -> list[Task]:
        """A larger `count` draws the same notes and more. Several methods take the notes in turn."""
        candidates = (
            note
            for batch in self._notes()
            for note in records(batch.items.drop(columns="fold", errors="ignore"))
            if note["text"].strip() and note["note_id"] not in skip
        )
        drawn = heapq.nsmallest(count, candidates, key=lambda note: fingerprint(seed, note["note_id"]))
        if not drawn:
            raise UserError(f"{self.study.name} has no note left to review.")
        names: Sequence[str | None] = list(dict.fromkeys(methods))[: len(drawn)] or [None]
        tasks = [task for turn, name in enumerate(names) for task in self._read(drawn[turn :: len(names)], name)]
        # A second shuffle hides the turns, from which a reviewer could tell the methods apart.
        return sorted(tasks, key=lambda task: fingerprint(task.note_id, seed, "order"))

    @cached_property
    def _ranked(self) -> list[Cell]:
        """The cells that have been run, the champion's first; none when other notes are reviewed."""
        workspace = self.study.workspace
        if self.notes or not workspace.table("leaderboard").exists():
            return []
        board = workspace.read("leaderboard").sort_values(["champion", "rank"], ascending=[False, True])
        keys = board.loc[(board["study"] == self.study.name) & (board["design"] == MAIN_DESIGN), "cell"]
        return [self._grid.cells[key] for key in keys if key in self._grid.cells]

    @cached_property
    def _grid(self) -> Grid:
        return Grid(self.study)

    @cached_property
    def _own_notes(self) -> Any:
        """The settings that name the user's notes, if any do. A study that is not set up borrows another's."""
        workspace = self.study.workspace
        if self.study.name in workspace.sections:
            studies = [self.study]
        else:
            studies = [open_study(workspace, name) for name in KINDS if name in workspace.sections]
        return next((study.settings for study in studies if study.settings.notes), None)

    def _notes(self) -> Iterable[Data]:
        if self.notes:
            return note_batches(self.notes, self.columns)
        if self._ranked:
            return [self._grid.design().scored("test")]
        if settings := self._own_notes:
            return note_batches(settings.notes, settings.columns.get("notes"))
        return note_batches(mimic_input(self.study.workspace, "discharge").paths[0], {"patient_id": "subject_id"})

    def _predict(self, data: Data, name: str | None, context: Context) -> tuple[str, Predictions]:
        if not self._ranked:
            description, method = self.load(self.study, name, context)
            return description, apply(method, data)
        # A registered version may have been fitted on every fold, so test notes take only stored predictions.
        key = next((cell.key for cell in self._ranked if name in (None, cell.key, cell.method)), None)
        if not key:
            raise UserError(f"{name} is not on the leaderboard. {nearest(str(name), [c.key for c in self._ranked])}")
        stored = self._grid.predictions(key, "test")
        return key, stored.map(lambda table: among(table, data.items, data.key).drop(columns="fold"))

    def _read(self, notes: list[Row], name: str | None) -> list[Task]:
        context = workspace_context(self.study.workspace)
        context = replace(context, restricted=context.restricted or bool(self.notes))
        data = Data(NOTES.key, pd.DataFrame(notes))
        method, predictions = self._predict(data, name, context)
        rows = self.study.finish(data, predictions, context, OutputOptions()).rows
        if self._ranked and (judge := getattr(self.study.settings, "judge", None)):
            rows = rows.assign(judge=row_verdicts(self._grid.data.only(data.items), rows, context, judge))
        found, usual = by_note(rows), _usual_systems(rows)
        as_findings = _terms if self.study.name == "jargon" else _findings
        return [
            Task(
                study=self.study.name,
                note_id=note["note_id"],
                patient_id=note["patient_id"],
                text=note["text"],
                method=method,
                synthetic=self.study.workspace.settings.data.synthetic and not (self.notes or self._own_notes),
                systems={kind: note.get(f"{kind}_system", system) for kind, system in usual.items()},
                findings=as_findings(found[note["note_id"]]),
            )
            for note in notes
        ]


def _usual_systems(rows: pd.DataFrame) -> dict[str, str]:
    """For each coded kind, the system that the method gave most codes in, or else the current one."""
    counts = Counter(rows.get("system", pd.Series()).dropna())
    return {kind: max(systems, key=counts.__getitem__) for kind, systems in SYSTEMS.items()}


def _findings(rows: list[Row]) -> list[ShownFinding]:
    """In the note's order, since the method's own order would show its confidence."""
    findings = [ShownFinding(**row | {"name": row["name"] or row["mention"] or row["code"]}) for row in rows]
    kinds = KINDS["extraction"]
    return sorted(findings, key=lambda one: (kinds.index(one.kind), one.start is None, one.start, one.name))


def _terms(rows: list[Row]) -> list[ShownFinding]:
    return [
        ShownFinding(
            kind="term", name=row["term"], start=row["start"], end=row["end"], tied=rank_order(row["rank"])[1] > 0
        )
        for row in sorted(rows, key=lambda row: rank_order(row["rank"]))
    ]
