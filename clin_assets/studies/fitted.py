"""A fitted method as a folder that stands alone, and the one way to run any method.

The folder holds `method.json` (the cell, its models and the format), `state/`, which the method itself writes, and
`parts/<name>/`, a folder like this one for each method that it is built from.
"""

import json
import os
import shutil
from collections.abc import Mapping
from dataclasses import asdict, replace
from importlib.metadata import version
from pathlib import Path
from typing import Any

import pandas as pd
from filelock import FileLock

from clin_assets.core.errors import UserError
from clin_assets.core.files import atomic, fingerprint, link_tree, write_text
from clin_assets.core.models import EmbedderSettings, ModelSettings
from clin_assets.studies.context import Context
from clin_assets.studies.data import Data, Predictions
from clin_assets.studies.method import Cell, Method

METHOD_FORMAT = 2
"""Raise this, and give the method an `upgrade`, when a change would make it read a saved state differently."""


def save_method(method: Method, folder: Path) -> None:
    cell, settings = method.cell, method.context.settings
    (folder / "state").mkdir(parents=True)
    method.save(folder / "state")
    for name, part in method.parts.items():
        if part.saved_in:
            link_tree(part.saved_in, folder / "parts" / name)
        else:
            save_method(part, folder / "parts" / name)
    # What was read from a folder is saved by now, so only its name is kept, and the method loads anywhere.
    folders = {name: value.name for name, value in method.options if isinstance(value, Path)}
    spec = {
        "format": METHOD_FORMAT,
        "release": version("clin-assets"),
        "state": "state",
        "cell": asdict(replace(cell, options=cell.options | folders)),
        "models": {
            name: model.model_dump(mode="json", exclude_defaults=True) for name, model in cell.models(settings).items()
        },
        "embedder": settings.embedder.model_dump(mode="json"),
    }
    (folder / "method.json").write_text(json.dumps(spec, indent=2), encoding="utf-8")


def saved_cell(folder: Path) -> Cell:
    return Cell.from_json(_spec(folder)["cell"])


def load_method(
    folder: Path, methods: Mapping[str, type[Method]], context: Context, *, keep_approval: bool = False
) -> Method:
    """Load with the model and embedder that it was fitted with.

    Where `context` has the same ones, its settings win: they hold today's path, key, cap and approval.
    """
    folder = upgraded(folder, methods, context)
    method = _unloaded(folder, methods, context, keep_approval)
    for name, part in method.Parts.items():
        method.parts[name] = load_method(folder / "parts" / name, {name: part}, method.context)
    method.load(folder / _spec(folder)["state"])
    method.saved_in = folder
    return method


def upgraded(folder: Path, methods: Mapping[str, type[Method]], context: Context) -> Path:
    """The saved method in today's format. An earlier one is rewritten in place, or if read-only in the cache."""
    if _format(folder) == METHOD_FORMAT:
        return folder
    if not os.access(folder, os.W_OK):
        original, folder = folder, context.cache / "upgraded" / fingerprint(folder)
        if not folder.exists():
            with atomic(folder) as draft:
                shutil.copytree(original, draft, copy_function=shutil.copyfile)
                for path in (draft, *draft.rglob("*")):
                    path.chmod(0o700)
    with FileLock(folder / ".lock"):
        if (format := _format(folder)) < METHOD_FORMAT:
            spec, method = _spec(folder), _unloaded(folder, methods, context)
            old = new = folder / spec.get("state", "state")
            if type(method).upgrade is not Method.upgrade:
                # The new state stands beside the old until method.json names it, so a kill at any point loses nothing.
                new = folder / f"state-{METHOD_FORMAT}"
                with atomic(new) as draft:
                    _copy_state(old, draft)
                    method.upgrade(draft, format)
            write_text(
                folder / "method.json", json.dumps(spec | {"format": METHOD_FORMAT, "state": new.name}, indent=2)
            )
            if new != old:
                shutil.rmtree(old, ignore_errors=True)
    return folder


def _copy_state(state: Path, copy: Path) -> None:
    copy.mkdir()
    if state.exists():  # An artifact store drops an empty folder.
        shutil.copytree(state, copy, dirs_exist_ok=True)


def _format(folder: Path) -> int:
    spec = _spec(folder)
    if (format := spec.get("format", 1)) > METHOD_FORMAT:
        raise UserError(f"A later release of clin-assets saved {spec['cell']['key']}. Upgrade clin-assets to use it.")
    return format


def _unloaded(
    folder: Path, methods: Mapping[str, type[Method]], context: Context, keep_approval: bool = False
) -> Method:
    spec, cell, settings = _spec(folder), saved_cell(folder), context.settings
    if not _same_model(spec["embedder"], settings.embedder):
        settings = settings.model_copy(update={"embedder": EmbedderSettings.parse(spec["embedder"], "embedder")})
    for name, saved in spec["models"].items():
        if not _same_model(saved, settings.models.get(name)):
            approval = {} if keep_approval else {"approved_for_restricted": False}
            model = ModelSettings.parse(saved | approval, f"models.{name}")
            settings = settings.model_copy(update={"models": {**settings.models, name: model}})
    return methods[cell.method](cell, context if settings is context.settings else replace(context, settings=settings))


def _spec(folder: Path) -> dict[str, Any]:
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
    readable = data
    if "text" in data.items and not (has_text := data.items["text"].str.contains(r"\S")).all():
        readable = data.only(data.items[key][has_text])
    predictions = method.predict(readable)
    status = data.items[key].merge(predictions.status, on=key, how="left")
    status = status[list(dict.fromkeys([*key, "status", "reason", *status.columns]))]
    empty = status["status"].isna()
    status = status.astype({"status": "str", "reason": "str"}).assign(
        status=lambda table: table["status"].mask(empty, "refused"),
        reason=lambda table: table["reason"].mask(empty, "the note is empty").fillna(""),
    )
    if "problem" in data.items:
        # The reader says why a note is empty, or is not whole.
        problems = data.items["problem"].set_axis(status.index)
        cut = problems.notna() & (status["status"] == "done")
        status["status"] = status["status"].mask(cut, "partial")
        status["reason"] = status["reason"].mask(cut | (empty & problems.notna()), problems)
    return replace(predictions, status=status)


def failures(status: pd.DataFrame) -> pd.DataFrame:
    return status[status["status"] == "failed"]
