import json
from types import SimpleNamespace

import pandas as pd
import pytest

from clin_assets.clinical.vocabulary import Vocabulary
from clin_assets.core.errors import UserError
from clin_assets.core.settings import Settings
from clin_assets.core.statistics import Bootstrap
from clin_assets.studies.context import Context
from clin_assets.studies.data import Data, Predictions
from clin_assets.studies.extraction.canonical import Canonicalizer, billable
from clin_assets.studies.extraction.judge import judge_scores, row_verdicts
from clin_assets.studies.extraction.prompting.methods import FourShot, TwoShot, Verify, ZeroShot
from clin_assets.studies.extraction.prompting.templates import PROMPTS
from clin_assets.studies.extraction.schemas import findings
from clin_assets.studies.method import Cell
from tests.ml.stand_ins import completion, error, question, scripted_server, tiny_model

DRUGS = [
    "warfarin",
    "aspirin",
    "metformin",
    "lisinopril",
    "atorvastatin",
    "omeprazole",
    "digoxin",
    "insulin",
    "heparin",
]
NOTE = "Has HTN and gout. No pneumonia. Mother had asthma. Takes Lasix."


@pytest.fixture(scope="module")
def cache(tmp_path_factory):
    return tmp_path_factory.mktemp("cache")


@pytest.fixture
def server(cache):
    with scripted_server() as running:
        yield running
    for file in [*cache.glob("answers.sqlite"), *cache.glob("pins/*")]:
        file.unlink()


@pytest.fixture(autouse=True)
def few_titles(monkeypatch):
    monkeypatch.setattr("clin_assets.studies.extraction.canonical.LONGEST_CODE", 3)


def context_for(server, cache, **model):
    return Context(
        Settings.parse({"models": {"m": {"name": "m", "base_url": server.url, "retries": 0, **model}}}), cache
    )


@pytest.fixture
def context(server, cache):
    return context_for(server, cache)


def make(method, context, **options):
    return method(Cell("cell", "prompted", "m", options), context)


def notes(*texts, labels=()):
    ids = [str(number) for number in range(len(texts))]
    items = pd.DataFrame({"note_id": ids, "patient_id": ids, "text": texts}, dtype="str")
    return Data(("note_id",), items, findings(labels)[["note_id", "kind", "system", "code", "name"]])


def training(count=9, padding=""):
    """Note `n` has `n + 1` drugs."""
    texts = [f"{padding}Example {number} takes {', '.join(DRUGS[: number + 1])}. {padding}" for number in range(count)]
    rows = [{"note_id": str(n), "kind": "medication", "name": drug} for n in range(count) for drug in DRUGS[: n + 1]]
    return notes(*texts, labels=rows)


def lists(diagnoses=(), medications=()):
    return completion({"diagnoses": diagnoses, "procedures": [], "medications": medications})


def test_answers_carry_their_evidence_and_what_the_note_denies_is_left_out(server, context):
    server.script = lambda body: lists(["Gout", "gout", "Pneumonia", "asthma", "None"], ["furosemide"])
    predictions = make(ZeroShot, context).predict(notes(NOTE))
    rows = predictions.rows
    assert rows[["name", "mention"]].to_numpy().tolist() == [["gout", "gout"], ["furosemide", "Lasix"]]
    assert [NOTE[row.start : row.end] for row in rows.itertuples()] == rows["mention"].tolist()
    assert predictions.status.iloc[0][["status", "input_tokens", "cost"]].tolist() == ["done", 100, 0]
    assert (server.calls[0]["temperature"], server.calls[0]["seed"]) == (0, 42)
    as_in_paper = make(ZeroShot, context, paper=True).predict(notes(NOTE)).rows
    assert as_in_paper["assertion"].tolist() == ["present", "absent", "family", "present"]


def test_a_drug_that_is_only_in_an_example_is_marked_as_not_found(server, context):
    server.script = lambda body: lists(medications=["warfarin", "Lasix"])
    method = make(TwoShot, context)
    method.fit(training(), notes())
    rows = method.predict(notes(NOTE)).rows.set_index("name")
    assert rows["assertion"].to_dict() == {"warfarin": "not_found", "Lasix": "present"}
    assert rows.loc["warfarin", ["mention", "start", "end"]].isna().all()


def test_a_diagnosis_in_other_words_is_found_in_the_note(server, context):
    server.script = lambda body: lists(["hypertension", "hypotension"])
    assert make(ZeroShot, context).predict(notes(NOTE)).rows["mention"].fillna("").tolist() == ["HTN", ""]


def test_a_failed_note_has_a_reason_and_the_rest_are_done(server, context):
    server.script = lambda body: completion("Sorry.") if "second" in question(body) else lists(["gout"])
    predictions = make(ZeroShot, context).predict(notes(NOTE, "The second has gout."))
    assert predictions.status["status"].tolist() == ["done", "failed"]
    assert predictions.rows["note_id"].tolist() == ["0"]


