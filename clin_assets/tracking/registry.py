"""A study's registered model: its versions, its champion and its pin."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Self

from clin_assets.core.cache import cached
from clin_assets.core.errors import UserError
from clin_assets.core.files import fingerprint
from clin_assets.core.workspace import Workspace
from clin_assets.studies.catalog import STUDIES
from clin_assets.studies.method import Cell
from clin_assets.studies.results_cache import ResultsCache
from clin_assets.tracking.store import connect, database, local_path

if TYPE_CHECKING:
    from mlflow.entities.model_registry import ModelVersion

CHAMPION = "champion"
PIN = "pinned"
METHOD = "artifacts/method"
"""Where an MLflow model holds its saved method."""


@dataclass(frozen=True)
class Version:
    number: int
    run_id: str
    source: str
    """The address of its MLflow model."""
    tags: dict[str, str]

    @classmethod
    def of(cls, version: "ModelVersion") -> Self:
        return cls(int(version.version), version.run_id, version.source, dict(version.tags))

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
        return method_folder(self.workspace, version)


def method_folder(workspace: Workspace, version: Version) -> Path:
    """A version's saved method: where it lies in `mlruns/`, or fetched once from a server."""
    if not (server := workspace.settings.tracking.uri):
        return local_path(version.source) / METHOD

    def fetch(draft: Path) -> None:
        Path(connect(workspace).download_artifacts(version.run_id, f"model/{METHOD}", str(draft.parent))).rename(draft)

    return cached(workspace.cache / "versions" / fingerprint(server, version.run_id), fetch)


@dataclass(frozen=True)
class Listing:
    """What a study's registry holds."""

    versions: list[Version]
    champion: Version | None
    pinned: bool


def listing(workspace: Workspace, study: str) -> Listing:
    """Importing MLflow takes longer than a small job does, so its answer is cached by the bytes of its database.

    Any change there is therefore seen, such as an alias moved in MLflow's own UI. A server is always asked.
    """

    def ask() -> Listing:
        registry = Registry(workspace, study)
        return Listing(registry.versions(), *registry.champion())

    if workspace.settings.tracking.uri:
        return ask()
    if not database(workspace).exists():
        return Listing([], None, False)
    # The database holds absolute paths, which `connect` mends when the workspace has moved.
    key = fingerprint(study, str(workspace.root), database(workspace), Path(__file__))
    file = workspace.cache / "listings" / f"{key}.json"
    saved = json.loads(cached(file, lambda draft: draft.write_text(json.dumps(asdict(ask())))).read_bytes())
    champion = Version(**saved["champion"]) if saved["champion"] else None
    return Listing([Version(**version) for version in saved["versions"]], champion, saved["pinned"])


def keep_champions_fits(workspace: Workspace) -> None:
    """A champion defends its title with the fits that it was scored by, so those are not left in the cache."""
    champions = filter(None, (listing(workspace, study).champion for study in STUDIES))
    ResultsCache(workspace.cache).keep_fits({fit for champion in champions for fit in champion.fits.values()})
