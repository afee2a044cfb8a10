"""A column of dates, as YYYY-MM-DD."""

import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import date, datetime

from dateutil.parser import parse, parserinfo

_ISO = re.compile(r"\d{4}-\d\d-\d\d(?!\d)")
_NUMERIC = re.compile(r"(\d\d?)([./-])(\d\d?)[./-](\d\d(?:\d\d)?)(?!\d)")
_ORDERS = {"mdy": (2, 0, 1), "dmy": (2, 1, 0), "ymd": (0, 1, 2)}
"""Where the year, month and day stand in each order."""


class _Past(parserinfo):
    def convertyear(self, year: int, century_specified: bool = False) -> int:
        """A record is never from the future, so 72 is 1972."""
        this_year = date.today().year
        return year if century_specified or year >= 100 else this_year - (this_year - year) % 100


_PAST = _Past()


class DateColumn:
    """Reads a column's batches in order. A date such as 25/03/2024 settles the order for the others."""

    def __init__(self) -> None:
        self.shown: set[str] = set()

    def read(self, cells: Sequence[str]) -> list[str | None]:
        """The one day that each cell can mean, or None."""
        readings = [_readings(cell) for cell in cells]
        self.shown.update(order for days in readings if len(days) == 1 for order in days if order)
        return [self._settled(days) for days in readings]

    def _settled(self, days: dict[str, date]) -> str | None:
        likely = {day for order, day in days.items() if order in self.shown} or set(days.values())
        return likely.pop().isoformat() if len(likely) == 1 else None


def _readings(cell: str) -> dict[str, date]:
    """The day that a cell means in each order that it allows. A form with only one order has the order ""."""
    days = {}
    if found := _NUMERIC.match(cell):
        parts = found.group(1, 3, 4)
        # Only dashes are written with a short year first, as in 24-03-15.
        year_first = found[2] == "-" and all(len(part) == 2 for part in parts)
        for order in _ORDERS if year_first else ("mdy", "dmy"):
            year, month, day = (int(parts[place]) for place in _ORDERS[order])
            with suppress(ValueError):
                days[order] = date(_PAST.convertyear(year), month, day)
        return days
    with suppress(ValueError, OverflowError):
        if _ISO.match(cell):
            return {"": date.fromisoformat(cell[:10])}
        # Two defaults expose a missing part.
        one, other = (parse(cell, _PAST, default=datetime(n, n, n), ignoretz=True).date() for n in (1, 4))
        if one == other and not re.fullmatch(r"\d{6}", cell):
            return {"": one}
    return {}
