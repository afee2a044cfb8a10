"""The code that MLflow loads for every registered version."""

from pathlib import Path
from typing import Any

import mlflow
import pandas as pd

from clin_assets.core.workspace import Workspace
from clin_assets.studies.catalog import open_study
from clin_assets.studies.context import Context
from clin_assets.studies.data import Request
from clin_assets.studies.fitted import apply, load_method


class RegisteredMethod(mlflow.pyfunc.PythonModel):
    def load_context(self, context: Any) -> None:
        self.study = open_study(Workspace(Path.cwd()), context.model_config["study"])
        self.method = load_method(Path(context.artifacts["method"]), self.study.methods, Context(), keep_approval=True)

    def predict(self, context: Any, model_input: pd.DataFrame, params: dict[str, Any] | None = None) -> pd.DataFrame:
        """The study's output table with `status` and `reason`. An input that was not done always has a row."""
        data = self.study.fresh(model_input)
        predictions = self.study.finish(data, apply(self.method, data), self.method.context, Request())
        key = list(data.key)
        table = predictions.status[[*key, "status", "reason"]].merge(predictions.rows, how="left", indicator="side")
        table = table[(table["side"] == "both") | (table["status"] != "done")]
        table = table[[*predictions.rows.columns, "status", "reason"]].reset_index(drop=True)
        # The scoring server writes a missing value as NaN, which is not JSON, unless it is None.
        return table.astype(object).where(table.notna(), None)


mlflow.models.set_model(RegisteredMethod())
