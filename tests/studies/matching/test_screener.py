import json
from datetime import date

import pandas as pd
import pytest

from clin_assets.core.errors import UserError
from clin_assets.core.settings import Settings
from clin_assets.ml.embedder import Embedder
from clin_assets.sources.trials.trials import read_trials
from clin_assets.studies.context import Context
from clin_assets.studies.data import Data, OutputOptions
from clin_assets.studies.fitted import apply, load_method, save_method
from clin_assets.studies.matching import pairs as batching
from clin_assets.studies.matching.pairs import flat_pairs, read_pairs
from clin_assets.studies.matching.screener import gist
from clin_assets.studies.matching.screener.index import Index
from clin_assets.studies.matching.screener.llm import ScreenerLlm
from clin_assets.studies.matching.screener.method import Screener
from clin_assets.studies.matching.screener.weights import UNTRAINED
from clin_assets.studies.matching.study import MatchingStudy
from clin_assets.studies.method import Cell
from tests.ml.stand_ins import completion, scripted_server

TRIAL = {
    "trial_id": "t",
    "title": "A new drug for type 2 diabetes",
    "criteria": "Inclusion Criteria:\n* Type 2 diabetes\n* HbA1c > 7%\n\nExclusion Criteria:\n* Prior stroke",
    "min_age": "18 Years",
}
DIABETIC = "A 60-year-old man with type 2 diabetes."


@pytest.fixture
def screen(context, pairs):
    def run(texts, *trials, **options):
        patients = {"patient_id": [f"p{number}" for number in range(len(texts))], "text": texts}
        return apply(Screener(Cell("s", "screener"), context), pairs(patients, trials or [TRIAL], **options))

    return run


def test_verdicts_follow_the_evidence_and_missing_information_excludes_nobody(screen):
    rows = screen(
        [
            f"{DIABETIC} HbA1c 8.4%.",
            "Type 2 diabetes.",
            f"{DIABETIC} HbA1c 8.4%. He had a stroke.",
            "A 12-year-old boy with type 2 diabetes.",
            "A 30-year-old woman with a sprained ankle.",
        ]
    ).rows
    assert rows["verdict"].tolist() == ["likely", "possible", "excluded", "excluded", "unrelated"]
    assert rows["score"][:2].min() > rows["score"][2:].max()


def test_each_criterion_has_a_verdict_with_its_quote(screen):
    details = screen([f"{DIABETIC} No history of stroke."]).details
    assert details[["side", "verdict", "quote"]].to_numpy().tolist() == [
        ["inclusion", "met", DIABETIC],
        ["inclusion", "unknown", ""],
        ["exclusion", "not_met", "No history of stroke."],
    ]


def test_a_limit_of_the_registrys_explains_an_exclusion(screen):
    last = screen(["A 12-year-old boy with type 2 diabetes."]).details.iloc[-1]
    assert (last["criterion"], last["verdict"]) == ("Age limit: from 18 years", "not_met")


def test_the_cancer_that_a_trial_studies_is_not_the_other_cancer_that_it_bars(screen):
    criteria = "Inclusion:\n- Breast cancer\nExclusion:\n- History of malignancy\n- Any other cancer"
    made = screen(["She has breast cancer."], {"trial_id": "t", "title": "Breast cancer", "criteria": criteria})
    assert made.details["verdict"].tolist() == ["met", "unknown", "unknown"]


def test_a_trial_without_criteria_or_headings_stays_and_is_marked(screen):
    made = screen([DIABETIC], TRIAL | {"criteria": None}, TRIAL | {"trial_id": "u", "criteria": "Type 2 diabetes"})
    assert made.rows.set_index("trial_id")["verdict"].to_dict() == {"t": "possible", "u": "likely"}
    assert made.status["status"].tolist() == ["partial", "done"]
    assert made.status["reason"].str.contains("no criteria|no headings").all()


def test_an_empty_record_is_refused_and_the_rest_are_done(screen):
    made = screen(["", DIABETIC])
    assert made.status["status"].tolist() == ["refused", "done"]
    assert made.rows["patient_id"].tolist() == ["p1"]


def test_notes_after_the_as_of_date_are_not_read(context, pairs):
    notes = {"patient_id": "p", "text": [DIABETIC, "He had a stroke."], "date": ["2020-01-01", "2022-01-01"]}
    screener = Screener(Cell("s", "screener"), context)
    verdicts = [
        apply(screener, pairs(notes, [TRIAL], as_of=day)).rows["verdict"][0] for day in (None, date(2021, 1, 1))
    ]
    assert verdicts == ["excluded", "possible"]


@pytest.mark.parametrize("name", ["bm25", "cosine", "screener"])
def test_a_saved_method_scores_a_pair_the_same_alone_as_among_others(context, labelled, tmp_path, name):
    train, validation = labelled
    method = MatchingStudy.methods[name](Cell(name, name), context)
    method.fit(train, validation)
    save_method(method, tmp_path / "saved")
    loaded, together = load_method(tmp_path / "saved", MatchingStudy.methods, context), apply(method, validation)
    alone = apply(loaded, validation.only(together.rows[:1])).rows
    pd.testing.assert_frame_equal(alone, together.rows[:1])
    nothing = apply(loaded, validation.only(validation.items[:0]))
    pd.testing.assert_frame_equal(nothing.rows, together.rows[:0])


