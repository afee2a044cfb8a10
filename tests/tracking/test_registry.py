import json
import os
import shutil
import site
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path
from urllib.request import Request, urlopen

import mlflow
import pandas as pd

import clin_assets
from clin_assets.studies.catalog import open_workspace
from clin_assets.studies.fitted import METHOD_FORMAT
from clin_assets.tracking.registry import Registry
from clin_assets.tracking.served import Served
from clin_assets.tracking.store import tracking_uri

NEW = pd.DataFrame({"note_id": [1, 2], "text": ["Has gout and anemia. Takes aspirin.", " "]})


def registry(workspace):
    return Registry(open_workspace(workspace), "extraction")


def current_runs(workspace):
    client = registry(workspace).client
    runs = client.search_runs([client.get_experiment_by_name("extraction").experiment_id], "tags.current = 'true'")
    return pd.json_normalize([run.data.to_dictionary() for run in runs])


def champion(workspace):
    """Its cell, once MLflow is seen to agree with every row of the leaderboard."""
    board = pd.read_parquet(workspace / "warehouse" / "leaderboard.parquet")
    (row,) = board[board["champion"]].itertuples()
    assert row.version == registry(workspace).champion()[0].number
    runs = current_runs(workspace)
    assert sorted(runs["tags.mlflow.runName"]) == sorted(board["cell"])
    both = board.merge(runs, left_on="cell", right_on="tags.mlflow.runName")
    assert (
        both[["test", "low", "high"]].to_numpy().tolist()
        == both[["metrics.test_f1", "metrics.test_f1_low", "metrics.test_f1_high"]].to_numpy().tolist()
    )
    assert (both["tags.champion"] == "true").tolist() == both["champion"].tolist()
    return row.cell


def test_every_run_has_the_same_settings_scores_and_costs(finished_workspace):
    opened = registry(finished_workspace)
    runs = [opened.client.get_run(one.run_id).data for one in opened.versions()]
    assert runs[0].metrics.keys() == runs[1].metrics.keys() >= {"validation_f1", "test_f1_low", "cost", "seconds"}
    assert runs[0].params["data_fingerprint"] == runs[1].params["data_fingerprint"]
    assert [one.tags["restricted"] for one in opened.versions()] == ["false", "true"]


def test_the_champion_of_a_moved_workspace_loads_as_a_pyfunc_and_answers_as_the_job_does(workspace, monkeypatch):
    moved = Path(shutil.move(workspace, workspace.with_name("moved")))
    expected = clin_assets.extract(NEW, workspace=moved).rows
    assert str(moved) in registry(moved).client.get_model_version_download_uri("extraction", "2")
    monkeypatch.setenv("MLFLOW_TRACKING_URI", tracking_uri(open_workspace(moved)))
    answer = mlflow.pyfunc.load_model("models:/extraction@champion").predict(NEW)
    assert answer["name"].tolist()[:-1] == expected["name"].tolist() != []
    assert answer.iloc[-1][["note_id", "status"]].tolist() == ["2", "refused"]


def test_a_job_does_not_import_mlflow_until_the_alias_is_moved_there(finished_workspace, workspace):
    program = "import sys, clin_assets.jobs.api as api; print(api.choose(api.open_study(api._workspace('.'), "
    program += "'extraction')).cell.key, 'mlflow' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", program], cwd=finished_workspace) == b"tfidf False\n"
    assert "the champion, tfidf" in clin_assets.extract(NEW, workspace=workspace).method
    registry(workspace).client.set_registered_model_alias("extraction", "champion", "1")
    assert "most_frequent (version 1)" in clin_assets.extract(NEW, workspace=workspace).method


def test_a_served_version_gives_the_same_table_from_every_core(finished_workspace, monkeypatch):
    opened = registry(finished_workspace)
    served = Served("extraction", opened.method_folder(opened.versions()[0]))
    notes = pd.concat([NEW] * 4).assign(note_id=[*"hgfedcba"])
    alone = served.predict(notes)
    monkeypatch.setattr("clin_assets.tracking.served.BATCH", 2)
    monkeypatch.setattr("clin_assets.core.processes.LEAST_ITEMS", len(notes))
    monkeypatch.setattr(served.method, "parallel", True)
    monkeypatch.setattr(served, "run", None)
    assert served.predict(notes).equals(alone) and set(alone["status"]) == {"done", "refused"}


