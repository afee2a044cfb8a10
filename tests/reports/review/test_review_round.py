"""A review through the real commands and a real browser."""

import json
import re
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread

import pandas as pd
import pytest
from playwright.sync_api import expect

from clin_assets.core.workspace import Workspace
from clin_assets.reports.review.records import ReviewStore
from clin_assets.reports.review.tasks import _usual_systems
from clin_assets.sources.sample import write_sample
from clin_assets.studies.extraction.prompting.templates import PROMPTS

CONDITIONS = ["hypertension", "gout", "asthma", "pneumonia", "hypothyroidism"]
NOTES = 20


def export(cli, root, *options):
    page = re.search(r"Wrote (.*\.html)", cli("review", "export", "-w", root, *options))[1]
    return root / page, next(one for one in ReviewStore(Workspace(root)).reviews() if one.id in page).tasks


@pytest.fixture
def site(tmp_path, blank):
    """Notes, and no labels."""
    blank.state.mkdir()
    (blank.state / "cache").symlink_to(blank.cache)
    texts = [
        f"Assessment: {CONDITIONS[n % 5]}. She also reports brain fog.\nMedications: aspirin 81 mg daily. Visit {n}."
        for n in range(NOTES)
    ]
    pd.DataFrame({"note_id": range(NOTES + 1), "text": [*texts, ""]}).to_csv(tmp_path / "notes.csv", index=False)
    (tmp_path / "clin.toml").write_text('[jargon]\nnotes = "notes.csv"\n')
    return tmp_path


class Judge(BaseHTTPRequestHandler):
    """Knows the answers to the judge's check, which no model small enough for a test passes, and rejects all else."""

    def do_POST(self):
        question = json.loads(self.rfile.read(int(self.headers["Content-Length"])))["messages"][-1]["content"]
        references, predictions = (re.findall(r"^\d+\. (.*)", part, re.M) for part in question.split("Predictions:"))
        known = pd.read_csv(PROMPTS / "judge_check.tsv", sep="\t")
        known = known[known["reference"].isin(references)].itertuples()
        given = {
            it.prediction: {"reference": references.index(it.reference) + 1, "verdict": it.verdict} for it in known
        }
        wrong = {"reference": 0, "verdict": "incorrect"}
        verdicts = [{"prediction": place} | given.get(name, wrong) for place, name in enumerate(predictions, 1)]
        message = {"role": "assistant", "content": json.dumps({"verdicts": verdicts})}
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps({"choices": [{"message": message, "finish_reason": "stop"}]}).encode())


@pytest.fixture
def judge():
    with ThreadingHTTPServer(("127.0.0.1", 0), Judge) as server:
        Thread(target=server.serve_forever).start()
        yield f'[models.judge]\nname = "judge"\nbase_url = "http://127.0.0.1:{server.server_port}/v1"\n'
        server.shutdown()


