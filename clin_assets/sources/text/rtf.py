"""RTF as plain text."""

import re

from clin_assets.core import limits
from clin_assets.core.errors import UserError
from clin_assets.sources.text.layout import TOO_DEEP, Text, table_row, tidy

START = "{\\rtf"

_CELL, _ROW, _CELL_LINE = "\x1f", "\x1e", "\x1d"
"""Marks that pass through the library, so that a table's rows can be put together after it."""
_UNSEEN = ("v", "strike", "striked", "deleted", "fldinst", "fonttbl")
"""The library shows the first four, and its searches in the last two can take minutes."""
_FONT = re.compile(r"\\f(\d{1,9})\b[^;{}]{0,60}?\\fcharset(\d{1,3})")
_TOKEN = re.compile(
    rf"[{{}}]|\\[\\{{}}]|\\(?P<word>{'|'.join(_UNSEEN)}|plain|intbl|trowd|pard|par|line|cell|nestcell|row)"
    r"(?![a-z])(?P<value>\d*) ?"
)


def rtf_text(markup: str) -> Text:
    """The text of each RTF document in `markup`, and whatever stands between them."""
    from striprtf.striprtf import rtf_to_text

    # An export may have escaped the line breaks.
    markup = re.sub(r"(?<!\\)\\[rn](?![a-z])", "\n", markup)
    parts, place, whole = [], 0, True
    while (start := markup.find(START, place)) >= 0:
        parts.append(markup[place:start].strip())
        document, place, whole = _document(markup, start)
        fonts = "".join(f"\\f{font}\\fcharset{charset} x;\n" for font, charset in _FONT.findall(markup, start, place))
        try:
            text = rtf_to_text(f"{{{{\\fonttbl{fonts}}}{document[1:]}", errors="replace")
        except (ValueError, TypeError, LookupError, OverflowError):
            raise UserError("it is not well-formed RTF.") from None
        # RTF writes a character beyond the first 65,536 as two halves.
        text = text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
        parts.append("\n".join(map(_line, text.replace(_ROW, "\n").split("\n"))))
    text = tidy("\n".join(filter(None, [*parts, markup[place:].strip("}\0 \r\n")])))
    return Text(text, None if whole else "its RTF is cut short")


def _document(markup: str, start: int) -> tuple[str, int, bool]:
    """One document without its hidden, deleted and struck-out text; where it ends; and whether it is whole."""
    pieces, place, in_table = [], start, False
    unseen: list[frozenset[str]] = [frozenset()]
    for token in _TOKEN.finditer(markup, start):
        word, piece = token["word"], token[0]
        if not unseen[-1]:
            pieces.append(markup[place : token.start()])
        place = token.end()
        if piece == "{":
            unseen.append(unseen[-1])
        elif piece == "}":
            unseen.pop()
        elif word == "plain":
            unseen[-1] &= {"fldinst", "fonttbl"}
        elif word in _UNSEEN:
            unseen[-1] = unseen[-1] - {word} if token["value"] == "0" else unseen[-1] | {word}
        elif word in ("intbl", "trowd", "pard", "row"):
            in_table = word in ("intbl", "trowd")
        if len(unseen) > limits.NESTING:
            raise UserError(TOO_DEEP)
        mark = {"cell": _CELL, "nestcell": _CELL, "row": _ROW}.get(word)
        mark = _CELL_LINE if in_table and word in ("par", "line") else mark
        if word in _UNSEEN:
            pieces.append("{}")
        elif piece in "{}" or word or not unseen[-1]:
            pieces.append(f"{{}}{mark}" if mark else f"\\{word} " if word else piece)
        if len(unseen) == 1:
            return "".join(pieces), place, True
    return "".join(pieces) + ("" if unseen[-1] else markup[place:]), len(markup), False


def _line(line: str) -> str:
    line = line.replace(_CELL_LINE, "\n")
    return table_row(line.rstrip(" ").removesuffix(_CELL).split(_CELL)) if _CELL in line else line
