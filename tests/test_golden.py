"""A workspace of each format opens whole. `golden/make.py` says what is in them."""

import json
import shutil
import socket
import sqlite3
import tarfile
from contextlib import closing
from functools import cache
from pathlib import Path

import mlflow
import pandas as pd
import pytest

import clin_assets
from clin_assets.core.layout import FORMAT
from clin_assets.studies.catalog import open_study, open_workspace, workspace_context
from clin_assets.studies.fitted import METHOD_FORMAT, load_method
from clin_assets.tracking.registry import Registry
from clin_assets.tracking.store import tracking_uri
from tests.golden.make import CHAMPIONS

GOLDEN = Path(__file__).with_name("golden")
FORMATS = sorted({int(file.name.split("-")[1]) for file in GOLDEN.glob("format-*")})
ALIKE = {1: 0.9}
"""The least share of a migrated version's answers that stay. A later format holds all that it reads by."""

pytestmark = pytest.mark.parametrize("format", FORMATS)


@pytest.fixture(scope="module")
def golden(tmp_path_factory):
    @cache
    def unpack(format, study):
        folder = tmp_path_factory.mktemp(study)
        with tarfile.open(GOLDEN / f"format-{format}-{study}.tar.xz") as archive:
            archive.extractall(folder, filter="data")
        return folder

    return unpack


def expected(workspace, name="rows"):
    return pd.read_csv(workspace / "expected" / f"{name}.csv", dtype=str)


def overlap(one, other, columns):
    """The F1 of one table's rows against the other's."""
    ours, theirs = (set(table[columns].itertuples(index=False)) for table in (one, other))
    return 2 * len(ours & theirs) / (len(ours) + len(theirs))


def test_the_linker_codes_as_it_did(golden, format):
    workspace = golden(format, "extraction")
    result = clin_assets.extract(workspace / "new.csv", workspace=workspace)
    assert result.method.startswith("the champion, linker")
    both = (rows.assign(code=rows["code"].fillna(rows["name"])) for rows in (result.rows, expected(workspace)))
    assert overlap(*both, ["note_id", "kind", "code"]) >= ALIKE.get(format, 1)


def test_the_ranker_ranks_as_it_did(golden, format):
    workspace = golden(format, "jargon")
    result = clin_assets.jargon(workspace / "new.csv", workspace=workspace)
    assert result.method.startswith("the champion, ranker")
    first = (rows.groupby("note_id").head(3) for rows in (result.rows, expected(workspace)))
    assert overlap(*first, ["note_id", "term"]) >= ALIKE.get(format, 1)


def test_the_screener_scores_as_it_did(golden, format):
    workspace = golden(format, "matching")
    result = clin_assets.match(workspace / "new.csv", workspace / "trials.csv", workspace=workspace)
    assert result.method.startswith("the champion, screener")
    both = result.rows.merge(expected(workspace).astype({"score": float}), on=["patient_id", "trial_id"])
    # The embedder's last digits depend on the processor.
    assert both["score_x"].corr(both["score_y"]) >= ALIKE.get(format, 0.99)


@pytest.mark.parametrize("study", CHAMPIONS)
def test_versions_and_pins_stay_and_the_champion_loads_in_mlflow(golden, format, study, monkeypatch):
    workspace = golden(format, study)
    registry = Registry(open_workspace(workspace), study)
    champion, pinned = registry.champion()
    assert (workspace / ".clin" / "format").read_text() == f"{FORMAT}\n"
    assert pinned and champion.cell.key == CHAMPIONS[study]
    assert {version.cell.key for version in registry.versions()} == set(expected(workspace, "leaderboard")["cell"])
    methods, context = open_study(registry.workspace, study).methods, workspace_context(registry.workspace)
    for version in registry.versions():
        assert load_method(registry.method_folder(version), methods, context).cell.key == version.cell.key
    assert {json.loads(file.read_text())["format"] for file in workspace.glob("mlruns/**/method.json")} == {
        METHOD_FORMAT
    }

    monkeypatch.setenv("MLFLOW_TRACKING_URI", tracking_uri(registry.workspace))
    inputs = pd.read_csv(workspace / "new.csv", dtype=str).head(1)
    if study == "matching":
        inputs = inputs.join(pd.read_csv(workspace / "trials.csv", dtype=str))
    assert set(mlflow.pyfunc.load_model(f"models:/{study}@champion").predict(inputs)["status"]) == {"done"}


@pytest.mark.parametrize("study", ["extraction", "jargon"])
def test_all_that_was_paid_for_and_the_champions_fits_outlive_the_cache(golden, format, study, cli, monkeypatch):
    workspace = golden(format, study)
    opened, before = open_workspace(workspace), expected(workspace, "leaderboard").set_index("cell")
    for folder in set(opened.cache.iterdir()) - {opened.cache / "vocabulary"}:
        shutil.rmtree(folder)
    (ledger,) = workspace.glob(".clin/kept/spending/*.sqlite")
    with closing(sqlite3.connect(ledger)) as charges:
        assert charges.execute("select total(dollars) from charges").fetchone()[0] > 0

    monkeypatch.setattr(socket.socket, "connect", None)
    cli("run", "-w", workspace)
    board = opened.read("leaderboard")
    (paid,) = board[board["model"] == "paid"].itertuples()
    assert paid.failed_share == 0 and paid.cost == pytest.approx(float(before.loc[paid.cell, "cost"]))
    assert board.loc[board["champion"], "version"].tolist() == [int(before.loc[CHAMPIONS[study], "version"])]
    assert not any("clin-assets" in file.read_text() for file in workspace.glob("mlruns/**/requirements.txt"))


def test_a_review_stays(golden, format, cli):
    workspace = golden(format, "extraction")
    assert "Labels for 1 finished notes" in cli("review", "import", workspace / "answers.json", "-w", workspace)
