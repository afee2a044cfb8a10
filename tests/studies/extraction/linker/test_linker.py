import json
from random import Random

import numpy as np
import pandas as pd
import pytest

from clin_assets.clinical.wordlists import BUILT_IN
from clin_assets.core.settings import Settings
from clin_assets.sources.sample import write_sample
from clin_assets.studies.context import Context
from clin_assets.studies.data import Data
from clin_assets.studies.extraction.dictionary import Dictionary
from clin_assets.studies.extraction.linker import Linker, UntrainedLinker, counting, training
from clin_assets.studies.extraction.linker.trees import TreeInputs
from clin_assets.studies.extraction.ranking import RANKED_CODES, unpacked
from clin_assets.studies.method import Cell
from tests.ml.stand_ins import completion, error, question, scripted_server

CONDITIONS = {"I10": "hypertension", "J45909": "asthma", "M109": "gout", "D649": "anemia", "C50919": "breast cancer"}
DRUGS = {
    "Furosemide": "Lasix",
    "Aspirin EC": "aspirin",
    "MetFORMIN (Glucophage)": "metformin",
    "Penicillin": "penicillin",
}
LABEL_COLUMNS = ["note_id", "kind", "system", "code", "name"]


@pytest.fixture(scope="module")
def context(request):
    return Context(cache=request.config.cache.mkdir("vocabulary"))


def new(context, **options):
    return Linker(Cell("linker", "linker", options=options), context)


def notes(*texts, labels=(), **columns):
    ids = [str(number) for number in range(len(texts))]
    items = pd.DataFrame({"note_id": ids, "patient_id": ids, "text": texts, **columns}, dtype="str")
    rows = [(str(note), *rest) for note, *rest in labels]
    return Data(("note_id",), items, pd.DataFrame(rows, columns=LABEL_COLUMNS, dtype="str"))


def admissions(count):
    """Notes coded as a hospital does: "the dwindles" is local slang, and two labels have no words at all."""
    texts, labels = [], []
    for number in range(count):
        random = Random(number)
        codes, drug = random.sample(sorted(CONDITIONS), 2), random.choice(sorted(DRUGS))
        text = f"She has {' and '.join(CONDITIONS[code] for code in codes)}. Takes {DRUGS[drug]}. Mild nausea."
        if number % 3 == 0:
            text, codes = f"{text} She has the dwindles.", [*codes, "R627"]
        texts.append(f"{text} The stay on the ward was quiet, and she walked home with her belongings.")
        labels += [(number, "diagnosis", "icd10cm", code, None) for code in [*codes, "Z87891"]]
        labels += [(number, "medication", None, None, name) for name in (drug, "Heparin")]
    return notes(*texts, labels=labels)


def fitted(context, data, **options):
    linker = new(context, **options)
    linker.fit(data, notes())
    return linker


def things(linker, text, **columns):
    rows = linker.predict(notes(text, **columns)).rows
    return set(rows["code"].str.replace(".", "").fillna(rows["name"]))


@pytest.fixture(scope="module")
def trained(context):
    return fitted(context, admissions(90))


@pytest.fixture(scope="module", params=[0, 1, 5, 90])
def linker(request, context, trained):
    """Untrained, and trained on so many notes."""
    if request.param == 90:
        return trained
    return fitted(context, admissions(request.param)) if request.param else new(context)


@pytest.mark.parametrize(
    ("text", "given", "withheld"),
    [
        ("Negative for asthma. Gout: none. No anemia but has HTN.", {"I10"}, {"J45909", "M109", "D649"}),
        ("Mother had breast cancer. PMH: gout", {"M109"}, {"C50919"}),
        ("Allergies: penicillin\npast medical history: asthma, on Lasix", {"J45909", "furosemide"}, {"penicillin"}),
        ("She walked well. " * 1400 + "She has gout.", {"M109"}, set()),
    ],
    ids=["denial", "relative", "allergy", "late"],
)
def test_only_what_the_patient_has_is_reported_trained_or_not(linker, text, given, withheld):
    found = things(linker, text)
    assert given <= found
    assert not withheld & found