def test_the_only_diagnosis_is_found_at_the_end_of_a_long_note(server, cache):
    server.script = lambda body: lists(["gout"] * ("gout" in question(body)))
    text = "The day was quiet.\n" * 1200 + "Diagnosis: gout"
    rows = make(ZeroShot, context_for(server, cache, context_window=2048)).predict(notes(text)).rows
    assert rows[["name", "end"]].to_numpy().tolist() == [["gout", len(text)]]


@pytest.mark.parametrize(("method", "counts"), [(TwoShot, [3, 7]), (FourShot, [3, 4, 6, 7])])
def test_examples_are_at_the_papers_percentiles_of_label_count(context, method, counts):
    fitted = make(method, context)
    fitted.fit(training(), notes())
    assert [len(json.loads(answer)["medications"]) for _, answer in fitted.examples] == counts


def test_new_training_notes_leave_the_prompts_as_they_were(context):
    before, after = make(TwoShot, context), make(TwoShot, context)
    before.fit(training(5), notes())
    after.fit(training(9), notes())
    assert before.prompts(notes(NOTE)).equals(after.prompts(notes(NOTE)))


def test_long_examples_are_shortened_to_where_their_labels_are(server, cache):
    server.script = lambda body: lists()
    method = make(FourShot, context_for(server, cache, context_window=2048))
    method.fit(training(padding="The day was quiet. " * 300), notes())
    assert method.predict(notes(NOTE)).status["status"].tolist() == ["done"]
    for text, answer in method.examples:
        assert (drugs := json.loads(answer)["medications"])
        assert all(drug in text for drug in drugs)


@pytest.mark.parametrize("template", ['Be terse {"a": 1}.\n\nText: {{note}}', "Be terse.\n\nText: {note}", "Be terse."])
def test_your_own_template_is_sent_with_the_note_and_the_format(server, context, template):
    make(ZeroShot, context, template=template).predict(notes("Gout {{note}} {x}."))
    system, asked = (message["content"] for message in server.calls[0]["messages"])
    assert system.startswith("Be terse")
    assert '"medications"' in system
    assert asked.endswith("Gout {{note}} {x}.")


def test_verification_is_one_call_by_default(server, context):
    server.script = lambda body: lists(["gout"])
    assert make(Verify, context).predict(notes(NOTE)).rows["name"].tolist() == ["gout"]
    assert len(server.calls) == 1


def verifier(body):
    if "Checks:" in question(body):
        return lists(["HTN"]) if "Is there lupus? No lupus" in question(body) else error(400)
    if "Questions:" in question(body):
        return completion({"answers": ["No lupus"]})
    return completion({"questions": ["Is there lupus?"]}) if "Draft:" in question(body) else lists(["lupus", "gout"])


def test_separate_calls_answer_without_the_draft_and_then_correct_it(server, context):
    server.script = verifier
    predictions = make(Verify, context, separate_calls=True).predict(notes(NOTE))
    assert predictions.rows["name"].tolist() == ["HTN"]
    assert predictions.status.iloc[0][["status", "input_tokens"]].tolist() == ["done", 400]
    assert '"gout"' not in question(server.calls[2])


def test_a_draft_whose_check_fails_is_kept_as_partial(server, context):
    server.script = lambda body: error(400) if "Checks:" in question(body) else verifier(body)
    predictions = make(Verify, context, separate_calls=True).predict(notes(NOTE))
    assert predictions.rows["name"].tolist() == ["lupus", "gout"]
    assert predictions.status["status"].tolist() == ["partial"]


def test_a_saved_method_predicts_the_same_with_a_local_model(cache, tmp_path):
    model = {"name": tiny_model(tmp_path / "model", max_position_embeddings=4096), "max_tokens": 60}
    fitted, loaded = (make(TwoShot, Context(Settings.parse({"models": {"m": model}}), cache)) for _ in range(2))
    fitted.fit(training(), notes())
    fitted.save(tmp_path)
    loaded.load(tmp_path)
    assert loaded.prompts(notes(NOTE)).equals(fitted.prompts(notes(NOTE)))
    assert loaded.predict(notes(NOTE)).rows.equals(fitted.predict(notes(NOTE)).rows)
    assert loaded.holds_note_text()
    assert "Example" not in str(loaded.templates())


def test_canonical_answers_are_codes_and_ingredients_with_the_words_as_evidence(server, context):
    server.script = lambda body: lists(["essential hypertension", "gout", "the weather"], ["Lasix", "furosemide"])
    rows = make(ZeroShot, context, canonical=True).predict(notes(NOTE)).rows.fillna({"code": "", "mention": ""})
    assert rows[["code", "name", "mention"]].to_numpy().tolist() == [
        ["I10", "Essential (primary) hypertension", "HTN"],
        ["M10.9", "Gout, unspecified", "gout"],
        ["", "the weather", ""],
        ["", "furosemide", "Lasix"],
    ]


