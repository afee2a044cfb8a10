"""What a leaderboard comes to, in words: which method to use, how sure that is, and what it costs."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

import pandas as pd

from clin_assets.reports.pages import Row, records
from clin_assets.reports.tables import with_interval

SYNTHETIC = "The data is synthetic: these scores show only that the pipeline works, not which method suits real notes."
PAPER = "This is the paper's own protocol, which is for replication; some of its choices flatter the scores."
FEW_ITEMS = 50
ENOUGH_TO_COMPARE = 8
"""With fewer items, a bootstrap has so little to vary that its intervals mean nothing."""

Tone = Literal["good", "warn", "bad"]


@dataclass(frozen=True)
class Answer:
    champion: Row
    verdict: str
    tone: Tone
    comparisons: list[str]
    cost: str
    cautions: list[str]


def answer(board: pd.DataFrame, item: str) -> Answer | None:
    """`board` holds one study's rows of the main design, best on validation first; `item` names what is scored."""
    rows = records(board)
    champion = next((row for row in rows if row["champion"]), None)
    if champion is None:
        return None
    others = [row for row in rows if row is not champion]
    trivial = next((row for row in others if row["trivial"]), None)
    rivals = [row for row in others if row is not trivial]
    comparisons = [_compare(trivial, "the trivial baseline")] if trivial else []
    comparisons += [_compare(row, "the best of the rest on validation") for row in rivals[:1]]
    comparisons += [
        _compare(row, "another tool" if row["external"] else "a rival") for row in rivals[1:] if _ahead(row)
    ][:3]
    if close := [row for row in rivals[1:] if not _ahead(row) and not _behind(row)]:
        comparisons.append(f"It is not clearly better than {_names(close)}.")
    verdict, tone = _verdict(champion, trivial, rivals)
    if champion["items"] < ENOUGH_TO_COMPARE and not champion["trivial"]:
        comparisons, verdict, tone = [], f"{champion['cell']} is the champion, on too few {item}s to tell", "bad"
    return Answer(champion, verdict, tone, comparisons, _cost(champion, item), list(_cautions(champion, others, item)))


def _behind(row: Row) -> bool:
    """Whether the whole interval of the paired difference lies below the champion."""
    return row["difference_high"] is not None and row["difference_high"] < 0


def _ahead(row: Row) -> bool:
    return row["difference_low"] is not None and row["difference_low"] > 0


def _verdict(champion: Row, trivial: Row | None, rivals: list[Row]) -> tuple[str, Tone]:
    name = champion["cell"]
    if champion["trivial"]:
        return f"No method is recommended: the champion is the trivial baseline, {name}", "bad"
    if trivial and not _behind(trivial):
        return f"The champion, {name}, is not clearly better than the trivial baseline", "bad"
    if ahead := [row for row in rivals if _ahead(row)]:
        return f"The champion is {name}, but {_names(ahead)} did better on the test split", "warn"
    if close := [row for row in rivals if not _behind(row)]:
        return f"{name} is the champion, but {_names(close)} may be as good", "warn"
    if champion["synthetic"]:
        return f"{name} does best on the synthetic data", "warn"
    if champion["items"] < FEW_ITEMS:
        return f"{name} does best, but on a small test split", "warn"
    return f"Use {name}", "good"


def _compare(row: Row, role: str) -> str:
    other = f"{row['cell']}, {role}"
    if row["difference"] is None:
        return f"It could not be compared with {other}."
    if _ahead(row):
        gap = with_interval(row["difference"], row["difference_low"], row["difference_high"])
        return f"It is clearly worse than {other}, by {gap}."
    lead = with_interval(*(row[end] and -row[end] for end in ("difference", "difference_high", "difference_low")))
    if _behind(row):
        return f"It is clearly better than {other}, by {lead}."
    return f"It is not clearly better than {other}: its lead is {lead}."


def _names(rows: list[Row]) -> str:
    if len(rows) > 2:
        return f"{rows[0]['cell']} and {len(rows) - 1} other methods"
    return " and ".join(row["cell"] for row in rows)


def _cost(row: Row, item: str) -> str:
    parts = [_duration(1000 * row["seconds"])] if row["seconds"] is not None else []
    if tokens := 1000 * ((row["input_tokens"] or 0) + (row["output_tokens"] or 0)):
        parts.append(f"{tokens:,.0f} tokens")
    parts.append("no price set" if row["cost"] is None else f"${1000 * row['cost']:,.2f}" if row["cost"] else "no fees")
    return f"For 1,000 {item}s: {', '.join(parts)}."


def _duration(seconds: float) -> str:
    if seconds < 1:
        return "under a second"
    size, unit = (3600, "hours") if seconds >= 7200 else (60, "minutes") if seconds >= 120 else (1, "seconds")
    return f"about {seconds / size:,.{0 if seconds / size >= 10 else 1}f} {unit}"


def _cautions(champion: Row, others: list[Row], item: str) -> Iterator[str]:
    if champion["synthetic"]:
        yield SYNTHETIC
    if champion["protocol"] == "paper":
        yield PAPER
    if better := [
        row for row in others if not row["external"] and (row["validation"] or 0) > (champion["validation"] or 0)
    ]:
        yield f"The champion is not the best on validation, as happens when a version is pinned: see {_names(better)}."
    if champion["failed_share"]:
        yield f"It gave no answer for {champion['failed_share']:.1%} of {item}s, which count as misses."
    if champion["items"] < FEW_ITEMS:
        yield f"Only {champion['items']:.0f} {item}s were tested, so even the intervals are rough."
