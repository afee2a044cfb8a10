"""Which method a job runs."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from clin_assets.core.code import code_fingerprint
from clin_assets.core.errors import UserError
from clin_assets.core.files import fingerprint
from clin_assets.studies.catalog import workspace_context
from clin_assets.studies.context import Context
from clin_assets.studies.fitted import load_method, saved_cell, upgraded
from clin_assets.studies.method import Cell, Method
from clin_assets.studies.study import Study
from clin_assets.tracking.registry import Listing, Version, listing, method_folder


@dataclass(frozen=True)
class Choice:
    description: str
    cell: Cell
    folder: Path | None = None
    """The saved method, unless it runs untrained."""
    restricted: bool = False
    """Whether the method itself holds restricted text, such as examples that every prompt would carry."""

    def fingerprint(self, study: Study[Any]) -> str:
        """Changes with all that can change an answer."""
        settings, code = study.workspace.settings, code_fingerprint(study.workspace.cache, type(study).__module__)
        cell = asdict(self.cell)
        return fingerprint(code, cell, self.folder, settings.vocabulary, settings.embedder, settings.models)

    def load(self, study: Study[Any], context: Context) -> Method:
        if self.folder:
            return load_method(self.folder, study.methods, context)
        return study.methods[self.cell.method](self.cell, context)


def choose(study: Study[Any], method: str | None = None, model: str | None = None) -> Choice:
    """The champion, or the method asked for as last registered. Nothing learned from synthetic data is used."""
    registered = listing(study.workspace, study.name)
    if method or model:
        return _named(study, registered, method, model)
    if (champion := registered.champion) and not champion.synthetic:
        caution = "the trivial baseline " if champion.cell.method == study.trivial else ""
        return _registered(study, champion, f"the champion, {caution}")
    reason = "the champion was trained on synthetic data" if champion else "there is no champion"
    return Choice(f"{study.own}, untrained, as {reason}", study.grid(study.own, None)[0])


def _registered(study: Study[Any], version: Version, title: str = "") -> Choice:
    folder = upgraded(method_folder(study.workspace, version), study.methods, workspace_context(study.workspace))
    return Choice(
        f"{title}{version.cell.key} (version {version.number})", saved_cell(folder), folder, version.restricted
    )


def _named(study: Study[Any], registered: Listing, method: str | None, model: str | None) -> Choice:
    if not method:
        raise UserError("--model needs --method, as in: --method zero_shot --model NAME")
    versions = [version for version in registered.versions if not version.synthetic]
    if method in study.methods or not any(version.cell.key == method for version in versions):
        cell = _cell(study, method, model)
    else:
        cell = Cell(method, method)
    if same := [version for version in versions if version.cell.key == cell.key]:
        choice = _registered(study, same[-1])
        # A method that needs no training follows clin.toml as it is now, not as it was at the last run.
        if not (cell.model and study.methods[cell.method].works_untrained):
            return choice
    if not study.methods[cell.method].works_untrained:
        raise UserError(
            f"{cell.key} must first learn from real labels. With {cell.method} among the methods under [{study.name}] "
            f"in a workspace, run: clin-assets run {study.name} -w WORKSPACE"
        )
    return Choice(f"{cell.key}, untrained", cell)


def _cell(study: Study[Any], method: str, model: str | None) -> Cell:
    """`method` may also be a cell's whole key, such as `zero_shot.gpt.canonical`."""
    if method not in study.methods:
        name, _, rest = method.partition(".")
        named = [one for one in study.workspace.settings.models if f"{rest}.".startswith(f"{one}.")]
        grid = study.grid(name, named[0]) if name in study.methods and named else study.cells
        if cell := next((cell for cell in grid if cell.key == method), None):
            return cell
    if not study.method_class(method).uses_model:
        if model:
            raise UserError(f"{method} runs no language model, so it takes no --model.")
    elif model:
        study.workspace.settings.model(model)
    elif len(models := study.models_for(method)) > 1:
        raise UserError(f"Choose a model for {method} with --model: {', '.join(map(str, models))}.")
    else:
        model = models[0]
    return study.grid(method, model)[0]
