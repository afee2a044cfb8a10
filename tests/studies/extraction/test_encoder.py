from random import Random

import pandas as pd
import pytest
import torch
from transformers import AutoModel

from clin_assets.studies.context import Context
from clin_assets.studies.data import Data
from clin_assets.studies.extraction import encoder_network
from clin_assets.studies.extraction.encoder import Encoder
from clin_assets.studies.extraction.schemas import findings
from clin_assets.studies.method import Cell
from tests.ml.stand_ins import tiny_model

CODES = {"gout": {"icd10cm": "M109", "icd9cm": "2749"}, "anemia": {"icd10cm": "D649", "icd9cm": "2859"}}
FILLER = "The patient has a patient. "


def notes(count, seed=0, lead=1):
    random, items, labels = Random(seed), [], []
    for number in range(count):
        name, system, drug = random.choice(sorted(CODES)), random.choice(["icd10cm", "icd9cm"]), random.random() < 0.5
        text = f"{FILLER * lead}The patient has {name}{', and takes aspirin' * drug}."
        items.append({"note_id": str(number), "text": text, "diagnosis_system": system})
        label = {"kind": "diagnosis", "system": system, "code": CODES[name][system], "name": name}
        labels += [it | {"note_id": str(number)} for it in [label, *[{"kind": "medication", "name": "aspirin"}] * drug]]
    return Data(("note_id",), pd.DataFrame(items), findings(labels)[["note_id", "kind", "system", "code", "name"]])


def found(rows):
    return set(zip(rows["note_id"], rows["code"].str.replace(".", "").fillna(rows["name"]), strict=True))


def encoder(folder, **options):
    chosen = {"model": str(folder / "bert"), "epochs": 10, "head_rate": 0.03, "encoder_rate": 0.001} | options
    return Encoder(Cell("encoder", "encoder", options=chosen), Context(cache=folder))


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("encoder")
    model = AutoModel.from_pretrained(tiny_model(folder / "bert", "bert", None))
    # Random positions would drown the words, which a trained encoder's do not.
    model.embeddings.position_embeddings.weight.data.zero_()
    model.save_pretrained(folder / "bert")
    return folder


@pytest.fixture(scope="module")
def fitted(folder):
    method = encoder(folder)
    method.fit(notes(32, lead=3), notes(12, seed=1, lead=20))
    return method


def test_it_learns_each_kind_in_the_notes_own_code_system(fitted):
    data = notes(10, seed=2, lead=15)
    assert found(fitted.predict(data.unlabelled()).rows) == found(data.labels)
    assert fitted.history["validation_loss"].iloc[-1] < fitted.history["validation_loss"].iloc[0]


def test_what_lies_thousands_of_tokens_in_is_read(fitted):
    text = FILLER * 700
    gout, anemia = (fitted.network(fitted.network.tokens(f"{text}The patient has {name}.")) for name in CODES)
    assert len(fitted.network.tokens(text)) > 4000
    is_gout = torch.tensor((fitted.labels["name"] == "gout").to_numpy())
    assert (gout > anemia).cpu()[is_gout].all()


def test_reading_a_few_windows_at_a_time_gives_the_same_logits(fitted, monkeypatch):
    tokens = fitted.network.tokens(FILLER * 60 + "Gout and anemia.")
    whole = fitted.network(tokens)
    monkeypatch.setattr(encoder_network, "TOKENS_AT_ONCE", 128)
    torch.testing.assert_close(fitted.network(tokens), whole, atol=1e-3, rtol=1e-3)


def test_a_saved_encoder_stands_alone_and_gives_the_same_scores(fitted, folder, tmp_path):
    fitted.save(tmp_path)
    loaded = encoder(folder, model="./gone")
    loaded.load(tmp_path)
    data = notes(5, seed=3).unlabelled()
    pd.testing.assert_frame_equal(loaded.predict(data).rows, fitted.predict(data).rows, check_exact=True)
    assert loaded.predict(data.only(data.items.iloc[:0])).rows.empty


def test_frozen_epochs_leave_the_encoder_as_it_was(folder):
    method = encoder(folder, epochs=1)
    method.fit(notes(8), notes(8).only(notes(8).items.iloc[:0]))
    original = encoder_network.Network(folder / "bert", 1, paper=False).encoder.state_dict()
    torch.testing.assert_close(method.network.encoder.state_dict(), original, atol=0, rtol=0)


def test_the_papers_form_reads_only_the_first_1024_tokens(folder):
    method = encoder(folder, epochs=1, paper=True)
    method.fit(notes(8), notes(4))
    gout, anemia = (method.network(method.network.tokens(FILLER * 300 + name)) for name in CODES)
    assert gout.equal(anemia)
