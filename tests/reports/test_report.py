from datetime import date

import pandas as pd
import pytest

from clin_assets.core.files import write_parquet
from clin_assets.reports.about import about
from clin_assets.reports.answer import answer
from clin_assets.reports.cards import model_card
from clin_assets.reports.report import write_report
from clin_assets.reports.tables import show
from clin_assets.studies.catalog import STUDIES, open_study, open_workspace
from clin_assets.studies.method import Cell

A4_PIXELS = 703
"""Between the margins."""
FAR, NEAR, AHEAD = (-0.3, -0.35, -0.25), (-0.01, -0.04, 0.02), (0.1, 0.05, 0.15)


def entry(cell, gap=(0.0, 0.0, 0.0), **changes):
    test = 0.6 + gap[0]
    return {
        **dict.fromkeys(("synthetic", "trivial", "external", "champion"), False),
        **dict.fromkeys(("gain", "gain_low", "gain_high"), float("nan")),
        **dict.fromkeys(("failed_share", "cost", "input_tokens", "output_tokens"), 0.0),
        **dict(zip(("difference", "difference_low", "difference_high"), gap, strict=True)),
        "study": "extraction",
        "cell": cell,
        "method": cell.partition(".")[0],
        "design": "patient",
        "protocol": "default",
        "version": 1,
        "validation": min(test, 0.6),
        "test": test,
        "low": test - 0.05,
        "high": test + 0.05,
        "items": 200.0,
        "seconds": 0.02,
        **changes,
    }


def board(*others, **champion):
    rows = [entry("linker", champion=True, **champion), *others]
    return pd.DataFrame(rows).assign(rank=range(1, len(rows) + 1))


def trivial(gap=FAR):
    return entry("most_frequent", gap, trivial=True)


@pytest.mark.parametrize(
    ("table", "verdict"),
    [
        (board(entry("tfidf", FAR), trivial()), "Use linker"),
        (board(entry("tfidf", NEAR), trivial()), "linker is the champion, but tfidf may be as good"),
        (board(entry("tfidf", FAR), entry("encoder", NEAR), trivial()), "but encoder may be as good"),
        (board(entry("tfidf", FAR), trivial(NEAR)), "not clearly better than the trivial baseline"),
        (board(trivial((0.0, 0.0, 0.0))), "not clearly better than the trivial baseline"),
        (board(trivial((float("nan"),) * 3)), "not clearly better than the trivial baseline"),
        (board(entry("tfidf", NEAR), trivial=True), "No method is recommended"),
        (board(trivial(), entry("external.tool", AHEAD, external=True)), "external.tool did better on the test split"),
        (board(trivial(), synthetic=True), "linker does best on the synthetic data"),
        (board(trivial(), items=9.0), "but on a small test split"),
        (board(trivial(), items=2.0), "too few notes to tell"),
    ],
)
def test_the_verdict_claims_no_more_than_the_intervals_allow(table, verdict):
    found = answer(table, "note")
    assert verdict in found.verdict
    assert (found.tone == "good") == (verdict == "Use linker")


def test_a_lead_is_the_champions_score_less_the_others():
    assert answer(board(entry("tfidf", NEAR), trivial()), "note").comparisons == [
        "It is clearly better than most_frequent, the trivial baseline, by 0.300 (0.250 to 0.350).",
        "It is not clearly better than tfidf, the best of the rest on validation: its lead is 0.010 (−0.020 to 0.040).",
    ]


@pytest.mark.parametrize(
    ("change", "caution"),
    [
        ({"synthetic": True}, "only that the pipeline works"),
        ({"protocol": "paper"}, "paper's own protocol"),
        ({"validation": 0.1}, "not the best on validation"),
        ({"failed_share": 0.25}, "25.0% of notes"),
        ({"items": 9.0}, "Only 9 notes"),
    ],
)
def test_whatever_weakens_the_answer_is_said(change, caution):
    (said,) = answer(board(trivial(), **change), "note").cautions
    assert caution in said


def test_cost_is_given_for_a_thousand_items_and_an_unpriced_model_is_not_called_free():
    paid = {"seconds": 9.0, "input_tokens": 2000.0, "output_tokens": 100.0}
    assert answer(board(**paid, cost=4e-4), "note").cost == "For 1,000 notes: about 2.5 hours, 2,100,000 tokens, $0.40."
    assert "no price set" in answer(board(**paid, cost=float("nan")), "note").cost


def test_a_table_folds_intervals_into_their_number_and_shows_no_small_number_as_zero():
    table = pd.DataFrame(
        {"n": [1200], "f1": [0.5], "f1_low": [0.4], "f1_high": [0.6], "cost": [2.5e-4], "low": [0.0], "high": [0.1]}
    )
    assert show(table).rows == [[("1,200", ""), ("0.500", "0.400 to 0.600"), ("0.00025", "0.000 to 0.100")]]


@pytest.fixture
def study(tmp_path):
    (tmp_path / "clin.toml").write_text('[data]\nsample = 10\n[models.gpt]\nname = "a-model"\n[extraction]\n')
    return open_study(open_workspace(tmp_path), "extraction")


