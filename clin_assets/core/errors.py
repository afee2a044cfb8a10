"""The one error that users are meant to see."""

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
