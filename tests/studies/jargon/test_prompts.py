import re

import pandas as pd
import pytest

from clin_assets.core.errors import UserError
from clin_assets.studies.data import Data
from clin_assets.studies.jargon.augmentation import AugmentedRanker
from clin_assets.studies.jargon.prompting import TwoShot, ZeroShot
from clin_assets.studies.method import Cell
from tests.ml.stand_ins import completion, error, question, tiny_model


def one_note(text):
    return Data(("note_id",), pd.DataFrame({"note_id": ["a"], "text": [text]}))


@pytest.fixture
def answer_with(server, with_model):
    def predict(script, text="Has anemia and\ngout.", top=3, **model):
        server.script = script if callable(script) else lambda body: script
        context = with_model(name="scripted", base_url=server.url, **model)
        return ZeroShot(Cell("cell", "zero_shot", "m", {"top": top}), context).predict(one_note(text))

    return predict


def test_a_term_gets_offsets_only_if_it_is_in_the_note(answer_with, server):
    rows = answer_with(completion("1. **Anemia**\n1.1 warfarin\n2. and gout\n3. a\n4. b")).rows
    assert rows["term"].tolist() == ["anemia", "warfarin", "and gout", "a"]
    assert rows["start"].fillna(-1).tolist() == [4, -1, 11, -1]
    assert "List the 3 conditions" in server.calls[0]["messages"][0]["content"]


def test_an_answer_that_is_no_list_is_a_failure(answer_with):
    made = answer_with(completion("I am not able to give medical advice."))
    assert made.rows.empty
    assert made.status.loc[0, ["status", "reason"]].tolist() == ["failed", "the answer is not a list of terms"]


def test_a_cut_answer_keeps_its_whole_lines(answer_with):
    made = answer_with(completion("1. anemia\n2. go", finish="length"))
    assert (made.rows["term"].tolist(), made.status["status"][0]) == (["anemia"], "partial")


def test_the_parts_of_a_long_note_give_one_list(answer_with):
    def script(body):
        found = re.findall("anemia|gout|asthma", question(body))
        return completion("\n".join(f"{n}. {term}\n{n}.1 rest" for n, term in enumerate(found, 1)))

    filler = "We talked about rest. " * 40
    made = answer_with(script, f"anemia, asthma. {filler}\n\n{filler} gout, anemia.", context_window=800)
    assert made.rows[["rank", "term"]].to_numpy().tolist() == [
        ["1", "anemia"],
        ["1.1", "rest"],
        ["2", "gout"],
        ["3", "asthma"],
    ]


def test_examples_stay_when_training_notes_are_added(server, with_model, visits):
    def examples(train):
        method = TwoShot(Cell("cell", "two_shot", "m", {"shots": 2}), with_model(name="s", base_url=server.url))
        method.fit(train, visits(0))
        return method.examples

    first = examples(visits(3))
    assert len(first) == 2
    assert examples(visits(60)) == first


@pytest.mark.parametrize("kind", ["gpt2", "biogpt"])
def test_a_model_with_no_chat_template_reads_two_shot_prompts_in_its_small_window(tmp_path, with_model, visits, kind):
    folder = tiny_model(tmp_path / kind, kind, chat_template=None, max_position_embeddings=1024)
    train = visits(4)
    train.items["text"] = "We talked at length. " * 200 + train.items["text"]
    options = {"shots": 2, "top": 3, "template": "List {{top}} terms."}
    method = TwoShot(Cell("cell", "two_shot", "m", options), with_model(name=str(folder), max_tokens=8))
    method.fit(train, visits(0))
    assert all(answer.removeprefix("1. ") in note for note, answer in method.examples)
    assert method.predict(one_note("Has gout.")).status["output_tokens"][0] > 0


@pytest.fixture
def augment(server, with_model, visits):
    def run(size, **options):
        context = with_model(name="scripted", base_url=server.url, retries=0, concurrency=1)
        student = AugmentedRanker(
            Cell("cell", "ranker_augmented", None, {"size": size, "teacher": "m"} | options), context
        )
        return student.augment(visits(4, pool=10))

    server.script = lambda body: completion("1. {0}\n2. unicorn fever\n3. {0}".format(question(body).split()[3]))
    return run


def test_the_filter_reports_what_it_dropped_and_labels_are_marked(augment):
    labels, counts = augment(3)
    assert labels["note_id"].tolist() == ["u500", "u501", "u502"]
    assert set(labels["labelled_by"]) == {"model: m"}
    assert [counts[f"terms_{name}"] for name in ("kept", "dropped_not_in_note", "dropped_repeated")] == [3, 3, 3]
    assert len(augment(3, filtered=False)[0]) == 9


def test_a_larger_pool_asks_only_about_its_new_notes(augment, server):
    small, large = augment(3)[0], augment(10)[0]
    assert large.head(3).equals(small)
    assert len(server.calls) == 10


def test_a_teacher_that_is_interrupted_resumes(augment, server):
    working = server.script
    server.script = lambda body: error(503) if "z504z" in question(body) else working(body)
    with pytest.raises(UserError, match="yet to answer 1 of 6 notes"):
        augment(6)
    server.script = working
    server.calls.clear()
    assert augment(6)[1]["notes_kept"] == 6
    assert len(server.calls) == 1


def test_a_teacher_with_nothing_usable_is_an_error(augment, server):
    server.script = lambda body: completion("1. unicorn fever")
    with pytest.raises(UserError, match="no usable term for 2 notes"):
        augment(2)
