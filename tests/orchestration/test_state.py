"""What a workspace stores: who can read it, what `clean` frees, and what a fault leaves."""

import errno
import os
import shutil
import signal
import sqlite3
import stat
import subprocess

import dagster as dg
import pytest

from clin_assets.orchestration.automation import cell_range
from clin_assets.orchestration.graph import Graph
from clin_assets.orchestration.home import open_instance
from clin_assets.orchestration.launch import Launch, execute
from clin_assets.studies.catalog import open_workspace
from clin_assets.studies.extraction.baselines import Tfidf
from clin_assets.tracking.registry import Registry


def test_state_is_closed_to_other_accounts_and_hidden_from_git_whatever_its_gitignore_says(workspace):
    (workspace / ".gitignore").write_text("*.log\n")
    (workspace / "warehouse").chmod(0o755)
    open_workspace(workspace)
    assert {stat.S_IMODE((workspace / name).stat().st_mode) for name in (".clin", "warehouse", "mlruns")} == {0o700}
    subprocess.run(["git", "init", "-q"], cwd=workspace, check=True)
    seen = subprocess.check_output(["git", "ls-files", "--others", "--exclude-standard"], cwd=workspace, text=True)
    assert set(seen.split()) == {".gitignore", "clin.toml", "labels.csv", "notes.csv"}


def test_one_method_of_two_gives_no_champion(workspace):
    for folder in ("mlruns", ".clin/kept", ".clin/cache/grid"):
        shutil.rmtree(workspace / folder)
    graph = Graph(opened := open_workspace(workspace))
    list(execute(graph, [Launch("extraction", graph.of_study("extraction"), cell_range("tfidf", "tfidf"))]))
    assert not opened.read("leaderboard")["champion"].any() and Registry(opened, "extraction").champion()[0] is None
    report = (workspace / "reports" / "index.html").read_text()
    assert "1 of 2 methods has run" in report and "Use tfidf" not in report
    with open_instance(opened) as instance:
        metadata = instance.get_latest_materialization_event(dg.AssetKey("leaderboard")).asset_materialization.metadata
    assert metadata["extraction_winner"].value.startswith("1 of 2 methods has run")
    assert [row.data["cell"] for row in metadata["extraction_rows"].records] == ["tfidf"]


def test_clean_frees_what_is_outdated_and_leaves_nothing_to_do_again(workspace, cli, monkeypatch):
    fits = workspace / ".clin" / "cache" / "grid" / "models"
    before = set(fits.iterdir())
    settings = workspace / "clin.toml"
    settings.write_text(settings.read_text() + "options.most_frequent = { paper = true }\n")
    cli("run", "extraction_registry", "-w", workspace)
    assert "Freed" in cli("clean", "-w", workspace)
    assert before and not before & set(fits.iterdir())

    monkeypatch.setattr("clin_assets.studies.fitting.save_method", None)
    monkeypatch.setattr("clin_assets.studies.predicting.apply", None)
    assert "dbt" not in cli("run", "extraction_registry", "-w", workspace)
    registry = Registry(open_workspace(workspace), "extraction")
    assert [(registry.method_folder(one) / "method.json").exists() for one in registry.versions()] == [True] * 3


@pytest.mark.parametrize(
    ("fault", "status", "words"),
    [
        (lambda: os.kill(os.getpid(), signal.SIGINT), 130, "Stopped."),
        (OSError(errno.ENOSPC, os.strerror(errno.ENOSPC)), 2, "No space left on device"),
        (sqlite3.OperationalError("database or disk is full"), 2, "Cannot write to the disk"),
    ],
)
def test_a_fault_in_the_middle_of_a_run_is_one_line(workspace, cli, monkeypatch, capfd, fault, status, words):
    def fit(*_):
        if isinstance(fault, Exception):
            raise fault
        fault()

    shutil.rmtree(workspace / ".clin" / "kept" / "fits")
    monkeypatch.setattr(Tfidf, "fit", fit)
    output = cli("run", "extraction_models", "-w", workspace, status=status)
    assert words in output and "Traceback" not in output + capfd.readouterr().err
    if status == 2:
        with open_instance(open_workspace(workspace)) as instance:
            (event,) = instance.all_logs(instance.get_runs()[0].run_id, dg.DagsterEventType.STEP_FAILURE)
        assert words in event.dagster_event.step_failure_data.error.message


@pytest.mark.parametrize("damage", [b"", b"two\n", b"\xff\xfe", b"-1"])
def test_a_damaged_format_file_says_what_to_do_and_that_works(workspace, cli, damage):
    (workspace / ".clin" / "format").write_bytes(damage)
    assert "is damaged. Delete it" in cli("run", "-w", workspace, status=2)
    fits = set((workspace / ".clin" / "kept" / "fits").iterdir())
    (workspace / ".clin" / "format").unlink()
    assert Registry(open_workspace(workspace), "extraction").champion()[0].cell.key == "tfidf"
    assert set((workspace / ".clin" / "kept" / "fits").iterdir()) == fits
