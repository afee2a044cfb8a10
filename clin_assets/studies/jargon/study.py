"""The jargon study: its settings, inputs and grid."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import product
from pathlib import Path
from typing import Any, Literal

import pandas as pd
from pydantic import Field, PositiveInt

from clin_assets.clinical.vocabulary import Vocabulary
from clin_assets.core.errors import UserError, nearest
from clin_assets.core.files import fingerprint
from clin_assets.core.schemas import NOTES
from clin_assets.core.section import Location
from clin_assets.core.statistics import Bootstrap
from clin_assets.ml.llm import require_local
from clin_assets.sources.inputs import Input, table_input
from clin_assets.sources.mimic import mimic_input
from clin_assets.sources.streams import read_text
from clin_assets.sources.tables import read_table
from clin_assets.studies.context import Context
from clin_assets.studies.data import Data, OutputOptions, Predictions
from clin_assets.studies.jargon import tuning
from clin_assets.studies.jargon.augmentation import RANKER, Augmented, AugmentedRanker
from clin_assets.studies.jargon.baseline import Tfidf
from clin_assets.studies.jargon.exhibits import SHOTS, exhibits
from clin_assets.studies.jargon.glossary import with_definitions
from clin_assets.studies.jargon.paper_tables import paper_tables
from clin_assets.studies.jargon.prompting import PROMPTS, TwoShot, ZeroShot
from clin_assets.studies.jargon.ranker import Ranker, UntrainedRanker
from clin_assets.studies.jargon.scoring import HEADLINE, score_terms
from clin_assets.studies.jargon.standing import with_standing
from clin_assets.studies.jargon.terms import TERMS, best_rows, in_rank_order
from clin_assets.studies.method import Cell
from clin_assets.studies.notes import note_batches
from clin_assets.studies.study import USUAL, Exhibit, PromptFiles, Scores, Study, StudySettings

SHOWN = 12
"""How many terms a patient is given when no number is asked for, besides the drugs that they take."""
MIMIC_NOTES = "mimic_raw_discharge"

Variant = tuple[str, dict[str, Any]]
"""One choice along an axis of the grid: its part of the cell's key, and its options."""


class JargonSettings(StudySettings):
    """`[jargon]`."""

    methods: tuple[str, ...] = ("ranker_untrained", "ranker")
    """Any of `tfidf`, `ranker_untrained`, `ranker`, `ranker_augmented`, `zero_shot`, `two_shot`, `lora` and
    `lora_augmented`."""
    notes: Location | None = None
    """Your own notes, in place of MIMIC's discharge summaries."""
    terms: Location | None = None
    """The notes' ranked terms. Only the sample has its own."""
    pool: Location | None = None
    """Unlabelled notes for the teacher. By default MIMIC's discharge summaries, or else the notes with no terms."""
    folds: int = Field(5, ge=1, le=5)
    """How many of the five folds to run."""
    styles: tuple[Literal["structured", "general"], ...] = ("structured", "general")
    """Which of the two built-in prompts to run."""
    prompts: PromptFiles = {}
    """Your own prompts, as `name = "file.txt"`. Each joins the grid."""
    top: tuple[Literal[3, 5, 10], ...] = Field((5, 3, 10), min_length=1)
    """How many rank groups the prompts ask for."""
    shots: tuple[Literal[0, 2], ...] = Field((0, 2), min_length=1)
    """How many examples the tuned models are shown."""
    teacher: str = RANKER
    """The `[models.*]` that labels the pool, or `ranker`."""
    sizes: tuple[PositiveInt, ...] = Field((10, 100, 1000, 10000), min_length=1)
    """How many notes of the pool each augmented method learns from."""


