"""The labels that reviewers settle on for a note, and what they leave to be settled."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from statistics import mean

from clin_assets.clinical.codes import display_code
from clin_assets.reports.pages import Row
from clin_assets.reports.review.ballots import Ballot, Key, name_key
from clin_assets.reports.review.records import FinishedNote, ReviewedNote, Task

Ballots = dict[Key, Ballot]


def extraction_labels(note: FinishedNote, ballots: Ballots) -> Iterator[Row]:
    for ballot in ballots.values():
        if ballot.is_label:
            yield {"note_id": note.task.note_id} | ballot.finding.model_dump(include={"kind", "system", "code", "name"})


def jargon_terms(note: FinishedNote, ballots: Ballots) -> Iterator[Row]:
    for rank, key in _ranks(note, ballots):
        yield {"note_id": note.task.note_id, "rank": rank, "term": ballots[key].finding.name}


def _ranks(note: FinishedNote, ballots: Ballots) -> Iterator[tuple[str, Key]]:
    """Terms go by their mean place, each under the condition that most reviewers tied it to."""
    places: dict[Key, list[int]] = defaultdict(list)
    heads: dict[Key, Counter[Key]] = defaultdict(Counter)
    for answer in note.answers.values():
        for place, (key, head) in enumerate(_accepted_terms(note.task, answer)):
            places[key].append(place)
            heads[key][head] += 1
    order = sorted((key for key in ballots if ballots[key].is_label), key=lambda key: mean(places[key]))
    chosen = {key: heads[key].most_common(1)[0][0] for key in order}
    # A term stands alone if its condition was voted out, or was itself tied to another.
    under = {key: head for key, head in chosen.items() if head != key and chosen.get(head) == head}
    for rank, head in enumerate((key for key in order if key not in under), 1):
        yield str(rank), head
        for place, key in enumerate((key for key in order if under.get(key) == head), 1):
            yield f"{rank}.{place}", key


def _accepted_terms(task: Task, answer: ReviewedNote) -> Iterator[tuple[Key, Key]]:
    """Each with its head: the nearest accepted condition above a tied term, and otherwise the term itself.

    `templates/review/ranks.js` shows the reviewer ranks by the same rule.
    """
    head = None
    for place, item in enumerate(answer.items):
        if item.verdict == "accept":
            key = name_key("term", task.finding(item).name)
            if place == 0 or not item.tied:
                head = key
            yield key, head or key


def disputes(note: FinishedNote, ballots: Ballots) -> Iterator[Row]:
    for ballot in ballots.values():
        if ballot.is_disputed:
            finding = ballot.finding
            yield {
                "study": note.task.study,
                "round": note.round,
                "number_on_page": note.place + 1,
                "note_id": note.task.note_id,
                "kind": finding.kind,
                "code": finding.code and display_code(str(finding.system), finding.code),
                "name": finding.name,
                "accepted_by": "; ".join(ballot.accepted),
                "rejected_by": "; ".join(ballot.rejected),
                "not_added_by": "; ".join(ballot.omitted),
                "bad_code": ballot.bad_code,
                "is_label": ballot.is_label,
            }


def settling_task(note: FinishedNote, ballots: Ballots) -> Task:
    """The note with all that any reviewer accepted, for one who settles what they differ on."""
    ranks = {key: rank for rank, key in _ranks(note, ballots)} if note.task.study == "jargon" else {}
    findings = [
        ballots[key].finding.model_copy(
            update={"dispute": _dispute(ballots[key]), "tied": "." in ranks.get(key, ""), "judge": None}
        )
        for key in dict.fromkeys([*ranks, *ballots])
        if ballots[key].accepted
    ]
    return note.task.model_copy(update={"findings": findings, "method": "earlier reviewers", "settles": True})


def _dispute(ballot: Ballot) -> str | None:
    """Counts and not names, so that the one who settles it is not swayed by who said what."""
    if not ballot.is_disputed:
        return None
    votes = {"accepted": ballot.accepted, "rejected": ballot.rejected, "not added": ballot.omitted}
    counts = ", ".join(f"{vote} by {len(reviewers)}" for vote, reviewers in votes.items() if reviewers)
    return "; ".join(filter(None, [counts.capitalize(), ballot.bad_code]))
