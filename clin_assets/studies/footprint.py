"""The disk that cells take apart from their language models: fits, scores, versions and compiled vocabularies.

The constants were read off a run of the sample.
"""

from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

from clin_assets.clinical.vocabulary import Vocabulary
from clin_assets.core.files import files_in
from clin_assets.studies.grid import Grid
from clin_assets.studies.method import Cell

FIRST_RUN = 5e6
"""MLflow's database, and the copy of the code that all versions share."""
CELL, FIT, ITEM = 150e3, 50e3, 100
"""A cell's run, version and events; a fit's files; and an item's prompt and predictions in one fit."""
LEARNED = {"linker": 3e6, "ranker": 1e6, "ranker_augmented": 1e6}
"""What a fit of these methods learns."""
INDEXED = 3.7
"""The size of a vocabulary's compiled tables and indexes, over its own."""


def footprint(grids: Sequence[tuple[Grid, Sequence[Cell]]]) -> float:
    """Bytes, for each grid's cells that are to do."""
    context, workspace = grids[0][0].context, grids[0][0].study.workspace
    total = 0 if (workspace.root / "mlruns" / "mlflow.db").exists() else FIRST_RUN
    copies = indexes = 0
    for grid, cells in grids:
        for cell in cells:
            fits = len(grid.fits(cell))
            total += CELL + fits * (FIT + ITEM * len(grid.data) + LEARNED.get(cell.method, 0))
            # A method that reads by the vocabulary saves its word lists with each fit, and links to its tables.
            if hasattr(grid.study.methods[cell.method], "vocabulary"):
                copies += fits
            if cell.method == "linker" and _adds_titles(grid):
                indexes += fits
    if not copies:
        return total
    if not any(context.cache.glob("vocabulary/*.npz")):
        indexes += 1
    with TemporaryDirectory(dir=context.cache) as scratch:
        Vocabulary.load(context.settings, context.cache).save(Path(scratch))
        saved = [file.stat() for file in files_in(Path(scratch))]
    unshared = sum(file.st_size for file in saved if file.st_nlink == 1)
    return total + copies * unshared + INDEXED * indexes * sum(file.st_size for file in saved)


def _adds_titles(grid: Grid) -> bool:
    """Whether the labels have codes that the vocabulary lacks, so that each fit of the linker compiles its own."""
    vocabulary = Vocabulary.load(grid.context.settings, grid.context.cache)
    codes = grid.data.labels[["system", "code", "name"]].dropna().drop_duplicates()
    return any(not vocabulary.title(system, code) for system, code, _ in codes.to_numpy())
