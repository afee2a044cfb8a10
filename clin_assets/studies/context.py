"""What a method may use of its surroundings."""

import json
from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from clin_assets.core.files import fingerprint, write_text
from clin_assets.core.layout import kept_beside
from clin_assets.core.settings import Settings
from clin_assets.core.workspace import Workspace

if TYPE_CHECKING:
    from clin_assets.ml.embedder import Embedder
    from clin_assets.ml.llm import LLM


@dataclass(frozen=True)
class Context:
    """One run's surroundings. Models are loaded once for each context, and spending is capped for each."""

    settings: Settings = field(default_factory=Settings)
    cache: Path = field(default_factory=lambda: Workspace.absent().cache)
    """A folder for results keyed by content. Deleting it loses time and nothing else."""
    restricted: bool = True
    retry_failed: bool = False
    """Whether to ask again where a model's answer failed for a lasting reason."""
    root: Path = Path()
    """What a path among a method's options counts from."""

    @property
    def kept(self) -> Path:
        return kept_beside(self.cache)

    @cached_property
    def _llms(self) -> dict[str, "LLM"]:
        return {}

    def llm(self, name: str) -> "LLM":
        from clin_assets.ml.llm import LLM

        if name not in self._llms:
            self._llms[name] = LLM(
                name,
                self.settings.model(name),
                self.cache,
                restricted=self.restricted,
                retry_failed=self.retry_failed,
                kept=self.kept,
            )
        return self._llms[name]

    @cached_property
    def embedder(self) -> "Embedder":
        from clin_assets.ml.embedder import Embedder

        return Embedder(self.settings.embedder, self.cache)

    def pinned(self, purpose: str, allowed: Collection[str], choose: Callable[[], list[str]]) -> list[str]:
        """The ids first chosen for `purpose`, for as long as all of them stay `allowed`.

        New training notes then leave few-shot examples, and so every cached answer, as they were.
        """
        file = self.kept / "pins" / f"{fingerprint(purpose)}.json"
        ids: list[str] = json.loads(file.read_text()) if file.exists() else []
        if not ids or not set(ids) <= set(allowed):
            ids = choose()
            write_text(file, json.dumps(ids))
        return ids