def test_a_review_goes_out_survives_a_closed_tab_comes_back_and_trains_a_method(cli, site, open_page, judge):
    page, tasks = export(cli, site, "extraction", "jargon", "--notes", site / "notes.csv")
    tab = open_page(page)
    tab.get_by_label("Your name").fill("A")
    tab.keyboard.press("Enter")
    for place, task in enumerate(tasks):
        if task.study == "extraction":
            tab.get_by_label("Reject: aspirin").dispatch_event("click")
            for rating in ("#completeness-4", "#normalization-5", "#plausibility-3"):
                tab.dispatch_event(rating, "click")
        else:
            tab.get_by_label("Name", exact=True).fill("brain fog")
            tab.keyboard.press("Enter")
        if place == 3:
            tab.close()
            tab = open_page(page)
            tab.get_by_role("button", name="Continue as A").click()
            expect(tab.locator("#progress")).to_have_text("3 finished")
        tab.dispatch_event("#accept-rest", "click")
        tab.dispatch_event("#finish", "click")
    assert tab.inner_text("#progress") == "All finished"
    with tab.expect_download() as download:
        tab.click("#download")

    said = cli("review", "import", download.value.path(), "-w", site)

    assert pd.read_csv(site / "reviews" / "ratings.csv")["mean"].tolist() == [4, 5, 3]
    labels = pd.read_csv(site / "reviews" / "extraction_labels.csv")
    assert (labels["code"] == "I10").sum() == NOTES / 5
    assert "aspirin" not in set(labels["name"])
    assert pd.read_csv(site / "reviews" / "jargon_terms.csv")["term"].str.contains("brain fog").sum() == NOTES

    extraction, jargon = re.findall(r"^\[\w+\]\n(?:.+\n)+", said, re.MULTILINE)
    (site / "clin.toml").write_text(
        f'{judge}{extraction}methods = ["tfidf"]\njudge = "judge"\n{jargon}methods = ["ranker"]\n'
    )
    cli("run", "-w", site)

    board = pd.read_parquet(site / "warehouse" / "leaderboard.parquet").set_index(["study", "cell"])
    assert board.loc[("extraction", "tfidf"), "test"] > board.loc[("extraction", "most_frequent"), "test"]
    assert board.loc[("jargon", "ranker"), "test"] > 0.5
    report = (site / "reports" / "index.html").read_text()
    assert "normalization" in report
    assert "brain fog" not in report

    splits = pd.read_parquet(site / "warehouse" / "extraction_cohort.parquet").set_index("note_id")["split"]
    _, tasks = export(cli, site)
    assert {task.study for task in tasks} == {"extraction", "jargon"}
    assert {(splits[task.note_id], task.method) for task in tasks if task.study == "extraction"} == {("test", "tfidf")}
    assert 1 in {finding.judge for task in tasks for finding in task.findings}
    _, tasks = export(cli, site, "jargon", "-n", 6, "--method", "ranker", "--method", "tfidf")
    assert sorted(task.method for task in tasks) == ["ranker"] * 3 + ["tfidf"] * 3
    assert "no note left" in cli("review", "export", "--new", "-w", site, status=2)


def test_a_new_workspace_with_notes_and_no_labels_sends_a_review(cli, site, open_page):
    (site / "clin.toml").unlink()
    cli("init", site)
    assert "clin-assets review export" in cli("run", "-w", site, status=2)
    assert {task.study for task in export(cli, site, "jargon", "-n", 2)[1]} == {"jargon"}
    tab = open_page(export(cli, site, "-n", 2)[0])
    tab.get_by_label("Your name").fill("A")
    tab.keyboard.press("Enter")
    assert "aspirin" in tab.locator(".name").all_inner_texts()


def test_a_reviewer_adds_codes_in_the_system_that_the_method_used():
    rows = pd.DataFrame({"system": ["icd9pcs", None]})
    assert _usual_systems(rows) == {"diagnosis": "icd10cm", "procedure": "icd9pcs"}


def test_the_draw_follows_its_seed_grows_with_its_count_and_takes_any_source(cli, site):
    def drawn(*options):
        page, tasks = export(cli, site, *options)
        return page, {task.note_id for task in tasks}

    assert drawn("-n", 5) == drawn("-n", 5) != drawn("-n", 5, "--seed", 1)
    assert drawn("-n", 5)[1] < drawn("-n", 9)[1] < drawn()[1] == set(map(str, range(NOTES)))
    (site / "other.csv").write_text("id,report\nx,Has gout.\n")
    assert drawn("--notes", site / "other.csv", "--column", "note_id=id", "--column", "text=report")[1] == {"x"}
    write_sample(site / "mimic", 10)
    (site / "clin.toml").write_text('[data]\nmimic = "mimic"\n[jargon]\n')
    _, (task,) = export(cli, site, "-n", 1)
    assert task.note_id.startswith(f"{task.patient_id}-")


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["export", "extraction", "jargon", "--method", "tfidf"], "--method needs one study"),
        (["export", "--method", "rankr"], "Did you mean 'ranker'"),
        (["export", "-o", "notes.csv"], "ends in .html"),
        (["export", "--disputed"], "leave nothing to settle"),
        (["export", "--disputed", "--new"], "takes no --notes"),
        (["import", "notes.csv"], "is not a reviewer's answers"),
    ],
)
def test_a_mistake_is_refused_with_the_way_out(cli, site, monkeypatch, words, message):
    monkeypatch.chdir(site)
    said = cli("review", *words, status=2)
    assert message in said
    assert "brain fog" not in said
    assert not (site / "reviews").exists()
