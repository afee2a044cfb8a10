import shutil

import pandas as pd
import pytest

from clin_assets.core.errors import UserError
from clin_assets.core.files import write_parquet
from clin_assets.core.section import Section
from clin_assets.core.workspace import Workspace
from clin_assets.studies.context import Context
from clin_assets.studies.data import Data, Predictions
from clin_assets.studies.fitted import load_method, save_method
from clin_assets.studies.fitting import fit
from clin_assets.studies.grid import Grid
from clin_assets.studies.method import Cell, Method
from clin_assets.studies.predicting import predict
from clin_assets.studies.study import Study, StudySettings

NOTES = pd.DataFrame(
    {"note_id": [*"abcd"], "patient_id": [*"abcd"], "split": ["train", "validation", "train", "test"]},
)


class Remembers(Method):
    """Answers with the notes that it learned from."""

    fits = []

    class Options(Section):
        mark: str = ""

    def fit(self, train, validation):
        self.seen = self.options.mark + "".join(train.items["note_id"])
        self.fits.append((self.cell.key, self.seen))

    def predict(self, data):
        return Predictions.done(data, data.items[["note_id"]].assign(seen=self.seen))

    def save(self, folder):
        (folder / "seen").write_text(self.seen)

    def load(self, folder):
        self.seen = (folder / "seen").read_text()


class FitsOnce(Remembers):
    refits = False


class Both(Method):
    Parts = {"twice": Remembers, "once": FitsOnce}

    def fit(self, train, validation):
        for name in self.Parts:
            self.fit_part(name, train, validation)

    def refit(self, train, held_out):
        self.fit(train.without(held_out), held_out)
        self.fit_part("twice", train)

    def predict(self, data):
        seen = "+".join(part.seen for part in self.parts.values())
        return Predictions.done(data, data.items[["note_id"]].assign(seen=seen))


class Toy(Study):
    name, Settings, key = "toy", StudySettings, ("note_id",)
    methods, trivial = {"twice": Remembers, "once": FitsOnce, "both": Both}, "once"
    inputs = dbt_vars = read_predictions = score = None

    def load(self):
        return Data(self.key, NOTES, NOTES[["note_id"]])


def toy_grid(folder, **options):
    workspace = Workspace(folder, sections={"toy": {"methods": ["twice", "both"], "options": options}})
    write_parquet(workspace.table("toy_splits"), NOTES.assign(design="patient", fold=0))
    Remembers.fits.clear()
    return Grid(Toy(workspace))


def fitted(grid, key):
    fit(grid, grid.cells[key])
    return grid.models(grid.cells[key])


def answer(method):
    return method.predict(Data(("note_id",), NOTES)).rows["seen"][0]


@pytest.mark.parametrize("order", [("both", "twice", "once"), ("once", "twice", "both")])
def test_a_part_is_fitted_once_whichever_cell_comes_first_and_is_saved_inside_the_whole(tmp_path, order):
    grid = toy_grid(tmp_path / "workspace")
    folders = {key: fitted(grid, key) for key in order}
    assert sorted(Remembers.fits) == [("once", "ac"), ("twice", "abc"), ("twice", "ac")]
    copies = [shutil.copytree(one / "method", tmp_path / one.name) for one in folders["both"]]
    shutil.rmtree(tmp_path / "workspace")
    assert [answer(load_method(copy, Toy.methods, Context())) for copy in copies] == ["ac+ac", "abc+ac"]


def test_an_option_of_a_part_refits_that_part_and_the_whole(tmp_path):
    grid = toy_grid(tmp_path)
    fitted(grid, "both")
    grid = toy_grid(tmp_path, once={"mark": "!"})
    last = fitted(grid, "both")[-1]
    assert answer(load_method(last / "method", Toy.methods, Context())) == "abc+!ac"
    assert Remembers.fits == [("once", "!ac")]


def test_parts_are_fitted_and_saved_with_no_run(tmp_path):
    method, data = Both(Cell("both", "both"), Context()), Data(("note_id",), NOTES)
    method.fit(data, data.emptied())
    save_method(method, tmp_path)
    assert answer(load_method(tmp_path, Toy.methods, Context())) == "abcd+abcd"


def test_a_stage_whose_parent_has_not_run_names_it_and_fits_nothing(tmp_path):
    grid = toy_grid(tmp_path)
    with pytest.raises(UserError, match="Materialize toy_models first"):
        predict(grid, grid.cells["once"])
    assert not Remembers.fits
