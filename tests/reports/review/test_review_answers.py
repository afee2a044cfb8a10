import json
import shutil
from itertools import permutations
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import cohen_kappa_score

from clin_assets.core.errors import UserError
from clin_assets.reports.review.measures import kappa
from clin_assets.reports.review.records import ReviewStore, ShownFinding, Task
from clin_assets.reports.review.rounds import disputed_tasks, import_answers

FOUND = [
    ShownFinding(kind="diagnosis", name="Hypertension", system="icd9cm", code="4019", judge=1),
    ShownFinding(kind="diagnosis", name="Gout", system="icd9cm", code="2749", judge=0),
    ShownFinding(kind="medication", name="aspirin", judge=0.5),
]
TERMS = [ShownFinding(kind="term", name=name) for name in ("gout", "colchicine", "anemia", "ferritin")]


ICD9, ICD10 = {"diagnosis": "icd9cm", "procedure": "icd9pcs"}, {"diagnosis": "icd10cm", "procedure": "icd10pcs"}


def task(note_id, study="extraction", synthetic=False, systems=ICD9):
    findings = FOUND if study == "extraction" else TERMS
    return Task(
        study=study,
        note_id=note_id,
        patient_id=note_id,
        text="=A note",
        method="linker",
        synthetic=synthetic,
        systems=systems,
        findings=findings,
    )


def note(verdicts, *added, finished=True, changed=None, **ratings):
    """`verdicts` is like "2+ 0- 1>": each finding's place, then accepted, rejected, or accepted and tied."""
    items = [
        {"finding": int(mark[0]), "verdict": "reject" if "-" in mark else "accept", "tied": ">" in mark}
        for mark in verdicts.split()
    ]
    items += ({"finding": finding, "verdict": "accept"} for finding in added)
    when = changed and f"2029-12-0{changed}T00:00:00Z"
    return {"finished": finished, "ratings": ratings, "items": items, "changed": when}


def added(name, code=None, kind="diagnosis"):
    return {"kind": kind, "name": name, "code": code}


class Site:
    def __init__(self, workspace):
        self.workspace, self.root = workspace, workspace.root

    def send(self, *tasks):
        self.review = ReviewStore(self.workspace).add_review(list(tasks))

    def file(self, reviewer, *notes, day=1, **changes):
        path = self.root / f"{reviewer}-{day}.json"
        answers = {"review": self.review.id, "reviewer": reviewer, "saved": f"2030-01-0{day}T00:00:00Z"}
        path.write_text(json.dumps(answers | {"notes": dict(enumerate(notes))} | changes))
        return path

    def receive(self, *files):
        import_answers(self.workspace, files)

    def read(self, name, **options):
        return pd.read_csv(self.root / "reviews" / f"{name}.csv", **options)


@pytest.fixture
def site(blank):
    return Site(blank)


def test_ratings_give_the_mean_the_deviation_and_the_share_of_four_or_more(site):
    site.send(*map(task, "abcd"))
    site.receive(site.file("A", *(note("0+ 1+ 2-", completeness=rating) for rating in (2, 4, 4, 5))))
    (row,) = site.read("ratings").to_dict("records")
    assert (row["dimension"], row["notes"], row["mean"], row["percent_4_or_more"]) == ("completeness", 4, 3.75, 75)
    assert row["sd"] == pytest.approx(1.2583, abs=1e-4)
    assert row["mean_low"] < 3.75 < row["mean_high"]
    assert site.read("verdicts")["precision"].item() == pytest.approx(2 / 3)


def test_agreement_is_measured_between_reviewers_and_with_the_judge(site):
    site.send(task("a"))
    site.receive(site.file("A", note("0+ 1- 2+")), site.file("B", note("0+ 1- 2-")))
    kappas = site.read("agreement").set_index(["first", "second"])["kappa"].to_dict()
    assert kappas == pytest.approx({("A", "B"): 0.4, ("A", "the model judge"): 1, ("B", "the model judge"): 0.4})


@pytest.mark.parametrize("seed", range(5))
def test_kappa_equals_scikit_learns(seed):
    ours, theirs = np.random.default_rng(seed).integers(1, 6, (2, 40))
    expected = cohen_kappa_score(ours, theirs, weights="quadratic", labels=range(1, 6))
    assert kappa(ours * 1.0, theirs * 1.0, pd.Series(range(40)))[0] == pytest.approx(expected)


def test_a_label_needs_more_reviewers_for_it_than_against(site):
    site.send(task("a"))
    site.receive(site.file("A", note("0+ 1- 2+", added("Sepsis", " 038.9"))), site.file("B", note("0+ 1- 2-")))
    labels = site.read("extraction_labels", dtype=str)
    assert labels[["system", "code"]].values.tolist() == [["icd9cm", "0389"], ["icd9cm", "4019"]]


