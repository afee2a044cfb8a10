import json
import signal
import subprocess
from urllib.error import HTTPError
from urllib.parse import urlsplit
from urllib.request import Request, urlopen

import dagster as dg
import pandas as pd
import pytest

from clin_assets.orchestration.graph import Graph
from clin_assets.orchestration.home import INTERRUPTED
from clin_assets.studies.catalog import open_workspace
from clin_assets.studies.extraction.baselines import Tfidf


def automate(workspace, lines):
    with (workspace / "clin.toml").open("a") as settings:
        settings.write(f"[automation]\n{lines}\n")


def look(workspace):
    (sensor,) = Graph(open_workspace(workspace)).definitions().sensors
    return next(sensor(dg.build_sensor_context()))


def test_the_schedule_asks_for_a_run_only_once_a_changed_file_is_whole(workspace, own_tables):
    automate(workspace, 'schedule = "0 2 * * *"\nsettle_seconds = 0')
    definitions = Graph(open_workspace(workspace)).definitions()
    (schedule,) = definitions.schedules

    def verdict():
        return schedule.evaluate_tick(dg.build_schedule_context(repository_def=definitions.get_repository_def()))

    assert verdict().skip_message == "Nothing has changed."
    own_tables(workspace, 90)
    whole = (workspace / "notes.csv").read_bytes()
    (workspace / "notes.csv").write_bytes(whole[: whole.rindex(b",")])
    with pytest.raises(dg.Failure, match="row 91"):
        look(workspace)
    (workspace / "notes.csv").write_bytes(whole)
    assert len(verdict().run_requests) == 1


def test_a_file_that_was_written_a_moment_ago_starts_nothing(workspace, own_tables):
    own_tables(workspace, 90)
    assert "may still be being copied" in look(workspace).skip_message


def test_settings_start_nothing_even_when_they_name_other_files(workspace):
    automate(workspace, "settle_seconds = 0")
    settings = workspace / "clin.toml"
    settings.write_text(settings.read_text().replace('["tfidf"]', '["tfidf", "linker"]\nevaluate = 5'))
    assert look(workspace).skip_message == "Nothing has changed."
    pd.read_csv(workspace / "labels.csv", dtype=str).head(99).to_csv(workspace / "fewer.csv", index=False)
    settings.write_text(settings.read_text().replace("labels.csv", "fewer.csv"))
    assert "yours to start" in look(workspace).skip_message


def test_labels_that_are_saved_during_a_run_get_a_run_of_their_own(workspace, cli, own_tables, monkeypatch):
    automate(workspace, "settle_seconds = 0")
    before, fit = (workspace / "labels.csv").read_bytes(), Tfidf.fit
    own_tables(workspace, 90)
    (workspace / "labels.csv").write_bytes(before)
    monkeypatch.setattr(Tfidf, "fit", lambda *arguments: (own_tables(workspace, 90), fit(*arguments)))
    cli("run", "extraction_registry", "-w", workspace)
    assert isinstance(look(workspace), dg.RunRequest)


def status(address, **options):
    try:
        with urlopen(Request(address, **options)) as reply:
            return reply.status
    except HTTPError as refusal:
        return refusal.code


def test_the_ui_lets_in_its_user_alone_runs_on_new_data_and_takes_its_run_with_it(
    workspace, own_tables, start, wait_for
):
    automate(workspace, "settle_seconds = 1")
    ui = start("clin_assets", "ui", "-w", workspace, "--dagster-port", 0, "--mlflow-port", 0, stdout=subprocess.PIPE)
    addresses = dict(ui.stdout.readline().strip().split(": ") for _ in range(3))
    assert list(addresses) == ["Dagster", "MLflow", "MLflow, extraction"]
    query = {"data": json.dumps({"query": "{version}"}).encode()}
    for name, path, call in ("Dagster", "graphql", query), ("MLflow", "api/2.0/mlflow/registered-models/search", {}):
        with urlopen(addresses[name]) as page:
            assert name.lower() in page.read().decode().lower()
            cookie = {"Cookie": page.headers["set-cookie"].partition(";")[0], "Content-Type": "application/json"}
        server = f"http://127.0.0.1:{urlsplit(addresses[name]).port}"
        assert status(f"{server}/{path}", headers=cookie | {"Origin": server}, **call) == 200
        assert status(f"{server}/{path}", headers=cookie | {"Origin": "http://127.0.0.1:1"}, **call) == 403
        assert [status(f"{server}/{path}{token}", **call) for token in ("", "?token=", "?token=%C3%A9")] == [403] * 3
    assert status(f"{server}/ajax-api/3.0/mlflow/assistant/config", headers=cookie) == 403

    with dg.DagsterInstance.from_config(str(workspace / ".clin" / "dagster")) as instance:

        def quiet_ticks():
            states = instance.all_instigator_state()
            ticks = [
                tick for state in states for tick in instance.get_ticks(state.instigator_origin_id, state.selector_id)
            ]
            return [tick for tick in ticks if tick.skip_reason == "Nothing has changed."]

        (workspace / "notes.csv").touch()
        wait_for(lambda: any(tick.timestamp > (workspace / "notes.csv").stat().st_mtime for tick in quiet_ticks()))
        assert len(instance.get_runs()) == 1

        own_tables(workspace, 90)
        wait_for(lambda: len(runs := instance.get_runs()) == 2 and runs[0].is_finished, 400)
        assert instance.get_runs()[0].is_success
        assert len(pd.read_parquet(workspace / "warehouse" / "extraction_cohort.parquet")) == 90

        own_tables(workspace, 100)
        opened = open_workspace(workspace)
        wait_for(lambda: len(instance.get_runs()) == 3 and opened.busy)
        ui.send_signal(signal.SIGINT)
        assert ui.wait() == 0
        wait_for(lambda: not opened.busy, 10)
        stopped = instance.get_runs()[0]
        assert stopped.status == dg.DagsterRunStatus.CANCELED and INTERRUPTED in stopped.tags
