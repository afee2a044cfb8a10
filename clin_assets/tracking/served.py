"""A registered version at work, with no workspace around it."""

from functools import cache, partial
from pathlib import Path

import pandas as pd

from clin_assets.core.processes import cores, may_start_workers, worth_a_pool
from clin_assets.core.workspace import Workspace
from clin_assets.studies.catalog import open_study, workspace_context
from clin_assets.studies.data import Data, OutputOptions, Predictions
from clin_assets.studies.fitted import apply, load_method
from clin_assets.studies.notes import BATCH


class Served:
    def __init__(self, study: str, folder: Path) -> None:
        workspace = Workspace.absent()
        self.folder = folder.absolute()
        self.study = open_study(workspace, study)
        self.method = load_method(folder, self.study.methods, workspace_context(workspace), keep_approval=True)

    def predict(self, inputs: pd.DataFrame) -> pd.DataFrame:
        """The study's output table with `status` and `reason`. An input that was not done always has a row."""
        data = self.study.fresh(inputs)
        predictions, key = self._run_all(data), list(data.key)
        status = data.items[key].merge(predictions.status[[*key, "status", "reason"]])
        table = status.merge(predictions.rows, how="left", indicator="side")
        table = table[(table["side"] == "both") | (table["status"] != "done")]
        table = table[[*predictions.rows.columns, "status", "reason"]].reset_index(drop=True)
        # The scoring server writes a missing value as NaN, which is not JSON, unless it is None.
        return table.astype(object).where(table.notna(), None)

    def run(self, data: Data) -> Predictions:
        return self.study.finish(data, apply(self.method, data), self.method.context, OutputOptions())

    def _run_all(self, data: Data) -> Predictions:
        """On every core, where the method gains by it."""
        method = self.method
        if method.parallel and may_start_workers() and not method.cell.calls_a_server(method.context.settings):
            batches = list(data.batches(BATCH))
            if worth_a_pool(batches):
                with cores() as pool:
                    return Predictions.join(pool.map(partial(_on_worker, self.study.name, self.folder), batches))
        return self.run(data)


_loaded_once = cache(Served)


def _on_worker(study: str, folder: Path, batch: Data) -> Predictions:
    return _loaded_once(study, folder).run(batch)
