import os
import re
import subprocess
import sys
from pathlib import Path

import pandas as pd

from clin_assets.core.models import EmbedderSettings
from clin_assets.ml.hub import model_folder

WATCH = """
import sys

def watch(event, arguments):
    address = {"socket.connect": lambda: arguments[1], "socket.getaddrinfo": lambda: arguments}.get(event, str)()
    if isinstance(address, tuple) and address[0] not in ("127.0.0.1", "::1", "localhost"):
        print("LEFT THIS MACHINE", address, file=open({log!r}, "a"))
        raise OSError("no network in this test")

sys.addaudithook(watch)
"""


def test_a_wheel_runs_every_study_on_the_sample_outside_the_checkout_and_offline(tmp_path):
    site, folder, log = tmp_path / "site", tmp_path / "study", tmp_path / "connections"
    install = ["pip", "install", "-q", "--no-deps", "--no-build-isolation", "--no-index", "--target", site]
    subprocess.check_call([sys.executable, "-m", *install, Path(__file__).parent.parent])
    (site / "sitecustomize.py").write_text(WATCH.replace("{log!r}", repr(str(log))))
    model_folder(EmbedderSettings().name)

    def run(*arguments):
        environment = os.environ | {"PYTHONPATH": str(site)}
        return subprocess.check_output([sys.executable, *arguments], cwd=tmp_path, env=environment, text=True)

    assert str(site) in run("-c", "from clin_assets.orchestration.dbt_project import PROJECT; print(PROJECT)")
    run(site / "bin" / "clin-assets", "init", folder, "--sample")
    quick = re.sub(r', "(zero_shot|rag)"]', "]", (folder / "clin.toml").read_text())
    (folder / "clin.toml").write_text(quick)
    assert "synthetic" in run(site / "bin" / "clin-assets", "run", "-w", folder)
    board = pd.read_parquet(folder / "warehouse" / "leaderboard.parquet")
    assert board[board["champion"] & ~board["trivial"]]["study"].tolist() == ["extraction", "jargon", "matching"]

    (tmp_path / "note.txt").write_text("Has gout.")
    coded = run(site / "bin" / "clin-assets", "extract", "note.txt", "-o", "out.csv", "-w", folder)
    assert "untrained, as the champion was trained on synthetic data" in coded
    assert not log.exists()