@pytest.mark.parametrize("text", ["", None, " \n", "___ ___"])
def test_a_blank_note_is_done_and_has_no_findings(linker, text):
    predictions = linker.predict(notes(text))
    assert (len(predictions.rows), predictions.status["status"].tolist()) == (0, ["done"])


def test_untrained_it_gives_one_row_for_each_thing_with_its_evidence(context):
    text = "No stroke. Edema.\nDischarge Medications:\n1. Lasix 20 mg\n2. furosemide as before"
    rows = new(context).predict(notes(text)).rows
    assert rows[["kind", "name", "mention", "section"]].to_numpy().tolist() == [
        ["diagnosis", "Edema, unspecified", "Edema", "none"],
        ["medication", "furosemide", "Lasix", "discharge_medications"],
    ]
    assert [text[start:end] for start, end in rows[["start", "end"]].to_numpy()] == ["Edema", "Lasix"]


@pytest.mark.parametrize("count", [0, 30])
def test_an_option_keeps_denials_and_says_what_they_are(context, count):
    linker = fitted(context, admissions(count), keep_denied=True)
    rows = linker.predict(
        notes("No asthma at night. Has asthma. No gout. Mother had breast cancer. Allergies: penicillin")
    ).rows
    said = dict(zip(rows["mention"], rows["assertion"], strict=True))
    assert {
        "asthma": "present",
        "gout": "absent",
        "breast cancer": "family",
        "penicillin": "allergy",
    }.items() <= said.items()


def test_it_learns_local_words_habits_and_labels_without_evidence(trained):
    data = admissions(100)
    rows = trained.predict(data.only(data.items.iloc[[99]])).rows
    found = rows.set_index(rows["code"].str.replace(".", "").fillna(rows["name"]))
    assert "dwindles" in found.loc["R627", "mention"]
    assert found.loc[["Z87891", "heparin"], ["mention", "start", "end"]].isna().all(axis=None)
    assert "R110" not in found.index


def test_a_denial_overrules_a_label_that_every_training_note_has(trained):
    text = admissions(1).items["text"][0]
    assert {"Z87891", "heparin"} <= things(trained, text)
    assert not {"Z87891", "heparin"} & things(trained, f"{text} She is not a former smoker. Allergic to heparin.")


def test_it_reaches_a_code_that_no_training_note_has(trained):
    assert "E039" in things(trained, "She has hypothyroidism and gout.")


def test_a_handful_of_thinly_labelled_notes_does_not_silence_the_rules(context):
    names = [phrases[0] for _, phrases in BUILT_IN.entries("rare_conditions")]
    texts = [f"Has gout. Also {'. '.join(Random(number).sample(names, 12))}." for number in range(7)]
    labels = [(number, "diagnosis", "icd10cm", "M109", None) for number in range(7)]
    assert {"I10", "J45909"} <= things(fitted(context, notes(*texts, labels=labels)), "Has hypertension and asthma.")


def test_a_kind_without_labels_is_left_to_the_rules(context):
    data = admissions(20)
    coded = Data(data.key, data.items, data.labels[data.labels["kind"] == "diagnosis"])
    assert "oxycodone" in things(fitted(context, coded), "OxycoDONE (Immediate Release) 5 mg")


def test_labels_that_quote_their_notes_are_predicted_as_written(context):
    drugs = ["Lasix", "aspirin", "sacubitril", "valsartan", "amoxicillin", "ramipril", "digoxin", "codeine", "Zubrovex"]
    names = ["/".join(Random(number).sample(drugs, 1 + number % 2)) for number in range(150)]
    texts = [f"Treated with {name} at home." for name in names]
    labels = [(number, "medication", None, None, name) for number, name in enumerate(names)]
    linker = fitted(context, notes(*texts, labels=labels))
    rows = linker.predict(notes("Treated with ramipril/amlodipine at home. Treated with Zubrovex at home.")).rows
    assert rows[["mention", "name"]].to_numpy().tolist() == [
        ["ramipril/amlodipine", "amlodipine + ramipril"],
        ["Zubrovex", "zubrovex"],
    ]


