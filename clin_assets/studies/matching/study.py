"""The matching study: its inputs, grid, scores and exhibits."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd

from clin_assets.clinical.vocabulary import Vocabulary
from clin_assets.core.errors import UserError
from clin_assets.core.schemas import Schema, spellings
from clin_assets.core.statistics import Bootstrap
from clin_assets.sources.inputs import Input
from clin_assets.sources.tables import read_table
from clin_assets.sources.trials.registry import CLOSED
from clin_assets.studies.context import Context
from clin_assets.studies.data import Data, OutputOptions, Predictions, among
from clin_assets.studies.matching.availability import availability
from clin_assets.studies.matching.baselines import Bm25, Cosine
from clin_assets.studies.matching.experiments import WITHHELD, Experiments
from clin_assets.studies.matching.inputs import inputs
from clin_assets.studies.matching.pairs import flat_pairs, read_pairs
from clin_assets.studies.matching.paper.frozen import Rag
from clin_assets.studies.matching.paper.tables import paper_tables
from clin_assets.studies.matching.paper.tuned import RagLora
from clin_assets.studies.matching.paper.zero_shot import ZeroShot
from clin_assets.studies.matching.scoring import pool_ranks, score
from clin_assets.studies.matching.screener.llm import ScreenerLlm
from clin_assets.studies.matching.screener.method import Screener
from clin_assets.studies.matching.settings import MatchingSettings
from clin_assets.studies.matching.tables import KEY, pair_data
from clin_assets.studies.matching.verdict_scores import verdict_table, verdicts
from clin_assets.studies.method import Cell
from clin_assets.studies.study import USUAL, Exhibit, Plot, Results, Scores, Study

PREDICTIONS = Schema(
    "predictions",
    required=(*KEY, "score"),
    optional=("verdict",),
    key=KEY,
    patterns={"score": (r"[+-]?(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?", "a number")},
    choices={
        "verdict": spellings(likely="eligible", possible="potential", excluded="", closed="", unrelated="irrelevant")
    },
)
LEARNS_CHEAPLY = ("bm25", "cosine", "screener", "rag")
"""The methods that are fitted again with whole trials held out."""


class MatchingStudy(Study[MatchingSettings]):
    name = "matching"
    Settings = MatchingSettings
    key = KEY
    methods = {
        "bm25": Bm25,
        "cosine": Cosine,
        "screener": Screener,
        "screener_llm": ScreenerLlm,
        "rag": Rag,
        "rag_lora": RagLora,
        "zero_shot": ZeroShot,
    }
    trivial = "bm25"
    own = "screener"
    headline = "auroc"
    headline_title = "AUROC for eligible pairs, as a mean of the collections"
    dbt_tables = ("patients", "pairs", "targets", "splits", "attrition")
    fresh_columns = ("patient_id", "text", "trial_id", "title", "criteria")
    fresh_optional = (
        "date",
        "age",
        "sex",
        "as_of",
        "summary",
        "conditions",
        "trial_sex",
        "min_age",
        "max_age",
        "status",
        "healthy_volunteers",
    )

    def inputs(self) -> list[Input]:
        return inputs(self.workspace, self.settings)

    def dbt_vars(self) -> dict[str, Any]:
        settings = self.settings
        chosen = {"as_of", "folds", "max_pairs", "unseen_trials", "full_pool", "target_trials"}
        return settings.model_dump(mode="json", include=chosen) | {
            "mimic": not settings.own_patients,
            "paper": settings.protocol == "paper",
            "withheld": list(WITHHELD) if 6 in settings.experiments else [],
        }

    def load(self) -> Data:
        pairs, read = self.workspace.read("matching_pairs"), self.workspace.read
        if pairs.empty:
            raise UserError("No judgement names both a known patient and a known trial. Ids are text: 007 is not 7.")
        patients, trials = (
            among(read("matching_patients"), pairs, KEY[:1]),
            among(read("matching_raw_trials"), pairs, KEY[1:]),
        )
        judged = pairs["label"].notna()
        labels = pairs.loc[judged, [*KEY, "label", "positive", "grade"]].astype({"positive": bool, "grade": int})
        # A verdict on every criterion of every unjudged pair would be millions of rows that nothing reads.
        items = pairs[[*KEY, "collection"]].assign(explain=judged)
        return replace(pair_data(items, patients, trials), labels=labels)

    def corpus(self) -> Iterator[Data]:
        patients, trials = self.workspace.table("matching_patients"), self.workspace.table("matching_raw_trials")
        return iter(read_pairs(patients, trials, as_of=self.settings.as_of)[0])

    def fresh(self, table: pd.DataFrame) -> Data:
        return flat_pairs(table)

    def finish(
        self, data: Data, predictions: Predictions, context: Context, request: OutputOptions = USUAL
    ) -> Predictions:
        """Adds each trial's status. A method that only scores pairs gets the screener's verdicts on criteria."""
        rows, details = predictions.rows, predictions.details
        if not len(details.columns):
            details = Screener(Cell(self.own, self.own), context).predict(data.only(rows)).details
        statuses = rows["trial_id"].map(data.tables["trials"].set_index("trial_id")["status"]).astype("str")
        if not request.any_status:
            rows = rows.assign(
                verdict=rows["verdict"].mask(statuses.isin(CLOSED) & (rows["verdict"] != "unrelated"), "closed")
            )
        return replace(predictions, rows=rows.assign(trial_status=statuses), details=details)

    def grid(self, method: str, model: str | None) -> list[Cell]:
        (cell,) = super().grid(method, model)
        if method in ("rag_lora", "zero_shot"):
            shared = self.methods[method].Options.model_fields.keys() - {"head"}
            inherited = {name: value for name, value in self.settings.options.get("rag", {}).items() if name in shared}
            cell = replace(cell, options=inherited | cell.options)
        if self.settings.protocol == "paper" and method in ("rag", "rag_lora"):
            cell = replace(cell, options=cell.options | {"paper": True})
        if self.settings.unseen_trials and method in LEARNS_CHEAPLY:
            return [cell, replace(cell, key=f"{cell.key}.unseen_trials", design="trial")]
        return [cell]

    @cached_property
    def _experiments(self) -> Experiments:
        models, settings = self.models_for("rag"), self.settings
        both = not settings.own_patients or (settings.patients and settings.records)
        return Experiments(
            [self.grid("rag", model)[0] for model in models],
            self.grid("rag_lora", models[0])[0],
            self.grid("zero_shot", models[0])[0],
            self.grid("screener", None)[0],
            ("structured", "notes", "mixed") if both else ("mixed",),
        )

    @cached_property
    def cells(self) -> list[Cell]:
        wanted = [cell for number in self.settings.experiments for _, cell in self._experiments.rows(number)]
        return list({cell.key: cell for cell in (*super().cells, *wanted)}.values())

    def score(self, data: Data, predictions: Predictions, bootstrap: Bootstrap, context: Context) -> Scores:
        return score(data, predictions.rows, bootstrap)

    def read_predictions(self, path: Path) -> pd.DataFrame:
        rows = read_table(path, PREDICTIONS).astype({"score": float})
        pairs = self.workspace.read("matching_pairs").dropna(subset="label")
        of_judged_patients = among(rows, pairs, KEY[:1])
        ranks_unjudged = len(among(rows, pairs, KEY)) < len(of_judged_patients)
        return rows.assign(pool_rank=pool_ranks(rows)) if ranks_unjudged else rows

    def exhibits(self) -> list[Exhibit]:
        def vocabulary() -> Vocabulary:
            return Vocabulary.load(self.workspace.settings, self.workspace.cache)

        def table_1(results: Results) -> pd.DataFrame:
            pairs = among(results.data.labels, self.workspace.read("matching_targets"), KEY[1:])
            return availability(results.data.only(pairs), vocabulary())

        def criteria(results: Results) -> pd.DataFrame:
            labels = self.workspace.read("matching_raw_criterion_labels")
            return verdict_table(labels, verdicts(labels, vocabulary()))

        title = "Table 1: the share of patients whose record answers each kind of criterion"
        exhibits = [Exhibit("availability", title, (), table_1, Plot("criteria", "has the information", "trial"))]
        if self.settings.criterion_labels:
            title = "Right verdicts on single criteria, by label"
            exhibits.append(Exhibit("verdicts", title, (), criteria, Plot("label", series="method")))
        if self.settings.protocol == "paper" and self.settings.experiments:
            exhibits += paper_tables(self, self._experiments)
        return exhibits + [self._experiments.exhibit(number) for number in sorted(set(self.settings.experiments))]
