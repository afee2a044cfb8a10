"""Everything that a folder holds."""

from collections.abc import Iterator
from pathlib import Path

SYSTEM_FILES = frozenset({"__pycache__", "__MACOSX", "Thumbs.db", "desktop.ini"})


def walk(folder: Path, above: frozenset[Path] = frozenset()) -> Iterator[Path]:
    """Its files at any depth, in order, through links; and each folder that cannot be listed.

    Hidden folders and what the system keeps for itself are passed over. `above` ends a loop of links.
    """
    if (real := folder.resolve()) in above:
        return
    try:
        entries = [(entry, entry.is_dir()) for entry in sorted(folder.iterdir()) if entry.name not in SYSTEM_FILES]
    except OSError:
        yield folder
        return
    for entry, is_folder in entries:
        if not is_folder:
            yield entry
        elif not entry.name.startswith("."):
            yield from walk(entry, above | {real})