@pytest.mark.parametrize(
    ("category", "name", "code"),
    [
        ("E11", "type 2 diabetes", "E119"),
        ("I48", "atrial fibrillation", "I4891"),
        ("J96", "acute respiratory failure", "J9600"),
        ("S72", "femur fracture", "S7290XA"),
    ],
)
def test_a_category_gives_way_to_its_plainest_billable_code(context, category, name, code):
    assert billable(Vocabulary.load(context.settings, context.cache).titles("icd10cm"), category, name)[0] == code


@pytest.mark.parametrize("platform", ["linux", "darwin"])
def test_canonicalization_follows_any_method_and_keeps_to_the_notes_code_system(context, monkeypatch, platform):
    monkeypatch.setattr("clin_assets.studies.extraction.canonical.sys", SimpleNamespace(platform=platform))
    labels = findings([{"kind": "diagnosis", "system": "icd9cm", "code": "5920", "name": "Calculus of kidney"}])
    data = notes("old", "new")
    data.items["diagnosis_system"] = ["icd9cm", "icd10cm"]
    named = [{"note_id": note, "kind": "diagnosis", "mention": "kidney calculus"} for note in "01"]
    coded = {"note_id": "1", "kind": "diagnosis", "system": "icd10cm", "code": "R52", "name": "gout"}
    canonicalizer = Canonicalizer(labels, Vocabulary.load(context.settings, context.cache), context.embedder)
    rows = canonicalizer.canonicalize(data, Predictions.done(data, findings([*named, coded]))).rows
    assert rows["code"].tolist() == ["592.0", "N20.0", "R52"]


KNOWN = pd.read_csv(PROMPTS / "judge_check.tsv", sep="\t").to_numpy()
SENSE = {prediction: (reference, verdict) for _, reference, prediction, verdict in KNOWN} | {
    "lasix": ("furosemide", "correct"),
    "frusemide": ("furosemide", "correct"),
    "a statin": ("atorvastatin", "partial"),
    "water": ("aspirin", "incorrect"),
}


def sensible_judge(body):
    references, predictions = (
        [line.partition(". ")[2] for line in part.splitlines()[1:]] for part in question(body).split("\n\n")[:2]
    )
    verdicts = [
        {"prediction": number, "reference": references.index(SENSE[name][0]) + 1, "verdict": SENSE[name][1]}
        for number, name in enumerate(predictions, 1)
        if name in SENSE
    ]
    return completion({"verdicts": verdicts})


def medications(*names_by_note):
    return [
        {"note_id": str(note), "kind": "medication", "name": name}
        for note, names in enumerate(names_by_note)
        for name in names
    ]


JUDGED = notes("a", "b", "c", labels=medications(["furosemide", "atorvastatin", "aspirin"], ["digoxin"], ["heparin"]))
ROWS = findings(medications(["Lasix", "frusemide", "a statin", "Aspirin", "water"], ["unheard of"]))


def judged(context, **options):
    scores = judge_scores(JUDGED, Predictions.done(JUDGED, ROWS), Bootstrap("012", 20), context, "m", **options)
    assert {len(draws) for draws in scores.values()} == {21}
    return {metric: draws[0] for (metric, part), draws in scores.items() if part == "overall"}


def test_the_judge_credits_each_label_once_and_leaves_an_unreadable_verdict_unscored(server, context):
    server.script = sensible_judge
    expected = {"agreement": 1, "precision": 2.5 / 5, "recall": 2.5 / 4, "f1": 5 / 9, "unscored": 1 / 6, "cost": 0}
    assert judged(context) == pytest.approx({f"judge_{name}": value for name, value in expected.items()})
    assert judged(context, one_to_one=False)["judge_recall"] == 3.5 / 4
    calls = len(server.calls)
    assert row_verdicts(JUDGED, ROWS, context, "m").fillna(-1).tolist() == [1, 1, 0.5, 1, 0, -1]
    assert len(server.calls) == calls


def test_a_judge_that_fails_its_check_gives_no_scores_and_sees_no_predictions(server, context):
    verdicts = [{"prediction": number, "reference": 0, "verdict": "incorrect"} for number in range(1, 11)]
    server.script = lambda body: completion({"verdicts": verdicts})
    assert judged(context) == {"judge_agreement": pytest.approx(1 / 3)}
    assert row_verdicts(JUDGED, ROWS, context, "m").isna().all()
    assert "frusemide" not in str(server.calls)


def test_a_judge_that_is_down_stops_the_scoring_rather_than_failing_its_check(server, context):
    server.script = lambda body: error(503)
    with pytest.raises(UserError, match="Run again"):
        judged(context)
