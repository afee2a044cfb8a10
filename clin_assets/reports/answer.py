"""What a leaderboard comes to, in words: which method to use, how sure that is, and what it costs."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

import pandas as pd

from clin_assets.reports.pages import Row, records
from clin_assets.reports.tables import number, with_interval

SYNTHETIC = "The data is synthetic: these scores show only that the pipeline works, not which method suits real notes."
PAPER = "This is the paper's own protocol, which is for replication; some of its choices flatter the scores."
FEW_ITEMS = 50
"""A smaller test split earns a caution."""
MOST_RIVALS_NAMED = 3
ENOUGH_TO_COMPARE = 8
"""With fewer items, a bootstrap has so little to vary that its intervals mean nothing."""

Tone = Literal["good", "warn", "bad"]


@dataclass(frozen=True)
class Recommendation:
    champion: Row
    verdict: str
    tone: Tone
    score: tuple[float | None, float | None, float | None]
    choice: str
    comparisons: list[str]
    cost: str
    cautions: list[str]


def _is_partial(row: Row) -> bool:
    return (row.get("methods_run") or 0) < (row.get("methods") or 0)


def progress(row: Row) -> str | None:
    """How much of its study has run, if not all of it has. Any of the study's rows says."""
    if not _is_partial(row):
        return None
    return (
        f"{row['methods_run']:.0f} of {row['methods']:.0f} methods {'has' if row['methods_run'] == 1 else 'have'} run"
    )


def no_champion(row: Row) -> str:
    """Why no row is the champion."""
    if version := row.get("champion_version"):
        return f"The champion is still version {version:.0f}, which cannot be scored on today's data."
    return "No champion is chosen until all have."


def headline(board: pd.DataFrame) -> str:
    """One study's leaderboard in a line."""
    rows = records(board)
    champion = next((row for row in rows if row["champion"]), None)
    if not champion:
        return ". ".join(filter(None, [progress(rows[0]), no_champion(rows[0])]))
    winner = f"{champion['cell']}, with test {champion['metric']} {with_interval(*tested(champion))}"
    return ". ".join(filter(None, [progress(champion), winner]))


def tested(champion: Row) -> tuple[float | None, float | None, float | None]:
    """The score and interval to quote. Where folds chose different methods, it is the mean of their choices' scores."""
    if champion.get("nested") is not None:
        return champion["nested"], champion["nested_low"], champion["nested_high"]
    return champion["test"], champion["low"], champion["high"]


def choice(champion: Row) -> str:
    """How the champion was chosen."""
    if champion.get("pinned"):
        return "It is pinned by hand."
    if _is_partial(champion):
        return "It was chosen earlier, and stands until every method has run."
    if not (won := champion.get("folds_won")):
        return "It was chosen on validation patients."
    if champion["nested"] is None:
        return f"Each of {won:.0f} folds chose it on its own validation patients."
    return (
        f"{won:.0f} of {champion['folds']:.0f} folds chose it, each on its own validation patients. Tested each with "
        f"the method that it chose, the folds average {with_interval(*tested(champion))}: quote that, as the "
        f"champion's own score had a part in choosing it."
    )


def answer(board: pd.DataFrame, item: str) -> Recommendation | None:
    """`board` holds one study's rows of the main design, in rank order; `item` names what is scored."""
    rows = records(board)
    champion = next((row for row in rows if row["champion"]), None)
    if champion is None:
        return None
    others = [row for row in rows if row is not champion]
    trivial = next((row for row in others if row["trivial"]), None)
    rivals = [row for row in others if row is not trivial]
    comparisons = [_compare(trivial, "the trivial baseline")] if trivial else []
    comparisons += [_compare(row, "the best of the rest on validation") for row in rivals[:1]]
    ahead = [row for row in rivals[1:] if _ahead(row)][:MOST_RIVALS_NAMED]
    comparisons += [_compare(row, "another tool" if row["external"] else "a rival") for row in ahead]
    if close := [row for row in rivals[1:] if not _ahead(row) and not _behind(row)]:
        comparisons.append(f"It is not clearly better than {_names(close)}.")
    verdict, tone = _verdict(champion, trivial, rivals)
    if champion["items"] < ENOUGH_TO_COMPARE and not champion["trivial"]:
        comparisons, verdict, tone = [], f"{champion['cell']} is the champion, on too few {item}s to tell", "bad"
    if so_far := progress(champion):
        verdict, tone = so_far, "warn"
    return Recommendation(
        champion,
        verdict,
        tone,
        tested(champion),
        choice(champion),
        comparisons,
        _cost(champion, item),
        list(_cautions(champion, others, item)),
    )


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
    if champion.get("nested") is not None:
        return f"{name} is the champion, but not every fold chose it", "warn"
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
    # The champion's lead is this row's difference turned round, and so are the ends of its interval.
    ends = row["difference"], row["difference_high"], row["difference_low"]
    lead = with_interval(*(None if end is None else -end for end in ends))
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
    if row["cost"] is None:
        parts.append("no price set")
    else:
        parts.append(f"${number(1000 * row['cost'], 2)}" if row["cost"] else "no fees")
    return f"For 1,000 {item}s: {', '.join(parts)}."


def _duration(seconds: float) -> str:
    """In the largest unit that there are at least two of."""
    if seconds < 1:
        return "under a second"
    amount, unit = seconds, "seconds"
    for larger in ("minutes", "hours"):
        if amount >= 2 * 60:
            amount, unit = amount / 60, larger
    return f"about {number(amount, 0 if amount >= 10 else 1)} {unit}"


def _cautions(champion: Row, others: list[Row], item: str) -> Iterator[str]:
    if champion["synthetic"]:
        yield SYNTHETIC
    if champion["protocol"] == "paper":
        yield PAPER
    better = [row for row in others if not row["external"] and (row["validation"] or 0) > (champion["validation"] or 0)]
    if better and not champion.get("folds_won"):
        yield f"The champion is not the best on validation, as happens when a version is pinned: see {_names(better)}."
    if champion["failed_share"]:
        yield f"It gave no answer for {champion['failed_share']:.1%} of {item}s, which count as misses."
    if champion["items"] < FEW_ITEMS:
        yield f"Only {champion['items']:.0f} {item}s were tested, so even the intervals are rough."
