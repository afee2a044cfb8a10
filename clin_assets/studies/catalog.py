"""The studies, found by name and checked before any work starts."""

from importlib import import_module
from pathlib import Path
from typing import Any

from clin_assets.core.errors import UserError, nearest
from clin_assets.core.workspace import Workspace
from clin_assets.studies.context import Context
from clin_assets.studies.study import Study

STUDIES = tuple(sorted(file.parent.name for file in Path(__file__).parent.glob("*/study.py")))


def open_workspace(root: Path) -> Workspace:
    return Workspace.open(root, STUDIES)


def open_study(workspace: Workspace, name: str) -> Study[Any]:
    if name not in STUDIES:
        raise UserError(f"There is no study '{name}'. {nearest(name, STUDIES)}")
    study: Study[Any] = getattr(import_module(f"clin_assets.studies.{name}.study"), f"{name.title()}Study")(workspace)
    return study


def configured_studies(workspace: Workspace) -> list[Study[Any]]:
    """The studies that have a table in `clin.toml`, with every method, model and option checked."""
    studies = [open_study(workspace, name) for name in workspace.sections]
    for study in studies:
        for method in (*study.settings.options, *study.settings.method_models):
            study.method_class(method)
        if unknown := sorted(study.settings.columns.keys() - study.Settings.model_fields.keys()):
            table = unknown[0]
            tables = [name for name, value in study.settings if isinstance(value, Path)]
            raise UserError(f"clin.toml: {study.name}.columns has no table '{table}'. {nearest(table, tables)}")
        for cell in study.cells:
            study.methods[cell.method](cell, workspace_context(workspace))
        for model in study.models_used():
            workspace.settings.model(model)
    return studies


def configured_study(workspace: Workspace, name: str) -> Study[Any]:
    if name in STUDIES and name not in workspace.sections:
        raise UserError(f"clin.toml has no [{name}] table. Add one to run that study.")
    return open_study(workspace, name)


def workspace_context(workspace: Workspace, retry_failed: bool = False) -> Context:
    return Context(workspace.settings, workspace.cache, workspace.restricted, retry_failed, workspace.root)
