import pandas as pd
import pytest

from clin_assets.core.files import write_parquet
from clin_assets.core.workspace import Workspace
from clin_assets.studies.data import Data, Predictions
from clin_assets.studies.entries import current_entry
from clin_assets.studies.fitting import fit
from clin_assets.studies.grid import Grid
from clin_assets.studies.method import Method
from clin_assets.studies.predicting import predict
from clin_assets.studies.selection import select
from clin_assets.studies.study import OVERALL, Study, StudySettings

FOLDS = 3


class Reads(Method):
    """Its score on a note is written in the note, under its own name."""

    refits = False

    def predict(self, data):
        return Predictions.done(data, data.items[["note_id"]].assign(right=data.items[self.cell.key]))


class Toy(Study):
    name, Settings, key = "toy", StudySettings, ("note_id",)
    methods, trivial, headline = {"steady": Reads, "lucky": Reads}, "steady", "right"
    inputs = dbt_vars = read_predictions = None

    def load(self):
        notes = self.workspace.read("notes")
        return Data(self.key, notes, notes[["note_id"]])

    def score(self, data, predictions, bootstrap, context):
        rows = data.items.merge(predictions.rows)
        return {("right", OVERALL): bootstrap.mean(rows["right"], rows["patient_id"])}


def selected(folder, steady, lucky):
    """Each note is tested in its own fold, and validates the fold before it."""
    workspace = Workspace(folder, sections={"toy": {"methods": ["lucky"]}})
    notes = pd.DataFrame({"note_id": [*"abc"], "patient_id": [*"abc"], "steady": steady, "lucky": lucky})
    roles = ["test", "validation", "train"]
    splits = (notes.assign(fold=fold, split=[roles[(place - fold) % 3] for place in range(3)]) for fold in range(FOLDS))
    write_parquet(workspace.table("notes"), notes)
    write_parquet(workspace.table("toy_splits"), pd.concat(splits).assign(design="patient"))
    grid = Grid(Toy(workspace))
    assert grid.design().sizes() == {"train": 3, "validation": 3, "test": 3}
    for cell in grid.cells.values():
        fit(grid, cell)
        predict(grid, cell)
    return select(grid, [current_entry(grid, key) for key in grid.cells])


def test_the_best_test_score_does_not_choose_and_the_reported_score_is_of_each_folds_own_choice(tmp_path):
    selection = selected(tmp_path, steady=[0.5, 0.5, 0.5], lucky=[1.0, 0.4, 0.4])
    assert selection.winner.cell.key == "steady" and selection.folds_won == {"steady": 2, "lucky": 1}
    # The fold that validated on the lucky note chose that method, and was tested on another note.
    assert selection.nested[0] == pytest.approx((0.5 + 0.5 + 0.4) / 3)


def test_where_every_fold_agrees_the_champions_own_score_stands(tmp_path):
    selection = selected(tmp_path, steady=[0.5, 0.5, 0.5], lucky=[0.6, 0.7, 0.8])
    assert (selection.winner.cell.key, selection.folds_won, selection.nested) == ("lucky", {"lucky": 3}, None)
