"""The presets of `init --paper`, the published figures, and `run --plan`."""

import json
import re
from pathlib import Path

import pandas as pd
import pytest
import torch

from clin_assets.cli.starter import starter, write_starter
from clin_assets.core.models import ModelSettings
from clin_assets.ml.sizes import Size
from clin_assets.studies.catalog import configured_studies, open_workspace
from clin_assets.studies.study import Results
from tests.ml.stand_ins import completion, question, scripted_server, tiny_model
from tests.studies.jargon.conftest import write_note

NO_SCORES = Results(None, pd.DataFrame(columns=["cell", "split", "metric", "value"]), None)


@pytest.mark.parametrize("paper", ["extraction", "jargon", "matching"])
def test_every_published_figure_has_a_cell_in_its_preset(tmp_path, paper):
    settings = starter(sample=True, paper=paper).replace("sizes = [10]", "sizes = [10, 100, 1000, 10000]")
    (tmp_path / "clin.toml").write_text(settings)
    (study,) = configured_studies(open_workspace(tmp_path))
    tables = pd.concat(it.build(NO_SCORES) for it in study.exhibits() if it.name.startswith("paper_") and it.cells)
    lacking = tables[tables["yours"] == "not in clin.toml"]
    assert len(tables) > len(lacking)
    assert lacking.empty or set(lacking["data"]) == {"n2c2"}


def test_init_says_when_mimic_has_no_notes(tmp_path, capsys):
    (tmp_path / "admissions.csv").write_text("subject_id,hadm_id\n")
    write_starter(tmp_path / "study", tmp_path, False, "extraction")
    assert "Found no notes" in capsys.readouterr().err


def test_a_7b_model_and_its_adapter_are_sized_from_the_configuration(tmp_path, monkeypatch):
    shape = {"hidden_size": 4096, "intermediate_size": 14336, "num_hidden_layers": 32, "num_key_value_heads": 8}
    (tmp_path / "config.json").write_text(json.dumps({"model_type": "mistral", "vocab_size": 32000, **shape}))
    monkeypatch.setattr("clin_assets.ml.hardware.best_device", lambda: torch.device("cuda"))
    half, small = (Size.of(ModelSettings(name=tmp_path, precision="bfloat16", four_bit=it)) for it in (False, True))
    assert (half.parameters, 64 * half.projections) == (7_241_732_096, 54_525_952)
    gigabytes = [(it.weight_bytes / 1e9, it.training_bytes(64 * it.projections, 4096) / 1e9) for it in (half, small)]
    assert gigabytes == [pytest.approx((14.5, 17.0), abs=0.05), pytest.approx((4.5, 7.0), abs=0.05)]


SETTINGS = """
[models.mistral]
name = "tiny"
max_tokens = 4

[models.gpt_35_turbo]
name = "teacher"
base_url = "{url}"
input_price = 1
output_price = 1

[jargon]
protocol = "paper"
notes = "notes.csv"
terms = "terms.csv"
methods = ["zero_shot", "lora_augmented"]
method_models = {{ zero_shot = ["gpt_35_turbo"], lora_augmented = ["mistral"] }}
teacher = "gpt_35_turbo"
sizes = [10]
folds = 2
styles = ["general"]
top = [3, 5]
shots = [0]
options.lora_augmented = {{ epochs = 2, accumulation = 4 }}
"""


@pytest.fixture(scope="module")
def replicated(tmp_path_factory, cli):
    """A small form of the jargon paper's experiment: the workspace, its plans before and after, and the calls."""
    folder = tmp_path_factory.mktemp("replicated")
    notes = [(f"n{number}", *write_note(number)) for number in range(40)]
    pd.DataFrame([note[:2] for note in notes], columns=["note_id", "text"]).to_csv(folder / "notes.csv", index=False)
    terms = [(note_id, *term) for note_id, _, gold in notes[:30] for term in gold]
    pd.DataFrame(terms, columns=["note_id", "rank", "term"]).to_csv(folder / "terms.csv", index=False)
    tiny_model(folder / "tiny", max_position_embeddings=1024)
    with scripted_server() as server:
        server.script = lambda body: completion(f"1. {question(body).split()[3]}")
        (folder / "clin.toml").write_text(SETTINGS.format(url=server.url))
        before = cli("run", "--plan", "-w", folder)
        assert not server.calls
        cli("run", "-w", folder)
    return open_workspace(folder), before, cli("run", "--plan", "-w", folder), server.calls


def test_the_plan_counts_the_calls_and_steps_of_the_run_and_then_finds_all_cached(replicated):
    _, before, after, calls = replicated
    assert re.search(rf"gpt_35_turbo +{len(calls)} ", before)
    assert "up to 6 steps, in 20 passes" in before
    assert "5 cells to do, 0 cached" in before
    assert "0 cells to do, 5 cached" in after


def test_the_teacher_labels_each_note_once_from_examples_that_are_never_scored(replicated):
    workspace, _, _, calls = replicated
    assert sum(len(call["messages"]) > 2 for call in calls) == 10
    splits = workspace.read("jargon_splits")
    assert splits.loc[splits["note_id"].isin(["n0", "n1"]), "split"].tolist() == ["train"] * 4


def test_the_cells_folds_and_versions_of_one_adapter_share_one_file(replicated):
    copies = [file.stat().st_ino for file in Path(replicated[0].root).rglob("adapter_model.safetensors")]
    assert len(copies) > 6
    assert len(set(copies)) == 1


def test_the_report_has_our_figures_beside_the_published_ones(replicated):
    workspace = replicated[0]
    table = workspace.read("jargon_paper_table_2").set_index(["model", "tuned on", "prompt", "examples", "top"])
    ran, lacking = (table.loc[model, "none", "general", "0", "3"] for model in ("gpt_35_turbo", "llama"))
    assert ran[["f1", "f1_published", "yours"]].tolist() == [1, 0.261, "teacher"]
    assert lacking[["f1_published", "yours"]].tolist() == [0.358, "not in clin.toml"]
    assert "0.261" in (workspace.reports / "index.html").read_text()
