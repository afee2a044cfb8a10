import os
import signal
import subprocess
from functools import partial

import pandas as pd
import pytest

import clin_assets
from clin_assets.studies.extraction.baselines import Tfidf
from clin_assets.studies.notes import BATCH


@pytest.fixture
def notes(tmp_path, own_tables):
    own_tables(tmp_path, 12 * BATCH)
    return tmp_path / "notes.csv"


def test_extract_says_which_method_it_used_and_gives_each_note_a_status(finished_workspace, cli, tmp_path):
    (tmp_path / "new.csv").write_text("ID,Report\n007,Has gout. Takes aspirin.\n=8,\n")
    names = ["--column", "note_id=ID", "--column", "text=Report"]
    output = cli(
        "extract", tmp_path / "new.csv", "-o", tmp_path / "out.csv", "-w", finished_workspace, *names, status=3
    )
    assert "the champion, tfidf (version 2): 1 done, 1 refused" in output
    assert (tmp_path / "out.status.csv").read_text().split("\n")[1:3] == ["007,done,", "'=8,refused,the note is empty"]
    assert "aspirin" in (tmp_path / "out.csv").read_text()
    assert not list(tmp_path.glob(".*"))


def test_with_no_workspace_the_linker_runs_untrained(finished_workspace, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    text = "HTN, on Lasix. Mother had breast cancer."
    result = clin_assets.extract(pd.DataFrame({"note_id": ["a"], "text": [text]}))
    assert result.method == "linker, untrained, as there is no champion"
    assert [text[row.start : row.end] for row in result.rows.itertuples()] == ["HTN", "Lasix"]


@pytest.mark.parametrize(
    ("arguments", "problem"),
    [
        (["-o", "out.xlsx"], "ends in .csv"),
        (["-o", "notes.csv"], "would replace the input"),
        (["-o", "out.csv", "--method", "tfdif"], "Did you mean 'tfidf'?"),
        (["-o", "out.csv", "--method", "encoder"], "must first learn from real labels"),
        (["-o", "out.csv", "--method", "linker", "--model", "x"], "takes no --model"),
    ],
)
def test_a_job_that_cannot_work_is_refused(finished_workspace, cli, notes, monkeypatch, arguments, problem):
    monkeypatch.chdir(notes.parent)
    assert problem in cli("extract", notes, "-w", finished_workspace, *arguments, status=2)


def test_a_bad_last_row_leaves_the_earlier_output(finished_workspace, cli, notes):
    (out := notes.with_name("out.csv")).write_text("earlier")
    notes.write_text(notes.read_text() + 'last,p,"cut')
    assert "not closed" in cli("extract", notes, "-o", out, "-w", finished_workspace, status=2)
    assert out.read_text() == "earlier"


def test_a_job_that_was_stopped_goes_on_from_there(finished_workspace, own_tables, tmp_path, monkeypatch):
    monkeypatch.setattr("clin_assets.studies.notes.BATCH", 4)
    own_tables(tmp_path, 12 * 4)
    notes = tmp_path / "notes.csv"
    predict, batches, out = Tfidf.predict, [], notes.with_name("out.parquet")

    def stopped_once(self, data):
        batches.append(data)
        if len(batches) == 5:
            raise KeyboardInterrupt
        return predict(self, data)

    monkeypatch.setattr(Tfidf, "predict", stopped_once)
    with pytest.raises(KeyboardInterrupt):
        clin_assets.extract(notes, out, workspace=finished_workspace)
    clin_assets.extract(notes, out, workspace=finished_workspace)
    assert len(batches) == 12 + 1
    assert pd.read_parquet(out).equals(clin_assets.extract(notes, workspace=finished_workspace).rows)


@pytest.mark.parametrize("stop", [signal.SIGKILL, signal.SIGINT])
def test_a_job_that_is_stopped_leaves_no_worker_and_no_traceback(
    finished_workspace, notes, cli, start, wait_for, tmp_path, stop
):
    command = ["extract", notes, "-o", tmp_path / "out.csv", "-w", finished_workspace, "--method", "linker"]
    # A shell's background job, such as a test run, ignores SIGINT.
    heeding = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
    job = start("clin_assets", *command, stderr=subprocess.PIPE, preexec_fn=heeding)
    wait_for(lambda: list(tmp_path.glob(".out.csv.resume/*/rows.parquet")))
    job.send_signal(signal.SIGSTOP)
    assert "Another job is writing" in cli(*command, status=2)
    # Ctrl+C goes to the whole group.
    (os.killpg if stop == signal.SIGINT else os.kill)(job.pid, stop)
    job.send_signal(signal.SIGCONT)
    # The pipe closes only when the last worker has ended.
    assert "Traceback" not in job.communicate(timeout=120)[1]
    assert job.returncode == (130 if stop == signal.SIGINT else -stop)


def test_a_cluster_runs_cells_and_gives_one_machines_output_though_a_worker_is_killed(
    workspace, notes, cli, listen, start, wait_for, own_tables, tmp_path
):
    alone = clin_assets.extract(notes, workspace=workspace, method="linker").rows
    quiet = {"stderr": subprocess.DEVNULL, "cwd": tmp_path}
    port = listen("dask", "scheduler", "--no-dashboard", "--dashboard-address", "127.0.0.1:0", **quiet)
    address = f"tcp://127.0.0.1:{port}"
    options = ["--nthreads", 1, "--no-nanny", "--no-dashboard", "--host", "127.0.0.1"]
    workers = [start("dask", "worker", address, *options, **quiet) for _ in range(2)]
    from distributed import Client

    with Client(address, set_as_default=False) as client:
        client.wait_for_workers(2)
    with (workspace / "clin.toml").open("a") as settings:
        settings.write(f'[compute]\nscheduler = "{address}"\n')

    job = start("clin_assets", "extract", notes, "-o", tmp_path / "out.parquet", "-w", workspace, "--method", "linker")
    wait_for(lambda: list(tmp_path.glob(".out.parquet.resume/*/rows.parquet")) or job.poll() is not None)
    os.kill(workers[0].pid, signal.SIGKILL)
    assert job.wait() == 0
    assert pd.read_parquet(tmp_path / "out.parquet").equals(alone)

    own_tables(workspace, 90)
    with pytest.MonkeyPatch.context() as here:
        here.setattr(Tfidf, "fit", None)
        assert "* tfidf" in cli("run", "-w", workspace)
