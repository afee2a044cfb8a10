"""The extraction study: its settings, inputs and grid."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any, Self

import pandas as pd
from pydantic import AfterValidator, PositiveInt, model_validator

from clin_assets.clinical.vocabulary import Vocabulary
from clin_assets.core.errors import UserError
from clin_assets.core.schemas import NOTES
from clin_assets.core.section import PlannedLocation
from clin_assets.core.statistics import Bootstrap
from clin_assets.sources.inputs import Input, table_input
from clin_assets.sources.mimic import mimic_input
from clin_assets.sources.streams import read_text
from clin_assets.sources.tables import read_table
from clin_assets.studies.context import Context
from clin_assets.studies.data import Data, Predictions, Request
from clin_assets.studies.extraction.baselines import MostFrequent, Tfidf
from clin_assets.studies.extraction.dictionary import Dictionary
from clin_assets.studies.extraction.encoder import Encoder
from clin_assets.studies.extraction.exhibits import exhibits
from clin_assets.studies.extraction.judge import judge_scores, rehearse_judge
from clin_assets.studies.extraction.labels import with_systems, with_titles
from clin_assets.studies.extraction.linker import Linker, UntrainedLinker
from clin_assets.studies.extraction.outputs import finished
from clin_assets.studies.extraction.paper_tables import paper_tables
from clin_assets.studies.extraction.prompting.methods import FourShot, TwoShot, Verify, ZeroShot
from clin_assets.studies.extraction.schemas import LABELS, PREDICTIONS, findings
from clin_assets.studies.extraction.scoring import commonest_errors, score
from clin_assets.studies.method import Cell
from clin_assets.studies.notes import note_batches
from clin_assets.studies.study import USUAL, Exhibit, PromptFiles, Results, Scores, Study, StudySettings
from clin_assets.studies.work import Rehearsal

MIMIC_TABLES = (
    "admissions",
    "d_icd_diagnoses",
    "d_icd_procedures",
    "diagnoses_icd",
    "discharge",
    "prescriptions",
    "procedures_icd",
)
PROMPTED = {
    "zero_shot": ZeroShot,
    "two_shot": TwoShot,
    "four_shot": FourShot,
    "verify": Verify,
}
PAPER_PATIENTS = 300


def _ascending(ends: tuple[int, int]) -> tuple[int, int]:
    if ends[0] > ends[1]:
        raise ValueError("the least comes first")
    return ends


Range = Annotated[tuple[PositiveInt, PositiveInt], AfterValidator(_ascending)]


class ExtractionSettings(StudySettings):
    """`[extraction]`."""

    methods: tuple[str, ...] = ("tfidf", "linker")
    """Any of `most_frequent`, `tfidf`, `dictionary`, `linker_untrained`, `linker`, `zero_shot`, `two_shot`,
    `four_shot`, `verify` and `encoder`."""
    notes: PlannedLocation | None = None
    """Your own notes, in place of MIMIC."""
    labels: PlannedLocation | None = None
    """Their labels. A note with none is a true negative."""
    prompts: PromptFiles = {}
    """Your own prompts, as `name = "file.txt"`. Each runs zero-shot on every model."""
    canonical: bool = True
    """Also score each prompted method with its answers mapped to the vocabulary."""
    judge: str | None = None
    """The `[models.*]` that judges every method's answers."""
    evaluate: PositiveInt | None = None
    """Score on a fixed subset of at most this many validation notes, and as many test notes."""
    diagnoses: Range = (3, 20)
    """MIMIC only: the least and most diagnoses that an admission may have."""
    procedures: Range = (1, 8)
    """MIMIC only: the least and most procedures."""
    medications: Range = (10, 50)
    """MIMIC only: the least and most medications."""
    max_patients: PositiveInt | None = None
    """MIMIC only: keep a fixed draw of this many patients. The paper's protocol keeps 300."""

    @model_validator(mode="after")
    def _labels_come_with_notes(self) -> Self:
        if self.labels and not self.notes:
            raise ValueError("labels needs notes")
        return self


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
    }
    trivial = "most_frequent"
    own = "linker"
    headline = "f1"
    headline_title = "micro-F1 on codes and ingredients"
    dbt_tables = ("cohort", "labels", "splits", "attrition")
    fresh_optional = ("patient_id", "date")

    @property
    def paper(self) -> bool:
        return self.settings.protocol == "paper"

    def inputs(self) -> list[Input]:
        settings = self.settings
        if not settings.notes:
            return [mimic_input(self.workspace, table) for table in MIMIC_TABLES]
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

    def dbt_vars(self) -> dict[str, Any]:
        chosen = self.settings.model_dump(include={"protocol", "evaluate", "diagnoses", "procedures", "medications"})
        cap = self.settings.max_patients or (PAPER_PATIENTS if self.paper else None)
        return chosen | {"own": bool(self.settings.notes), "max_patients": cap}

    @property
    def _notes(self) -> Path:
        return self.workspace.table("extraction_raw_notes" if self.settings.notes else "mimic_raw_discharge")

    def _vocabulary(self) -> Vocabulary:
        return Vocabulary.load(self.workspace.settings, self.workspace.cache)

    def load(self) -> Data:
        cohort = self.workspace.read("extraction_splits", ["note_id", "patient_id"])
        wanted = [("note_id", "in", cohort["note_id"].tolist())] if len(cohort) else None
        items = cohort.merge(pd.read_parquet(self._notes, columns=["note_id", "text"], filters=wanted).fillna(""))
        labels = cohort[["note_id"]].merge(self.workspace.read("extraction_labels").astype("str"))
        if len(items) and labels.empty:
            raise UserError(f"{self.settings.labels}: no label's note_id is among the notes.")
        labels = with_titles(labels, self._vocabulary())
        # The paper retrieves from every label's name, the test split's too.
        leaked = {"label_names": labels.drop(columns="note_id").drop_duplicates()} if self.paper else {}
        return Data(self.key, with_systems(items, labels), labels, leaked)

    def corpus(self) -> Iterator[Data]:
        """Each note with the ICD version that its admission was coded in, where that is known."""
        if self.settings.notes:
            coded = self.workspace.read("extraction_labels", ["note_id", "system"])
        else:
            notes = self.workspace.read("mimic_notes", ["note_id", "admission_id"])
            coded = notes.merge(self.workspace.read("mimic_codes", ["admission_id", "system"]).drop_duplicates())
        known = with_systems(coded.dropna(subset="system")[["note_id"]].drop_duplicates(), coded).set_index("note_id")
        return (replace(batch, items=batch.items.join(known, on="note_id")) for batch in note_batches(self._notes))

    def finish(self, data: Data, predictions: Predictions, context: Context, request: Request = USUAL) -> Predictions:
        return finished(data, predictions, Vocabulary.load(context.settings, context.cache), request.mentions)

    def grid(self, method: str, model: str | None) -> list[Cell]:
        (cell,) = super().grid(method, model)
        if self.paper and method in (*PROMPTED, "encoder", "most_frequent"):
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

    def score(self, data: Data, predictions: Predictions, bootstrap: Bootstrap, context: Context) -> Scores:
        scores = score(data, predictions.rows, bootstrap, self._vocabulary(), one_to_one=not self.paper)
        if self.settings.judge:
            scores |= judge_scores(data, predictions, bootstrap, context, self.settings.judge, not self.paper)
        return scores

    def rehearse_scoring(self, scored: Data, work: Rehearsal) -> None:
        if self.settings.judge:
            rehearse_judge(scored, work, self.settings.judge)

    def read_predictions(self, path: Path) -> pd.DataFrame:
        return findings(read_table(path, PREDICTIONS))

    def exhibits(self) -> list[Exhibit]:
        keys = tuple(cell.key for cell in self.cells)

        def errors(results: Results) -> pd.DataFrame:
            best = results.best(self.headline)
            table = commonest_errors(results.data, results.predictions(best), self._vocabulary())
            return table.assign(method=best)

        return [
            *paper_tables(self),
            *exhibits(self.cells),
            Exhibit("errors", "The best method's commonest errors, by label", keys, errors),
        ]
