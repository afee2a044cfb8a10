"""The tally that `run --plan` keeps, and what a method does to add its own work to it."""

import math
from collections import defaultdict
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Protocol, runtime_checkable

from clin_assets.core.errors import UserError
from clin_assets.core.files import fingerprint
from clin_assets.core.models import ModelSettings
from clin_assets.studies.context import Context
from clin_assets.studies.data import Data

if TYPE_CHECKING:
    from clin_assets.ml.rehearsal import RehearsedLLM
    from clin_assets.ml.sizes import Size


@dataclass
class Use:
    """What is asked of one model, apart from calls."""

    settings: ModelSettings
    generates: bool = True
    problem: str = ""
    """Why its size is not known."""
    encoded: int = 0
    encoded_tokens: float = 0
    steps: int = 0
    passes: int = 0
    trained_tokens: float = 0
    memory: float = 0

    @cached_property
    def size(self) -> "Size | None":
        if self.settings.base_url:
            return None
        from clin_assets.ml.sizes import Size

        try:
            return Size.of(self.settings, self.generates)
        except UserError as error:
            self.problem = str(error)
            return None

    def encode(self, texts: int, tokens: float) -> None:
        """`tokens` is the mean of a text, here and in `train`."""
        self.encoded += texts
        self.encoded_tokens += texts * tokens
        self.memory = max(self.memory, self.size.reading_bytes(tokens) if self.size else 0)

    def train(self, examples: int, tokens: float, epochs: int, per_step: int, weights: int) -> None:
        self.steps += math.ceil(examples / per_step) * epochs
        self.passes += examples * epochs
        self.trained_tokens += examples * epochs * tokens
        self.memory = max(self.memory, self.size.training_bytes(weights, tokens) if self.size else 0)

    def adapter_weights(self, rank: int) -> int:
        return rank * self.size.projections if self.size else 0


@dataclass(frozen=True)
class Rehearsal(Context):
    """A run's surroundings in which language models only count their calls, and methods add the rest of their work."""

    llms: dict[str, "RehearsedLLM"] = field(default_factory=dict)
    uses: dict[str, Use] = field(default_factory=dict)
    disk: dict[str, float] = field(default_factory=lambda: defaultdict(float))
    """Bytes, by what they hold."""
    seen: set[str] = field(default_factory=set)

    def llm(self, name: str) -> "RehearsedLLM":
        from clin_assets.ml.rehearsal import RehearsedLLM

        if name not in self.llms:
            self.llms[name] = RehearsedLLM(name, self.use(name).settings, self.cache, self.kept)
        return self.llms[name]

    def use(self, name: str) -> Use:
        return self.uses.setdefault(name, Use(self.settings.model(name)))

    def is_new(self, *key: object) -> bool:
        """True the first time only, for work that cells or folds share."""
        before = len(self.seen)
        self.seen.add(fingerprint(*key))
        return len(self.seen) > before


@runtime_checkable
class Rehearses(Protocol):
    def rehearse(self, train: Data, validation: Data, scored: Data, work: Rehearsal) -> None:
        """Add to `work`, which is also the method's context, what one fit and its predictions for `scored` take."""


@runtime_checkable
class RehearsesScoring(Protocol):
    def rehearse_scoring(self, scored: Data, work: Rehearsal) -> None:
        """Add to `work` what it takes to score one cell's predictions."""
