"""A registered version at work, with no workspace around it."""

from pathlib import Path

import pandas as pd

from clin_assets.core.workspace import Workspace
from clin_assets.studies.catalog import open_study, workspace_context
from clin_assets.studies.data import Request
from clin_assets.studies.fitted import apply, load_method


class Served:
    def __init__(self, study: str, folder: Path) -> None:
        workspace = Workspace.absent()
        self.study = open_study(workspace, study)
        self.method = load_method(folder, self.study.methods, workspace_context(workspace), keep_approval=True)

    def predict(self, inputs: pd.DataFrame) -> pd.DataFrame:
        """The study's output table with `status` and `reason`. An input that was not done always has a row."""
        data = self.study.fresh(inputs)
        predictions = self.study.finish(data, apply(self.method, data), self.method.context, Request())
        key = list(data.key)
        table = predictions.status[[*key, "status", "reason"]].merge(predictions.rows, how="left", indicator="side")
        table = table[(table["side"] == "both") | (table["status"] != "done")]
        table = table[[*predictions.rows.columns, "status", "reason"]].reset_index(drop=True)
        # The scoring server writes a missing value as NaN, which is not JSON, unless it is None.
        return table.astype(object).where(table.notna(), None)
