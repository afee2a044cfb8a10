"""The paper's six experiments: the cells that each needs, and its table."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import pandas as pd

from clin_assets.core.statistics import Bootstrap, interval
from clin_assets.studies.matching.scoring import score
from clin_assets.studies.method import Cell
from clin_assets.studies.study import OVERALL, Exhibit, Plot, Results

HEADS = ("mlp", "svm", "tree", "forest")
PIPELINES = {"mean": "no reduction", "sequence_pca": "reduced"}
COMPONENTS = (1, 2, 32, 64, 128)
WITHHELD = (100, 80, 60, 40, 20)
METRICS = ("auroc", "auprc", "macro_f1")
N2C2_METRICS = ("n2c2_macro_f1", "n2c2_micro_f1")
TITLES = {
    1: "the head, with and without reduction",
    2: "the backbone",
    3: "pooling and reduction",
    4: "frozen, or tuned with LoRA",
    5: "each collection, against a zero-shot language model",
    6: "how much of a trial is kept out of training",
}
PLOTS = {
    1: Plot("variant", "auroc", "records"),
    2: Plot("model", "auroc", "records"),
    3: Plot("pooling", "auroc"),
    4: Plot("pipeline", "auroc", "weights"),
    5: Plot("method", "auroc", "collection"),
    6: Plot("percent withheld", "auroc", "scored on", "line"),
}
_AXES = {"records": "mixed", "pooling": "sequence_pca", "components": 128, "head": "mlp"}

Row = tuple[dict[str, Any], Cell]
"""What a row of an experiment's table is called, and its cell."""


@dataclass(frozen=True)
class Experiments:
    rag: Sequence[Cell]
    """The plain cell of each model. The first is the backbone of all but experiment 2."""
    rag_lora: Cell
    zero_shot: Cell
    screener: Cell
    modalities: Sequence[str]

    def rows(self, number: int) -> list[Row]:
        return list(getattr(self, f"_experiment_{number}")())

    def exhibit(self, number: int) -> Exhibit:
        rows = self.rows(number)
        build = partial(_withheld_table, rows) if number == 6 else partial(_table, rows, number == 5)
        keys = tuple(dict.fromkeys(cell.key for _, cell in rows))
        return Exhibit(f"experiment_{number}", f"Experiment {number}: {TITLES[number]}", keys, build, PLOTS[number])

    def _experiment_1(self) -> Iterator[Row]:
        for records in self.modalities:
            for pooling, pipeline in PIPELINES.items():
                for head in HEADS:
                    cell = variant(self.rag[0], records=records, pooling=pooling, head=head)
                    yield {"records": records, "variant": f"{head}, {pipeline}"}, cell

    def _experiment_2(self) -> Iterator[Row]:
        for records in self.modalities:
            yield from (
                ({"records": records, "model": cell.model}, variant(cell, records=records)) for cell in self.rag
            )

    def _experiment_3(self) -> Iterator[Row]:
        varied = partial(variant, self.rag[0], records=self.modalities[0])
        for pooling in ("mean", "last", "sequence_pca", "sequence_pca_last"):
            yield {"pooling": pooling}, varied(pooling=pooling)
        for components in COMPONENTS:
            yield {"pooling": f"hidden_pca, {components}"}, varied(pooling="hidden_pca", components=components)

    def _experiment_4(self) -> Iterator[Row]:
        for pooling, pipeline in PIPELINES.items():
            frozen, tuned = (variant(cell, pooling=pooling) for cell in (self.rag[0], self.rag_lora))
            yield {"pipeline": pipeline, "weights": "frozen"}, frozen
            yield {"pipeline": pipeline, "weights": "LoRA"}, replace(tuned, baseline=frozen.key)

    def _experiment_5(self) -> Iterator[Row]:
        yield {"method": "zero-shot"}, self.zero_shot
        yield from (({"method": ", ".join(name.values())}, cell) for name, cell in self._experiment_4())
        yield {"method": "screener"}, self.screener

    def _experiment_6(self) -> Iterator[Row]:
        for cell in (variant(self.rag[0]), self.screener):
            for share in WITHHELD:
                design = f"withheld_{share}"
                yield (
                    {"method": cell.method, "percent withheld": share},
                    replace(cell, key=f"{cell.key}.{design}", design=design),
                )


def variant(plain: Cell, **axes: Any) -> Cell:
    """The key names only what differs from the plain cell, so that experiments share their cells."""
    usual = _AXES | plain.options
    changed = {axis: value for axis, value in (_AXES | axes).items() if value != usual[axis]}
    return replace(plain, key=".".join([plain.key, *map(str, changed.values())]), options=plain.options | changed)


def _columns(metric: str, ends: Sequence[float]) -> dict[str, float]:
    return dict(zip((metric, f"{metric}_low", f"{metric}_high"), ends, strict=True))


def _table(rows: list[Row], by_collection: bool, results: Results) -> pd.DataFrame:
    metrics = (*METRICS, *N2C2_METRICS) if by_collection else METRICS
    scores = results.scores[(results.scores["split"] == "test") & results.scores["metric"].isin(metrics)]
    table = []
    for name, cell in rows:
        for part, own in scores[scores["cell"] == cell.key].groupby("part"):
            if by_collection or part == OVERALL:
                row = name | ({"collection": part} if by_collection else {})
                for metric, *ends in own[["metric", "value", "low", "high"]].to_numpy():
                    row |= _columns(metric, ends)
                table.append(row)
    return pd.DataFrame(table)


def _withheld_table(rows: list[Row], results: Results) -> pd.DataFrame:
    """Each target trial has a fit of its own, so its scores are kept apart, and then averaged."""
    table = []
    for name, cell in rows:
        if cell.key not in set(results.scores["cell"]):
            continue
        made = results.predictions(cell.key)
        data = results.data.only(made.status)
        data = replace(data, items=data.items.assign(collection=data.items["trial_id"]))
        scores = score(data, made.rows, Bootstrap(data.items["patient_id"]))
        for part in dict.fromkeys(part for _, part in scores if part == OVERALL or cell.method == "rag"):
            row: dict[str, Any] = {
                "scored on": f"{name['method']}, {'mean of the trials' if part == OVERALL else part}"
            }
            row["percent withheld"] = name["percent withheld"]
            for metric in METRICS:
                row |= _columns(metric, interval(scores[metric, part]))
            table.append(row)
    return pd.DataFrame(table)
