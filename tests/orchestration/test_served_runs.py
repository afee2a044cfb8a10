import dagster as dg
import pandas as pd
import pytest

from clin_assets.orchestration.home import open_instance
from clin_assets.studies.catalog import open_workspace
from clin_assets.tracking.registry import Registry
from tests.ml.stand_ins import completion, error, question, scripted_server

ANSWER = {"diagnoses": ["gout"], "procedures": [], "medications": ["aspirin"]}


@pytest.fixture
def server(workspace, monkeypatch):
    monkeypatch.setenv("STUDY_KEY", "sk-MARKERWORD")
    with scripted_server() as running:
        running.script = lambda body: completion(ANSWER)
        settings = (workspace / "clin.toml").read_text().replace('["tfidf"]', '["two_shot"]\ncanonical = false')
        model = f'name = "scripted"\nbase_url = "{running.url}"\napi_key_env = "STUDY_KEY"\nretries = 0\n'
        (workspace / "clin.toml").write_text(f"{settings}[models.served]\n{model}")
        yield running


def test_with_more_notes_only_those_reach_the_model(workspace, server, cli, own_tables):
    def held_out():
        return set(
            pd.read_parquet(workspace / "warehouse" / "extraction_cohort.parquet").query("split != 'train'")["note_id"]
        )

    cli("run", "extraction_predictions", "-w", workspace)
    before = held_out()
    assert len(server.calls) == len(before)
    own_tables(workspace, 100)
    cli("run", "extraction_predictions", "-w", workspace)
    assert len(server.calls) == len(held_out()) > len(before)


def test_forced_failures_are_listed_retried_and_leak_nothing(workspace, server, cli, capfd, caplog):
    def faulty(body):
        """Each fault quotes the note back, as real servers do."""
        note = question(body)
        faults = [error(500, note), error(400, note, code="content_filter"), completion(note), completion(ANSWER)]
        return faults[int(note.partition("Visit ")[2].partition(".")[0]) % 4]

    server.script = faulty
    output = cli("run", "-w", workspace)
    assert " refused (" in output and " failed (" in output
    board = pd.read_parquet(workspace / "warehouse" / "leaderboard.parquet").set_index("cell")
    assert 0.5 < board.loc["two_shot.served", "failed_share"] < 1
    assert "markerword" not in (output + "".join(capfd.readouterr()) + caplog.text).lower()
    records = [workspace / "mlruns" / "mlflow.db", *workspace.glob(".clin/dagster/**/*"), *workspace.glob("reports/*")]
    assert not [file for file in records if file.is_file() and b"markerword" in file.read_bytes().lower()]
    registry = Registry(open_workspace(workspace), "extraction")
    assert registry.versions()[-1].tags["restricted"] == "true"
    assert "{{note}}" in registry.client.load_prompt("prompts:/extraction.extract/1").template

    def statuses():
        return set(
            pd.read_parquet(workspace / "warehouse/extraction_predictions/two_shot.served.status.parquet")["status"]
        )

    server.script, asked = lambda body: completion(ANSWER), len(server.calls)
    cli("run", "extraction_predictions", "-w", workspace)
    assert asked < len(server.calls) < 1.5 * asked and statuses() == {"done", "refused", "failed"}
    cli("run", "extraction_predictions", "--retry-failed", "-w", workspace)
    assert statuses() == {"done"}


def test_open_notes_do_not_open_a_versions_restricted_examples(workspace, server, cli, monkeypatch):
    cli("run", "-w", workspace)
    monkeypatch.setattr("clin_assets.core.privacy.is_loopback", lambda url: False)
    job = ["extract", workspace / "notes.csv", "-o", workspace / "out.csv", "-w", workspace, "--open"]
    asked = len(server.calls)
    assert "The data is restricted" in cli(*job, "--method", "two_shot", status=2)
    assert len(server.calls) == asked
    cli(*job, "--method", "zero_shot")
    assert len(server.calls) > asked


def test_a_new_price_changes_every_reported_cost_with_no_call_and_no_new_version(workspace, server, cli):
    settings, opened = (workspace / "clin.toml").read_text(), open_workspace(workspace)
    for price in (0.1, 0.3):
        (workspace / "clin.toml").write_text(f"{settings}input_price = {price}\noutput_price = 0\n")
        cli("run", "extraction_registry", "-w", workspace)
        server.script = None
    dollars_per_1000 = 1000 * 100 * 0.3 / 1e6
    assert 1000 * opened.read("extraction_registry")["cost"].max() == pytest.approx(dollars_per_1000)
    registry = Registry(opened, "extraction")
    (version,) = (version for version in registry.versions() if version.cell.model)
    assert registry.client.get_run(version.run_id).data.metrics["dollars_per_1000"] == pytest.approx(dollars_per_1000)
    with open_instance(opened) as instance:
        event = instance.get_latest_materialization_event(dg.AssetKey("extraction_registry"))
    assert event.asset_materialization.metadata["cells"].records[1].data["dollars_per_1000"] == 0.03
