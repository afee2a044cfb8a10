import pandas as pd
import pytest

from clin_assets.core.errors import UserError
from clin_assets.studies.data import Data
from clin_assets.studies.folds import Design

NOTES = pd.DataFrame({"note_id": [*"abcde"], "patient_id": [*"abcde"]})
DATA = Data(("note_id",), NOTES, NOTES[["note_id"]].assign(label="x"))
ROLES = ["test", "validation", "train", "train", "train"]
FIVE_FOLDS = pd.concat(NOTES.assign(fold=fold, split=ROLES[fold:] + ROLES[:fold]) for fold in range(5))


def ids(part):
    return set(part.data.items["note_id"]) | set(part.data.labels["note_id"])


@pytest.mark.parametrize("refits", [True, False])
def test_no_fit_sees_its_test_items_and_each_is_tested_once(refits):
    fits = Design(DATA, FIVE_FOLDS).fits(refits, registered=True)
    for fit in fits:
        assert not any(ids(fit.train) & ids(part) for part in fit.predicts.values())
        assert "test" not in fit.predicts or not ids(fit.validation) & ids(fit.predicts["test"])
    assert sorted(note for fit in fits if "test" in fit.predicts for note in ids(fit.predicts["test"])) == [*"abcde"]
    assert ids(fits[-1].train) | ids(fits[-1].validation) == set("abcde")


def test_with_one_fold_the_fit_that_was_tested_is_registered():
    fits = Design(DATA, FIVE_FOLDS[FIVE_FOLDS["fold"] == 0]).fits(refits=True, registered=True)
    assert ids(fits[-1].train) == set("bcde") and "test" in fits[-1].predicts


def test_an_empty_split_is_explained():
    with pytest.raises(UserError, match="The test split is empty: 5 items from 5 patients"):
        Design(DATA, NOTES.assign(fold=0, split=["validation", *["train"] * 4]))
