import pandas as pd
import pytest

from clin_assets.core.settings import Settings
from clin_assets.studies.context import Context
from clin_assets.studies.extraction.grounded import Grounded, neighbours
from clin_assets.studies.extraction.study import ExtractionStudy
from clin_assets.studies.fitted import apply, load_method, save_method
from clin_assets.studies.method import Cell
from tests.ml.stand_ins import completion, error, question, scripted_server, tiny_model
from tests.studies.extraction.linker.test_linker import admissions, notes

NOTE = "She has gout. Her asthma is mild at night. Anemia is noted. Takes Lasix."


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setattr("clin_assets.ml.server.FIRST_WAIT", 0.001)
    with scripted_server() as running:
        yield running


@pytest.fixture
def grounded(request, tmp_path):
    def new(**model):
        settings = Settings.parse({"models": {"m": {"name": tmp_path.name, "retries": 0} | model}})
        return Grounded(
            Cell("grounded.m", "grounded", "m"), Context(settings, request.config.cache.mkdir("vocabulary"))
        )

    return new


def offered(body):
    return body["response_format"]["json_schema"]["schema"]["properties"]["code"]["enum"]


def test_the_model_keeps_drops_and_sharpens_codes_and_the_evidence_stays(grounded, server):
    def script(body):
        own, other, *_ = offered(body)
        return completion({"code": {"M10.9": own, "J45.909": other, "D64.9": "none"}[own]})

    server.script = script
    predictions = apply(grounded(base_url=server.url), notes(NOTE))
    gout, asthma, drug = predictions.rows.to_dict("records")
    assert (gout["code"], drug["name"], asthma["mention"]) == ("M10.9", "furosemide", "asthma")
    assert asthma["code"].startswith("J45")
    assert asthma["code"] != "J45.909"
    assert any(f"{asthma['code']} {asthma['name']}" in question(body) for body in server.calls)
    assert predictions.status[["status", "input_tokens"]].to_numpy().tolist() == [["done", 300]]
    assert not any("gout" in question(body) and "night" in question(body) for body in server.calls)


@pytest.mark.parametrize("reply", [completion({"code": "C50.919"}), error(400, code="content_filter")])
def test_an_invented_or_refused_answer_leaves_the_linkers_code_and_is_reported(grounded, server, reply):
    server.script = lambda body: reply
    predictions = apply(grounded(base_url=server.url), notes("She has gout.", "She is well."))
    assert predictions.rows["code"].tolist() == ["M10.9"]
    assert predictions.status["status"].tolist() == ["partial", "done"]
    assert predictions.status["reason"][0].startswith("1 of 1 codes were not checked")


def test_a_note_that_a_busy_server_leaves_unchecked_fails_and_is_asked_again(grounded, server):
    server.script = lambda body: error(503) if "gout" in question(body) else completion({"code": offered(body)[0]})
    failed = apply(grounded(base_url=server.url), notes(NOTE))
    assert (failed.status["status"].tolist(), len(failed.rows)) == (["failed"], 0)
    server.script, server.calls = lambda body: completion({"code": offered(body)[0]}), []
    assert len(apply(grounded(base_url=server.url), notes(NOTE)).rows) == 4
    assert len(server.calls) == 1


def test_only_neighbours_that_the_sentence_supports_are_offered(grounded, server):
    vocabulary = grounded(base_url=server.url).parts["linker"].vocabulary
    assert neighbours("icd10cm", "K5900", "Constipation from slow transit.", vocabulary)[0] == "K5901"
    assert neighbours("icd10cm", "E119", "Has type 2 diabetes mellitus.", vocabulary) == []
    assert neighbours("icd10cm", "I10", "Hypertension.", vocabulary) == []


def test_a_local_model_gives_only_real_codes_and_the_same_once_saved(grounded, tmp_path):
    method = grounded(name=str(tiny_model(tmp_path / "model", max_position_embeddings=4096)), max_tokens=40)
    method.fit(admissions(12), notes())
    predictions = apply(method, notes(NOTE))
    assert predictions.status["status"].tolist() == ["done"]
    coded = predictions.rows.dropna(subset="code")
    assert coded["name"].tolist() == [method.parts["linker"].vocabulary.title("icd10cm", it) for it in coded["code"]]
    save_method(method, tmp_path / "saved")
    loaded = load_method(tmp_path / "saved", ExtractionStudy.methods, method.context)
    pd.testing.assert_frame_equal(apply(loaded, notes(NOTE)).rows, predictions.rows)