def test_a_version_loads_from_its_own_copy_of_the_code_where_clin_assets_is_not_installed(finished_workspace, tmp_path):
    opened = registry(finished_workspace)
    model = opened.method_folder(opened.champion()[0]).parent.parent
    assert "clin-assets" not in (model / "requirements.txt").read_text() + (model / "conda.yaml").read_text()
    assert {"format": METHOD_FORMAT, "release": version("clin-assets")}.items() <= json.loads(
        (model / "artifacts" / "method" / "method.json").read_text()
    ).items()
    # With -S, Python reads no .pth file, and so does not find the checkout.
    program = (
        f"import sys; sys.path += {site.getsitepackages()}; import mlflow, pandas; "
        f"model = mlflow.pyfunc.load_model({str(model)!r}); print(sys.modules['clin_assets'].__file__); "
        f"print(list(model.predict(pandas.DataFrame({NEW.to_dict('list')}))['name']))"
    )
    source, names = subprocess.check_output(
        [sys.executable, "-ISB", "-c", program], cwd=tmp_path, text=True
    ).splitlines()
    assert source.startswith(str(model)) and "aspirin" in names


def test_the_champion_answers_through_mlflow_models_serve(finished_workspace, listen, tmp_path):
    environment = {
        "MLFLOW_TRACKING_URI": tracking_uri(open_workspace(finished_workspace)),
        "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}",
    }
    command = ["mlflow", "models", "serve", "-m", "models:/extraction@champion", "--env-manager", "local"]
    port = listen(*command, env=os.environ | environment, cwd=tmp_path)
    body = json.dumps({"dataframe_records": NEW.to_dict("records")}).encode()
    with urlopen(Request(f"http://127.0.0.1:{port}/invocations", body, {"Content-Type": "application/json"})) as reply:
        assert "aspirin" in {row["name"] for row in json.load(reply)["predictions"]}


def test_a_pin_holds_through_new_data_until_it_is_lifted(workspace, cli, own_tables):
    assert "has no version 9. Its versions: 1 (most_frequent), 2" in cli(
        "promote", "extraction", 9, "-w", workspace, status=2
    )
    cli("promote", "extraction", 1, "-w", workspace)
    assert champion(workspace) == "most_frequent"
    own_tables(workspace, 100)
    cli("run", "-w", workspace)
    assert champion(workspace) == "most_frequent@v1"
    cli("promote", "extraction", "--lift", "-w", workspace)
    assert champion(workspace) == "tfidf"


def test_the_champion_stays_when_its_successor_is_worse_on_todays_validation_notes(workspace, cli):
    cohort = pd.read_parquet(workspace / "warehouse" / "extraction_cohort.parquet")
    labels = pd.read_csv(workspace / "labels.csv", dtype=str)
    spoiled = labels["note_id"].isin(cohort.query("split == 'train'")["note_id"]) & (labels["kind"] == "medication")
    labels.loc[spoiled, "name"] = "warfarin"
    labels.loc[
        labels["note_id"].isin(cohort.query("split == 'test'")["note_id"].head(4)) & labels["name"].notna(), "name"
    ] = "heparin"
    labels.to_csv(workspace / "labels.csv", index=False)
    shutil.rmtree(workspace / ".clin" / "cache" / "grid")
    cli("run", "-w", workspace)
    assert champion(workspace) == "tfidf@v2"


def test_another_tools_output_is_scored_but_never_crowned(workspace, cli):
    assert "external.labels" in cli("score", "extraction", workspace / "labels.csv", "-w", workspace)
    board = pd.read_parquet(workspace / "warehouse" / "leaderboard.parquet").set_index("cell")
    assert board.loc["external.labels", "test"] == 1
    assert champion(workspace) == "tfidf"


def test_a_team_can_use_its_own_server(workspace, cli, listen, tmp_path):
    store = ["--backend-store-uri", f"sqlite:///{tmp_path}/team.db", "--artifacts-destination", tmp_path / "team"]
    environment = os.environ | {"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"}
    port = listen("mlflow", "server", *store, "--workers", 1, env=environment, cwd=tmp_path, stderr=subprocess.DEVNULL)
    shutil.rmtree(workspace / "mlruns")
    with (workspace / "clin.toml").open("a") as settings:
        settings.write(f'[tracking]\nuri = "http://127.0.0.1:{port}"\n')
    cli("run", "-w", workspace)
    assert "the champion, tfidf" in clin_assets.extract(NEW, workspace=workspace).method
    assert list((tmp_path / "team").rglob("MLmodel")) and not (workspace / "mlruns").exists()
