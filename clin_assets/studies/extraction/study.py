"""The extraction study: its inputs, grid and scores."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow.parquet as pq

from clin_assets.clinical.vocabulary import Vocabulary
from clin_assets.core.errors import UserError
from clin_assets.core.schemas import NOTES
from clin_assets.core.statistics import Bootstrap
from clin_assets.core.workspace import Workspace
from clin_assets.sources.inputs import Input, table_input
from clin_assets.sources.mimic import mimic_input, split_input
from clin_assets.sources.streams import read_text
from clin_assets.sources.tables import read_table
from clin_assets.studies.context import Context
from clin_assets.studies.data import Data, OutputOptions, Predictions
from clin_assets.studies.extraction.baselines import MostFrequent, Tfidf
from clin_assets.studies.extraction.blend import Blend
from clin_assets.studies.extraction.dictionary import Dictionary
from clin_assets.studies.extraction.encoder import Encoder
from clin_assets.studies.extraction.exhibits import exhibits
from clin_assets.studies.extraction.grounded import Grounded
from clin_assets.studies.extraction.judge import judge_scores, rehearse_judge
from clin_assets.studies.extraction.labels import with_systems, with_titles
from clin_assets.studies.extraction.linker import Linker, UntrainedLinker
from clin_assets.studies.extraction.outputs import finished
from clin_assets.studies.extraction.paper_tables import benchmark_tables, paper_tables
from clin_assets.studies.extraction.pooled_scores import ANY_SCORE, Matrix, best_threshold, pooled_scores
from clin_assets.studies.extraction.prompting.methods import FourShot, TwoShot, Verify, ZeroShot
from clin_assets.studies.extraction.ranking import RANKED_CODES
from clin_assets.studies.extraction.schemas import LABELS, PREDICTIONS, SCORED_PREDICTIONS, findings
from clin_assets.studies.extraction.scoring import checkable, claimed_codes, commonest_errors, score
from clin_assets.studies.extraction.settings import ExtractionSettings
from clin_assets.studies.method import Cell
from clin_assets.studies.notes import note_batches
from clin_assets.studies.study import USUAL, Exhibit, Results, Scores, Study
from clin_assets.studies.work import Rehearsal

CODING_TABLES = ("admissions", "d_icd_diagnoses", "d_icd_procedures", "diagnoses_icd", "discharge", "procedures_icd")
NOTES_AT_ONCE = 5000
PROMPTED = {
    "zero_shot": ZeroShot,
    "two_shot": TwoShot,
    "four_shot": FourShot,
    "verify": Verify,
}


class ExtractionStudy(Study[ExtractionSettings]):
    name = "extraction"
    Settings = ExtractionSettings
    key = NOTES.key
    methods = {
        "most_frequent": MostFrequent,
        "tfidf": Tfidf,
        "dictionary": Dictionary,
        **PROMPTED,
        "encoder": Encoder,
        "linker_untrained": UntrainedLinker,
        "linker": Linker,
        "blend": Blend,
        "grounded": Grounded,
    }
    trivial = "most_frequent"
    own = "linker"
    headline = "f1"
    headline_title = "micro-F1 on codes and ingredients"
    dbt_tables = ("cohort", "labels", "splits", "attrition")
    fresh_optional = ("patient_id", "date")

    def __init__(self, workspace: Workspace) -> None:
        super().__init__(workspace)
        if self.settings.benchmark:
            self.headline = "pooled_micro_f1"
            self.headline_title = "micro-F1 on diagnoses and procedures pooled"

    def inputs(self) -> list[Input]:
        settings = self.settings
        if not settings.notes:
            return self._mimic_inputs()
        if not settings.notes.exists():
            raise UserError(f"clin.toml: extraction.notes: {settings.notes} does not exist")
        if not (settings.labels and settings.labels.exists()):
            problem = f"{settings.labels} does not exist" if settings.labels else "it is not set"
            raise UserError(
                f"clin.toml: extraction.labels: {problem}. To have a clinician make labels, use: clin-assets review "
                "export. To code notes without labels, use: clin-assets extract"
            )
        return [
            table_input("extraction_raw_notes", settings.notes, NOTES, settings.columns.get("notes")),
            table_input("extraction_raw_labels", settings.labels, LABELS, settings.columns.get("labels")),
        ]

    def _mimic_inputs(self) -> list[Input]:
        settings = self.settings
        tables = CODING_TABLES if settings.benchmark else (*CODING_TABLES, "prescriptions")
        inputs = [mimic_input(self.workspace, table) for table in tables]
        if settings.split_file and settings.split_file.is_file():
            return [*inputs, split_input(settings.split_file)]
        # The sample's admissions are in no published file.
        if settings.split_file or (settings.benchmark and not self.workspace.settings.data.sample):
            problem = f"there is no file {settings.split_file}" if settings.split_file else "it is not set"
            raise UserError(
                f"clin.toml: extraction.split_file: {problem}. The benchmark's split files, such as "
                "mimiciv_icd10_split.feather, are in github.com/JoakimEdin/medical-coding-reproducibility."
            )
        return inputs

    def dbt_vars(self) -> dict[str, Any]:
        return self.settings.cohort()

    @property
    def _notes(self) -> Path:
        return self.workspace.table("extraction_raw_notes" if self.settings.notes else "mimic_raw_discharge")

    def _vocabulary(self) -> Vocabulary:
        return Vocabulary.load(self.workspace.settings, self.workspace.cache)

    def load(self) -> Data:
        notes = self.workspace.read("extraction_splits", ["note_id", "patient_id"])
        if not self.settings.notes:
            notes = notes.merge(self.workspace.read("extraction_cohort", ["note_id", "is_billed", "has_orders"]))
        labels = self.workspace.read("extraction_labels").astype("str")
        tables = {}
        if self.settings.benchmark:
            tables[RANKED_CODES] = labels[["system", "code"]].drop_duplicates().sort_values(["system", "code"])
        # Sorting all MIMIC's labels would take dbt longer than any other step, so only those in use are sorted.
        labels = labels[labels["note_id"].isin(notes["note_id"])].sort_values(list(labels.columns), ignore_index=True)
        if len(notes) and labels.empty:
            raise UserError(f"{self.settings.labels}: no label's note_id is among the notes.")
        labels = with_titles(labels, self._vocabulary())
        if self.settings.paper:
            # The paper retrieves from every label's name, the test split's too.
            tables["label_names"] = labels.drop(columns="note_id").drop_duplicates()
        items = notes.assign(text=_texts(self._notes, notes["note_id"]))
        return Data(self.key, with_systems(items, labels), labels, tables)

    def corpus(self) -> Iterator[Data]:
        """Each note with the ICD version that its admission was coded in, where that is known."""
        if self.settings.notes:
            coded = self.workspace.read("extraction_labels", ["note_id", "system"])
        else:
            notes = self.workspace.read("mimic_notes", ["note_id", "admission_id"])
            coded = notes.merge(self.workspace.read("mimic_codes", ["admission_id", "system"]).drop_duplicates())
        known = with_systems(coded.dropna(subset="system")[["note_id"]].drop_duplicates(), coded).set_index("note_id")
        return (replace(batch, items=batch.items.join(known, on="note_id")) for batch in note_batches(self._notes))

    def finish(
        self, data: Data, predictions: Predictions, context: Context, request: OutputOptions = USUAL
    ) -> Predictions:
        return finished(data, predictions, Vocabulary.load(context.settings, context.cache), request.mentions)

    def grid(self, method: str, model: str | None) -> list[Cell]:
        (cell,) = super().grid(method, model)
        if self.settings.paper and method in (*PROMPTED, "encoder", "most_frequent"):
            cell = replace(cell, options={**cell.options, "paper": True})
        return self._with_canonical(cell) if method in PROMPTED else [cell]

    def _with_canonical(self, plain: Cell) -> list[Cell]:
        options = {**plain.options, "canonical": True}
        canonical = replace(plain, key=f"{plain.key}.canonical", options=options, baseline=plain.key)
        return [plain, canonical] if self.settings.canonical else [plain]

    def more_cells(self) -> list[Cell]:
        return [
            cell
            for name, file in self.settings.prompts.items()
            for model in self.models_for("zero_shot")
            for plain in self.grid("zero_shot", model)[:1]
            for cell in self._with_canonical(
                replace(
                    plain,
                    key=f"prompt_{name}.{model}",
                    options={**plain.options, "template": read_text(file)},
                    baseline=plain.key,
                )
            )
        ]

    def models_used(self) -> set[str]:
        return super().models_used() | set(filter(None, [self.settings.judge]))

    def scoring_settings(self) -> object:
        return self.settings.protocol, self.settings.judge and self.workspace.settings.model(self.settings.judge)

    def refits(self, method: str) -> bool:
        """The benchmark's models learn from its training notes alone."""
        return not self.settings.benchmark and self.methods[method].refits

    def tune_scoring(self, validation: Data, predictions: Predictions) -> dict[str, float]:
        return {"threshold": best_threshold(self._matrix(validation, predictions))} if self.settings.benchmark else {}

    def _matrix(self, data: Data, predictions: Predictions) -> Matrix:
        return Matrix.of(data, predictions.details, claimed_codes(data, predictions.rows, self._vocabulary()))

    def score(self, data: Data, predictions: Predictions, bootstrap: Bootstrap, context: Context) -> Scores:
        predictions, one_to_one = checkable(data, predictions), not self.settings.paper
        scores = score(data, predictions.rows, bootstrap, self._vocabulary(), one_to_one)
        if self.settings.benchmark:
            # Another tool that ran on the test notes alone has chosen its codes already.
            threshold = predictions.tuned.get("threshold", ANY_SCORE)
            scores |= pooled_scores(self._matrix(data, predictions), threshold, data.items["patient_id"], bootstrap)
        if self.settings.judge:
            scores |= judge_scores(data, predictions, bootstrap, context, self.settings.judge, one_to_one)
        return scores

    def rehearse_scoring(self, scored: Data, work: Rehearsal) -> None:
        if self.settings.judge:
            rehearse_judge(scored, work, self.settings.judge)

    def read_predictions(self, path: Path) -> pd.DataFrame:
        return findings(read_table(path, SCORED_PREDICTIONS if self.settings.benchmark else PREDICTIONS))

    def exhibits(self) -> list[Exhibit]:
        keys = tuple(cell.key for cell in self.cells)

        def errors(results: Results) -> pd.DataFrame:
            best = results.best(self.headline)
            predictions = checkable(results.data, results.predictions(best))
            table = commonest_errors(results.data, predictions, self._vocabulary())
            return table.assign(method=best)

        return [
            *(benchmark_tables(self) if self.settings.benchmark else []),
            *paper_tables(self),
            *exhibits(self.cells),
            Exhibit("errors", "The best method's commonest errors, by label", keys, errors),
        ]


def _texts(notes: Path, ids: pd.Series) -> pd.Series:
    """The text of each of `ids`, held only once: sorting the whole column would hold it three times, so blocks are."""
    wanted, blocks = pd.Index(ids), defaultdict(list)
    with pq.ParquetFile(notes, pre_buffer=False) as file:
        for batch in file.iter_batches(NOTES_AT_ONCE, columns=["note_id", "text"]):
            table = batch.to_pandas()
            texts = table["text"].fillna("").set_axis(wanted.get_indexer(table["note_id"]))
            texts = texts[texts.index >= 0]
            for block, some in texts.groupby(texts.index // NOTES_AT_ONCE):
                blocks[block].append(some)
    ordered = [pd.concat(blocks.pop(block)).sort_index() for block in sorted(blocks)]
    return pd.concat(ordered) if ordered else pd.Series(dtype="str")
