import numpy as np
import pandas as pd
import pytest
import torch
from sklearn.decomposition import PCA
from sklearn.ensemble import RandomForestClassifier
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

from clin_assets.core.errors import UserError
from clin_assets.core.models import ModelSettings
from clin_assets.core.settings import Settings
from clin_assets.ml.causal import CausalLM
from clin_assets.studies.context import Context
from clin_assets.studies.fitted import apply, load_method, save_method
from clin_assets.studies.matching.paper import encoding
from clin_assets.studies.matching.paper.heads import fit_head, probabilities, sigmoid
from clin_assets.studies.matching.paper.pooling import fit_basis, pieces
from clin_assets.studies.matching.paper.retrieval import Prompt, RetrievalOptions, retrieve
from clin_assets.studies.matching.study import MatchingStudy
from clin_assets.studies.method import Cell


def method(context, name="rag", **options):
    return MatchingStudy.methods[name](Cell(name, name, "tiny", options), context)


def test_the_chunks_nearest_to_the_criteria_are_retrieved(context, pairs):
    filler = ["She enjoys gardening.", "Her car is blue.", "She has wheezing from asthma.", "It rained today."]
    trial = {"trial_id": "t", "title": "Inhalers", "criteria": "Inclusion:\n- Asthma"}
    data = pairs([{"patient_id": "p", "text": " ".join(filler)}], [trial])
    (prompt,) = retrieve(data, RetrievalOptions(chunks=1, chunk_words=5), context.embedder)["prompt"]
    assert [sentence for sentence in filler if sentence in prompt.text] == ["She has wheezing from asthma."]
    assert "Asthma" in prompt.opening


def test_only_the_chosen_kind_of_record_is_read(context, pairs, cohort):
    rows = {"patient_id": "p", "text": ["Diagnosis: Gout.", "Sore toe."], "modality": ["structured", "notes"]}
    prompt = retrieve(pairs(rows, cohort[1]), RetrievalOptions(records="notes"), context.embedder)["prompt"][0]
    assert "Sore toe" in prompt.rest
    assert "Gout" not in prompt.rest


def test_a_shared_opening_gives_the_features_of_a_plain_pass(model):
    lm = CausalLM.load(ModelSettings(name=model, precision="float32"))
    prompts = [Prompt("Trial of aspirin.\nRecord:\n", text) for text in ("Has gout.", "Has asthma and a cough.")]
    for prompt, summary in zip(prompts, encoding.encode(lm, prompts), strict=True):
        opening, rest, _ = encoding.token_ids(lm, prompt)
        with torch.no_grad():
            states = lm.model.base_model(torch.tensor([opening + rest])).last_hidden_state[0]
        for span, part in ("prompt", states), ("patient", states[len(opening) :]):
            for name, vector in encoding.summary_of(part).items():
                np.testing.assert_allclose(summary[f"{span}.{name}"], vector, atol=5e-3)


def test_a_prompt_too_long_for_the_window_keeps_the_record(model):
    lm = CausalLM.load(ModelSettings(name=model))
    opening, rest, cut = encoding.token_ids(lm, Prompt("criterion " * 3 * lm.window + "\n", "Has gout."))
    assert cut
    assert len(opening + rest) == lm.window
    assert "Has gout." in lm.tokenizer.decode(rest)


def test_reduction_along_the_sequence_is_the_first_component_with_a_fixed_sign():
    random = np.random.default_rng(0)
    states = np.outer(random.uniform(0.5, 1, 9), random.normal(size=32)) + 0.1 * random.normal(size=(9, 32))
    reference = PCA(1).fit(states.T)
    expected = reference.transform(states.T)[:, 0] * np.sign(reference.components_.sum())
    np.testing.assert_allclose(encoding.pooled(torch.tensor(states))["sequence_pca"], expected, atol=1e-3)


def test_reduction_along_the_hidden_axis_uses_a_basis_from_training_tokens():
    samples = np.random.default_rng(0).normal(size=(20, 16, 6)) * [5, 4, 3, 2, 1, 1]
    basis = fit_basis(({"sample": sample} for sample in samples), 2)
    (ours,) = pieces({"mean": samples[0].mean(axis=0)}, "hidden_pca", basis)
    expected = PCA(2).fit(samples.reshape(-1, 6)).transform(samples[0]).mean(axis=0)
    np.testing.assert_allclose(abs(ours), abs(expected))


