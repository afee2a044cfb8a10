import signal
import subprocess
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
options.encoder = { model = "../bert", epochs = 10, frozen_epochs = 1 }
"""

# A function to die after, and the most calls that it may first be allowed.
MOMENTS = [
    ("pyarrow.parquet:ParquetWriter.write_table", 2),
    ("pathlib:Path.replace", 2),
    ("clin_assets.orchestration.dbt_project:run_dbt", 1),
    ("pathlib:Path.replace", 4),
    ("torch.optim:AdamW.step", 40),
    ("torch.optim:AdamW.step", 40),
    ("clin_assets.ml.store:Store.put", 3),
    ("clin_assets.ml.store:Store.put", 3),
    ("clin_assets.tracking.versions:write_model", 2),
    ("mlflow:MlflowClient.create_model_version", 2),
]

DOOMED = """
import itertools, os, pkgutil, signal, sys
from unittest.mock import patch
from clin_assets.cli.main import main

target, last, *arguments = sys.argv[1:]
original, calls = pkgutil.resolve_name(target), itertools.count(1)

def dying(*values, **options):
    result = original(*values, **options)
    if next(calls) == int(last):
        os.killpg(0, signal.SIGKILL)
    return result

if target.startswith("torch"):
    patch("clin_assets.ml.training.CHECKPOINT_SECONDS", 0).start()
with patch(target.replace(":", "."), dying):
    main(arguments)
"""


def test_runs_killed_at_ten_moments_end_with_the_results_of_an_unbroken_one(tmp_path, own_tables, start):
    tiny_model(tmp_path / "llama", max_position_embeddings=2048)
    tiny_model(tmp_path / "bert", "bert")
    whole, broken = folders = tmp_path / "whole", tmp_path / "broken"
    for folder in folders:
        folder.mkdir()
        own_tables(folder, 60)
        (folder / "clin.toml").write_text(SETTINGS)

    random = Random(0)
    (tmp_path / "doomed.py").write_text(DOOMED)
    for target, most in MOMENTS:
        run = start("doomed", target, random.randint(1, most), "run", "-w", broken, cwd=tmp_path)
        assert run.wait() == -signal.SIGKILL, target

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
