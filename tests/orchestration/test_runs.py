import shutil
import subprocess

import dagster as dg
import pandas as pd
import pytest

from clin_assets.core.files import fingerprint
from clin_assets.orchestration.graph import Graph
from clin_assets.studies.catalog import open_study, open_workspace
from clin_assets.studies.data import Data
from clin_assets.studies.extraction.baselines import Tfidf
from clin_assets.tracking.registry import Registry


def table(workspace, name):
    return pd.read_parquet(workspace / "warehouse" / f"{name}.parquet")


def edit(file, old, new):
    assert old in file.read_text()
    file.write_text(file.read_text().replace(old, new))


def test_a_run_scores_each_method_and_crowns_the_best_on_validation(finished_workspace):
    board = table(finished_workspace, "leaderboard")
    assert board[["rank", "cell", "champion", "trivial"]].to_numpy().tolist() == [
        [1, "tfidf", True, False],
        [2, "most_frequent", False, True],
    ]
    assert (board["low"] <= board["test"]).all() and (board["test"] <= board["high"]).all()
    assert board["difference"][1] == pytest.approx(board["test"][1] - board["test"][0])
    assert (table(finished_workspace, "extraction_cohort").groupby("patient_id")["split"].nunique() == 1).all()
    assert "tfidf" in (finished_workspace / "reports" / "index.html").read_text()


def test_a_run_shows_in_dagster_with_its_checks(finished_workspace):
    with dg.DagsterInstance.from_config(str(finished_workspace / ".clin" / "dagster")) as instance:
        (run,) = instance.get_runs()
        checks = instance.all_logs(run.run_id, dg.DagsterEventType.ASSET_CHECK_EVALUATION)
        assert (run.job_name, run.is_success) == ("extraction", True)
        assert "no_patient_is_in_two_splits" in {event.dagster_event.event_specific_data.check_name for event in checks}
        assert instance.get_materialized_partitions(dg.AssetKey("extraction_metrics")) == {"most_frequent", "tfidf"}


def test_a_copied_workspace_runs_again_with_no_work_and_no_new_version(workspace, cli, monkeypatch):
    monkeypatch.setattr(Tfidf, "fit", None)
    monkeypatch.setattr(Tfidf, "predict", None)
    before = table(workspace, "leaderboard")
    output = cli("run", "-w", workspace)
    assert "Reading" not in output and "dbt" not in output
    assert table(workspace, "leaderboard").equals(before)
    assert len(Registry(open_workspace(workspace), "extraction").versions()) == 2


def test_new_notes_move_no_patient_and_a_removed_method_leaves_the_board(workspace, cli, own_tables):
    before = table(workspace, "extraction_cohort")
    own_tables(workspace, 100)
    edit(workspace / "clin.toml", '["tfidf"]', "[]")
    cli("run", "-w", workspace)
    assert len(table(workspace, "extraction_cohort").merge(before)) == len(before) == 80
    assert table(workspace, "leaderboard")[["cell", "champion"]].to_numpy().tolist() == [["most_frequent", True]]


@pytest.mark.parametrize(
    ("file", "old", "new", "problem"),
    [
        ("notes.csv", "Visit 79.", '"Visit",79', "notes.csv: row 81 has 4 cells"),
        ("labels.csv", "\n007,", "\n7,", "The labels name a note '7', but the notes have '007'"),
        ("labels.csv", "000,diagnosis,icd10cm", "000,diagnosis,", "of note '000' needs the system"),
    ],
)
def test_bad_input_names_its_cause_and_leaves_earlier_results(workspace, cli, file, old, new, problem):
    results = [workspace / "warehouse" / f"{name}.parquet" for name in ("extraction_labels", "leaderboard")]
    before = fingerprint(results)
    edit(workspace / file, old, new)
    output = cli("run", "-w", workspace, status=2)
    assert problem in output and "Traceback" not in output and "MARKERWORD" not in output
    assert fingerprint(results) == before


def test_a_patient_in_two_splits_blocks_the_run(workspace, cli):
    notes = pd.read_csv(workspace / "notes.csv", dtype=str)
    notes.assign(split=["test", *["train"] * 79]).to_csv(workspace / "notes.csv", index=False)
    assert "patient_id 'p0' is in the splits test and train" in cli("run", "-w", workspace, status=2)


