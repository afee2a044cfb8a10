"""The page that a reviewer is sent. It holds no method's name, score or verdict, and no note's id."""

from clin_assets.clinical.codes import display_code
from clin_assets.core.workspace import Workspace
from clin_assets.reports.pages import Row, Span, marked, records, render
from clin_assets.reports.review.records import DIMENSIONS, KINDS, Finding, Review, Task

MOST_SUGGESTIONS = 5000


def page(review: Review, workspace: Workspace) -> str:
    content = {
        "review": review.id,
        "tasks": [_task(task) for task in review.tasks],
        "suggestions": _suggestions(review, workspace),
    }
    return render("review.html", content=content, synthetic=any(task.synthetic for task in review.tasks))


def _task(task: Task) -> Row:
    spans = {
        place: Span(finding.start, finding.end, finding.kind, finding.name, f"evidence-{place}")
        for place, finding in enumerate(task.findings)
        if finding.start is not None and finding.end is not None
    }
    return {
        "kinds": KINDS[task.study],
        "dimensions": DIMENSIONS if task.study == "extraction" else (),
        "systems": task.systems,
        "html": marked(task.text, spans.values()),
        "findings": [
            _shown(finding) | {"quote": task.text[finding.start : finding.end] if place in spans else None}
            for place, finding in enumerate(task.findings)
        ],
    }


def _shown(finding: Finding) -> Row:
    code = finding.code and display_code(finding.system or "", finding.code)
    return {"kind": finding.kind, "name": finding.name, "system": finding.system, "code": code, "tied": finding.tied}


def _suggestions(review: Review, workspace: Workspace) -> list[Row]:
    """Titles to choose from when adding a code, as clinicians know the one and not the other."""
    known = [finding for task in review.tasks for finding in task.findings if finding.code]
    if known and workspace.table("extraction_labels").exists():
        counts = workspace.read("extraction_labels", ["kind", "system", "code", "name"]).value_counts()
        known += (Finding(**row) for row in records(counts.head(MOST_SUGGESTIONS).index.to_frame()))
    distinct = {(finding.name, finding.system or ""): finding for finding in known}
    return [_shown(distinct[key]) for key in sorted(distinct)]
