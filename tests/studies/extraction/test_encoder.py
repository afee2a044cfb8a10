from random import Random

import pandas as pd
import pytest
import torch
from transformers import AutoModel

from clin_assets.studies.context import Context
from clin_assets.studies.data import Data
from clin_assets.studies.extraction import encoder_network
from clin_assets.studies.extraction.blend import Blend
from clin_assets.studies.extraction.encoder import Encoder
from clin_assets.studies.extraction.linker import Linker
from clin_assets.studies.extraction.ranking import RANKED_CODES, unpacked
from clin_assets.studies.extraction.schemas import findings
from clin_assets.studies.fitted import load_method, save_method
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


def test_only_the_papers_form_caps_the_labels_of_a_note(folder):
    data = notes(4)
    many = [
        (note, "procedure", "icd10pcs", f"0{n:06}", f"step {n}") for note in data.items["note_id"] for n in range(12)
    ]
    data = Data(data.key, data.items, pd.DataFrame(many, columns=data.labels.columns, dtype="str"))
    counts = []
    for paper in (False, True):
        method = encoder(folder, epochs=1, paper=paper)
        method.fit(data, data.emptied())
        counts.append(len(method.predict(data.unlabelled()).rows) / len(data))
    assert counts == [12, 8]


def test_it_ranks_the_codes_below_its_threshold_too(fitted):
    data = notes(1, seed=2)
    asked = pd.DataFrame(
        {"system": data.labels["system"][0], "code": [it[data.labels["system"][0]] for it in CODES.values()]}
    )
    scores = unpacked(fitted.predict(Data(data.key, data.items, tables={RANKED_CODES: asked})).details["scores"][0])
    assert asked["code"][scores.argmax()] == data.labels["code"][0]
    assert 0 < scores.min() < fitted.labels["threshold"].max()


@pytest.fixture(scope="module")
def blend(folder, fitted, request):
    """Its linker has learned from notes that are never coded as gout, which only its encoder can mend."""
    method = Blend(Cell("blend", "blend"), Context(cache=request.config.cache.mkdir("vocabulary")))
    data = notes(60, lead=3)
    linker = Linker(Cell("linker", "linker"), method.context)
    linker.fit(Data(data.key, data.items, data.labels[data.labels["name"] != "gout"]), data.emptied())
    method.cached_fit = lambda cell, train, validation: {"linker": linker, "encoder": fitted}[cell.method]
    method.fit(data, notes(80, seed=4, lead=3))
    return method


def test_a_blend_mends_the_linker_with_the_encoder_and_keeps_the_evidence(blend):
    data = notes(12, seed=5, lead=3)
    assert "M109" not in {code for _, code in found(blend.parts["linker"].predict(data.unlabelled()).rows)}
    rows = blend.predict(data.unlabelled()).rows
    assert found(rows) == found(data.labels)
    assert set(rows.loc[rows["code"] == "M10.9", "mention"]) == {"gout"}


def test_a_blend_brings_back_nothing_that_the_note_denies(blend):
    items = pd.DataFrame({"note_id": ["a"], "text": [f"{FILLER * 3}The patient has no gout."]})
    data = Data(("note_id",), items.assign(diagnosis_system="icd10cm"))
    assert "M10.9" in set(blend.parts["encoder"].predict(data).rows["code"])
    assert "M10.9" not in set(blend.predict(data).rows["code"])


def test_a_saved_blend_stands_alone(blend, tmp_path):
    save_method(blend, tmp_path / "saved")
    loaded, data = load_method(tmp_path / "saved", {"blend": Blend}, blend.context), notes(4, seed=6).unlabelled()
    pd.testing.assert_frame_equal(loaded.predict(data).rows, blend.predict(data).rows)
