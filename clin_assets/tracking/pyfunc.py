"""The code that MLflow loads for a registered version. It is copied into each one, so it does as little as it can."""

import sys
from pathlib import Path
from typing import Any

import mlflow
import pandas as pd


class RegisteredMethod(mlflow.pyfunc.PythonModel):
    def load_context(self, context: Any) -> None:
        # Last on the path, so the version's own copy of clin-assets serves only where none is installed.
        sys.path.append(context.artifacts["code"])
        from clin_assets.tracking.served import Served

        self.served = Served(context.model_config["study"], Path(context.artifacts["method"]))

    def predict(self, context: Any, model_input: pd.DataFrame, params: dict[str, Any] | None = None) -> pd.DataFrame:
        return self.served.predict(model_input)


mlflow.models.set_model(RegisteredMethod())
