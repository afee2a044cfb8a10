"""Where a grid's results lie, which of them each study needs, and freeing the rest."""

import shutil
from collections.abc import Collection, Iterator
from pathlib import Path

from clin_assets.core.files import write_text
from clin_assets.core.layout import kept_beside

AUGMENTATIONS, MODELS, PROMPTS, PREDICTIONS, METRICS = "augmentations", "models", "prompts", "predictions", "metrics"
"""The stages. Each names a folder of the cache, and the asset `<study>_<stage>`."""


class ResultsCache:
    def __init__(self, cache: Path) -> None:
        self.grid = cache / "grid"
        self.kept_fits = kept_beside(cache) / "fits"
        self._lists = cache / "needed"

    def folder(self, stage: str, key: str) -> Path:
        if stage == MODELS and (kept := self.kept_fits / key).exists():
            return kept
        return self.grid / stage / key

    def keep_fits(self, keys: Collection[str]) -> None:
        """Move these fits out of the cache, and any other kept fit back into it."""
        cached = self.grid / MODELS
        for folder in (cached, self.kept_fits):
            folder.mkdir(parents=True, exist_ok=True)
        leaving = [fit for fit in self.kept_fits.iterdir() if fit.name not in keys]
        moves = [(fit, cached) for fit in leaving] + [(cached / key, self.kept_fits) for key in keys]
        for fit, place in moves:
            if (place / fit.name).exists():
                shutil.rmtree(fit, ignore_errors=True)
            elif fit.exists():
                shutil.move(fit, place / fit.name)

    def add_needed(self, study: str, key: str) -> None:
        """For a run that is not finished, which a later one will take up."""
        self._lists.mkdir(parents=True, exist_ok=True)
        with (self._lists / f"{study}.unfinished").open("a") as keys:
            keys.write(f"{key}\n")

    def set_needed(self, study: str, keys: Collection[str]) -> None:
        """Once all of a study's cells have run."""
        write_text(self._lists / f"{study}.finished", "".join(f"{key}\n" for key in sorted(keys)))
        (self._lists / f"{study}.unfinished").unlink(missing_ok=True)

    def is_finished(self, study: str) -> bool:
        return not (self._lists / f"{study}.unfinished").exists()

    def unneeded(self, studies: Collection[str]) -> Iterator[Path]:
        lists = (file for study in studies for file in self._lists.glob(f"{study}.*"))
        needed = {key for file in lists for key in file.read_text().split()}
        return (folder for folder in self.grid.glob("*/*") if folder.name not in needed)
