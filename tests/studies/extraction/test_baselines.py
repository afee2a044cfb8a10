import numpy as np
import pandas as pd
import pytest
from scipy.sparse import csr_matrix
from sklearn.linear_model import Ridge

from clin_assets.studies.context import Context
from clin_assets.studies.data import Data
from clin_assets.studies.extraction.baselines import MostFrequent, Tfidf
from clin_assets.studies.extraction.ranking import RANKED_CODES, unpacked
from clin_assets.studies.extraction.ridge import ridge
from clin_assets.studies.method import Cell


@pytest.mark.parametrize(("notes", "words"), [(12, 30), (30, 12)])
def test_ridge_and_its_held_out_scores_are_scikit_learns(notes, words, monkeypatch):
    monkeypatch.setattr("clin_assets.studies.extraction.ridge.ROWS_AT_ONCE", 5)
    monkeypatch.setattr("clin_assets.studies.extraction.ridge.DENSE_SPEED", 10)  # So that rows go both ways.
    random = np.random.default_rng(0)
    features, truth = ((random.random((notes, width)) < 0.3).astype(np.float32) for width in (words, 4))
    weights, held_out = ridge(csr_matrix(features), csr_matrix(truth), 0.5, np.array([2, 7]))
    theirs = Ridge(0.5, fit_intercept=False)
    assert weights == pytest.approx(theirs.fit(features, truth).coef_.T, abs=1e-4)
    theirs.fit(np.delete(features, 7, axis=0), np.delete(truth, 7, axis=0))
    assert held_out[1] == pytest.approx(theirs.predict(features[[7]])[0], abs=1e-4)


@pytest.fixture
def data():
    """Of 20 notes, 15 have hypertension and 5 gout."""
    items = pd.DataFrame({"note_id": [*map(str, range(20))], "text": ["hypertension"] * 15 + ["gout"] * 5})
    labels = items[["note_id"]].assign(kind="diagnosis", system="icd10cm", code=["I10"] * 15 + ["M109"] * 5, name=None)
    codes = pd.DataFrame({"system": "icd10cm", "code": ["E119", "I10", "M109"]})
    return Data(("note_id",), items, labels.astype("str"), {RANKED_CODES: codes})


def predicted(kind, data):
    method = kind(Cell("baseline", "baseline"), Context())
    method.fit(data, data.emptied())
    return method.predict(data.unlabelled())


def test_most_frequent_ranks_the_codes_that_it_does_not_give(data):
    made = predicted(MostFrequent, data)
    assert set(made.rows["code"]) == {"I10"}
    assert unpacked(made.details["scores"][0]).tolist() == [-np.inf, 0.75, 0.25]


def test_tfidf_learns_from_more_notes_than_its_sample_and_ranks_below_its_threshold(data, monkeypatch):
    monkeypatch.setattr(Tfidf, "SAMPLE", 12)
    monkeypatch.setattr(Tfidf, "NOTES_AT_ONCE", 7)
    made = predicted(Tfidf, data)
    assert made.rows["code"].tolist() == ["I10"] * 15 + ["M10.9"] * 5
    assert unpacked(made.details["scores"][19]) == pytest.approx([-np.inf, 0, 5 / (5 + Tfidf.PENALTY)])


def test_most_frequent_of_format_1_gives_all_the_labels_that_it_saved(data, tmp_path):
    saved = pd.DataFrame({"kind": "diagnosis", "system": "icd10cm", "code": ["I10", "E119"], "name": "x", "score": 0.5})
    saved.to_parquet(tmp_path / "labels.parquet")
    method = MostFrequent(Cell("most_frequent", "most_frequent"), Context())
    method.upgrade(tmp_path, 1)
    method.load(tmp_path)
    assert method.predict(data.unlabelled()).rows["code"].tolist() == ["I10", "E11.9"] * 20
