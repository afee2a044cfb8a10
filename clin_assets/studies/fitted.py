"""A fitted method as a folder that stands alone, and the one way to run any method."""

import json
from collections.abc import Mapping
from dataclasses import asdict, replace
from pathlib import Path

import pandas as pd

from clin_assets.core.models import EmbedderSettings, ModelSettings
from clin_assets.studies.context import Context
from clin_assets.studies.data import Data, Predictions
from clin_assets.studies.method import Cell, Method


def save_method(method: Method, folder: Path) -> None:
    cell, settings = method.cell, method.context.settings
    (folder / "state").mkdir(parents=True)
    method.save(folder / "state")
    # What was read from a folder is saved by now, so only its name is kept, and the method loads anywhere.
    folders = {name: value.name for name, value in method.options if isinstance(value, Path)}
    spec = {
        "cell": asdict(replace(cell, options=cell.options | folders)),
        "models": {
            name: model.model_dump(mode="json", exclude_defaults=True) for name, model in cell.models(settings).items()
        },
        "embedder": settings.embedder.model_dump(mode="json"),
    }
    (folder / "method.json").write_text(json.dumps(spec, indent=2), encoding="utf-8")


def saved_cell(folder: Path) -> Cell:
    return Cell(**_spec(folder)["cell"])


def load_method(
    folder: Path, methods: Mapping[str, type[Method]], context: Context, *, keep_approval: bool = False
) -> Method:
    """Load with the model and embedder that it was fitted with.

    Where `context` has the same ones, its settings win: they hold today's path, key, cap and approval.
    """
    spec, cell, settings = _spec(folder), saved_cell(folder), context.settings
    if not _same_model(spec["embedder"], settings.embedder):
        settings = settings.model_copy(update={"embedder": EmbedderSettings.parse(spec["embedder"], "embedder")})
    for name, saved in spec["models"].items():
        if not _same_model(saved, settings.models.get(name)):
            approval = {} if keep_approval else {"approved_for_restricted": False}
            model = ModelSettings.parse(saved | approval, f"models.{name}")
            settings = settings.model_copy(update={"models": {**settings.models, name: model}})
    method = methods[cell.method](
        cell, context if settings is context.settings else replace(context, settings=settings)
    )
    method.load(folder / "state")
    return method


def _spec(folder: Path) -> dict[str, dict]:
    return json.loads((folder / "method.json").read_text(encoding="utf-8"))


def _same_model(saved: Mapping[str, str], current: ModelSettings | EmbedderSettings | None) -> bool:
    # Only the last part of the name is compared, because a model's folder moves with its workspace.
    return (
        current is not None
        and Path(saved["name"]).name == Path(current.name).name
        and saved.get("base_url") == getattr(current, "base_url", None)
    )


def apply(method: Method, data: Data) -> Predictions:
    """Predict without sight of the labels. Every item gets a status row, in order; an empty note is refused."""
    data, key = data.unlabelled(), list(data.key)
    readable = data.only(data.items[data.items["text"].str.contains(r"\S")]) if "text" in data.items else data
    predictions = method.predict(readable)
    status = data.items[key].merge(predictions.status, on=key, how="left")
    status = status[list(dict.fromkeys([*key, "status", "reason", *status.columns]))]
    empty = status["status"].isna()
    status = status.astype({"status": "str", "reason": "str"}).assign(
        status=lambda table: table["status"].mask(empty, "refused"),
        reason=lambda table: table["reason"].mask(empty, "the note is empty").fillna(""),
    )
    return replace(predictions, status=status)


def failures(status: pd.DataFrame) -> pd.DataFrame:
    return status[status["status"] == "failed"]
