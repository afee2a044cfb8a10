"""LoRA on gold or on a teacher's labels. One adapter learns every prompt of the grid, so its cells share it."""

from functools import cached_property
from itertools import cycle
from pathlib import Path
from typing import TYPE_CHECKING

from pydantic import Field, PositiveFloat, PositiveInt

from clin_assets.core.files import fingerprint
from clin_assets.ml.adapters import share, tokenizer_bytes
from clin_assets.ml.calls import Request
from clin_assets.ml.llm import LLM
from clin_assets.studies.data import Data
from clin_assets.studies.jargon.augmentation import Augmented, AugmentOptions, augmented
from clin_assets.studies.jargon.lists import write_list
from clin_assets.studies.jargon.prompting import FromGrid, PromptOptions, ZeroShot, ask
from clin_assets.studies.jargon.terms import first_groups, terms_by
from clin_assets.studies.work import Rehearsal

if TYPE_CHECKING:
    from clin_assets.ml.tuning import Course

PAPER = {"epochs": 100, "accumulation": 128, "patience": None}


class LoraOptions(PromptOptions):
    lessons: FromGrid[tuple[tuple[str, int], ...]] = ()
    """The templates and tops that the training notes take in turn."""
    rank: PositiveInt = 64
    """The adapter's rank."""
    alpha: PositiveInt = 16
    """Its scale is alpha over rank."""
    dropout: float = Field(0.05, ge=0, lt=1)
    """Dropout before the adapter."""
    rate: PositiveFloat = 3e-4
    """The peak learning rate."""
    epochs: PositiveInt = 10
    """The most passes over the training notes."""
    accumulation: PositiveInt = 1
    """Notes to each step."""
    patience: PositiveInt | None = 2
    """Stop after this many epochs with no better loss on the validation notes, and keep the best epoch."""
    max_length: PositiveInt = 4096
    """The most tokens in a training example. The note's end gives way, never the answer."""


class Lora(ZeroShot):
    Options = LoraOptions
    works_untrained = False
    adapter: Path

    @cached_property
    def llm(self) -> LLM:
        return self.context.llm(str(self.cell.model)).with_adapter(self.adapter)

    def lessons(self, data: Data) -> list[tuple[Request, str]]:
        gold = terms_by(data.labels)
        return [
            (ask(template, top, text, []), write_list(first_groups(gold[note_id,], top)))
            for note_id, text, (template, top) in zip(
                data.items["note_id"], data.items["text"], cycle(self.options.lessons)
            )
        ]

    def learns_from(self, train: Data) -> Data:
        return train

    def course(self, train: Data, validation: Data) -> "Course":
        from clin_assets.ml.lora import Lora as Shape
        from clin_assets.ml.training import Schedule
        from clin_assets.ml.tuning import Course

        options = self.options
        return Course(
            self.lessons(self.learns_from(train)),
            Shape(options.rank, options.alpha, options.dropout),
            Schedule(options.epochs, 1, options.accumulation, patience=options.patience),
            options.rate,
            options.max_length,
            self.lessons(validation) if self._stops_early else (),
        )

    def fit(self, train: Data, validation: Data) -> None:
        from clin_assets.ml.tuning import tune

        self.adapter, self.history = tune(self.context.llm(str(self.cell.model)), self.course(train, validation))
        super().fit(train, validation)

    def rehearse_lessons(self, train: Data, work: Rehearsal) -> tuple[Data, object]:
        """The notes that it would learn from, and all that decides their labels."""
        return train, train.items["note_id"].tolist()

    def rehearse(self, train: Data, validation: Data, scored: Data, work: Rehearsal) -> None:
        options, name = self.options, str(self.cell.model)
        notes, labels = self.rehearse_lessons(train, work)
        checks = validation.items["note_id"].tolist() if self._stops_early else []
        key = fingerprint(name, labels, checks, options.model_dump(exclude=set(PromptOptions.model_fields)))
        llm, use = work.llm(name), work.use(name)
        if work.is_new(key):
            tokens = notes.items["text"].map(lambda text: llm.tokens(options.template + text)).mean()
            weights = use.adapter_weights(options.rank)
            use.train(len(notes), min(tokens, options.max_length), options.epochs, options.accumulation, weights)
            work.disk["adapters"] += 4 * weights + tokenizer_bytes(llm.settings.name)
        self.llm = llm.tuned(key)
        super().rehearse(train, validation, scored, work)

    @property
    def _stops_early(self) -> bool:
        return bool(self.options.patience) and self.options.epochs > 1

    def holds_note_text(self) -> bool:
        return True

    def save(self, folder: Path) -> None:
        super().save(folder)
        share(self.adapter, folder / "adapter")

    def load(self, folder: Path) -> None:
        super().load(folder)
        self.adapter = folder / "adapter"


class AugmentedLoraOptions(AugmentOptions, LoraOptions):
    pass


class AugmentedLora(Augmented, Lora):
    Options = AugmentedLoraOptions

    def learns_from(self, train: Data) -> Data:
        return augmented(train)

    def rehearse_lessons(self, train: Data, work: Rehearsal) -> tuple[Data, object]:
        return self.pool(train), self.rehearse_teacher(train, work)
