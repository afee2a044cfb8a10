"""A study's registered model: its versions, its champion and its pin."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Self

from clin_assets.core.cache import cached
from clin_assets.core.errors import UserError
from clin_assets.core.files import fingerprint
from clin_assets.core.workspace import Workspace
from clin_assets.studies.catalog import STUDIES
from clin_assets.studies.method import Cell
from clin_assets.studies.results_cache import ResultsCache
from clin_assets.tracking.store import connect, database, local_artifacts

if TYPE_CHECKING:
    from mlflow.entities.model_registry import ModelVersion

CHAMPION = "champion"
PIN = "pinned"
METHOD = "model/artifacts/method"


@dataclass(frozen=True)
class Version:
    number: int
    run_id: str
    tags: dict[str, str]

    @classmethod
    def of(cls, version: "ModelVersion") -> Self:
        return cls(int(version.version), version.run_id, dict(version.tags))

    @property
    def cell(self) -> Cell:
        """The cell as far as the registry knows it; its options are in the saved method."""
        return Cell(self.tags["cell"], self.tags["method"], self.tags.get("model"))

    @property
    def fits(self) -> dict[str, str]:
        return json.loads(self.tags["fits"])

    @property
    def restricted(self) -> bool:
        return self.tags["restricted"] == "true"

    @property
    def synthetic(self) -> bool:
        return self.tags["synthetic"] == "true"


class Registry:
    def __init__(self, workspace: Workspace, study: str) -> None:
        self.workspace = workspace
        self.study = study
        self.client = connect(workspace)

    @classmethod
    def existing(cls, workspace: Workspace, study: str) -> Self | None:
        """The registry, unless opening it would be what creates it."""
        return cls(workspace, study) if workspace.settings.tracking.uri or database(workspace).exists() else None

    def versions(self) -> list[Version]:
        found = self.client.search_model_versions(f"name = '{self.study}'")
        return sorted((Version.of(version) for version in found if "fits" in version.tags), key=lambda one: one.number)

    def champion(self) -> tuple[Version | None, bool]:
        """The champion, and whether it is pinned."""
        for model in self.client.search_registered_models(f"name = '{self.study}'"):
            model = self.client.get_registered_model(self.study)
            if CHAMPION in model.aliases:
                return Version.of(self.client.get_model_version_by_alias(self.study, CHAMPION)), PIN in model.tags
        return None, False

    def crown(self, number: int) -> None:
        self.client.set_registered_model_alias(self.study, CHAMPION, str(number))

    def pin(self, number: int) -> Version:
        versions = {version.number: version for version in self.versions()}
        if number not in versions:
            known = ", ".join(f"{one.number} ({one.cell.key})" for one in versions.values()) or "none yet"
            raise UserError(f"{self.study} has no version {number}. Its versions: {known}.")
        self.client.set_registered_model_tag(self.study, PIN, "true")
        self.crown(number)
        keep_champions_fits(self.workspace)
        return versions[number]

    def unpin(self) -> None:
        if self.champion()[1]:
            self.client.delete_registered_model_tag(self.study, PIN)

    def method_folder(self, version: Version) -> Path:
        """A version's saved method: where it lies in `mlruns/`, or fetched once from a server."""
        if not (server := self.workspace.settings.tracking.uri):
            return local_artifacts(self.client.get_run(version.run_id)) / METHOD

        def fetch(draft: Path) -> None:
            Path(self.client.download_artifacts(version.run_id, METHOD, str(draft.parent))).rename(draft)

        return cached(self.workspace.cache / "versions" / fingerprint(server, version.run_id), fetch)


def keep_champions_fits(workspace: Workspace) -> None:
    """A champion defends its title with the fits that it was scored by, so those are not left in the cache."""
    registries = filter(None, (Registry.existing(workspace, study) for study in STUDIES))
    champions = filter(None, (registry.champion()[0] for registry in registries))
    ResultsCache(workspace.cache).keep_fits({fit for champion in champions for fit in champion.fits.values()})
