import pandas as pd
import pytest

from clin_assets.core.settings import Settings
from clin_assets.studies.context import Context
from clin_assets.studies.data import Data
from clin_assets.studies.matching.pairs import read_pairs
from tests.ml.stand_ins import tiny_model

CONDITIONS = ("asthma", "psoriasis", "migraine", "gout")


@pytest.fixture(scope="session")
def cache(tmp_path_factory):
    return tmp_path_factory.mktemp("matching-cache")


@pytest.fixture(scope="session")
def model(tmp_path_factory):
    return tiny_model(tmp_path_factory.mktemp("tiny"), max_position_embeddings=2048)


@pytest.fixture(scope="session")
def context(cache, model):
    return Context(Settings.parse({"models": {"tiny": {"name": str(model)}}}), cache)


@pytest.fixture(scope="session")
def pairs():
    """Makes one batch from patients and trials, each a list of rows."""

    def make(patients, trials, **options):
        return Data.join(read_pairs(pd.DataFrame(patients), pd.DataFrame(trials), **options)[0])

    return make


@pytest.fixture(scope="session")
def cohort():
    """Patients, trials and judgements. A patient suits the trial of their condition, unless they smoke."""
    patients, judgements = [], []
    for number in range(40):
        condition, smokes = CONDITIONS[number % 4], number % 5 == 0
        text = f"A {30 + number}-year-old woman with {condition}. {'She smokes.' if smokes else 'She does not smoke.'}"
        patients.append({"patient_id": f"p{number:02}", "text": text})
        for other in CONDITIONS:
            label = "irrelevant" if other != condition else "excluded" if smokes else "eligible"
            judgements.append({"patient_id": f"p{number:02}", "trial_id": other, "label": label})
    trials = [
        {
            "trial_id": name,
            "title": f"A new drug for {name}",
            "criteria": f"Inclusion:\n- {name}\nExclusion:\n- Smoking",
        }
        for name in CONDITIONS
    ]
    return tuple(map(pd.DataFrame, (patients, trials, judgements)))


@pytest.fixture(scope="session")
def labelled(cohort, pairs):
    """The cohort as training and validation data."""
    patients, trials, judgements = cohort
    grades = judgements["label"].map({"eligible": 2, "excluded": 1, "irrelevant": 0})
    data = pairs(patients, trials)
    data = Data(data.key, data.items, judgements.assign(grade=grades, positive=grades == 2), data.tables)
    early = data.items["patient_id"] < "p28"
    return data.only(data.items[early]), data.only(data.items[~early])
