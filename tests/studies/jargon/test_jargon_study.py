import re
import subprocess
import sys

import pandas as pd
import pytest

from clin_assets.core.errors import UserError
from clin_assets.core.workspace import Workspace
from clin_assets.studies.catalog import open_workspace
from clin_assets.studies.grid import Grid
from clin_assets.studies.jargon.study import JargonStudy
from tests.ml.stand_ins import completion, question, scripted_server, tiny_model

TABLES = '[jargon]\nnotes = "notes.csv"\nterms = "terms.csv"\n'
GRID = """
methods = ["ranker", "two_shot", "lora", "lora_augmented"]
models = ["tiny"]
teacher = "teacher"
sizes = [2, 12]
folds = 1
styles = []
prompts = { brief = "brief.txt" }
top = [3]
shots = [2]
options.lora = { rank = 8, epochs = 2, rate = 0.02 }
options.lora_augmented = { rank = 2, epochs = 1 }
"""


def marks(texts):
    return {mark for text in texts for mark in re.findall(r"z\d{3}z", text)}


def write(folder, data, settings=""):
    pool = data.tables["pool"]
    pd.concat([data.items, pool.assign(patient_id=pool["note_id"])]).to_csv(folder / "notes.csv", index=False)
    data.labels.to_csv(folder / "terms.csv", index=False)
    (folder / "clin.toml").write_text(TABLES + settings)
    return folder


@pytest.fixture(scope="module")
def finished(tmp_path_factory, visits, cli, plain_context):
    """A run of the whole grid, with all that was sent to the teacher and all that was trained on."""
    from clin_assets.ml import tuning

    folder, data, lessons, tune = tmp_path_factory.mktemp("jargon"), visits(30, pool=12), [], tuning.tune
    for shared in plain_context.cache / "vocabulary", folder / ".clin/cache":
        shared.mkdir(parents=True, exist_ok=True)
    (folder / ".clin/cache/vocabulary").symlink_to(plain_context.cache / "vocabulary")
    (folder / "brief.txt").write_text("List {{top}} terms.")
    tiny_model(folder / "tiny")

    def watched(llm, course):
        lessons.extend(request.text for request, _ in course.lessons)
        return tune(llm, course)

    with scripted_server() as server, pytest.MonkeyPatch.context() as patch:
        patch.setattr(tuning, "tune", watched)
        server.script = lambda body: completion(f"1. {question(body).split()[3]}")
        models = (
            f'[models.tiny]\nname = "tiny"\nmax_tokens = 12\n[models.teacher]\nname = "t"\nbase_url = "{server.url}"'
        )
        write(folder, data, GRID + models)
        # Unlabelled notes that would leak: a copy of each labelled note, and another note of each labelled patient.
        copies = data.items.assign(note_id="c" + data.items["note_id"], patient_id=None, text=data.items["text"] + " ")
        others = copies.assign(note_id="o" + data.items["note_id"], patient_id=data.items["patient_id"])
        pd.concat([copies, others.assign(text="Later: " + others["text"])]).to_csv(
            folder / "notes.csv", mode="a", header=False, index=False
        )
        cli("run", "-w", folder)
        sent = [message["content"] for call in server.calls for message in call["messages"]]
    return open_workspace(folder), sent, lessons


def test_no_scored_note_reaches_training_an_example_or_the_teacher(finished):
    workspace, sent, lessons = finished
    grid = Grid(JargonStudy(workspace))
    notes = grid.data.items.merge(workspace.read("jargon_splits"))
    train, held_out = (marks(notes["text"][(notes["split"] == "train") == side]) for side in (True, False))
    pool = marks(grid.data.tables["pool"]["text"])
    examples = [
        prompt.rpartition("[user]")[0]
        for cell in grid.cells.values()
        for file in grid.prompts(cell)
        for prompt in pd.read_parquet(file)["prompt"]
    ]
    assert held_out and len(pool) == 12
    assert marks(lessons) == train | pool
    assert len(marks(examples)) == 2 and marks(examples) <= train
    assert marks(sent) == pool | marks(examples)
    assert held_out.isdisjoint(marks([*lessons, *examples, *sent]))


def test_the_exhibits_compare_sizes_and_pair_lora_with_the_plain_model(finished):
    workspace = finished[0]
    assert workspace.read("jargon_sizes")["notes"].tolist() == [2, 12]
    gains = workspace.read("jargon_gains").dropna()
    assert set(gains["over"]) == {"two_shot.tiny.brief.top3"}
    table = workspace.read("jargon_f1_mrr").set_index("method")
    assert table.loc["ranker", "mrr_top3"] == 1
    assert table.loc["tiny, lora", ["f1_top3", "f1_top5"]].notna().tolist() == [True, False]


