import subprocess
from urllib.request import urlopen

import dagster as dg
import pandas as pd

from clin_assets.orchestration.graph import Graph
from clin_assets.studies.catalog import open_workspace


def automate(workspace, lines):
    with (workspace / "clin.toml").open("a") as settings:
        settings.write(f"[automation]\n{lines}\n")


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
    assert "row 91" in verdict().skip_message
    (workspace / "notes.csv").write_bytes(whole)
    assert len(verdict().run_requests) == 1


def test_a_file_that_was_written_a_moment_ago_starts_nothing(workspace, own_tables):
    (sensor,) = Graph(open_workspace(workspace)).definitions().sensors
    own_tables(workspace, 90)
    assert "may still be being copied" in next(sensor(dg.build_sensor_context())).skip_message


def test_the_sensor_starts_a_real_run_after_a_change_and_none_after_a_touch(workspace, own_tables, start, wait_for):
    automate(workspace, "settle_seconds = 1")
    ui = start("clin_assets", "ui", "-w", workspace, "--dagster-port", 0, "--mlflow-port", 0, stdout=subprocess.PIPE)
    for name in ("Dagster", "MLflow"):
        label, address = ui.stdout.readline().split()
        assert label == f"{name}:" and address.startswith("http://127.0.0.1:")
        with urlopen(address) as page:
            assert name.lower() in page.read().decode().lower()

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
        wait_for(lambda: len(runs := instance.get_runs()) == 2 and runs[0].is_finished)
        assert instance.get_runs()[0].is_success
    assert len(pd.read_parquet(workspace / "warehouse" / "extraction_cohort.parquet")) == 90
    ui.terminate()
    assert ui.wait() == 0
