from random import Random

import pandas as pd
import pytest

from clin_assets.core.settings import Settings
from clin_assets.studies.context import Context
from clin_assets.studies.data import Data
from tests.ml.stand_ins import scripted_server

CARE = {"anemia": "ferrous sulfate", "gout": "allopurinol", "asthma": "albuterol", "migraine": "sumatriptan"}


def write_note(number):
    """A note with a mark that no other has, and its gold terms: the past condition, and not the assessment."""
    past, today, denied = Random(number).sample(sorted(CARE), 3)
    text = f"Case z{number:03}z.\nPMH: {past}\nDenies {denied}.\nAssessment: {today}.\nPlan: {CARE[today]}."
    return text, [("1", past)]


@pytest.fixture(scope="session")
def visits():
    """Makes labelled notes, two for each patient, with an unlabelled pool."""

    def make(count, pool=0, first=0):
        ids = range(first, first + count)
        items = pd.DataFrame({"note_id": f"n{n}", "patient_id": f"p{n // 2}", "text": write_note(n)[0]} for n in ids)
        labels = [(f"n{n}", *term) for n in ids for term in write_note(n)[1]]
        unlabelled = [(f"u{n}", write_note(n)[0]) for n in range(500, 500 + pool)]
        tables = {"pool": pd.DataFrame(unlabelled, columns=["note_id", "text"])}
        return Data(("note_id",), items, pd.DataFrame(labels, columns=["note_id", "rank", "term"]), tables)

    return make


@pytest.fixture(scope="session")
def plain_context(request):
    """No settings, and one cache, so that the vocabulary is compiled once."""
    return Context(cache=request.config.cache.mkdir("vocabulary"))


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setattr("clin_assets.ml.server.FIRST_WAIT", 0.001)
    with scripted_server() as running:
        yield running


@pytest.fixture
def with_model(tmp_path):
    """Makes a new context, as a new run would, whose one model is `m`."""
    return lambda **model: Context(Settings.parse({"models": {"m": model}}), tmp_path / "cache")