def test_a_registered_adapter_gives_the_same_terms_in_a_new_process(finished, tmp_path):
    workspace, key = finished[0], "lora.tiny.two_shot.brief.top3"
    grid = Grid(JargonStudy(workspace))
    scored = grid.predictions(key, "test")
    grid.data.only(scored.status).items.to_csv(tmp_path / "new.csv", index=False)
    # The answers that the run cached must not stand in for the adapter.
    for file in workspace.state.glob("kept/answers.sqlite*"):
        file.unlink()
    command = ["jargon", tmp_path / "new.csv", "-o", tmp_path / "out.jsonl", "-w", workspace.root, "--method", key]
    subprocess.run([sys.executable, "-m", "clin_assets", *command], capture_output=True)
    terms = pd.read_json(tmp_path / "out.jsonl", lines=True, dtype=False)["term"].tolist()
    assert terms and terms == scored.rows["term"].tolist()


def test_the_command_uses_the_trained_ranker_and_cuts_to_the_top(finished, cli, tmp_path):
    (tmp_path / "new.txt").write_text("PMH: gout\nAssessment: asthma.\nPlan: albuterol.")
    cli(
        "jargon", tmp_path / "new.txt", "-o", tmp_path / "out.csv", "-w", finished[0].root, "--method=ranker", "--top=1"
    )
    rows = pd.read_csv(tmp_path / "out.csv")
    assert rows[["rank", "term", "start", "end"]].to_numpy().tolist() == [[1, "gout", 5, 9]]
    assert "uric acid" in rows["definition"][0]


@pytest.mark.parametrize(("protocol", "times_tested"), [("default", 1), ("paper", 4)])
def test_each_note_is_tested_once_or_in_the_papers_way_four_times(tmp_path, visits, cli, protocol, times_tested):
    cli("run", "jargon_splits", "-w", write(tmp_path, visits(80), f'protocol = "{protocol}"'))
    splits = open_workspace(tmp_path).read("jargon_splits")
    assert splits[splits["split"] == "test"]["note_id"].value_counts().tolist() == [times_tested] * 80
    assert splits.groupby("fold")["split"].nunique().tolist() == [3] * 5
    assert splits.groupby(["fold", "patient_id"])["split"].nunique().max() == 1


@pytest.mark.parametrize(
    ("count", "column", "value", "message"),
    [
        (20, "rank", "first", r"terms.csv: row 4: rank"),
        (20, "term", "unicorn", r"Row 3 of the terms.*not in its note, 'n2'"),
        (4, "rank", "1", "fewer notes than folds"),
    ],
)
def test_bad_labels_get_a_message_that_names_the_row_or_the_cause(tmp_path, visits, cli, count, column, value, message):
    data = visits(count)
    data.labels.loc[2, column] = value
    said = cli("run", "-w", write(tmp_path, data), status=2)
    assert re.search(message, " ".join(said.split()))
    assert not marks([said])


@pytest.fixture
def study(tmp_path, server):
    def with_settings(settings):
        models = f'[models.a]\nname = "org/a"\n[models.served]\nname = "x"\nbase_url = "{server.url}"'
        (tmp_path / "clin.toml").write_text(f"{models}\n[jargon]\n{settings}")
        return JargonStudy(Workspace.open(tmp_path, ["jargon"]))

    return with_settings


def test_the_papers_grid_has_twelve_cells_for_each_model_and_training_set(study):
    methods = 'models = ["a"]\nmethods = ["zero_shot", "two_shot", "lora", "lora_augmented"]'
    cells = {cell.key: cell for cell in study(f'{methods}\nprotocol = "paper"').cells}
    assert len(cells) == 1 + 12 * 6
    cell = cells["lora_augmented.a.n10000.two_shot.general.top10"]
    assert cell.baseline == "two_shot.a.general.top10"
    assert [cell.options[name] for name in ("epochs", "accumulation", "filtered")] == [100, 128, False]


def test_the_teacher_is_among_the_models_that_the_privacy_gate_checks(study):
    assert study('methods = ["ranker_augmented"]\nteacher = "served"').models_used() == {"served"}


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ('methods = ["lora"]\nmodels = ["served"]', "needs a model that runs in this process"),
        ('methods = ["ranker_augmented"]\nteacher = "rankr"', "Did you mean 'ranker'"),
        ('methods = ["zero_shot"]\noptions.zero_shot = { top = 4 }', "the grid under .jargon. sets top"),
        ("", "needs terms"),
    ],
)
def test_wrong_settings_are_refused_before_any_work(study, settings, message):
    with pytest.raises(UserError, match=message):
        opened = study(settings)
        assert opened.cells and opened.inputs()


def test_another_tools_rows_are_scored_in_the_order_of_their_ranks(study, tmp_path):
    (tmp_path / "theirs.csv").write_text("note_id,rank,term\na,10,d\na,1.10,c\na,1.2,b\na,1,a\n")
    assert study("").read_predictions(tmp_path / "theirs.csv")["term"].tolist() == ["a", "b", "c", "d"]
