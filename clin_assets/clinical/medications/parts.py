"""The words of a dose, cut into the numbers, units, routes and frequencies of `lists/dosing.txt`."""

import re
from collections.abc import Sequence
from functools import cache, lru_cache
from typing import NamedTuple

from clin_assets.clinical.wordlists import Lists
from clin_assets.clinical.words import Phrases, split_words

_TIMES = {"1": "once", "2": "twice", "3": "three times", "4": "four times", "5": "five times", "6": "six times"}
_SAME = {
    "every 24 hours": "once daily",
    "once weekly": "weekly",
    "every 7 days": "weekly",
    "every 1 hours": "every hour",
}
_ABBREVIATING_STOP = re.compile(r"\.(?:(?<=[a-z]\.)|(?=[a-z]))")
_DIGIT = re.compile(r"\d")
_HALF = re.compile(r"(one and (?:(?:a|one)[ -])?)?(?:one[ -])?\bhalf\b(?: of)?(?: an?\b)?|½")
_MILLIONS = re.compile(r"(\d+(?:\.\d+)?) ?(?:million|mu\b|miu\b)(?: units| iu)?")
_AMOUNT = r"\b(?:\d*(?:mg|mcg|[µμu]g|g|iu|u|units|ml)|kg|m2|tablets?)"
_DIVISOR = r"(?:kg|m2|dl|ml|min|minute|h|hour|day|d|week)\b"
_HOURS = r"\d+ ?(?:h|hours|hrs)\b(?! (?:before|after|prior|later|ago|apart))"
_NUMBER_REWRITES = [
    (needed, re.compile(pattern), replacement)
    for needed, pattern, replacement in (
        # Tokenised text has spaces in its numbers, and may have lost its slashes.
        (" ", r" (?<=\d )(?:(\.)\s(?=\d)|,\s(?=\d{3} ))", r"\1"),  # "2 . 5" and "1 , 000"
        ("g", r"^ (\d[\d.]*) (?=\d[\d.]* ?mc?g)", r" \1/"),  # "24 26 mg"
        (" ", rf"({_AMOUNT}) (?:(?={_DIVISOR})|(?:c )?(?={_HOURS}))", r"\1/"),  # "mg kg day" and "mg 12 h"
        # Any text.
        ("(", r"\b(?!mc?g )[a-z-]+ \((\d[\d.]*)\)(?= [a-z])", r"\1"),  # "Two (2) Tablet"
        ("", r"(\d)(?:,(?=\d{3}(?!\d))|(?<!0)\.(?=000\b)| (?=000\b))", r"\1"),  # "10,000"
        (",", r",(?<=\d,)(?=\d\d? ?[mgµμ])", "."),  # "2,5 mg"
        (".", r"\.(?<!\w\.)(?=\d)", "0."),  # ".125 mg"
        (":", r"\b1 ?: ?\d{3,}", "1%"),  # Epinephrine's "1:100,000" is a strength.
        ("1/2", r" 1/2\b(?<=\b\d 1/2)", ".5"),  # "1 1/2"
        ("1/2", r"1/2(?<![\d/.]1/2)(?![\d/.])", "0.5"),
        ("k", r"k(?<=\dk)\b", "000"),  # "50k"
    )
]
"""Each rewrite runs only on a text that holds what it needs."""


class DosePart(NamedTuple):
    text: str
    roles: dict[str, str]
    """The value in each kind that the words may be: "puffs" is an amount and a route."""


@cache
def _phrases(lists: Lists) -> Phrases[dict[str, str]]:
    roles: dict[str, dict[str, str]] = {}
    for head, items in lists.entries("dosing"):
        kind, _, value = head.partition(" ")
        for item in items:
            roles.setdefault(" ".join(split_words(item)), {}).setdefault(kind, value)
    return Phrases(roles)


@cache
def _number_words(lists: Lists) -> dict[str, str]:
    phrases = _phrases(lists).values
    return {word: roles["number"] for word, roles in phrases.items() if "number" in roles and word.isalpha()}


def _regular(text: str) -> str:
    """The text with its abbreviations and numbers each written one way."""
    text = _ABBREVIATING_STOP.sub("", text)
    if "half" in text or "½" in text:
        text = _HALF.sub(lambda found: "1.5" if found[1] else "0.5", text)
    if _DIGIT.search(text):
        for needed, pattern, replacement in _NUMBER_REWRITES:
            text = pattern.sub(replacement, text) if needed in text else text
        text = _MILLIONS.sub(lambda found: f"{float(found[1]) * 1e6:.0f} units", text)
    return text


@lru_cache(1 << 12)
def parts_of(text: str, lists: Lists) -> Sequence[DosePart]:
    text = _regular(text.lower())
    numbers = _number_words(lists)
    words = [numbers.get(word, word) for word in split_words(text)]
    shapes = ["0" if word[0].isdecimal() else word for word in words]
    known = {first: (stop, roles) for first, stop, roles in _phrases(lists).find(shapes)}
    parts, place = [], 0
    while place < len(words):
        stop, roles = known.get(place, (place + 1, {"number": words[place]} if shapes[place] == "0" else {}))
        if "frequency" in roles:
            written = [words[at] for at in range(place, stop) if shapes[at] == "0"]
            roles = {**roles, "frequency": _filled(roles["frequency"], written)}
        parts.append(DosePart(" ".join(words[place:stop]), roles))
        place = stop
    return parts


def _filled(frequency: str, numbers: Sequence[str]) -> str:
    if frequency.startswith("0 times"):
        frequency = frequency.replace("0 times", _TIMES.get(numbers[0], f"{numbers[0]} times"))
    else:
        frequency = frequency.replace("0", "{}").format(*numbers)
    return _SAME.get(frequency, frequency)