def test_a_finished_note_with_nothing_accepted_is_a_true_negative_and_an_unfinished_one_is_left_out(site):
    site.send(task("a"), task("b"))
    site.receive(site.file("A", note("0- 1- 2-"), note("0+ 1+ 2+", finished=False)))
    assert site.read("extraction_notes")[["note_id", "text"]].values.tolist() == [["a", "'=A note"]]
    assert site.read("extraction_labels").empty


@pytest.mark.parametrize(
    ("orders", "expected"),
    [
        (["2+ 3> 0+ 1>"], "1 anemia, 1.1 ferritin, 2 gout, 2.1 colchicine"),
        (["0- 1> 2+ 3-"], "1 colchicine, 2 anemia"),
        (["2+ 3> 0- 1>"], "1 anemia, 1.1 ferritin, 1.2 colchicine"),
        (["0- 1> 3> 2+"], "1 colchicine, 2 ferritin, 3 anemia"),
        (["0+ 1> 2+ 3-", "2+ 0+ 1> 3-", "2+ 0+ 1+ 3>"], "1 anemia, 2 gout, 2.1 colchicine"),
    ],
)
def test_terms_take_their_reviewers_order_and_ties(site, orders, expected):
    site.send(task("a", "jargon"))
    site.receive(*(site.file(f"R{number}", note(order)) for number, order in enumerate(orders)))
    terms = site.read("jargon_terms", dtype=str)
    assert ", ".join(terms["rank"] + " " + terms["term"]) == expected


def test_a_reviewers_latest_file_counts_whatever_order_the_files_come_in(site):
    site.send(task("a"))
    site.receive(site.file("A", note("0+ 1- 2-", plausibility=5), day=2))
    site.receive(site.file("a", note("0+ 1+ 2+", plausibility=1), day=1))
    assert site.read("ratings")[["ratings", "mean"]].values.tolist() == [[1, 5]]


def test_each_note_takes_its_latest_change_and_a_finished_one_is_never_undone(site):
    site.send(*map(task, "abc"))
    home = note("0+ 1- 2-", changed=1), note("0+ 1- 2-", changed=3), note("0+ 1- 2-", changed=1)
    ward = note("0- 1+ 2-", changed=2), note("0- 1+ 2-", changed=2), note("0- 1+ 2-", changed=4, finished=False)
    for files in permutations([site.file("A", *home, day=2), site.file("A", *ward, day=1)]):
        shutil.rmtree(site.root / "reviews" / site.review.id / "answers", ignore_errors=True)
        for file in files:
            site.receive(file)
        assert site.read("extraction_labels")["name"].tolist() == ["Gout", "Hypertension", "Hypertension"]


def test_a_review_stored_in_format_1_takes_further_answers_from_its_page(site):
    """The first release wrote these files. The second computer only looked at the notes that the first finished."""
    written = Path(__file__).with_name("format_1")
    shutil.copytree(written / "stored", site.root / "reviews")
    site.receive(written / "second.json")
    labels = site.read("extraction_labels", dtype=str).fillna("")
    assert (labels["code"].where(labels["code"] != "", labels["name"])).groupby(labels["note_id"]).agg(
        set
    ).to_dict() == {
        "a": {"I10", "M109", "warfarin"},
        "b": {"J45909", "N189", "Type 2 diabetes", "albuterol", "warfarin"},
    }
    assert site.read("jargon_terms", dtype=str)["rank"].tolist() == ["1", "1.1", "1", "2", "2.1"]


@pytest.mark.parametrize(
    ("first", "second", "expected"),
    [
        (added("Brain fog", "R41.89"), added("brain  fog"), ["R4189"]),
        (added("Heart failure, unspecified", "I50.9"), added("CHF"), ["I509"]),
        (added("Low platelets", "d696"), added("Thrombocytopenia, unspecified"), ["D696"]),
        (added("gout"), added("Idiopathic gout, left ankle and foot", "M10.072"), ["M10072"]),
        (added("Heart failure, unspecified"), added("CHF"), ["I509"]),
        (added("heart attack"), added("myocardial infarction"), ["heart attack"]),
        (added("Coumadin", kind="medication"), added("warfarin 5 mg", kind="medication"), ["warfarin"]),
        (added("Percocet", kind="medication"), added("Tylenol", kind="medication"), ["acetaminophen", "oxycodone"]),
        (added("XQ-101", kind="medication"), added("XQ-202", kind="medication"), ["XQ-101", "XQ-202"]),
        (added("Asthma", "J45.909"), added("family history of asthma"), ["J45909", "family history of asthma"]),
        (added("Pain in left knee", "M25.562"), added("right knee pain"), ["M25562", "right knee pain"]),
    ],
)
def test_one_finding_written_in_two_ways_is_one_label_and_two_findings_stay_two(site, first, second, expected):
    site.send(task("a", systems=ICD10))
    site.receive(site.file("A", note("0- 1- 2-", first)), site.file("B", note("0- 1- 2-", second)))
    labels = site.read("extraction_labels", dtype=str)
    assert labels["code"].fillna(labels["name"]).tolist() == expected