def test_given_splits_are_kept_and_codes_are_normalized(workspace, cli):
    notes = pd.read_csv(workspace / "notes.csv", dtype=str)
    notes.assign(split=["test"] * 10 + ["train"] * 70).to_csv(workspace / "notes.csv", index=False)
    (workspace / "labels.csv").write_text(
        "note_id,kind,system,code\n000,diagnosis,ICD-10,E11.9\n000,diagnosis,icd10cm,e119\n"
        "000,Diagnosis,icd10cm,E119 \n"
        "001,diagnosis,icd9cm,01882\n001,diagnosis,icd9cm,1882\nother,diagnosis,icd10cm,I10\n"
    )
    assert "their note is not in the notes. (1 found)" in cli(
        "run", "extraction_labels", "extraction_cohort", "-w", workspace
    )
    assert table(workspace, "extraction_labels")["code"].tolist() == ["E119", "01882", "1882"]
    splits = table(workspace, "extraction_cohort")["split"]
    assert set(splits[:10]) == {"test"} and set(splits[10:]) == {"train", "validation"}


def test_an_unforeseen_failure_leaves_no_note_text_in_any_record(workspace, cli, own_tables, monkeypatch, capfd):
    monkeypatch.setattr(Tfidf, "fit", lambda self, train, validation: {}[train.items["text"][0]])
    own_tables(workspace, 82)
    with pytest.raises(RuntimeError, match="KeyError"):
        cli("run", "-w", workspace)
    assert "MARKERWORD" not in "".join(capfd.readouterr())
    records = [
        workspace / "mlruns" / "mlflow.db",
        *(workspace / ".clin" / "dagster").rglob("*"),
        *workspace.glob("reports/*"),
    ]
    assert not [file for file in records if file.is_file() and b"markerword" in file.read_bytes().lower()]


def test_two_runs_at_once_both_finish_with_the_warehouse_open(workspace, start, own_tables):
    own_tables(workspace, 90)
    with (workspace / "warehouse" / "leaderboard.parquet").open("rb") as notebook:
        runs = [start("clin_assets", "run", "-w", workspace, stdout=subprocess.PIPE) for _ in range(2)]
        assert [run.wait() for run in runs] == [0, 0]
        assert len(pd.read_parquet(notebook)) == 2
    assert len(table(workspace, "extraction_cohort")) == 90
    assert len(Registry(open_workspace(workspace), "extraction").versions()) <= 4


def test_the_champion_is_applied_to_every_note_and_once_pinned_is_not_trained_again(
    workspace, cli, own_tables, monkeypatch
):
    cli("run", "extraction_applied", "-w", workspace)
    assert table(workspace, "extraction_applied.status")["status"].tolist() == ["done"] * 80
    assert table(workspace, "extraction_applied")["note_id"].nunique() == 80
    Registry(open_workspace(workspace), "extraction").pin(2)
    own_tables(workspace, 81)
    monkeypatch.setattr(Tfidf, "fit", None)
    cli("run", "extraction_applied", "-w", workspace)
    assert table(workspace, "extraction_applied")["note_id"].nunique() == 81


def test_the_cohorts_rules_pass_their_dbt_unit_tests_and_each_note_keeps_its_icd_version(tmp_path, cli):
    cli("init", tmp_path, "--sample")
    cli("run", "extraction_labels", "extraction_attrition", "-w", tmp_path)
    attrition = table(tmp_path, "extraction_attrition")
    assert attrition["remaining"].iloc[0] - attrition["removed"].sum() == len(table(tmp_path, "extraction_cohort")) > 0
    notes = Data.join(open_study(open_workspace(tmp_path), "extraction").corpus()).items
    coded = notes.merge(table(tmp_path, "extraction_labels").query("kind == 'diagnosis'"))
    assert (coded["diagnosis_system"] == coded["system"]).all() and set(coded["system"]) == {"icd9cm", "icd10cm"}
    scratch = shutil.copytree(tmp_path / "warehouse", tmp_path / "scratch")
    done = Graph(open_workspace(tmp_path)).project.invoke(scratch, "build", "--select", "+extraction_labels")
    assert done.returncode == 0, done.stdout
    assert "4 unit tests" in done.stdout.partition("Finished running")[2]


def test_no_champion_is_chosen_on_validation_notes_without_labels(workspace, cli):
    labels = pd.read_csv(workspace / "labels.csv", dtype=str)
    held_out = table(workspace, "extraction_cohort").query("split == 'validation'")["note_id"]
    labels[~labels["note_id"].isin(held_out)].to_csv(workspace / "labels.csv", index=False)
    assert "No champion can be chosen" in cli("run", "-w", workspace, status=2)