def test_untrained_it_codes_no_operation_from_the_past_history(context, tmp_path):
    (tmp_path / "px.csv").write_text("code,title\n5122,Cholecystectomy\n4709,Other appendectomy\n")
    settings = Settings.parse({"vocabulary": {"procedures": ["px.csv"]}}, root=tmp_path)
    linker = new(Context(settings, context.cache))
    assert things(linker, "PSH: appendectomy\nProcedure: cholecystectomy") == {"5122", "Z9049"}


def test_each_note_is_coded_in_its_own_version_and_labels_supply_missing_titles(context):
    coded = [("icd9cm", "4019", "Unspecified essential hypertension"), ("icd10cm", "I10", None)]
    labels = [(number, "diagnosis", *coded[number % 2]) for number in range(20)]
    data = notes(*["Has HTN."] * 20, labels=labels, diagnosis_system=["icd9cm", "icd10cm"] * 10)
    both, old = fitted(context, data), fitted(context, data.only(data.items[::2]))
    assert things(both, "Has HTN.", diagnosis_system="icd9cm") == things(old, "Has HTN.") == {"4019"}
    assert things(both, "Has HTN.") == {"I10"}


def test_codes_that_no_dictionary_has_are_learned_from_words_alone(context):
    texts = ["The wart was frozen today.", "A routine talk about diet."] * 20
    labels = [(number, "procedure", "icd10pcs", "0H5GXZZ", None) for number in range(0, 40, 2)]
    linker = fitted(context, notes(*texts, labels=labels))
    assert ["0H5GXZZ" in things(linker, text) for text in texts[:2]] == [True, False]


def test_notes_beyond_those_that_the_trees_see_still_teach_words(context, monkeypatch):
    monkeypatch.setattr(training, "HELD_NOTES", 40)
    linker = fitted(context, admissions(400), training_notes=300)
    assert "R627" in things(linker, admissions(1).items["text"][0])


def test_the_untrained_linker_learns_nothing_and_the_dictionary_reads_no_context(context):
    data = Data(("note_id",), pd.DataFrame({"note_id": ["a"], "text": ["Gout. Takes Lasix. Allergic to codeine."]}))
    untrained = UntrainedLinker(Cell("linker_untrained", "linker_untrained"), context)
    untrained.fit(admissions(30), admissions(1))
    pd.testing.assert_frame_equal(untrained.predict(data).rows, new(context).predict(data).rows)
    assert Dictionary(Cell("dictionary", "dictionary"), context).predict(data).rows["name"].tolist() == [
        "furosemide",
        "codeine",
    ]


def test_the_trees_find_their_features_by_name(trained):
    trees = trained.learners["diagnosis"].trees
    features = np.random.default_rng(0).random((20, len(trees.features)))
    inputs = TreeInputs(features, trees.features, np.zeros(20), np.zeros(20, bool))
    later = inputs._replace(
        features=np.column_stack([np.ones(20), features[:, ::-1]]), names=["new", *trees.features[::-1]]
    )
    assert trees.score(later).tolist() == trees.score(inputs).tolist()


def test_the_model_depends_neither_on_the_order_of_notes_nor_on_a_notes_neighbours(context, trained):
    data = admissions(90)
    backward = fitted(context, Data(data.key, data.items[::-1], data.labels[::-1]))
    together = trained.predict(data).rows
    alone = backward.predict(data.only(data.items[-1:])).rows
    pd.testing.assert_frame_equal(alone, together[together["note_id"] == "89"].reset_index(drop=True))


def test_a_saved_linker_predicts_the_same_and_holds_no_pickle(context, linker, tmp_path):
    linker.save(tmp_path)
    loaded = new(context)
    loaded.load(tmp_path)
    pd.testing.assert_frame_equal(loaded.predict(admissions(9)).rows, linker.predict(admissions(9)).rows)
    assert {file.suffix for file in tmp_path.rglob("*.*")} <= {".json", ".parquet", ".npz", ".txt"}