@pytest.mark.parametrize("characters", [1, 1000])
def test_it_makes_no_difference_how_many_patients_are_embedded_together(context, labelled, monkeypatch, characters):
    screener = Screener(Cell("s", "screener"), context)
    together = apply(screener, labelled[1])
    gist._remembered.clear()
    monkeypatch.setattr("clin_assets.studies.matching.screener.method.CHARACTERS_AT_ONCE", characters)
    apart = apply(screener, labelled[1])
    pd.testing.assert_frame_equal(apart.rows, together.rows)
    pd.testing.assert_frame_equal(apart.details, together.details)


def test_labels_move_the_weights_and_never_turn_a_failed_criterion_into_a_merit(context, labelled):
    train = labelled[0]
    perverse = train.labels.assign(positive=train.labels["label"] == "excluded")
    screener = Screener(Cell("s", "screener"), context)
    screener.fit(Data(train.key, train.items, perverse, train.tables), train)
    assert UNTRAINED["eligible"]["exclusion_met"] < screener.weights["eligible"]["exclusion_met"] < 0


def test_a_second_embedder_is_averaged_with_the_first(context, pairs):
    data, same = pairs({"patient_id": ["p"], "text": [DIABETIC]}, [TRIAL]), context.settings.embedder.name
    one, two = (Screener(Cell("s", "screener", None, options), context) for options in ({}, {"second_embedder": same}))
    assert two.embedder.embed(["gout"]).size == 2 * one.embedder.embed(["gout"]).size
    assert apply(two, data).rows["score"][0] == pytest.approx(apply(one, data).rows["score"][0], abs=1e-5)


def test_the_index_is_read_back_from_disk_and_follows_a_trials_content(screen, monkeypatch):
    first = screen([DIABETIC])
    assert screen([DIABETIC], TRIAL | {"min_age": "65"}).rows["verdict"][0] == "excluded"
    Index._remembered.clear()
    monkeypatch.setattr(Index, "_trial", None)
    monkeypatch.setattr(Embedder, "_unit", None)
    again = screen([DIABETIC])
    pd.testing.assert_frame_equal(again.rows, first.rows)
    pd.testing.assert_frame_equal(again.details, first.details)


@pytest.mark.parametrize(
    ("reply", "verdict", "status"),
    [
        ({"verdict": "met", "sentence": 2}, "excluded", "done"),
        ({"verdict": "met", "sentence": 9}, "likely", "done"),
        ("I cannot say.", "likely", "partial"),
    ],
)
def test_a_models_verdict_counts_only_with_a_sentence_of_the_record(context, pairs, reply, verdict, status):
    data = pairs({"patient_id": ["p"], "text": [f"{DIABETIC} His brain attack left a limp. HbA1c 9%."]}, [TRIAL])
    with scripted_server() as server:
        server.script = lambda body: completion(reply)
        settings = Settings.parse({"models": {"m": {"name": str(reply), "base_url": server.url}}})
        made = apply(ScreenerLlm(Cell("s", "screener_llm", "m"), Context(settings, context.cache)), data)
    assert (made.rows["verdict"][0], made.status["status"][0], len(server.calls)) == (verdict, status, 1)
    assert made.details["quote"][2] == ("His brain attack left a limp." if verdict == "excluded" else "")


def test_listed_pairs_with_unknown_ids_are_reported(cohort):
    listed = pd.DataFrame({"patient_id": ["p01", "nobody", "p02"], "trial_id": ["gout", "gout", "none"]})
    batches, problems = read_pairs(*cohort[:2], listed)
    assert Data.join(batches).items.to_numpy().tolist() == [["p01", "gout"]]
    assert problems["patient_id"].tolist() == ["nobody", "p02"]
    with pytest.raises(UserError, match="No listed pair"):
        read_pairs(*cohort[:2], listed[1:])


def test_a_batch_holds_all_of_a_patients_rows_wherever_they_stand(cohort, monkeypatch):
    monkeypatch.setattr(batching, "BATCH_PATIENTS", 1)
    notes = pd.DataFrame({"mrn": ["a", "b", "a"], "text": ["one", "two", "three"]})
    batches, _ = read_pairs(notes, cohort[1], columns={"patient_id": "mrn"})
    assert [batch.tables["patients"]["text"].tolist() for batch in batches] == [["one", "three"], ["two"]]


def test_one_flat_table_gives_the_same_scores_as_two(context, screen):
    flat = pd.DataFrame([TRIAL | {"patient_id": "p0", "text": DIABETIC, "sex": "M", "trial_sex": "Female"}])
    made = apply(Screener(Cell("s", "screener"), context), flat_pairs(flat))
    pd.testing.assert_frame_equal(made.rows, screen([DIABETIC], TRIAL | {"sex": "Female"}).rows)


def lung_trial(*criteria):
    return {"trial_id": "t", "title": "A drug for lung cancer", "criteria": "\n- ".join(["Inclusion:", *criteria])}


