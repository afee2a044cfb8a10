"""The tables of `clin.toml` that no single study owns."""

from typing import Literal, Self

from pydantic import NonNegativeFloat, PositiveInt, model_validator

from clin_assets.core.errors import UserError, nearest
from clin_assets.core.models import EmbedderSettings, ModelSettings
from clin_assets.core.section import Location, Section
from clin_assets.core.vocabulary import VocabularySettings


class DataSettings(Section):
    """`[data]`."""

    mimic: Location | None = None
    """MIMIC-IV as downloaded: the default source of notes and labels."""
    sample: PositiveInt | None = None
    """Generate this many synthetic patients into `sample/`, and use them in place of MIMIC."""
    synthetic_notes: bool = False
    """Generate discharge summaries for the admissions in `mimic`, as its open demo has none."""
    sensitivity: Literal["restricted", "open"] = "restricted"
    """Restricted text leaves this machine only for an approved address. Use `open` for public or synthetic data."""

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        if self.mimic and self.sample:
            raise ValueError("set mimic or sample, not both")
        if self.synthetic_notes and not self.mimic:
            raise ValueError("synthetic_notes needs mimic")
        return self

    @property
    def synthetic(self) -> bool:
        return bool(self.sample or self.synthetic_notes)


class ComputeSettings(Section):
    """`[compute]`."""

    scheduler: str | None = None
    """A Dask scheduler, as `tcp://host:8786`, for bulk jobs and grid cells."""
    approved_for_restricted: bool = False
    """Whether restricted text may go to a cluster that is not wholly on this machine."""


class TrackingSettings(Section):
    """`[tracking]`."""

    uri: str | None = None
    """A team's MLflow server, in place of `mlruns/`."""
    approved_for_restricted: bool = False
    """Whether what is learned from restricted data may go to that server."""


class AutomationSettings(Section):
    """`[automation]`: what starts a run while `clin-assets ui` is up."""

    sensor: bool = True
    """Run a study when the content of one of its input files changes."""
    settle_seconds: NonNegativeFloat = 30
    """How long a file must have been left alone to count as whole."""
    schedule: str | None = None
    """A cron line on which to look for changed inputs."""


class Settings(Section):
    data: DataSettings = DataSettings()
    models: dict[str, ModelSettings] = {}
    embedder: EmbedderSettings = EmbedderSettings()
    vocabulary: VocabularySettings = VocabularySettings()
    compute: ComputeSettings = ComputeSettings()
    tracking: TrackingSettings = TrackingSettings()
    automation: AutomationSettings = AutomationSettings()

    def model(self, name: str) -> ModelSettings:
        if name not in self.models:
            how = "A model is a table in the clin.toml of a workspace: make one with `clin-assets init`, and pass -w."
            raise UserError(f"clin.toml has no [models.{name}]. {nearest(name, self.models) if self.models else how}")
        return self.models[name]
