"""The paper's tables, and the plot of score against the amount of augmented data."""

from collections.abc import Callable, Sequence
from functools import partial

import pandas as pd

from clin_assets.studies.jargon.scoring import FIRST, HEADLINE, TOPS
from clin_assets.studies.method import Cell
from clin_assets.studies.study import OVERALL, Exhibit, Plot, Results

SHOTS = {0: "zero_shot", 2: "two_shot"}


def exhibits(cells: Sequence[Cell]) -> list[Exhibit]:
    sized = [cell for cell in cells if "size" in cell.options]
    bases = {cell.baseline for cell in cells}
    tuned = [cell for cell in cells if cell.baseline or cell.key in bases]
    found: list[tuple[str, str, Sequence[Cell], Callable[..., pd.DataFrame], Plot | None]] = [
        ("groups", "The first 3 terms, by group of notes", cells, _groups, None),
        ("f1_mrr", "F1 and MRR at the top 3, 5 and 10", cells, _table("f1", "mrr"), None),
        ("precision_recall", "Precision and recall", cells, _table("precision", "recall"), None),
        ("gains", "What training adds to F1 of the first 3 terms, paired by note", tuned, _gains, None),
        (
            "sizes",
            "F1 of the first 3 terms against the number of model-labelled notes",
            sized,
            _sizes,
            Plot("notes", series="method", kind="line"),
        ),
    ]
    return [Exhibit("labelled_notes", "The labelled notes, by group", (), labelled_notes)] + [
        Exhibit(name, title, tuple(cell.key for cell in chosen), partial(build, chosen), plot)
        for name, title, chosen, build, plot in found
        if chosen
    ]


def labelled_notes(results: Results) -> pd.DataFrame:
    """The paper's Table 1."""
    notes, labels = results.data.items, results.data.labels
    terms = notes["note_id"].map(labels["note_id"].value_counts())
    return terms.groupby(notes["group"].fillna("all")).agg(notes="size", median_terms="median").reset_index()


def _tested(results: Results, cells: Sequence[Cell]) -> pd.DataFrame:
    scores = results.scores
    return pd.DataFrame({"cell": [cell.key for cell in cells]}).merge(scores[scores["split"] == "test"])


def _headline(results: Results, cells: Sequence[Cell]) -> pd.DataFrame:
    scores = _tested(results, cells)
    return scores[(scores["metric"] == HEADLINE) & (scores["part"] == OVERALL)].reset_index(drop=True)


def _with_interval(name: str, score: pd.Series) -> dict[str, float]:
    return {name: score["value"], f"{name}_low": score["low"], f"{name}_high": score["high"]}


def _groups(cells: Sequence[Cell], results: Results) -> pd.DataFrame:
    return pd.DataFrame(
        {"method": key, "group": part}
        | _with_interval("f1", scores.loc[HEADLINE])
        | _with_interval("mrr", scores.loc[f"mrr_first{FIRST}"])
        for (key, part), scores in _tested(results, cells).set_index("metric").groupby(["cell", "part"], sort=False)
    )


def _paper_table(metrics: tuple[str, ...], cells: Sequence[Cell], results: Results) -> pd.DataFrame:
    """A row for each model, prompt and number of examples. A prompt is scored at the top that it asked for."""
    scores = _tested(results, cells).set_index(["cell", "metric", "part"])
    rows: dict[tuple[str, str, str], dict[str, float]] = {}
    for cell in cells:
        options = cell.options
        tuning = [] if cell.method in SHOTS.values() else [cell.method]
        size = [f"{options['size']:,} model-labelled notes"] if "size" in options else []
        name = ", ".join(filter(None, [cell.model, *tuning, *size]))
        row = rows.setdefault((name, options.get("prompt", ""), str(options.get("shots", ""))), {})
        for top in [options["top"]] if "top" in options else TOPS:
            for metric in metrics:
                row |= _with_interval(f"{metric}_top{top}", scores.loc[cell.key, f"{metric}_top{top}", OVERALL])
    return pd.DataFrame(
        dict(zip(("method", "prompt", "examples"), key, strict=True)) | row for key, row in rows.items()
    )


def _table(*metrics: str) -> partial[pd.DataFrame]:
    return partial(_paper_table, metrics)


def _gains(cells: Sequence[Cell], results: Results) -> pd.DataFrame:
    scores = _headline(results, cells).assign(over=[cell.baseline for cell in cells]).dropna(subset="over")
    return scores[["cell", "over", "value", "low", "high", "gain", "gain_low", "gain_high"]]


def _sizes(cells: Sequence[Cell], results: Results) -> pd.DataFrame:
    sizes = [cell.options["size"] for cell in cells]
    lines = [cell.key.replace(f".n{size}", "") for cell, size in zip(cells, sizes, strict=True)]
    return _headline(results, cells).assign(method=lines, notes=sizes)[["method", "notes", "value", "low", "high"]]
