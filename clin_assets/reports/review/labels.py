"""The labels that reviewers settle on for a note."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from statistics import mean

from clin_assets.clinical.codes import normalize_code
from clin_assets.reports.review.records import Answer, Finding, Item, Task

Key = tuple[str, str]


def _key(finding: Finding) -> Key:
    return finding.kind, normalize_code(finding.code) if finding.code else " ".join(finding.name.casefold().split())


def _finding(task: Task, item: Item) -> Finding:
    return task.findings[item.finding] if isinstance(item.finding, int) else item.finding


def _given(task: Task, answer: Answer, verdict: str) -> dict[Key, Finding]:
    findings = (_finding(task, item) for item in answer.items if item.verdict == verdict)
    return {_key(finding): finding for finding in findings}


def _settled(task: Task, answers: list[Answer]) -> dict[Key, Finding]:
    """What more reviewers accepted or added than rejected."""
    votes: Counter[Key] = Counter()
    findings: dict[Key, Finding] = {}
    for answer in answers:
        accepted = _given(task, answer, "accept")
        votes.update(accepted.keys())
        votes.subtract(_given(task, answer, "reject").keys() - accepted.keys())
        findings = accepted | findings
    return {key: findings[key] for key in sorted(+votes)}


def extraction_labels(task: Task, answers: list[Answer]) -> Iterator[dict[str, str | None]]:
    for finding in _settled(task, answers).values():
        code = normalize_code(finding.code) if finding.code and finding.kind in task.systems else None
        system = code and (finding.system or task.systems[finding.kind])
        yield {"note_id": task.note_id, "kind": finding.kind, "system": system, "code": code, "name": finding.name}


def jargon_terms(task: Task, answers: list[Answer]) -> Iterator[dict[str, str | None]]:
    """Terms go by their mean place, each under the condition that most reviewers tied it to."""
    settled = _settled(task, answers)
    places: dict[Key, list[int]] = defaultdict(list)
    heads: dict[Key, Counter[Key]] = defaultdict(Counter)
    for answer in answers:
        head = None
        for place, item in enumerate(answer.items):
            key = _key(_finding(task, item))
            head = head if head and item.tied else key
            if item.verdict == "accept":
                places[key].append(place)
                heads[key][head] += 1
    order = sorted(settled, key=lambda key: mean(places[key]))
    chosen = {key: heads[key].most_common(1)[0][0] for key in order}
    # A term whose condition was dropped, or was itself tied to another, stands alone.
    under = {key: head for key, head in chosen.items() if head != key and chosen.get(head) == head}
    for rank, head in enumerate((key for key in order if key not in under), 1):
        yield {"note_id": task.note_id, "rank": str(rank), "term": settled[head].name}
        for place, key in enumerate((key for key in order if under.get(key) == head), 1):
            yield {"note_id": task.note_id, "rank": f"{rank}.{place}", "term": settled[key].name}
