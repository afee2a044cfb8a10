"""What HTML, RTF, Word and PDF have in common once they are text."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from clin_assets.core import limits
from clin_assets.core.errors import UserError

CELL_BORDER = " | "
CELL_LINES = 3
"""A cell with more lines than this lays out the page, and is no entry of a table."""
TOO_DEEP = f"it is nested more than {limits.NESTING} deep."

_INVISIBLE = str.maketrans("\u00a0\u2011", " -", "\u00ad\u200b\ufeff")


class Text(NamedTuple):
    text: str
    missing: str | None = None
    """Why this is not all of the note."""
    converted: bool = False


class Scan(UserError):
    """A sound document that holds only pictures."""


def table_row(cells: Sequence[str]) -> str:
    """One line, unless the cells hold whole sections."""
    lines = [[line.strip() for line in cell.splitlines() if line.strip()] for cell in cells]
    sections = any(len(cell) > CELL_LINES or any(line.endswith(":") for line in cell[:-1]) for cell in lines)
    if sections or len(cells) == 1:
        return "\n".join(cell.strip() for cell in cells if cell.strip())
    return CELL_BORDER.join("; ".join(cell) for cell in lines).strip() if any(lines) else ""


def tidy(text: str) -> str:
    lines = text.translate(_INVISIBLE).splitlines()
    return re.sub(r"\n{3,}", "\n\n", "\n".join(line.rstrip() for line in lines)).strip("\n")
