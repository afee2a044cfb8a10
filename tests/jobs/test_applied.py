from random import Random

import pandas as pd
import pytest

from clin_assets.core.workspace import Workspace
from clin_assets.jobs.applied import apply_to_corpus
from clin_assets.jobs.bulk import Job
from clin_assets.jobs.champion import Choice
from clin_assets.studies.data import Data, Predictions
from clin_assets.studies.method import Cell, Method
from clin_assets.studies.study import Study, StudySettings

KEY = ("patient_id", "trial_id")


class Joins(Method):
    """Gives a row for each of the patient's notes, with the trial's words. Fails on the patients in `failing`."""

    asked, failing = [], set()

    def predict(self, data):
        self.asked += data.items.itertuples(index=False, name=None)
        rows = data.items.merge(data.tables["patients"]).merge(data.tables["trials"])
        status = data.items["patient_id"].map(lambda name: "failed" if name in self.failing else "done")
        return Predictions(rows, data.items.assign(status=status, reason=""))


class Toy(Study):
    name, Settings, key, methods = "toy", StudySettings, KEY, {"joins": Joins}
    inputs = dbt_vars = read_predictions = score = load = None

    def corpus(self):
        patients = pd.DataFrame(self.patients.items(), columns=["patient_id", "note"]).explode("note").astype("str")
        trials = pd.DataFrame(self.trials.items(), columns=["trial_id", "words"])
        pairs = patients[["patient_id"]].drop_duplicates().merge(trials[["trial_id"]], how="cross")
        return Data(KEY, pairs, tables={"patients": patients, "trials": trials}).batches(3)


def applied(folder, patients, trials):
    """The output, and the pairs that reached the method."""
    study = Toy(Workspace(folder))
    study.patients, study.trials = dict(sorted(patients.items())), trials
    Joins.asked.clear()
    found = apply_to_corpus(Job(study, Choice("joins", Cell("joins", "joins")), restricted_input=False))
    rows, status = (pd.concat(found.tables(name), ignore_index=True) for name in ("rows", "status"))
    saved = Predictions.join(map(Predictions.read, folder.glob(".clin/cache/applied/toy/*/*")))
    assert (len(saved.rows), len(saved.status)) == (len(rows), len(status)), "nothing else is kept"
    return Predictions(rows, status), sorted(Joins.asked)


@pytest.mark.parametrize("seed", range(2))
def test_only_what_changed_is_done_again_and_the_output_is_that_of_a_first_run(tmp_path, monkeypatch, seed):
    monkeypatch.setattr("clin_assets.jobs.applied.BATCH", 4)
    monkeypatch.setattr("clin_assets.jobs.applied.ITEMS_AT_ONCE", 5)
    random, trials = Random(seed), {"s": "one", "t": "two"}
    patients = {name: ["a", "b"] for name in "bdfhjlnp"}
    applied(tmp_path, patients, trials)
    gone, edited, reordered = random.sample(sorted(patients), 3)
    new = random.choice("acegi")
    del patients[gone]
    patients |= {edited: ["a", "c"], reordered: ["b", "a"], new: ["a"]}
    again, asked = applied(tmp_path, patients, trials)
    assert asked == sorted((name, trial) for name in (edited, reordered, new) for trial in trials)
    first, _ = applied(tmp_path / "first", patients, trials)
    assert again.rows.equals(first.rows) and again.status.equals(first.status)
    assert applied(tmp_path, patients, trials | {"t": "three"})[1] == [(name, "t") for name in sorted(patients)]


def test_a_failed_item_is_tried_again_and_its_neighbours_are_not(tmp_path, monkeypatch):
    patients, trials = {"a": ["x"], "b": ["y"]}, {"t": "one"}
    with monkeypatch.context() as patch:
        patch.setattr(Joins, "failing", {"a"})
        applied(tmp_path, patients, trials)
    again, asked = applied(tmp_path, patients, trials)
    assert asked == [("a", "t")] and again.rows["note"].tolist() == ["x", "y"]
    assert applied(tmp_path, patients, trials)[1] == []
