"""When something happened, and how far back a criterion looks."""

import re
from contextlib import suppress
from datetime import date

from clin_assets.sources.trials.demographics import YEARS_IN

DAYS_IN_YEAR = 365.25

_COUNTS = {"a": 1, "an": 1, "a few": 3, "several": 4} | {
    word: count
    for count, word in enumerate(
        re.findall(r"\w+", "one two three four five six seven eight nine ten eleven twelve"), 1
    )
}
_LENGTH = (
    rf"(?P<count>\d{{1,4}}(?:\.\d+)?|\b(?:{'|'.join(_COUNTS)})\b)?(?: ?\(\d+\))?"
    r"[ -]{0,3}(?P<unit>year|month|week|day|hour)s?\b"
)
WINDOW = re.compile(
    rf"\b(?:within|(?:in|during|over) (?=the (?:last|past|previous|prior|preceding|\d)|last|past|previous|preceding)|"
    rf"less than(?= \S+ \w+ (?:ago|before|prior)))\s*(?:the )?(?:last|past|previous|prior|preceding)?\s*{_LENGTH}"
    r"(?: ago| (?:prior to|before|of|preceding|from)\b(?:(?! or | and )[^,;.()])*)?"
)
_AGO = re.compile(rf"{_LENGTH} (?:ago|earlier|previously|prior|before)\b|\blast (?P<last>year|month|week)\b")
_MONTHS = re.findall("...", "janfebmaraprmayjunjulaugsepoctnovdec")
_YEAR = r"(?P<year>(?:19|2[0-2])\d\d)(?![\d.,]\d| ?(?:mg|mcg|ml|units?|iu)\b)"
_DATES = [
    re.compile(rf"\b{_YEAR}-(?P<month>\d\d?)(?:-(?P<day>\d\d?))?\b"),
    re.compile(rf"\b(?P<month>\d\d?)/(?:(?P<day>\d\d?)/)?{_YEAR}\b"),
    re.compile(rf"\b(?P<month>{'|'.join(_MONTHS)})[a-z]*\.? (?:(?P<day>\d\d?)\w*,? |of )?{_YEAR}\b"),
    re.compile(rf"(?:\bin |\(){_YEAR}\b"),
]


def days(length: re.Match[str]) -> float:
    count = length["count"] or "1"
    return (_COUNTS.get(count) or float(count)) * YEARS_IN[length["unit"]] * DAYS_IN_YEAR


def dates_in(sentence: str, written: int) -> list[tuple[int, float, float]]:
    """Where a lower-case sentence dates something, with the first and last day that it could mean.

    Days are ordinals, and `written` is the day of the note.
    """
    found = []
    for ago in _AGO.finditer(sentence):
        day = written - (YEARS_IN[ago["last"]] * DAYS_IN_YEAR if ago["last"] else days(ago))
        found.append((ago.start(), day, day))
    for pattern in _DATES:
        for match in pattern.finditer(sentence):
            parts = match.groupdict()
            month = _MONTHS.index(parts["month"]) + 1 if parts.get("month") in _MONTHS else int(parts.get("month") or 1)
            with suppress(ValueError):
                first = date(int(parts["year"]), month, int(parts.get("day") or 1)).toordinal()
                found.append(
                    (match.start(), first, first + (0 if parts.get("day") else 30 if "month" in parts else 364))
                )
        sentence = pattern.sub(lambda match: " " * len(match[0]), sentence)
    return found
