import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from clin_assets.core.statistics import Bootstrap
from clin_assets.studies.data import Data
from clin_assets.studies.jargon.lists import read_list
from clin_assets.studies.jargon.scoring import pair, score_note, score_terms
from clin_assets.studies.jargon.terms import Term, term_rows

GOLD = read_list("1 diabetes\n1.1 metformin\n2 hypertension\n3 anemia")
PREDICTED = read_list("1 hypertension\n2 type 2 diabetes\n2.1 diabetes education\n3 anemia\n3.1 anemia workup")


def ranked(*terms):
    return [Term(str(rank), term) for rank, term in enumerate(terms, 1)]


@pytest.mark.parametrize(("protocol", "expected"), [("paper", [1, 1, 1, 0.333]), ("default", [0.6, 0.75, 0.667, 1])])
def test_the_worked_example(protocol, expected):
    scores = score_note(PREDICTED, GOLD, protocol)
    assert [round(scores[f"{name}_top3"], 3) for name in ("precision", "recall", "f1", "mrr")] == expected


def test_a_repeated_term_scores_once_except_in_the_papers_code():
    repeated = ranked(*["anemia"] * 4)
    assert score_note(repeated, GOLD)["f1_top5"] == 0.25
    assert score_note(repeated, GOLD, "paper")["f1_top5"] == 1
    assert score_note(repeated, GOLD, "paper")["f1_first3"] == 2 / 7


def test_mi_matches_vitamin_only_in_the_papers_code():
    assert score_note(ranked("vitamin"), ranked("MI"))["f1_top3"] == 0
    assert score_note(ranked("vitamin"), ranked("MI"), "paper")["f1_top3"] == 1


def test_a_sentence_gets_no_credit():
    assert pair(ranked("Severe iron-deficiency ANEMIA"), ranked("anemia"))
    assert not pair(ranked("the patient has some anemia"), ranked("anemia"))


def test_the_headline_divides_by_three_however_few_terms_come_back():
    assert score_note(ranked("gout"), ranked("gout"))["f1_first3"] == 0.5


def test_a_broad_prediction_gives_way_to_a_narrow_one():
    assert len(pair(ranked("back pain", "chest pain"), ranked("pain", "back pain"))) == 2


def test_ndcg_prefers_the_gold_order():
    assert score_note(GOLD, GOLD)["ndcg_first10"] == pytest.approx(1)
    assert 0.5 < score_note(GOLD[::-1], GOLD)["ndcg_first10"] < 0.9


def test_a_note_with_no_rows_is_a_miss_in_its_own_group():
    items = pd.DataFrame({"note_id": ["a", "b"], "patient_id": ["p", "q"], "group": ["ward", "clinic"]})
    data = Data(("note_id",), items, term_rows([("a", ranked("gout")), ("b", ranked("gout"))]))
    scores = score_terms(data, term_rows([("a", ranked("gout"))]), Bootstrap(["p", "q"]), "default")
    assert [scores["f1_first3", part][0] for part in ("ward", "clinic", "overall")] == [0.5, 0, 0.25]


LISTS = st.lists(st.sampled_from(["pain", "back pain", "low back pain", "gout", "MI"]), max_size=6)


@settings(derandomize=True, max_examples=100, database=None)
@given(LISTS, LISTS.filter(bool), st.sampled_from(["default", "paper"]))
def test_scores_stay_between_zero_and_one(predicted, gold, protocol):
    assert all(0 <= value <= 1 + 1e-9 for value in score_note(ranked(*predicted), ranked(*gold), protocol).values())
    assert len(pair(ranked(*predicted), ranked(*gold))) == len(pair(ranked(*predicted[::-1]), ranked(*gold)))
