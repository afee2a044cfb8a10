"""The page that a reviewer is sent. It holds no method's name, score or verdict, and no note's id."""

import gzip
import json
from base64 import b64encode

from clin_assets.clinical.codes import display_code
from clin_assets.reports.pages import Row, render
from clin_assets.reports.review.codebook import SHAPES, SYSTEM_NAMES, Codebook
from clin_assets.reports.review.records import DIMENSIONS, KINDS, Review, ShownFinding, Task


def page(review: Review, codebook: Codebook) -> str:
    content = {
        "review": review.id,
        "tasks": [_task(task) for task in review.tasks],
        "codebook": _packed(_codebook(review, codebook)),
    }
    return render(
        "review.html",
        content=content,
        synthetic=any(task.synthetic for task in review.tasks),
        settles=any(task.settles for task in review.tasks),
    )


def _task(task: Task) -> Row:
    return task.model_dump(include={"text", "systems", "settles"}) | {
        "kinds": KINDS[task.study],
        "dimensions": DIMENSIONS if task.study == "extraction" and not task.settles else (),
        "findings": [_finding(finding) for finding in task.findings],
    }


def _finding(finding: ShownFinding) -> Row:
    code = finding.code and display_code(finding.system or "", finding.code)
    return finding.model_dump(include={"kind", "name", "start", "end", "tied", "dispute"}) | {"code": code}


def _codebook(review: Review, codebook: Codebook) -> Row:
    """The codes to search, as clinicians know a title and not its code."""
    used = {pair for task in review.tasks if task.study == "extraction" for pair in task.systems.items()}
    systems = {
        system: {
            "name": SYSTEM_NAMES[system],
            "shape": None if codebook.has_dictionary(system) else SHAPES[system],
            "choices": codebook.choices(kind, system),
        }
        for kind, system in sorted(used)
    }
    senses = codebook.vocabulary.abbreviations.senses if used else {}
    return {"systems": systems, "abbreviations": [(short.lower(), sense) for short, sense in senses.items()]}


def _packed(value: object) -> str:
    """Gzipped JSON in base64. As plain text, ICD-10-CM would make the page too large to mail."""
    return b64encode(gzip.compress(json.dumps(value).encode(), compresslevel=6, mtime=0)).decode()
