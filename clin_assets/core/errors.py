"""The one error that users are meant to see."""

import errno
import os
import traceback
from collections.abc import Iterable
from difflib import get_close_matches


class UserError(Exception):
    """Bad input or settings. The message names the cause and the way out, and holds no note text."""


def nearest(wrong: str, choices: Iterable[str]) -> str:
    """A sentence that points from a mistyped name to the right ones."""
    names = sorted(choices)
    if close := get_close_matches(wrong, names, n=1):
        return f"Did you mean '{close[0]}'?"
    return f"Choose from: {', '.join(names)}." if names else "There are none to choose from."


_NO_ROOM = (*map(os.strerror, (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)), "database or disk is full", "disk I/O error")
"""Libraries wrap these in errors of their own, but keep the words. The last two are SQLite's."""


def foreseen(error: BaseException) -> UserError | None:
    """What to tell the user about a fault that is not the program's: bad input, a full disk, a file out of reach."""
    if isinstance(error, UserError):
        return error
    account = "".join(traceback.format_exception(error, limit=0))
    if words := next((words for words in _NO_ROOM if words in account), None):
        return UserError(f"Cannot write to the disk: {words}. Make room, then run again; finished work is kept.")
    if isinstance(error, OSError) and error.filename:
        return UserError(f"{error.filename}: {error.strerror}.")
    return None
