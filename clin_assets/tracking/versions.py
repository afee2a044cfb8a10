"""Registering each new fitted method as a version, with its card."""

import json
from importlib.metadata import version as installed
from pathlib import Path

from mlflow.entities import Run

from clin_assets.core.files import fingerprint, scratch_folder
from clin_assets.reports.cards import model_card
from clin_assets.studies.entries import Entry, score_table
from clin_assets.studies.grid import Grid
from clin_assets.tracking.packaging import rewrap, write_model
from clin_assets.tracking.registry import Registry, Version
from clin_assets.tracking.store import local_path

LONGEST_DESCRIPTION = 5000
"""MLflow's limit. The run holds the whole card."""


class Versions:
    def __init__(self, registry: Registry, grid: Grid) -> None:
        self.client, self.grid, self.study = registry.client, grid, grid.study
        name = self.study.name
        self.local = not self.study.workspace.settings.tracking.uri
        if not self.client.search_registered_models(f"name = '{name}'"):
            self.client.create_registered_model(name, description=f"Chosen by {self.study.headline_title}.")
        self.by_content = {version.tags["content"]: version for version in registry.versions()}
        for version in self.by_content.values():
            if self.local and "release" not in version.tags:
                self._rewrap(version)

    def register(self, entry: Entry, run: Run, fit: Path) -> Version:
        """The version of the fit in the folder `fit`. It is new only if no earlier one has the same content."""
        cell, study, facts = entry.cell, self.study, json.loads((fit / "fit.json").read_text())
        content = fingerprint(facts["content"], study.synthetic, study.settings.protocol)
        if content not in self.by_content:
            self._store(fit / "method", run)
            tags = {
                "cell": cell.key,
                "method": cell.method,
                **({"model": cell.model} if cell.model else {}),
                "protocol": study.settings.protocol,
                "synthetic": json.dumps(study.synthetic),
                "restricted": json.dumps(study.workspace.restricted and facts["holds_note_text"]),
                "release": installed("clin-assets"),
                "content": content,
                "fits": json.dumps(self.grid.fit_keys(cell)),
            }
            made = self.client.create_model_version(study.name, f"{run.info.artifact_uri}/model", run.info.run_id, tags)
            self.by_content[content] = Version.of(made)
        version = self.by_content[content]
        # New data can give the same model from other fits. It defends its title with the latest.
        if version.fits != (fits := self.grid.fit_keys(cell)):
            self._tag(version, "fits", json.dumps(fits))
        self.describe(version, entry, run)
        return version

    def describe(self, version: Version, entry: Entry, run: Run) -> None:
        """Give the version a card with the scores of `run`."""
        if version.tags.get("scored_in") != run.info.run_id:
            design = self.grid.design()
            scores = score_table([entry])
            card = model_card(self.study, entry.cell, scores, version.restricted, design.sizes(), len(design.folds))
            self.client.log_text(run.info.run_id, card, "model_card.md")
            self.client.update_model_version(self.study.name, str(version.number), card[:LONGEST_DESCRIPTION])
            self._tag(version, "scored_in", run.info.run_id)

    def _store(self, method: Path, run: Run) -> None:
        if self.local:
            write_model(self.study, method, local_path(run.info.artifact_uri) / "model")
            return
        with scratch_folder(self.study.workspace.state) as scratch:
            write_model(self.study, method, scratch / "model")
            self.client.log_artifacts(run.info.run_id, scratch / "model", "model")

    def _rewrap(self, version: Version) -> None:
        """A version of format 1 asks pip for clin-assets by name."""
        if (model := local_path(version.source)).exists():
            rewrap(self.study, model)
        self._tag(version, "release", installed("clin-assets"))

    def _tag(self, version: Version, name: str, value: str) -> None:
        self.client.set_model_version_tag(self.study.name, str(version.number), name, value)
        version.tags[name] = value
