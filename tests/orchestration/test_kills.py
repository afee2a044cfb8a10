import os
import signal
import subprocess
import time
from contextlib import suppress
from random import Random

import pandas as pd

from clin_assets.studies.catalog import open_workspace
from clin_assets.tracking.registry import Registry
from tests.ml.stand_ins import tiny_model

SETTINGS = """
[models.tiny]
name = "../llama"
max_tokens = 24
concurrency = 2

[extraction]
notes = "notes.csv"
labels = "labels.csv"
methods = ["zero_shot", "encoder"]
canonical = false
options.encoder = { model = "../bert", epochs = 12, frozen_epochs = 1 }
"""

# What appears when a phase is under way, and for how many seconds more the run may live.
PHASES = {
    "landing": ("warehouse/.writing-*", 0.02),
    "dbt": ("warehouse/.writing-*/target", 1.0),
    "training": (".clin/cache/training/*", 0.3),
    "generation": (".clin/cache/answers.sqlite", 0.3),
    "registration": ("mlruns/artifacts/extraction/*", 0.3),
}


def marks(folder, pattern):
    with suppress(FileNotFoundError):
        return {(path, path.stat().st_mtime_ns) for path in folder.glob(pattern)}
    return set()


def test_runs_killed_at_ten_moments_end_with_the_results_of_an_unbroken_one(tmp_path, own_tables, start):
    tiny_model(tmp_path / "llama", max_position_embeddings=2048)
    tiny_model(tmp_path / "bert", "bert")
    whole, broken = folders = tmp_path / "whole", tmp_path / "broken"
    for folder in folders:
        folder.mkdir()
        own_tables(folder, 60)
        (folder / "clin.toml").write_text(SETTINGS)

    random = Random(0)
    for phase, (pattern, seconds) in PHASES.items():
        for _ in range(2):
            earlier = marks(broken, pattern)
            run = start("clin_assets", "run", "-w", broken, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
            while not marks(broken, pattern) - earlier:
                assert run.poll() is None, f"the run ended before {phase}"
                time.sleep(0.005)
            time.sleep(random.uniform(0, seconds))
            os.killpg(run.pid, signal.SIGKILL)
            run.wait()

    for folder in folders:
        assert start("clin_assets", "run", "-w", folder, stdout=subprocess.DEVNULL).wait() == 0
    for table in ("scores", "extraction_predictions/encoder", "extraction_predictions/zero_shot.tiny"):
        pd.testing.assert_frame_equal(
            *(pd.read_parquet(folder / "warehouse" / f"{table}.parquet") for folder in folders)
        )
    registries = [Registry(open_workspace(folder), "extraction") for folder in folders]
    versions = [[version.cell.key for version in registry.versions()] for registry in registries]
    assert versions[0] == versions[1] and registries[0].champion()[0].cell == registries[1].champion()[0].cell
    assert not list(whole.rglob(".writing-*")) and not list((broken / "warehouse").rglob(".writing-*"))