def test_likely_waits_for_what_defines_the_trial_and_not_for_consent(screen):
    trial = lung_trial("Lung cancer", "EGFR mutation", "ECOG 0-1", "Signed consent", "Willing to use contraception")
    made = screen(["A woman with lung cancer.", "A woman with lung cancer. EGFR L858R."], trial)
    assert made.rows["verdict"].tolist() == ["possible", "likely"]
    assert made.details["role"][:5].tolist() == ["deciding", "deciding", "routine", "formality", "formality"]


def test_more_evidence_of_fit_never_lowers_a_score(screen):
    trial = TRIAL | {"criteria": "Inclusion:\n- Type 2 diabetes\n- HbA1c 7-10%\n- eGFR > 45\n- On metformin"}
    facts = ["A woman with type 2 diabetes.", "HbA1c 8.2%.", "eGFR 80.", "She takes metformin.", "She is aged 50."]
    scores = screen([" ".join(facts[:count]) for count in range(1, 6)], trial).rows["score"]
    assert scores.is_monotonic_increasing


def test_a_near_miss_excludes_nobody_but_is_quoted_and_lowers_the_score(screen):
    trial = TRIAL | {"criteria": "Inclusion:\n- Type 2 diabetes\nExclusion:\n- Gout or surgery that limits walking"}
    made = screen([f"{DIABETIC} He has gout."], trial)
    assert made.rows["verdict"][0] == "possible"
    assert made.details[["verdict", "quote"]].iloc[1].tolist() == ["unknown", "He has gout."]
    other = trial | {"criteria": trial["criteria"].replace("Gout", "Asthma")}
    assert made.rows["score"][0] < screen([f"{DIABETIC} He has gout."], other).rows["score"][0]


def test_symptoms_rank_the_trial_of_their_diagnosis_first_and_meet_none_of_its_criteria(screen):
    names = ("Hypothyroidism", "Anemia", "Depression")
    trials = [
        {"trial_id": name, "title": f"A new drug for {name}", "criteria": f"Inclusion:\n- {name}"} for name in names
    ]
    made = screen(["A woman with fatigue, cold intolerance and weight gain. Her skin is dry."], *trials)
    best = made.rows.sort_values("score").iloc[-1]
    assert (best["trial_id"], best["verdict"]) == ("Hypothyroidism", "possible")
    assert set(made.details["verdict"]) == {"unknown"}


def test_a_related_trial_that_excludes_stays_above_an_unrelated_one(screen):
    other = {"trial_id": "u", "title": "A cream for psoriasis", "criteria": "Inclusion:\n- Psoriasis"}
    rows = screen([f"{DIABETIC} HbA1c 6%. He had a stroke."], TRIAL, other).rows.sort_values("score")
    assert rows["verdict"].tolist() == ["unrelated", "excluded"]


def test_a_patient_who_has_died_is_excluded_with_the_sentence(screen):
    made = screen([f"{DIABETIC} Patient is deceased."])
    assert (made.rows["verdict"][0], made.details["quote"].iloc[-1]) == ("excluded", "Patient is deceased.")


@pytest.mark.parametrize(
    ("takes", "verdicts"), [("true", {"likely", "possible"}), ("false", {"excluded", "unrelated"})]
)
def test_a_well_person_fits_only_a_trial_that_takes_healthy_volunteers(screen, takes, verdicts):
    made = screen(["A healthy 30-year-old man. No diabetes."], TRIAL | {"healthy_volunteers": takes})
    assert made.rows["verdict"][0] in verdicts


@pytest.mark.parametrize(("any_status", "verdict"), [(False, "closed"), (True, "possible")])
def test_a_related_trial_that_cannot_enrol_is_closed(context, pairs, any_status, verdict):
    patients = {"patient_id": ["p", "q"], "text": [DIABETIC, "A woman with a sprained ankle."]}
    data = pairs(patients, [TRIAL | {"overall_status": "ACTIVE_NOT_RECRUITING"}])
    made = apply(Screener(Cell("s", "screener"), context), data)
    rows = MatchingStudy.finish(None, data, made, context, OutputOptions(any_status=any_status)).rows
    assert rows["verdict"].tolist() == [verdict, "unrelated"]
    assert set(rows["trial_status"]) == {"active, not recruiting"}


def test_one_page_of_a_longer_search_is_said_to_be_so(tmp_path, capsys):
    module = {"identificationModule": {"nctId": "NCT1"}, "eligibilityModule": {"healthyVolunteers": True}}
    page = {"studies": [{"protocolSection": module | {"statusModule": {"overallStatus": "WITHDRAWN"}}}]}
    (tmp_path / "1.json").write_text(json.dumps(page | {"nextPageToken": "more"}))
    trials, _ = read_trials(tmp_path)
    assert trials[["status", "healthy_volunteers"]].to_numpy().tolist() == [["withdrawn", "yes"]]
    assert "longer search" in capsys.readouterr().err
    (tmp_path / "2.json").write_text(json.dumps(page))
    read_trials(tmp_path)
    assert not capsys.readouterr().err
