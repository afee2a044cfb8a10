import pandas as pd
import pytest

from clin_assets.core.errors import UserError
from clin_assets.studies.catalog import open_study, open_workspace

SETTINGS = """
[models.tiny]
name = '{model}'

[matching]
patients = "patients.csv"
records = "records.csv"
trials = "trials.jsonl"
judgements = "judgements.csv"
methods = ["screener"]
folds = 1
target_trials = 1
experiments = [6]
unseen_trials = true
full_pool = true
"""


@pytest.fixture(scope="module")
def finished(tmp_path_factory, cohort, model, cli):
    """A workspace after its run, and what the run printed."""
    folder = tmp_path_factory.mktemp("matching")
    patients, trials, judgements = cohort
    patients.to_csv(folder / "patients.csv", index=False)
    (folder / "records.csv").write_text(
        "patient_id,kind,name,value,unit,date\np00,lab,Creatinine,1.4,mg/dL,2024-01-05\n"
    )
    (folder / "trials.jsonl").write_text(trials.to_json(orient="records", lines=True) + '{"trial_id": "cut')
    strays = pd.DataFrame(
        {"patient_id": ["nobody", "p00", "p01"], "trial_id": ["gout", "cut", "cut"], "label": "eligible"}
    )
    unjudged = (judgements["trial_id"] == "gout") & (judgements["label"] == "irrelevant") & (judgements.index < 80)
    pd.concat([judgements[~unjudged], strays]).to_csv(folder / "judgements.csv", index=False)
    (folder / "clin.toml").write_text(SETTINGS.format(model=model))
    return open_workspace(folder), cli("run", "-w", folder)


def study_with(tmp_path, settings):
    (tmp_path / "clin.toml").write_text(
        f"[data]\nsample = 50\n[models.a]\nname = 'a'\n[models.b]\nname = 'b'\n{settings}"
    )
    return open_study(open_workspace(tmp_path), "matching")


def test_what_is_left_out_is_counted_and_said(finished):
    workspace, output = finished
    assert workspace.read("matching_attrition")["removed"].tolist() == [0, 1, 2]
    assert "trials.jsonl, line 5" in output
    assert "their trial is not among the readable trials. (2 found)" in output


def test_structured_rows_are_written_as_text(finished):
    rows = finished[0].read("matching_patients").query("modality == 'structured'")
    assert rows[["text", "date"]].to_numpy().tolist() == [["Lab: Creatinine 1.4 mg/dL.", "2024-01-05"]]


def test_held_out_trials_and_their_patients_are_in_no_training_pair(finished):
    splits = finished[0].read("matching_splits").query("design in ('trial', 'withheld_100')")
    assert set(splits["design"]) == {"trial", "withheld_100"}
    for _, fold in splits.groupby(["design", "fold"]):
        tested, rest = fold[fold["split"] == "test"], fold[fold["split"] != "test"]
        assert not rest["trial_id"].isin(tested["trial_id"]).any()
        assert not rest["patient_id"].isin(tested["patient_id"]).any()


def test_withholding_changes_the_training_pairs_and_never_the_test(finished):
    splits = finished[0].read("matching_splits")
    pairs = splits[splits["design"].str.startswith("withheld") & (splits["trial_id"] == splits["fold"])]
    counts = pd.crosstab(pairs["design"].str.removeprefix("withheld_").astype(int), pairs["split"])
    assert counts["test"].nunique() == 1
    assert counts["train"].is_monotonic_decreasing
    assert counts["train"][20] > counts["train"][100] == 0
    assert set(finished[0].read("matching_experiment_6")["percent withheld"]) == set(counts.index)


def test_judged_and_full_pool_scores_are_both_labelled(finished):
    assert {"ndcg_10_judged", "ndcg_10_full_pool"} <= set(finished[0].read("matching_scores")["metric"])


def test_table_1_counts_who_has_the_information_and_who_qualifies(finished):
    table = finished[0].read("matching_availability").set_index("criteria")
    assert table.loc["exclusion: life habit", ["has the information", "qualifies, of those"]].tolist() == [1, 0.2]


def test_match_scores_exactly_the_listed_pairs_and_explains_any_method(finished, cli, tmp_path):
    root = finished[0].root
    (tmp_path / "pairs.csv").write_text("patient_id,trial_id\np01,psoriasis\np01,gout\n")
    arguments = root / "patients.csv", root / "trials.jsonl", "--pairs", tmp_path / "pairs.csv", "-w", root
    cli("match", *arguments, "--method", "bm25", "-o", tmp_path / "out.csv", status=3)
    assert pd.read_csv(tmp_path / "out.csv")["trial_id"].tolist() == ["psoriasis", "gout"]
    assert pd.read_csv(tmp_path / "out.criteria.csv")["verdict"].value_counts()["not_met"] == 2
    assert pd.read_csv(tmp_path / "out.status.csv")["status"].tolist() == ["done", "done", "failed"]


def test_the_six_experiments_share_their_cells(tmp_path):
    study = study_with(tmp_path, "[matching]\nexperiments = [1, 2, 3, 4, 5, 6]\n[matching.options.rag]\nchunks = 2")
    cells = {cell.key: cell for cell in study.cells}
    exhibits = {exhibit.name: exhibit.cells for exhibit in study.exhibits()}
    assert [len(exhibits[f"experiment_{number}"]) for number in range(1, 7)] == [24, 6, 9, 4, 6, 10]
    assert all(key in cells for keys in exhibits.values() for key in keys)
    assert cells["rag_lora.a"].options == cells["zero_shot.a"].options == {"chunks": 2}
    assert cells["rag_lora.a"].baseline == "rag.a"


def test_trials_without_judgements_are_refused_with_advice(tmp_path):
    with pytest.raises(UserError, match="clin-assets match"):
        study_with(tmp_path, "[matching]\ntrials = 'clin.toml'")
