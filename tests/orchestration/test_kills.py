import json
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
    ("clin_assets.ml.store:KeyedStore.put", 3),
    ("clin_assets.ml.store:KeyedStore.put", 3),
    ("clin_assets.tracking.versions:write_model", 2),
    ("mlflow:MlflowClient.create_model_version", 2),
]

# Each run is a fork of one process, so that the libraries are imported once.
RUNS = """
import itertools, json, os, pkgutil, signal, sys
from unittest.mock import patch

from clin_assets.cli.main import main
from clin_assets.core.memory import collect_garbage_seldom
from clin_assets.core.processes import end_with

collect_garbage_seldom()
import clin_assets.orchestration.launch, clin_assets.tracking.champion, mlflow.store.tracking.sqlalchemy_store
from transformers import BertModel, LlamaForCausalLM

def die_after(target, last):
    original, calls = pkgutil.resolve_name(target), itertools.count(1)

    def dying(*values, **options):
        result = original(*values, **options)
        if next(calls) == last:
            os.killpg(0, signal.SIGKILL)
        return result

    if target.startswith("torch"):
        patch("clin_assets.ml.training.CHECKPOINT_SECONDS", 0).start()
    patch(target.replace(":", "."), dying).start()

for folder, *moment in json.loads(sys.argv[1]):
    if not (child := os.fork()):
        os.setsid()
        end_with(os.getppid(), whole_group=True)
        os.dup2(2, 1)
        if moment:
            die_after(*moment)
        main(["run", "-w", folder])
    print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), flush=True)
"""


def test_runs_killed_at_ten_moments_end_with_the_results_of_an_unbroken_one(
    tmp_path, own_tables, start, share_vocabularies
):
    tiny_model(tmp_path / "llama", max_position_embeddings=2048)
    tiny_model(tmp_path / "bert", "bert")
    whole, broken = folders = tmp_path / "whole", tmp_path / "broken"
    for folder in folders:
        folder.mkdir()
        own_tables(folder, 60)
        (folder / "clin.toml").write_text(SETTINGS)
        share_vocabularies(folder / ".clin" / "cache")

    random = Random(0)
    runs = [["broken", target, random.randint(1, most)] for target, most in MOMENTS] + [["whole"], ["broken"]]
    (tmp_path / "runs.py").write_text(RUNS)
    statuses = start("runs", json.dumps(runs), cwd=tmp_path, stdout=subprocess.PIPE).stdout.read().split()
    assert list(map(int, statuses)) == [-signal.SIGKILL] * len(MOMENTS) + [0, 0]

    for table in ("scores", "extraction_predictions/encoder", "extraction_predictions/zero_shot.tiny"):
        pd.testing.assert_frame_equal(
            *(pd.read_parquet(folder / "warehouse" / f"{table}.parquet") for folder in folders)
        )
    registries = [Registry(open_workspace(folder), "extraction") for folder in folders]
    versions = [[version.cell.key for version in registry.versions()] for registry in registries]
    assert versions[0] == versions[1] and registries[0].champion()[0].cell == registries[1].champion()[0].cell
    assert not list(whole.rglob(".writing-*")) and not list((broken / "warehouse").rglob(".writing-*"))