def test_a_drug_added_under_its_brand_does_not_count_as_missed(site):
    site.send(task("a"))
    site.receive(site.file("A", note("0+ 1+ 2+", added("Ecotrin", kind="medication"))))
    assert site.read("verdicts")[["added", "recall"]].values.tolist() == [[0, 1]]


@pytest.mark.parametrize(
    ("systems", "kind", "code"),
    [
        *((ICD10, "diagnosis", code) for code in ("unknown", "I1O", "250.00", "I10.9")),
        *((ICD10, "procedure", code) for code in ("unknown", "36.15", "0DTJ4ZO")),
        *((ICD9, "diagnosis", code) for code in ("I10", "25O.00")),
    ],
)
def test_a_bad_code_is_listed_and_its_finding_keeps_only_its_name(site, systems, kind, code):
    site.send(task("a", systems=systems))
    site.receive(site.file("A", note("0- 1- 2-", added("Something rare", code, kind))))
    assert site.read("extraction_labels", dtype=str).fillna("").values.tolist() == [
        ["a", kind, "", "", "Something rare"]
    ]
    assert f"“{code}” is not a code of ICD-" in site.read("disagreements")["bad_code"].item()


def test_disagreements_name_who_said_what(site):
    site.send(task("a"), task("b"))
    site.receive(
        site.file("A", note("0+ 1- 2+"), note("0+ 1+ 2+", added("Sepsis", "038.9"))),
        site.file("B", note("0+ 1- 2+"), note("0+ 1- 2+")),
    )
    columns = ["number_on_page", "code", "accepted_by", "rejected_by", "not_added_by", "is_label"]
    assert site.read("disagreements", dtype=str).fillna("")[columns].values.tolist() == [
        ["2", "038.9", "A", "", "B", "True"],
        ["2", "274.9", "A", "B", "", "False"],
    ]


def test_a_disputed_list_of_terms_goes_out_in_its_settled_order(site):
    site.send(task("a", "jargon"))
    site.receive(site.file("A", note("2+ 3> 0+ 1-")), site.file("B", note("2+ 3> 0- 1-")))
    (settling,) = disputed_tasks(site.workspace, ["extraction", "jargon"], 25)
    assert [(one.name, one.tied, one.dispute) for one in settling.findings] == [
        ("anemia", False, None),
        ("ferritin", True, None),
        ("gout", False, "Accepted by 1, rejected by 1"),
    ]


def test_labels_add_up_over_rounds_but_synthetic_ones_give_way_to_real_ones(site):
    for tasks, expected in ([task("s", synthetic=True)], "s"), ([task("a")], "a"), ([task("b"), task("a")], "ab"):
        site.send(*tasks)
        site.receive(site.file("A", *(note("0+ 1- 2-") for _ in tasks)))
        assert site.read("extraction_labels")["note_id"].tolist() == list(expected)


@pytest.mark.parametrize(
    ("notes", "changes", "message"),
    [
        ([note("0+ 1+ 2+", completeness=6)], {}, "notes.0.ratings"),
        ([note("0+ 1+ 7+")], {}, "note 1 does not match"),
        ([note("0+ 1+ 2+")] * 2, {}, "note 2 does not match"),
        ([note("0+ 1+ 2+", {"kind": "term", "name": "secret"})], {}, "note 1 does not match"),
        ([], {"review": "0123abcd"}, "name the workspace that exported it"),
        ([], {"review": "../secret"}, "is not a reviewer's answers"),
    ],
)
def test_a_bad_file_is_refused_by_name_and_nothing_is_kept(site, notes, changes, message):
    site.send(task("a"))
    with pytest.raises(UserError, match=f"B-1.json.*{message}") as refusal:
        site.receive(site.file("A", note("0+ 1+ 2+")), site.file("B", *notes, **changes))
    assert "secret" not in str(refusal.value)
    assert [file.name for file in (site.root / "reviews").rglob("*.*")] == ["key.json"]