@pytest.mark.parametrize(
    ("head", "reference"),
    [
        ("svm", SVC(gamma=1 / 5, class_weight="balanced")),
        ("tree", DecisionTreeClassifier(min_samples_leaf=5, class_weight="balanced", random_state=42)),
        ("forest", RandomForestClassifier(min_samples_leaf=5, class_weight="balanced", random_state=42)),
    ],
)
def test_a_head_kept_as_arrays_predicts_as_scikit_learn_does(head, reference):
    features, new = np.random.default_rng(0).normal(size=(2, 60, 5))
    positive = features[:, 0] + features[:, 1] > 0.5
    reference.fit(features, positive)
    expected = sigmoid(reference.decision_function(new)) if head == "svm" else reference.predict_proba(new)[:, 1]
    arrays = fit_head(head, (features, positive), (features, positive))
    np.testing.assert_allclose(probabilities(head, arrays, new), expected, atol=1e-9)


def test_the_mlp_finds_a_rare_class_and_stops_before_it_learns_noise():
    random = np.random.default_rng(0)
    features, noise = random.normal(size=(3, 400, 20)), random.random((3, 400)) < 0.1
    positive = features[..., 0] > 1.3
    found = probabilities("mlp", fit_head("mlp", (features[0], positive[0]), (features[1], positive[1])), features[2])
    assert (found[positive[2]] > 0.5).mean() > 0.8
    stopped, unstopped = (fit_head("mlp", (features[0], noise[0]), (features[it], noise[it])) for it in (1, 0))
    assert probabilities("mlp", stopped, features[2]).std() < probabilities("mlp", unstopped, features[2]).std()


def test_a_head_of_format_1_pools_as_it_was_fitted(context, labelled, tmp_path):
    fitted, loaded = method(context, span="prompt", contrast=False), method(context)
    fitted.fit(*labelled)
    fitted.save(tmp_path)
    (tmp_path / "pooling.json").unlink()
    loaded.upgrade(tmp_path, 1)
    loaded.load(tmp_path)
    pd.testing.assert_frame_equal(apply(loaded, labelled[1]).rows, apply(fitted, labelled[1]).rows)


def test_every_variant_shares_one_encoding_of_each_prompt(context, labelled, monkeypatch):
    method(context).fit(*labelled)
    monkeypatch.setattr(encoding, "encode", None)
    for pooling in ("mean", "last", "hidden_pca", "sequence_pca_last"):
        variant = method(context, pooling=pooling, head="tree", components=4)
        variant.fit(*labelled)
        assert len(apply(variant, labelled[1]).rows) == len(labelled[1])


def test_the_papers_reduction_along_the_hidden_axis_tells_pairs_apart(context, labelled):
    variant = method(context, pooling="hidden_pca", paper=True)
    variant.fit(*labelled)
    assert apply(variant, labelled[1]).rows["score"].nunique() > 1


@pytest.mark.parametrize(
    ("name", "options"), [("rag", {}), ("rag_lora", {"epochs": 2, "tuning_pairs": 16, "rate": 0.01})]
)
def test_a_saved_method_gives_the_same_scores_from_an_empty_cache(context, labelled, tmp_path, name, options):
    train, validation = labelled[0], labelled[1].only(labelled[1].items[:8])
    fitted = method(context, name, **options)
    fitted.fit(train, validation)
    save_method(fitted, tmp_path / "saved")
    loaded = load_method(tmp_path / "saved", MatchingStudy.methods, Context(context.settings, tmp_path / "cache"))
    pd.testing.assert_frame_equal(apply(loaded, validation).rows, apply(fitted, validation).rows)


def test_tuning_changes_the_hidden_states(context, labelled):
    tuned = method(context, "rag_lora", epochs=2, tuning_pairs=16, rate=0.01)
    tuned.fit(labelled[0], labelled[1].only(labelled[1].items[:8]))
    prompts = [Prompt("Trial:\n", "Has gout.")]
    before, after = (next(each.encoder.summaries(prompts))["mean"] for each in (method(context), tuned))
    assert not np.allclose(before, after)
    assert list(tuned.history) == ["step", "train_loss", "validation_loss"]


def test_hidden_states_cannot_come_from_a_server(cache):
    settings = Settings.parse({"models": {"tiny": {"name": "x", "base_url": "http://127.0.0.1:1/v1"}}})
    with pytest.raises(UserError, match="runs in this process"):
        method(Context(settings, cache))


def test_the_zero_shot_model_rates_a_pair(context, labelled):
    made = apply(method(context, "zero_shot"), labelled[1].only(labelled[1].items[:2]))
    assert set(made.status["status"]) == {"done"}
    assert made.rows["score"].between(0, 1).all()
    assert made.status["input_tokens"].gt(0).all()
