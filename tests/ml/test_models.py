"""The ways of the papers' own models and of real hardware, on tiny configurations."""

import json
import weakref

import httpx2
import pytest
import torch
from huggingface_hub.errors import GatedRepoError
from transformers import AutoModel

from clin_assets.core.errors import UserError
from clin_assets.core.models import ModelSettings
from clin_assets.ml import hardware, hub
from clin_assets.ml.calls import Reply
from clin_assets.ml.causal import CausalLM, load_pretrained
from clin_assets.ml.llm import LLM, Request
from clin_assets.ml.parsing import read_reply, with_line_breaks
from tests.ml.stand_ins import CHAT, tiny_model


def test_a_model_is_gone_before_the_next_one_loads(tmp_path, monkeypatch):
    models, alive, load = [], [], CausalLM.load

    def watched(settings):
        alive.append(sum(model() is not None for model in models))
        lm = load(settings)
        models.append(weakref.ref(lm.model))
        return lm

    monkeypatch.setattr(CausalLM, "load", watched)
    folders = [tiny_model(tmp_path / str(seed), seed=seed + 100) for seed in range(3)]
    llms = [LLM("tiny", ModelSettings(name=folder, max_tokens=2), tmp_path) for folder in folders]
    for number, llm in enumerate([*llms, llms[2], llms[0]]):
        llm.complete([Request.chat(f"Note {number}")])
    assert alive == [0, 0, 0, 0]


@pytest.mark.parametrize(
    ("cuda", "bfloat16", "apple", "device", "dtype"),
    [
        (True, True, False, "cuda", torch.bfloat16),
        (True, False, False, "cuda", torch.float16),
        (False, False, True, "mps", torch.float16),
    ],
)
def test_each_kind_of_gpu_is_used_at_half_precision(monkeypatch, cuda, bfloat16, apple, device, dtype):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: cuda)
    monkeypatch.setattr(torch.cuda, "is_bf16_supported", lambda including_emulation: bfloat16)
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: apple)
    chosen = hardware.chosen_device("auto")
    assert (chosen.type, hardware.chosen_dtype("auto", chosen)) == (device, dtype)


def test_a_device_that_is_not_there_is_named(llama):
    with pytest.raises(UserError, match="cuda:99"):
        CausalLM.load(ModelSettings(name=llama, device="cuda:99"))


def test_precision_is_in_the_key_of_a_local_answer(llama, tmp_path):
    for precision in ("float32", "float16"):
        llm = LLM("tiny", ModelSettings(name=llama, max_tokens=2, precision=precision), tmp_path)
        assert llm.complete([Request.chat("Gout?")])[0].sent["dtype"] == f"torch.{precision}"


def test_a_thought_that_the_template_opens_is_closed_in_the_prompt(tmp_path):
    lm = CausalLM.load(ModelSettings(name=tiny_model(tmp_path, chat_template=CHAT + "{{ '<think>\\n' }}")))
    assert lm.tokenizer.decode(lm.prompt_ids(Request.chat("Gout?").messages)).endswith("<think>\n\n</think>\n\n")


def test_a_local_answer_stops_at_its_pattern(llama, tmp_path):
    llm, question = LLM("tiny", ModelSettings(name=llama, max_tokens=40), tmp_path), Request.chat("Gout?")
    whole, stopped = llm._replies([question, Request(question.messages, until="[a-z]")])
    assert (whole.finish, stopped.finish) == ("length", "stop")
    assert stopped.usage.output_tokens < 40


@pytest.mark.parametrize(
    "lines",
    [
        ["1. type 2 diabetes", "1.1 metformin", "2. CKD stage 3", "3. anemia", "4. gout"],
        ["1. creatinine 1.1 mg/dL", "2) vitamin B 12. deficiency"],
        ["Takes 2.5 tablets."],
    ],
)
def test_a_list_without_line_breaks_gets_them_back(lines):
    assert with_line_breaks(" ".join(lines)).splitlines() == lines


def test_a_cut_list_without_line_breaks_keeps_its_whole_items():
    assert read_reply(Reply("length", "1. gout 2. anemia 3. diab"), None).value == "1. gout\n2. anemia"


@pytest.mark.parametrize("read", [hub.model_folder, hub.model_window])
def test_a_gated_model_asks_for_its_licence_and_a_token(monkeypatch, no_network, read):
    def gated(*_, **__):
        raise GatedRepoError("gated", response=httpx2.Response(401, request=httpx2.Request("GET", "http://localhost")))

    for fetch in ("snapshot_download", "hf_hub_download"):
        monkeypatch.setattr(hub.huggingface_hub, fetch, gated)
    with pytest.raises(UserError, match=r"Accept its licence.*HF_TOKEN"):
        read("some-org/gated-model")


def test_a_bert_with_no_model_type_loads(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    file = tiny_model(tmp_path / "early", "bert") / "config.json"
    expected = load_pretrained(AutoModel, file.parent).state_dict()
    file.write_text(json.dumps({key: it for key, it in json.loads(file.read_text()).items() if key != "model_type"}))
    torch.testing.assert_close(load_pretrained(AutoModel, file.parent).state_dict(), expected)
