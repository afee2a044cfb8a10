import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from clin_assets.ml.calls import Reply
from clin_assets.ml.parsing import read_reply

NAMES = {"type": "array", "items": {"type": "string"}}
SCHEMA = {"type": "object", "properties": {"diagnoses": NAMES, "medications": NAMES}, "required": ["diagnoses"]}


def read(text, finish="stop", schema=SCHEMA):
    return read_reply(Reply(finish, text), schema)


@pytest.mark.parametrize(
    "text",
    [
        '```json\n{"diagnoses": ["GERD"], "medications": []}\n```',
        'Sure {here} it is: {"diagnoses": ["GERD"]} Anything else?',
        '<think>{"diagnoses":["MI"]} no</think>{"diagnoses":["GERD"]}',
        '{"diagnoses":["MI"]} no</think>{"diagnoses":["GERD"]}',
        'In the form {"diagnoses": [], "medications": []}: {"diagnoses": ["GERD"]}',
        '{"result": {"Diagnoses": [{"name": "GERD"}], "medications": null}}',
        '{"diagnoses": ["GERD"], "diagnoses": []}',
    ],
)
def test_the_answer_is_found_among_whatever_surrounds_it(text):
    answer = read(text)
    assert (answer.status, answer.value) == ("done", {"diagnoses": ["GERD"], "medications": []})


@pytest.mark.parametrize(
    "text",
    [
        "",
        "I cannot help with that.",
        "{}",
        '{"error": "overloaded"}',
        '{"diagnoses": ["2" wound"]}',
        '{"diagnoses": []} is the form, so: {"diagnoses": ["2" wound"]}',
        '{"diagnoses": [1, 2]}',
        '{"diagnoses": [], "drugs": ["aspirin"]}',
        '{"diagnoses": ["MI"]} or perhaps {"diagnoses": ["GERD"]}',
        '<think>{"diagnoses": ["MI"]}',
        '{"diagnoses": ' + "[" * 100_000,
    ],
    ids=lambda text: text[:40],
)
def test_an_unreadable_answer_is_a_failure_and_not_an_empty_one(text):
    answer = read(text)
    assert (answer.status, answer.value) == ("failed", None)
    assert answer.reason


def test_half_a_surrogate_pair_cannot_reach_a_table():
    assert read('{"diagnoses": ["gout\\ud83d"]}').value["diagnoses"] == ["gout?"]


def test_empty_lists_are_an_answer():
    assert read('{"diagnoses": [], "medications": []}').status == "done"


def test_a_cut_answer_keeps_its_whole_items():
    answer = read('{"medications":["aspirin","metopr', "length")
    assert (answer.status, answer.value["medications"]) == ("partial", ["aspirin"])


def test_cut_text_keeps_its_whole_lines():
    answer = read("1. gout\n2. anem", "length", schema=None)
    assert (answer.status, answer.value) == ("partial", "1. gout")


@pytest.mark.parametrize("text", ["", "<think>Let me see"])
def test_a_budget_spent_on_reasoning_fails_with_that_reason(text):
    answer = read(text, "length")
    assert answer.status == "failed"
    assert "reasoning" in answer.reason


@given(st.lists(st.text('ab "\\{}[],é', min_size=1), min_size=1), st.integers(0, 200))
def test_wherever_an_answer_is_cut_no_fragment_is_kept(names, length):
    answer = read(json.dumps({"diagnoses": names})[:length], "length")
    kept = answer.value["diagnoses"] if answer.value else []
    assert kept == names[: len(kept)]
    assert answer.status == ("partial" if kept else "failed")
