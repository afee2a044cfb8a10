import pytest
import torch
from peft import PeftModel

from clin_assets.core.errors import UserError
from clin_assets.core.models import ModelSettings
from clin_assets.ml import lora, resident, tuning
from clin_assets.ml.causal import CausalLM
from clin_assets.ml.llm import LLM, Request
from clin_assets.ml.training import Schedule
from tests.ml.stand_ins import tiny_model

LESSONS = [(Request.chat("Gout?"), "aspirin"), (Request.chat("And anemia?"), "warfarin")]
QUESTIONS = [request for request, _ in LESSONS]


def load(model):
    return CausalLM.load(ModelSettings(name=model, precision="float32"))


def tune(model, folder, epochs=40, **settings):
    llm = LLM("tiny", ModelSettings(name=model, max_tokens=8, **settings), folder / "cache")
    return llm, *tuning.tune(llm, tuning.Course(LESSONS, lora.Lora(8), Schedule(epochs, 2), rate=0.02))


@pytest.fixture(scope="module")
def tuned(llama, tmp_path_factory):
    return tune(llama, tmp_path_factory.mktemp("tuned"))


def test_a_tuned_model_gives_its_answers_and_stops_and_the_base_model_is_unchanged(tuned):
    llm, adapter, _ = tuned
    before = llm.complete(QUESTIONS)
    answers = llm.with_adapter(adapter).complete(QUESTIONS)
    assert [(answer.status, answer.value) for answer in answers] == [("done", "aspirin"), ("done", "warfarin")]
    assert llm.complete(QUESTIONS) == before != answers


def test_adapters_come_and_go_in_the_one_loaded_model(llama, tuned, tmp_path):
    settings, ids, other = ModelSettings(name=llama), torch.tensor([[5, 6, 7]]), tune(llama, tmp_path, epochs=2)[1]
    models, logits = set(), []
    for adapter in (None, tuned[1], other, tuned[1], None):
        with resident.using(settings, adapter) as lm:
            models.add(lm.model)
            logits.append(lm.model(ids.to(lm.model.device)).logits.tolist())
    assert len(models) == 1
    assert logits[0] == logits[4] != logits[1] == logits[3] != logits[2]


def test_a_course_taken_before_loads_no_model_and_leaves_one_copy(llama, tuned, monkeypatch):
    monkeypatch.setattr(CausalLM, "load", None)
    assert tune(llama, tuned[0].cache.parent)[1] == tuned[1]
    assert not list(tuned[0].cache.rglob("*.pt"))


@pytest.mark.parametrize("settings", [{"precision": "float16"}, {"four_bit": True}])
def test_a_model_in_fewer_bits_is_tuned_and_its_adapter_serves_at_full_precision(llama, tmp_path, settings):
    if "four_bit" in settings:
        pytest.importorskip("bitsandbytes")
    llm, adapter, _ = tune(llama, tmp_path, **settings)
    assert [answer.value for answer in llm.with_adapter(adapter).complete(QUESTIONS)] == ["aspirin", "warfarin"]
    lora.load(load(llama), adapter)


def test_gpt2s_projections_are_tuned_too(gpt2, tmp_path):
    losses = tune(gpt2, tmp_path, epochs=10)[2]["train_loss"]
    assert losses.iloc[-1] < 0.8 * losses.iloc[0]


def test_a_killed_tuning_resumes_to_the_same_adapter(llama, tuned, tmp_path, monkeypatch):
    monkeypatch.setattr("clin_assets.ml.training.CHECKPOINT_SECONDS", 0)
    losses, steps = tuning.answer_loss, iter(range(20))
    with monkeypatch.context() as dying, pytest.raises(StopIteration):
        dying.setattr(tuning, "answer_loss", lambda *arguments: (next(steps), losses(*arguments))[1])
        tune(llama, tmp_path)
    assert (tune(llama, tmp_path)[1] / lora.WEIGHTS).read_bytes() == (tuned[1] / lora.WEIGHTS).read_bytes()


def test_peft_reads_a_saved_adapter_as_we_do(llama, tuned):
    ours, plain = load(llama), load(llama)
    lora.load(ours, tuned[1])
    ids = torch.tensor([[5, 6, 7]], device=ours.model.device)
    torch.testing.assert_close(ours.model(ids).logits, PeftModel.from_pretrained(plain.model, tuned[1])(ids).logits)


@pytest.mark.parametrize("other", [{"kind": "gpt2"}, {"kind": "qwen2"}, {"seed": 1}, {"num_hidden_layers": 3}])
def test_an_adapter_made_for_another_model_is_a_load_error(tuned, tmp_path, other):
    llm = LLM("other", ModelSettings(name=tiny_model(tmp_path / "other", **other)), tmp_path)
    with pytest.raises(UserError, match="made for another model"):
        llm.with_adapter(tuned[1]).complete(QUESTIONS)


def test_a_short_answer_and_its_end_token_survive_a_long_note_and_alone_make_the_loss(llama):
    lm = load(llama)
    assert lm.tokenizer.pad_token_id == lm.tokenizer.eos_token_id
    example = tuning.encode(lm, Request.chat("Gout again. " * 900 + "\nDrugs?", "Be brief."), "aspirin", 100)
    text = lm.tokenizer.decode(example.ids)
    assert len(example.ids) == 100
    assert text.startswith("<|start|>system\nBe brief.")
    assert text.endswith("\nDrugs?<|end|>\n<|start|>assistant\naspirin<|end|>")
    ids = example.ids.to(lm.model.device, torch.long)[None]
    labels = ids.clone()
    labels[:, : -len(lm.tokenizer.encode("aspirin<|end|>"))] = -100
    torch.testing.assert_close(tuning.answer_loss(lm, [example]), lm.model(ids, labels=labels).loss)


def test_a_server_cannot_be_tuned(tmp_path):
    llm = LLM("gpt", ModelSettings(name="gpt", base_url="http://localhost/v1"), tmp_path)
    with pytest.raises(UserError, match="is a server"):
        tuning.tune(llm, tuning.Course(LESSONS, lora.Lora(), Schedule(1, 1)))
