"""One method over any number of batches: in bounded memory, on every core, and resumable."""

from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import Any, ClassVar
from uuid import uuid4

import pandas as pd

from clin_assets.core.files import atomic, fingerprint
from clin_assets.core.privacy import withholding_messages
from clin_assets.core.processes import cores, may_start_workers, worth_a_pool
from clin_assets.core.progress import bar
from clin_assets.jobs.champion import Choice
from clin_assets.jobs.cluster import cluster
from clin_assets.studies.catalog import workspace_context
from clin_assets.studies.data import Data, OutputOptions, Predictions
from clin_assets.studies.fitted import apply
from clin_assets.studies.method import Method
from clin_assets.studies.study import Study


@dataclass(frozen=True, repr=False)
class Job:
    """Called with one batch, here or on a worker."""

    study: Study[Any]
    choice: Choice
    restricted_input: bool = True
    request: OutputOptions = field(default_factory=OutputOptions)
    id: str = field(default_factory=lambda: uuid4().hex)

    _loaded: ClassVar[dict[str, Method]] = {}
    """The last job's method. A worker is sent the job anew with each batch, and loads it once."""

    @property
    def restricted(self) -> bool:
        return self.restricted_input or self.choice.restricted

    @cached_property
    def fingerprint(self) -> str:
        return fingerprint(self.choice.fingerprint(self.study), vars(self.request))

    @property
    def method(self) -> Method:
        if not (method := self._loaded.get(self.id)):
            context = replace(workspace_context(self.study.workspace, retry_failed=True), restricted=self.restricted)
            self._loaded.clear()
            method = self._loaded[self.id] = self.choice.load(self.study, context)
        return method

    def __call__(self, batch: Data) -> Predictions:
        with withholding_messages(self.restricted):
            method = self.method
            context = replace(method.context, settings=self.study.workspace.settings)
            return self.study.finish(batch, apply(method, batch), context, self.request)

    def run(self, batches: Iterable[Data]) -> Iterator[Predictions]:
        """Each batch's predictions, in order."""
        batches, workspace, cell = iter(batches), self.study.workspace, self.choice.cell
        first: list[Data] = []
        for batch in batches:
            first.append(batch)
            if worth_a_pool(first):
                break
        with ExitStack() as stack:
            if not first or cell.calls_a_server(workspace.settings):
                mapper: Any = map
            elif workspace.settings.compute.scheduler:
                mapper = stack.enter_context(cluster(workspace, self.restricted)).map
            elif worth_a_pool(first) and may_start_workers() and self.study.methods[cell.method].parallel:
                mapper = stack.enter_context(cores()).map
            else:
                mapper = map
            yield from mapper(self, chain(first, batches))

    def progress(self, total: int) -> Any:
        return bar(self.choice.description, total, f"{self.study.item}s")

    def run_saving(self, batches: Iterable[Data], total: int, folder: Path) -> list[Path]:
        """Save each batch's predictions under `folder`, and skip the batches that are already there and done."""
        folder.mkdir(0o700, parents=True, exist_ok=True)
        saved: list[Path] = []
        asked: list[Path] = []
        progress = self.progress(total)

        def unfinished() -> Iterator[Data]:
            for batch in batches:
                saved.append(folder / fingerprint(self.fingerprint, batch.items, dict(batch.tables)))
                if saved[-1].exists() and (Predictions.read(saved[-1]).status["status"] == "done").all():
                    progress.update(len(batch))
                else:
                    asked.append(saved[-1])
                    yield batch

        with progress:
            for place, predictions in enumerate(self.run(unfinished())):
                with atomic(asked[place]) as draft:
                    predictions.write(draft)
                progress.update(len(predictions.status))
        return saved


def saved_tables(batches: Iterable[Path], table: str) -> Iterator[pd.DataFrame]:
    return (pd.read_parquet(batch / f"{table}.parquet") for batch in batches)
