"""Tables as the report shows them: each number beside its interval, and the whole as CSV."""

from base64 import b64encode
from dataclasses import dataclass
from itertools import takewhile
from math import ceil

import numpy as np
import pandas as pd
from pandas.api.types import is_bool_dtype, is_numeric_dtype

from clin_assets.reports.pages import records
from clin_assets.sources.export import to_csv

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


def number(value: float | None, digits: int = 3) -> str:
    """Fixed decimals, except that a small number keeps two figures of its own and is never shown as zero."""
    if value is None:
        return "–"
    if 1e-12 < abs(value) < 10**-digits:
        return f"{value:.2g}".replace("-", "−", value < 0)
    return f"{value:z,.{digits}f}".replace("-", "−")


def span(low: float | None, high: float | None, digits: int = 3) -> str:
    return "" if low is None or high is None else f"{number(low, digits)} to {number(high, digits)}"


def with_interval(value: float | None, low: float | None, high: float | None) -> str:
    return f"{number(value)} ({ends})" if (ends := span(low, high)) else number(value)


def csv_link(table: pd.DataFrame) -> str:
    return f"data:text/csv;charset=utf-8;base64,{b64encode(to_csv(table).encode()).decode()}"


def show(table: pd.DataFrame) -> Shown:
    """`x_low` and `x_high` are folded into `x`; plain `low` and `high` into the column before them."""
    names = list(table.columns)
    ends = {name: (f"{name}_low", f"{name}_high") for name in names if {f"{name}_low", f"{name}_high"} <= set(names)}
    if {"low", "high"} <= set(names[1:]):
        ends[names[names.index("low") - 1]] = ("low", "high")
    kept = [name for name in names if not any(name in pair for pair in ends.values())]
    digits = {name: _digits(table[name]) for name in kept}

    def cell(row: dict[str, float], name: str) -> tuple[str, str]:
        value, places = row[name], digits[name]
        if places is None:
            return "–" if value is None else ("no", "yes")[value] if isinstance(value, bool) else str(value), ""
        if name in ends:
            return number(value, places or 3), span(row[ends[name][0]], row[ends[name][1]], places or 3)
        return number(value, places), ""

    return Shown(
        {str(name).replace("_", " "): digits[name] is not None for name in kept},
        [[cell(row, name) for name in kept] for row in records(table.head(MOST_ROWS))],
        max(len(table) - MOST_ROWS, 0),
    )


def sheets(table: pd.DataFrame) -> list[Shown]:
    """A wide table as several, each of which repeats the columns that name a row."""
    whole = show(table)
    names = list(whole.columns)
    labels = min(max(len(list(takewhile(lambda name: not whole.columns[name], names))), 1), MOST_COLUMNS // 2)
    count = max(ceil((len(names) - labels) / (MOST_COLUMNS - labels)), 1)
    return [
        Shown(
            {names[place]: whole.columns[names[place]] for place in places},
            [[row[place] for place in places] for row in whole.rows],
            whole.left_out,
        )
        for part in np.array_split(range(labels, len(names)), count)
        for places in [[*range(labels), *part]]
    ]


def as_text(table: pd.DataFrame) -> str:
    shown = show(table)
    rows = [[f"{text} ({ends})" if ends else text for text, ends in row] for row in shown.rows]
    return pd.DataFrame(rows, columns=list(shown.columns)).to_string(index=False)


def _digits(column: pd.Series) -> int | None:
    """How many decimals suit a column; None if it does not hold numbers."""
    if not is_numeric_dtype(column) or is_bool_dtype(column):
        return None
    values = column.dropna().abs()
    return 0 if (values % 1 == 0).all() else 1 if values.max() >= 10 else 3
