"""Tables as the report shows them: each number beside its interval, and the whole as CSV."""

from base64 import b64encode
from dataclasses import dataclass
from itertools import takewhile
from math import ceil

import numpy as np
import pandas as pd
from pandas.api.types import is_bool_dtype, is_numeric_dtype

from clin_assets.reports.pages import Row, records
from clin_assets.sources.export import to_csv

DECIMALS = 3
ROUNDING_ERROR = 1e-12
"""A smaller number is what arithmetic left of zero."""
MOST_ROWS = 200
MOST_COLUMNS = 9
"""As many as fit across A4 paper with their intervals."""


@dataclass(frozen=True)
class Shown:
    columns: dict[str, bool]
    """Each heading, and whether its column holds numbers."""
    rows: list[list[tuple[str, str]]]
    """Each cell's text, and its interval if it has one."""
    left_out: int

    def only(self, places: list[int]) -> "Shown":
        """The columns at these places."""
        columns = list(self.columns.items())
        rows = [[row[place] for place in places] for row in self.rows]
        return Shown(dict(columns[place] for place in places), rows, self.left_out)


def number(value: float | None, digits: int = DECIMALS) -> str:
    """Fixed decimals, except that a small number keeps two figures of its own and is never shown as zero."""
    if value is None:
        return "–"
    if ROUNDING_ERROR < abs(value) < 10**-digits:
        sign = "−" if value < 0 else ""
        return f"{sign}{abs(value):.2g}"
    return f"{value:z,.{digits}f}".replace("-", "−")


def span(low: float | None, high: float | None, digits: int = DECIMALS) -> str:
    return "" if low is None or high is None else f"{number(low, digits)} to {number(high, digits)}"


def with_interval(value: float | None, low: float | None, high: float | None) -> str:
    return f"{number(value)} ({ends})" if (ends := span(low, high)) else number(value)


def csv_link(table: pd.DataFrame) -> str:
    return f"data:text/csv;charset=utf-8;base64,{b64encode(to_csv(table).encode()).decode()}"


def show(table: pd.DataFrame) -> Shown:
    """Each column as text, with its interval under each number."""
    intervals = _interval_columns(list(table.columns))
    ends = {name for pair in intervals.values() for name in pair}
    digits = {name: _digits(table[name]) for name in table.columns if name not in ends}

    def cell(row: Row, name: str) -> tuple[str, str]:
        value, decimals = row[name], digits[name]
        if decimals is None:
            return _text(value), ""
        if name not in intervals:
            return number(value, decimals), ""
        # A score that happens to be whole in every row is still a score.
        decimals, (low, high) = decimals or DECIMALS, intervals[name]
        return number(value, decimals), span(row[low], row[high], decimals)

    return Shown(
        {str(name).replace("_", " "): decimals is not None for name, decimals in digits.items()},
        [[cell(row, name) for name in digits] for row in records(table.head(MOST_ROWS))],
        max(len(table) - MOST_ROWS, 0),
    )


def _interval_columns(names: list[str]) -> dict[str, tuple[str, str]]:
    """`x_low` and `x_high` belong to `x`; plain `low` and `high` to the column before them."""
    found = {name: (f"{name}_low", f"{name}_high") for name in names if {f"{name}_low", f"{name}_high"} <= set(names)}
    if {"low", "high"} <= set(names[1:]):
        found[names[names.index("low") - 1]] = ("low", "high")
    return found


def _text(value: object) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    return "–" if value is None else str(value)


def sheets(table: pd.DataFrame) -> list[Shown]:
    """A wide table as several, each of which repeats the first columns, those that name a row."""
    whole = show(table)
    leading_text = len(list(takewhile(lambda is_number: not is_number, whole.columns.values())))
    repeated = min(max(leading_text, 1), MOST_COLUMNS // 2)
    others = range(repeated, len(whole.columns))
    count = max(ceil(len(others) / (MOST_COLUMNS - repeated)), 1)
    return [whole.only([*range(repeated), *some]) for some in np.array_split(others, count)]


def as_text(table: pd.DataFrame) -> str:
    shown = show(table)
    rows = [[f"{text} ({ends})" if ends else text for text, ends in row] for row in shown.rows]
    return pd.DataFrame(rows, columns=list(shown.columns)).to_string(index=False)


def _digits(column: pd.Series) -> int | None:
    """How many decimals suit a column; None if it does not hold numbers."""
    if not is_numeric_dtype(column) or is_bool_dtype(column):
        return None
    values = column.dropna().abs()
    if (values % 1 == 0).all():
        return 0
    return 1 if values.max() >= 10 else DECIMALS
