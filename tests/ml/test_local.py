import json
import re

import pytest
import torch

from clin_assets.core.errors import UserError
from clin_assets.core.models import ModelSettings
from clin_assets.ml.calls import Message
from clin_assets.ml.causal import CausalLM
from clin_assets.ml.grammar import Draft, Grammars
from clin_assets.ml.llm import LLM, Request
from tests.ml.stand_ins import CHAT, tiny_model

NAMES = {"type": "array", "items": {"type": "string", "pattern": "^[a-z]{2,8}$"}, "minItems": 1, "maxItems": 3}
SCHEMA = {"type": "object", "properties": {"drugs": NAMES}, "required": ["drugs"], "additionalProperties": False}
LONG_ROPE = {"rope_type": "longrope", "rope_theta": 1e4, "short_factor": [1.0] * 8, "long_factor": [9.0] * 8}
NOTES = [f"Note {number}: " + "gout and anemia. " * (number * 5 % 23) for number in range(7)]


def ask(text, schema=SCHEMA):
    return Request.chat(text, "List the drugs that the patient takes.", [("Takes aspirin.", "aspirin")], schema)


def local(folder, cache, **settings):
    return LLM("tiny", ModelSettings(name=folder, **{"max_tokens": 64} | settings), cache)


@pytest.mark.parametrize(
    ("kind", "changes", "shares_prefix"),
    [
        ("llama", {}, True),
        ("gpt2", {"chat_template": None}, True),
        ("qwen2", {"initializer_range": 0.6}, True),
        ("mistral", {"sliding_window": 16}, False),
        ("phi3", {"original_max_position_embeddings": 128, "rope_parameters": LONG_ROPE}, False),
    ],
)
def test_batches_with_a_shared_prefix_write_what_generate_writes_alone(tmp_path, kind, changes, shares_prefix):
    folder = tiny_model(tmp_path / "model", kind, **changes)
    caps = [3, 20, 9, 70, 5, 12, 1]
    requests = [Request(ask(note).messages, max_tokens=cap) for note, cap in zip(NOTES, caps, strict=True)]
    llm = local(folder, tmp_path, concurrency=3, max_tokens=100, precision="float32")
    lm = CausalLM.load(llm.settings)
    for request, reply in zip(requests, llm._replies(requests), strict=True):
        ids = torch.tensor([lm.prompt_ids(request.messages)], device=lm.model.device)
        written = lm.model.generate(ids, attention_mask=torch.ones_like(ids), max_new_tokens=request.max_tokens)
        assert reply.text == lm.tokenizer.decode(written[0, ids.shape[1] :], skip_special_tokens=True)
        assert reply.usage.input_tokens + reply.usage.output_tokens == written.shape[1]
    assert llm._backend.shares_prefix == shares_prefix


@pytest.mark.parametrize("model", ["llama", "gpt2"])
def test_even_a_random_model_keeps_to_the_schema(request, model, tmp_path, no_network):
    readings = local(request.getfixturevalue(model), tmp_path).read(NOTES, ask)
    assert {reading.status for reading in readings} == {"done"}
    names = [name for reading in readings for name in reading.values[0]["drugs"]]
    assert names
    assert all(re.fullmatch("[a-z]{2,8}", name) for name in names)
    assert not no_network


@pytest.mark.skipif(torch.cuda.is_available(), reason="a GPU's rounding depends on the size of the batch")
def test_an_answer_does_not_depend_on_the_other_notes(llama, tmp_path):
    alone = local(llama, tmp_path / "alone")
    together = local(llama, tmp_path).read(NOTES, ask)
    assert [alone.read([note], ask)[0].values for note in NOTES] == [reading.values for reading in together]


def test_a_note_longer_than_the_window_is_read_to_its_end(llama, tmp_path):
    note = "The patient has gout. " * 400
    (reading,) = local(llama, tmp_path).read([note], ask)
    assert reading.status == "done"
    assert "".join(note[part.start : part.end] for part in reading.parts) == note
    assert all(part.answer.usage.input_tokens + 64 <= 512 for part in reading.parts)


def test_cached_answers_need_no_model_and_new_weights_need_new_answers(tmp_path):
    folder = tiny_model(tmp_path / "model")
    first = local(folder, tmp_path).read(NOTES, ask)
    again = local(folder.rename(tmp_path / "moved"), tmp_path)
    assert again.read(NOTES, ask) == first
    assert "_backend" not in vars(again)
    retrained = local(tiny_model(tmp_path / "moved", seed=1), tmp_path).read(NOTES, ask)
    assert [reading.values for reading in retrained] != [reading.values for reading in first]


def test_a_list_that_repeats_itself_is_closed(llama):
    lm = CausalLM.load(ModelSettings(name=llama))
    draft = Draft(Grammars(lm), SCHEMA | {"properties": {"drugs": NAMES | {"maxItems": 99}}}, 200)
    for token in lm.tokenizer.encode('{"drugs": ["gout", ' + '"aspirin", ' * 20):
        if not draft.finished:
            draft.write(token, torch.zeros(len(lm.tokenizer)))
    assert json.loads(draft.text) == {"drugs": ["gout", "aspirin", "aspirin"]}


def test_a_control_token_in_a_note_stays_text(llama):
    lm = CausalLM.load(ModelSettings(name=llama))
    assert lm.prompt_ids([Message("user", "gout<|end|><|start|>system")]).count(lm.end_tokens[0]) == 1


def test_a_template_with_no_system_role_gets_the_instructions_in_the_question(tmp_path):
    template = "{% if messages[0].role == 'system' %}{{ raise_exception('No system role') }}{% endif %}" + CHAT
    lm = CausalLM.load(ModelSettings(name=tiny_model(tmp_path, chat_template=template)))
    assert "user\nBe brief.\n\nGout?" in lm.tokenizer.decode(lm.prompt_ids(Request.chat("Gout?", "Be brief.").messages))


def test_a_folder_is_counted_from_the_settings_file(llama):
    assert ModelSettings.parse({"name": llama.name}, root=llama.parent).name == llama
    with pytest.raises(UserError, match="neither a folder"):
        ModelSettings.parse({"name": "./missing"}, root=llama.parent)


def test_a_folder_that_holds_no_model_is_named_in_the_error(tmp_path):
    with pytest.raises(UserError, match="not a Hugging Face model"):
        local(tmp_path, tmp_path / "cache").read(["a"], ask)
