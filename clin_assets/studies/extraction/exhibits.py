"""The study's results in the form of the paper's tables."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

import pandas as pd

from clin_assets.studies.extraction.schemas import KINDS
from clin_assets.studies.method import Cell
from clin_assets.studies.study import OVERALL, Exhibit, Plot, Results

F1S = ("f1", "exact_f1", "fuzzy_f1", "judge_f1")
RATES = tuple(f"{level}_{rate}" for level in ("exact", "fuzzy") for rate in ("f1", "precision", "recall"))
PARTS = (*KINDS, OVERALL)


def exhibits(cells: Sequence[Cell]) -> list[Exhibit]:
    prompted = [cell for cell in cells if cell.model and not cell.options.get("canonical")]
    canonical = [cell for cell in cells if cell.options.get("canonical") and cell.baseline]
    encoders = [cell for cell in cells if cell.method == "encoder"]
    tables: list[tuple[str, str, Sequence[Cell], Callable[..., pd.DataFrame]]] = [
        ("prompting", "Prompting, on the validation notes", prompted, partial(_scores, "validation", F1S, PARTS)),
        ("canonicalization", "With and without canonicalization, on the test notes", canonical, _canonicalization),
        ("usage", "Cost, latency and tokens of prompting, on the test notes", prompted, usage),
        ("encoder_scores", "The encoder, on the test notes", encoders, partial(_scores, "test", RATES, PARTS)),
        ("comparison", "Every method, on the test notes", cells, _comparison),
    ]
    found = [
        Exhibit(name, title, _with_baselines(chosen), partial(build, chosen))
        for name, title, chosen, build in tables
        if chosen
    ]
    plot = Plot("epoch", "loss", "notes", "line")
    return found + [
        Exhibit("encoder_losses", "The encoder's loss by epoch", (cell.key,), partial(_losses, cell), plot)
        for cell in encoders[:1]
    ]


def _with_baselines(cells: Sequence[Cell]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(key for cell in cells for key in (cell.key, cell.baseline) if key))


def _scores(
    split: str,
    metrics: Sequence[str],
    parts: Sequence[str],
    cells: Sequence[Cell],
    results: Results,
    columns: tuple[str, str, str] = ("value", "low", "high"),
) -> pd.DataFrame:
    """A row for each cell and part, and a column with its interval for each metric that was scored."""
    scores = results.scores[results.scores["split"] == split].set_index(["cell", "part", "metric"])[list(columns)]
    found = dict(zip(scores.index, scores.to_numpy().tolist(), strict=True))
    rows = []
    for cell in cells:
        for part in parts:
            values: dict[str, float] = {}
            for metric in metrics:
                if (cell.key, part, metric) in found:
                    value, low, high = found[cell.key, part, metric]
                    values |= {metric: value, f"{metric}_low": low, f"{metric}_high": high}
            if values:
                rows.append({"method": cell.key, "kind": part, **values})
    return pd.DataFrame(rows)


def _canonicalization(cells: Sequence[Cell], results: Results) -> pd.DataFrame:
    """The paper's Table 5: for each method and kind, the scores without the step, with it, and their paired gain."""
    tables = []
    for cell in cells:
        rows = {
            "without": _scores("test", F1S, PARTS, [replace(cell, key=str(cell.baseline))], results),
            "with": _scores("test", F1S, PARTS, [cell], results),
            "gain": _scores("test", F1S, PARTS, [cell], results, ("gain", "gain_low", "gain_high")),
        }
        table = pd.concat(rows, names=["canonicalization", "place"]).sort_index(level="place", sort_remaining=False)
        tables.append(table.reset_index("canonicalization").assign(method=cell.baseline))
    table = pd.concat(tables, ignore_index=True)
    return table.reindex(columns=list(dict.fromkeys(["method", "kind", *table.columns])))


def _losses(cell: Cell, results: Results) -> pd.DataFrame:
    """The paper's Figure 2."""
    if cell.key not in set(results.scores["cell"]):
        return pd.DataFrame()
    losses = results.history(cell.key).drop(columns="step").rename(columns=lambda name: name.removesuffix("_loss"))
    return losses.assign(epoch=range(1, len(losses) + 1)).melt("epoch", var_name="notes", value_name="loss")


def _comparison(cells: Sequence[Cell], results: Results) -> pd.DataFrame:
    return _scores("test", (*F1S, "judge_agreement"), [OVERALL], cells, results).drop(columns="kind")


def usage(cells: Sequence[Cell], results: Results) -> pd.DataFrame:
    scores = results.scores
    judged = scores[(scores["split"] == "test") & (scores["metric"] == "judge_cost")].set_index("cell")["value"]
    rows = []
    for cell in cells:
        status = results.predictions(cell.key).status
        sent = status.dropna(subset="input_tokens")
        rows.append(
            {
                "method": cell.key,
                "notes": len(status),
                "extraction_cost": sent["cost"].sum(skipna=False),
                **({"judge_cost": judged.get(cell.key)} if len(judged) else {}),
                **{f"{name}_per_note": sent[name].mean() for name in ("seconds", "input_tokens", "output_tokens")},
                **{f"{name}_share": (status["status"] == name).mean() for name in ("partial", "refused", "failed")},
            }
        )
    return pd.DataFrame(rows)