@pytest.mark.parametrize("count", [0, 30])
def test_a_models_answers_add_candidates_but_no_denied_or_invented_ones(context, tmp_path, count):
    def script(body):
        if "Broken" in question(body):
            return error(400, "refused", code="content_filter")
        if "sugar" not in question(body):
            return completion({"diagnoses": [], "procedures": [], "medications": []})
        named = ["type 2 diabetes", "gout", "zzz syndrome"]
        return completion(json.dumps({"diagnoses": named, "procedures": [], "medications": ["warfarin"]}))

    data = notes(*[f"Visit {number}: has asthma." for number in range(count)], labels=[])
    labels = [(str(number), "diagnosis", "icd10cm", "J45909", None) for number in range(count)]
    with scripted_server() as server:
        server.script = script
        settings = Settings.parse({"models": {"m": {"name": tmp_path.name, "base_url": server.url}}})
        train = Data(data.key, data.items, pd.DataFrame(labels, columns=LABEL_COLUMNS, dtype="str"))
        linker = fitted(Context(settings, context.cache), train, mentions_from="m")
        predictions = linker.predict(notes("She has the sugar. No gout.", "Broken: has asthma."))
    assert predictions.rows["code"].tolist() == ["E11.9", "J45.909"]
    assert predictions.status["status"].tolist() == ["done", "partial"]


def test_trees_score_as_lightgbm_itself_does(trained):
    import lightgbm

    booster = trained.learners["diagnosis"].trees.booster
    features = np.random.default_rng(0).normal(size=(50, len(trained.learners["diagnosis"].trees.features)))
    features = np.where(features < -1, np.nan, features).astype(np.float32)
    expected = lightgbm.Booster(model_str=booster.model).predict(features, raw_score=True)
    assert booster.log_odds(features).tolist() == expected.tolist()
    with pytest.raises(ValueError, match="number of features"):
        booster.log_odds(features[:, :3])


def test_the_regression_in_batches_is_scikit_learns(monkeypatch):
    from scipy.sparse import csr_array
    from sklearn.linear_model import Ridge
    from sklearn.preprocessing import normalize

    monkeypatch.setattr(counting, "_NOTES_AT_ONCE", 16)
    random = np.random.default_rng(0)
    cues, labels = random.random((70, 20)) < 0.3, random.random((70, 6)) < 0.4
    memory = counting.remember(np.arange(20, dtype=np.uint64), csr_array(cues), csr_array(labels))
    model = Ridge().fit(normalize(cues * memory.linear_rarity), labels.astype(float))
    np.testing.assert_allclose(memory.linear_weights, np.vstack([model.coef_.T, model.intercept_]), atol=1e-4)


def test_an_admission_with_no_orders_teaches_nothing_about_drugs(context):
    data = admissions(60)
    has_orders = data.items["note_id"].astype(int) < 20
    gap = data.labels["note_id"].isin(data.items["note_id"][~has_orders]) & (data.labels["kind"] == "medication")
    linker = fitted(context, Data(data.key, data.items.assign(has_orders=has_orders), data.labels[~gap]))
    assert {"heparin", "furosemide"} <= things(linker, data.items["text"][0] + " Takes Lasix.")


def test_it_ranks_every_code_that_it_has_learned(trained):
    codes = pd.DataFrame({"system": "icd10cm", "code": ["M109", "D649", "A000"]})
    data = notes("She has gout.")
    details = trained.predict(Data(data.key, data.items, tables={RANKED_CODES: codes})).details
    gout, anemia, never_seen = unpacked(details["scores"][0])
    assert gout > 0.5 > anemia > 0 > never_seen


def test_the_quick_reading_for_training_gives_the_cues_that_prediction_sees(context, tmp_path):
    write_sample(tmp_path, 12, extraction_only=True)
    linker, seen = new(context), dict.fromkeys(("diagnosis", "procedure", "medication"), ())
    for text in pd.read_csv(tmp_path / "note" / "discharge.csv.gz")["text"]:
        item = {"note_id": "1", "text": text}
        assert set(linker._cue_keys(item, seen)) == set(linker._read(item, {}, seen).cues.keys)
