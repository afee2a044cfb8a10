"""The folders that runs leave in a workspace: their format, its migration, and who may read them."""

import shutil
import stat
from contextlib import suppress
from pathlib import Path

from clin_assets.core.errors import UserError
from clin_assets.core.files import DRAFTS, write_text

FORMAT = 2
STATE = ".clin"
PRIVATE = (STATE, "warehouse", "mlruns", "reviews")
"""The folders that hold note text, or what was learned from it."""
GENERATED = (*PRIVATE, "reports")
IGNORE_ALL = "# Written by clin-assets. Nothing here belongs in a repository.\n*\n"


def read_format(root: Path) -> int | None:
    """None where no run has left one."""
    file = root / STATE / "format"
    if not file.exists():
        return None
    if not (text := file.read_bytes().strip()).isdigit() or not int(text):
        raise UserError(f"{file} is damaged. Delete it: the next command writes it again, and nothing is lost.")
    if int(text) > FORMAT:
        raise UserError(f"A later release of clin-assets wrote {root}. Upgrade clin-assets to open it.")
    return int(text)


def kept_beside(cache: Path) -> Path:
    """Where a workspace keeps models' answers, the ledger, pinned examples and champions' fits, apart from its cache.

    A cache that is in no workspace holds them itself.
    """
    return cache.with_name("kept") if cache.parent.name == STATE else cache


def protect(root: Path, create: str | None = None) -> None:
    """Hide each state folder from git, and close it to other accounts. Its owner may then open it to a group."""
    if create:
        (root / create).mkdir(0o700, parents=True, exist_ok=True)
    for folder in filter(Path.is_dir, (root / name for name in GENERATED)):
        is_new = not (folder / ".gitignore").exists()
        if folder.name in PRIVATE and (is_new or folder.stat().st_mode & stat.S_IRWXO):
            with suppress(PermissionError):  # Only its owner can.
                folder.chmod(0o700)
        # The folder around a workspace may have `reports` of its own.
        if is_new and (folder.name in PRIVATE or {entry.name for entry in folder.iterdir()} == {"index.html"}):
            write_text(folder / ".gitignore", IGNORE_ALL)


def migrate(root: Path) -> None:
    """Bring the folders to `FORMAT`. Each step can be repeated, so a migration that is killed is finished by the next.

    Saved methods have a format of their own, and each is upgraded when it is first loaded.
    """
    if (format := read_format(root)) == FORMAT:
        return
    state, cache = root / STATE, root / STATE / "cache"
    (kept := kept_beside(cache)).mkdir(exist_ok=True)
    # A journal goes with its database, which is corrupt without it if its writer was killed.
    for name in ("answers.sqlite-journal", "answers.sqlite", "spending", "pins"):
        _move(cache / name, kept / name)
    # Only the registry knows which of these are a champion's. The next run sends the others back to the cache.
    _move(cache / "grid" / "models", kept / "fits")
    if format == 1:
        drafts = [draft for name in GENERATED for draft in (root / name).rglob(f"{DRAFTS}*")]
        for outdated in (state / "stamps", cache / "grid", cache / "dbt", cache / "vocabulary", *drafts):
            shutil.rmtree(outdated, ignore_errors=True)
    write_text(state / "format", f"{FORMAT}\n")


def _move(source: Path, target: Path) -> None:
    if source.exists() and not target.exists():
        shutil.move(source, target)
