import subprocess
import sys

import numpy as np
import pytest
import torch
from sentence_transformers import SentenceTransformer
from sentence_transformers.sentence_transformer import modules

from clin_assets.core.errors import UserError
from clin_assets.core.models import EmbedderSettings
from clin_assets.ml.embedder import Embedder
from clin_assets.ml.embedder_runtime import CompiledEncoder
from clin_assets.ml.hub import model_folder
from tests.ml.stand_ins import tiny_model, tiny_tokenizer

TEXTS = ["Gout", "High blood pressure since 2019.", " é ", "Gout", "The wound healed well. " * 200]


def original(folder):
    return SentenceTransformer(str(folder), device="cpu").encode(TEXTS, normalize_embeddings=True)


@pytest.fixture
def own_model(tmp_path, monkeypatch):
    """A folder with another pooling, a dense layer, a default prompt and no normalising."""
    monkeypatch.setattr("clin_assets.ml.embedder.user_cache_path", lambda *_, **__: tmp_path)
    encoder = modules.Transformer(str(tiny_model(tmp_path / "bert", "bert", None)), max_seq_length=40)
    layers = [encoder, modules.Pooling(64, "max"), modules.Dense(64, 24)]
    SentenceTransformer(modules=layers, prompts={"q": "query: "}, default_prompt_name="q").save(str(tmp_path / "own"))
    return tmp_path / "own"


def test_the_default_model_gives_the_vectors_of_sentence_transformers(tmp_path):
    settings = EmbedderSettings()
    cosines = (Embedder(settings, tmp_path).embed(TEXTS) * original(model_folder(settings.name))).sum(axis=1)
    assert cosines.mean() > 0.994  # A processor without VNNI keeps seven bits of each weight.
    assert cosines.min() > 0.99


@pytest.mark.skipif(torch.cuda.is_available(), reason="a GPU runs the model in torch")
def test_no_bit_of_a_vector_depends_on_the_texts_beside_it(tmp_path):
    embedder, draw = Embedder(EmbedderSettings(), tmp_path), np.random.default_rng(0)
    words = ["left", "heart", "failure", "pain", "with", "renal"]
    texts = [" ".join(draw.choice(words, length)) for length in draw.choice([1, 3, 4, 62, 63], 150)]
    np.testing.assert_allclose(embedder.embed(texts), [embedder.embed([text])[0] for text in texts], rtol=0, atol=0)


@pytest.mark.skipif(torch.cuda.is_available(), reason="a GPU runs the model in torch")
def test_a_warm_start_needs_neither_torch_nor_the_network(tmp_path):
    Embedder(EmbedderSettings(), tmp_path).embed(["warm"])
    script = (
        "import socket, sys, os, pathlib\n"
        "socket.socket.connect = socket.getaddrinfo = lambda *_, **__: os._exit(9)\n"
        "from clin_assets.ml.embedder import Embedder, EmbedderSettings\n"
        "assert Embedder(EmbedderSettings(), pathlib.Path()).embed(['gout']).shape == (1, 384)\n"
        "assert 'torch' not in sys.modules"
    )
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0


def test_any_folder_keeps_its_own_layers_and_a_vector_ignores_its_batch(own_model, tmp_path):
    embedder = Embedder(EmbedderSettings(name=own_model), tmp_path)
    vectors, on_gpu = embedder.embed(TEXTS), torch.cuda.is_available()
    assert isinstance(embedder._encode, CompiledEncoder) != on_gpu
    assert vectors.dtype == np.float32
    np.testing.assert_allclose((vectors * original(own_model)).sum(axis=1), 1, atol=0.005)
    alone = np.concatenate([embedder.embed([text]) for text in TEXTS])
    np.testing.assert_allclose(alone, vectors, rtol=0, atol=1e-6 * on_gpu)
    assert embedder.embed([]).shape == (0, 24)


def test_kept_vectors_are_not_computed_again(own_model, tmp_path):
    first = Embedder(EmbedderSettings(name=own_model), tmp_path).embed(TEXTS, keep=True)
    again = Embedder(EmbedderSettings(name=own_model), tmp_path)
    assert (again.embed(TEXTS[::-1], keep=True) == first[::-1]).all()
    assert "_encode" not in vars(again)


def test_a_model_that_does_not_compile_runs_as_it_is(own_model, tmp_path):
    static = modules.StaticEmbedding(tiny_tokenizer().backend_tokenizer, embedding_dim=8)
    SentenceTransformer(modules=[static]).save(str(tmp_path / "static"))
    vectors = Embedder(EmbedderSettings(name=tmp_path / "static"), tmp_path).embed(TEXTS)
    np.testing.assert_allclose(vectors, original(tmp_path / "static"), atol=1e-5)


def test_a_model_that_cannot_be_fetched_is_one_clear_error(tmp_path, no_network):
    with pytest.raises(UserError, match="could not be fetched"):
        Embedder(EmbedderSettings(name="nobody/nothing"), tmp_path).embed(["gout"])