SCORES = pd.DataFrame(
    {"study": "extraction", "cell": "linker", "split": ["validation", "test"], "metric": "f1", "part": "overall"}
).assign(value=[0.7, 0.6], low=0.55, high=0.75)


@pytest.mark.parametrize("width", [1280, 375])
def test_the_report_opens_with_the_answer_and_exports_its_tables(study, open_page, hostile, width):
    paid = entry("zero_shot.gpt", NEAR, cost=0.001, seconds=3.0, gain=0.1, gain_low=0.0, gain_high=0.2)
    outside = entry("external.tool", FAR, external=True, validation=None, seconds=None, cost=None, version=None)
    unseen = entry("linker.held_out", design="trial")
    warehouse = {
        "leaderboard": board(paid, trivial(), outside, unseen, synthetic=True),
        "scores": SCORES,
        "extraction_attrition": pd.DataFrame({"rule": ["All", "Has a note"], "removed": [0, 7], "remaining": [9, 2]}),
        "extraction_errors": pd.DataFrame({"name": [hostile, "=SUM(A1)"], "missed": [3, 2]}),
    }
    for name, table in warehouse.items():
        write_parquet(study.workspace.table(name), table)

    path = write_report(study.workspace, [study])
    written, tab = path.read_bytes(), open_page(path, width)

    assert path == study.workspace.root / "reports" / "index.html"
    assert tab.locator("h2").first.inner_text() == "linker is the champion, but zero_shot.gpt may be as good"
    assert "only that the pipeline works" in tab.inner_text(".answer")
    assert "7 removed" in tab.inner_text(".flow")
    assert "held_out" not in tab.inner_text(".leaderboard")
    assert tab.locator("figure svg").count() == 2
    assert tab.locator("#extraction_errors td").first.text_content() == hostile
    with tab.expect_download() as download:
        tab.click("#extraction_errors .download")
    assert pd.read_csv(download.value.path()).to_dict("list") == {"name": [hostile, "'=SUM(A1)"], "missed": [3, 2]}
    assert write_report(study.workspace, [study]).read_bytes() == written


def test_the_report_explains_itself_and_prints_every_row_and_column_on_a4(study, open_page):
    long = [entry(f"zero_shot.a_model_with_a_long_name_{n}.canonical", FAR, gain=0.1) for n in range(20)]
    ends = {"": 0.5, "_low": 0.4, "_high": 0.6}
    wide = {f"precision_top{n}{end}": value for n in range(18) for end, value in ends.items()}
    errors = pd.DataFrame({"name": [f"label {n}" for n in range(40)], **wide})
    for name, table in {"leaderboard": board(*long), "scores": SCORES, "extraction_errors": errors}.items():
        write_parquet(study.workspace.table(name), table)

    tab = open_page(write_report(study.workspace, [study]), A4_PIXELS)
    assert tab.get_attribute("time", "datetime") == str(date.today())
    assert tab.inner_text("cite").startswith("Understanding Tradeoffs")
    assert tab.locator("dt").all_inner_texts() == ["linker", "zero_shot", "f1"]
    tab.emulate_media(media="print")
    hidden = """[...document.querySelectorAll("main *")].filter((part) =>
        part.getBoundingClientRect().right > innerWidth + 1
        || (getComputedStyle(part).overflowY != "visible" && part.scrollHeight > part.clientHeight + 1)).length"""
    assert tab.evaluate(hidden) == 0
    assert tab.locator("#extraction_errors td.number:visible").count() == 40 * 18


@pytest.mark.parametrize("name", STUDIES)
def test_every_built_in_method_and_headline_is_explained(study, name):
    other = open_study(study.workspace, name)
    said = about(other, other.methods, [other.headline])
    assert said.paper and said.methods.keys() == other.methods.keys() and other.headline in said.scores


def test_where_folds_choose_differently_the_score_to_quote_is_the_nested_one():
    folds = {"folds": 5, "folds_won": 3, "nested": 0.55, "nested_low": 0.5, "nested_high": 0.6}
    found = answer(board(entry("tfidf", FAR), trivial(), **folds), "note")
    assert (found.score, found.tone) == ((0.55, 0.5, 0.6), "warn") and "3 of 5 folds" in found.choice


def test_a_study_that_has_not_run_says_how_to_run_it(study):
    assert "clin-assets run extraction" in write_report(study.workspace, [study]).read_text()


def test_a_model_card_gives_data_restrictions_model_scores_and_limits_but_no_prompt(study):
    cell = Cell("zero_shot.gpt", "zero_shot", "gpt", {"canonical": True, "template": "As for the patient in bed 4"})
    card = model_card(study, cell, SCORES, True, {"train": 1200, "test": 9})
    for fact in ("| train | 1,200 |", "**Restricted.**", "`a-model`", "**0.600 (0.550 to 0.750)**", "`canonical`"):
        assert fact in card
    assert "only that the pipeline works" in card
    assert "bed 4" not in card
    assert "**Restricted.**" not in model_card(study, cell, SCORES, False, {"test": 9})