class JargonStudy(Study[JargonSettings]):
    name = "jargon"
    Settings = JargonSettings
    key = NOTES.key
    methods = {
        "tfidf": Tfidf,
        "ranker_untrained": UntrainedRanker,
        "ranker": Ranker,
        "ranker_augmented": AugmentedRanker,
        "zero_shot": ZeroShot,
        "two_shot": TwoShot,
        "lora": tuning.Lora,
        "lora_augmented": tuning.AugmentedLora,
    }
    trivial = "tfidf"
    own = "ranker"
    headline = HEADLINE
    headline_title = "F1 of the first 3 terms"
    dbt_tables = ("cohort", "terms", "splits", "pool", "attrition")

    @property
    def paper(self) -> bool:
        return self.settings.protocol == "paper"

    @property
    def _pool_size(self) -> int:
        augments = any(issubclass(self.method_class(method), Augmented) for method in self.settings.methods)
        return max(self.settings.sizes) if augments else 0

    @property
    def _notes(self) -> str:
        return "jargon_raw_notes" if self.settings.notes else MIMIC_NOTES

    @property
    def _pool(self) -> str:
        if self._pool_size and self.settings.pool:
            return "jargon_raw_pool"
        return MIMIC_NOTES if self._pool_size and self.workspace.settings.data.mimic else self._notes

    def inputs(self) -> list[Input]:
        settings = self.settings
        if not (settings.terms or (self.workspace.settings.data.sample and not settings.notes)):
            raise UserError(
                "clin.toml: [jargon] needs terms, a table of note_id, rank and term; MIMIC has none. "
                "To rank the terms of notes that have no labels, use: clin-assets jargon"
            )
        files = {
            "notes": (settings.notes, NOTES),
            "terms": (settings.terms or self.workspace.sample / "jargon_terms.csv", TERMS),
            "pool": (settings.pool if self._pool_size else None, NOTES),
        }
        mimic = [mimic_input(self.workspace, "discharge")] if MIMIC_NOTES in (self._notes, self._pool) else []
        return mimic + [
            table_input(f"jargon_raw_{name}", path, schema, settings.columns.get(name))
            for name, (path, schema) in files.items()
            if path
        ]

    def dbt_vars(self) -> dict[str, Any]:
        tables = {"notes": self._notes, "pool": self._pool, "pool_size": self._pool_size}
        tables["prompted_teacher"] = bool(self._pool_size) and self.settings.teacher != RANKER
        return self.settings.model_dump(include={"protocol", "folds"}) | tables

    def load(self) -> Data:
        cohort = self.workspace.read("jargon_cohort", ["note_id", "patient_id", "group", "teacher_example"])
        wanted = [("note_id", "in", cohort["note_id"].tolist())]
        texts = pd.read_parquet(self.workspace.table(self._notes), columns=["note_id", "text"], filters=wanted)
        pool = self.workspace.read("jargon_pool")
        if len(pool) < self._pool_size:
            raise UserError(
                f"jargon.sizes asks for {self._pool_size:,} unlabelled notes, and the pool has {len(pool):,} once the "
                "labelled patients' notes are left out. Lower sizes, or name more notes as pool under [jargon]."
            )
        return Data(self.key, cohort.merge(texts), self.workspace.read("jargon_terms"), {"pool": pool})

    def corpus(self) -> Iterator[Data]:
        return note_batches(self.workspace.table(self._notes))

    def grid(self, method: str, model: str | None) -> list[Cell]:
        kind, (plain,) = self.method_class(method), super().grid(method, model)
        axes: list[list[Variant]] = []
        if issubclass(kind, Augmented):
            axes.append([(f".n{size}", {"size": size} | self._teacher()) for size in sorted(set(self.settings.sizes))])
        if issubclass(kind, ZeroShot):
            axes += self._prompt_axes(method)
        if issubclass(kind, tuning.Lora):
            require_local(str(model), self.workspace.settings.model(str(model)), f"The method {method}")
            plain = replace(plain, options=(tuning.PAPER if self.paper else {}) | plain.options)
        cells = []
        for variants in product(*axes):
            chosen = {name: value for _, options in variants for name, value in options.items()}
            for name in sorted(chosen.keys() & plain.options.keys()):
                raise UserError(f"clin.toml: the grid under [jargon] sets {name}, so options.{method} cannot.")
            cell = replace(plain, key=plain.key + "".join(part for part, _ in variants), options=plain.options | chosen)
            cells.append(replace(cell, baseline=self._baseline(cell)))
        return cells

    def _prompt_axes(self, method: str) -> list[list[Variant]]:
        settings = self.settings
        templates: dict[str, str] = {style: PROMPTS[style] for style in settings.styles}
        templates |= {name: read_text(file) for name, file in settings.prompts.items()}
        if not templates:
            raise UserError(f"clin.toml: {method} needs a prompt: set styles or prompts under [jargon].")
        tops = list(dict.fromkeys(settings.top))
        shots: list[Variant] = [("", {"shots": count}) for count, name in SHOTS.items() if name == method]
        lessons = [[template, top] for template, top in product(templates.values(), tops)]
        return [
            shots or [(f".{SHOTS[n]}", {"shots": n, "lessons": lessons}) for n in dict.fromkeys(settings.shots)],
            [(f".{name}", {"prompt": name, "template": template}) for name, template in templates.items()],
            [(f".top{top}", {"top": top}) for top in tops],
        ]

    def _teacher(self) -> dict[str, Any]:
        name, models = self.settings.teacher, self.workspace.settings.models
        if name != RANKER and name not in models:
            raise UserError(f"clin.toml: jargon.teacher is no [models.*]. {nearest(name, [RANKER, *models])}")
        model = "" if name == RANKER else fingerprint(models[name].name, models[name].base_url, models[name].parameters)
        return {"teacher": name, "teacher_stamp": model, "filtered": not self.paper}

    def _baseline(self, cell: Cell) -> str | None:
        """A tuned model builds on the plain one under the same prompt, and a ranker on the one that learned less."""
        options = cell.options
        if "lessons" in options:
            plain = SHOTS[options["shots"]]
            key = f"{plain}.{cell.model}.{options['prompt']}.top{options['top']}"
        else:
            key = plain = {"ranker": "ranker_untrained", "ranker_augmented": "ranker"}.get(cell.method, "")
        return key if plain in self.settings.methods else None

    def models_used(self) -> set[str]:
        return super().models_used() | ({self.settings.teacher} - {RANKER} if self._pool_size else set())

    def score(self, data: Data, predictions: Predictions, bootstrap: Bootstrap, context: Context) -> Scores:
        return score_terms(data, predictions.rows, bootstrap, self.settings.protocol)

    def read_predictions(self, path: Path) -> pd.DataFrame:
        return in_rank_order(read_table(path, TERMS))

    def finish(
        self, data: Data, predictions: Predictions, context: Context, request: OutputOptions = USUAL
    ) -> Predictions:
        rows = best_rows(predictions.rows, request.top or SHOWN, every_drug=request.top is None)
        vocabulary = Vocabulary.load(context.settings, context.cache)
        rows = with_definitions(with_standing(rows, data, vocabulary), context.settings.vocabulary.glossary, vocabulary)
        return replace(predictions, rows=rows)

    def exhibits(self) -> list[Exhibit]:
        return [*paper_tables(self), *exhibits(self.cells)]
