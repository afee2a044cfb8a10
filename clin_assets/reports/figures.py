"""Plots as SVG. The same table gives the same bytes, and nothing is loaded to draw them."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import cycle
from math import ceil, floor, isfinite, log10
from typing import Any, Self

import pandas as pd
from markupsafe import Markup

from clin_assets.reports.pages import Row, records
from clin_assets.studies.study import Plot

WIDTH, HEIGHT = 480, 280
LEFT, RIGHT, TOP, BOTTOM = 52, 456, 28, 234
"""The edges of the plotted area. Like every bare number below, they are in pixels."""
MARGIN, BAR, LETTER = 12, 13, 7.2
"""The space left of bars and legends, a bar's thickness, and the mean width of a letter."""
COLOURS = ("#0b6477", "#d9730d", "#7a4fb5", "#3f8f3a", "#c23a6b", "#4b8fe0", "#8a6d3b", "#566371")
INK, GREY, GRID = "#1c2733", "#7d8994", "#dde3e8"
DASHES = ("none", "6 3", "2 3")
MOST_CATEGORIES = 10
"""A line over this few values of x spaces them evenly, which suits both 20, 40, 60 and 10, 100, 1,000."""
MOST_DOTS = 30
"""A line of more points is drawn without its dots and intervals."""


@dataclass(frozen=True)
class Axis:
    """Called with a value, it gives the value's pixel between `start` and `end`."""

    ticks: dict[float, str]
    start: float
    end: float

    @classmethod
    def linear(cls, values: Iterable[float], start: float, end: float) -> Self:
        """About five steps that cover `values`, each 1, 2 or 5 times a power of ten."""
        numbers = list(values)
        low, high = min(numbers), max(numbers)
        rough = (high - low or abs(high) or 1) / 5
        power = 10 ** floor(log10(rough))
        step = next(times * power for times in (1, 2, 5, 10) if times * power >= rough)
        # Rounded first, as 0.3 / 0.1 is a little under 3.
        first, last = floor(round(low / step, 9)), ceil(round(high / step, 9))
        steps = range(first, max(last, first + 1) + 1)
        return cls({count * step: f"{count * step:,g}" for count in steps}, start, end)

    @classmethod
    def logarithmic(cls, exponents: Sequence[float], start: float, end: float) -> Self:
        powers = range(floor(min(exponents)), floor(max(exponents)) + 2)
        return cls({power: f"{10.0**power:,g}" for power in powers}, start, end)

    def __call__(self, value: float) -> float:
        low, high = min(self.ticks), max(self.ticks)
        return self.start + (self.end - self.start) * ((value - low) / (high - low) if high > low else 0.5)


def draw(table: pd.DataFrame, plot: Plot) -> str:
    """The interval around `y` is `<y>_low` and `<y>_high`, or `low` and `high`."""
    table = table.rename(columns={f"{plot.y}_{end}": end for end in ("low", "high")})
    rows = [row for row in records(table) if row[plot.y] is not None and isfinite(row[plot.y])]
    if not rows:
        return _svg("Nothing to plot", 40, [_text(0, 24, "Nothing to plot")])
    names = dict.fromkeys(row[plot.series] if plot.series else None for row in rows)
    colours = dict(zip(names, cycle(COLOURS)))
    shapes, height = _bars(rows, plot, colours) if plot.kind == "bar" else _lines(rows, plot, colours)
    legend, height = _legend(colours, height, plot) if plot.series else ([], height)
    return _svg(f"{_words(plot.y)} by {_words(plot.x)}", height, shapes + legend)


def trade_off(board: pd.DataFrame, column: str, label: str) -> str:
    """Each method's test score against what it spends, on a log scale; points carry their leaderboard rank."""
    rows = records(board.sort_values("champion", kind="stable"))
    # What costs nothing has no place on a log scale, so it stands on the axis, at a tick of its own.
    least = floor(min(log10(row[column]) for row in rows if row[column] > 0))
    places = [log10(row[column]) if row[column] > 0 else least - 1 for row in rows]
    x = Axis.logarithmic(places, LEFT, RIGHT)
    if least - 1 in places:
        x.ticks[least - 1] = "0"
    y = Axis.linear([0, *_extent(rows, "test")], BOTTOM, TOP)
    shapes = _frame(x, y, label, "test score")
    for row, place in zip(rows, places, strict=True):
        at, height, colour = x(place), y(row["test"]), COLOURS[0] if row["champion"] else GREY
        if _has_interval(row):
            shapes.append(_line(at, y(row["low"]), at, y(row["high"]), colour))
        shapes.append(_tag("circle", _tag("title", row["cell"]), cx=at, cy=height, r=10, fill=colour, stroke="#fff"))
        shapes.append(_text(at, height + 4, row["rank"], "middle", fill="#fff", font_size=11, pointer_events="none"))
    return _svg(f"Test score against {label}", HEIGHT, shapes)


def _bars(rows: list[Row], plot: Plot, colours: Mapping[Any, str]) -> tuple[list[Markup], float]:
    """Bars lie flat, under their labels, so that a long name is never cut or turned."""
    x = Axis.linear([0, *_extent(rows, plot.y)], MARGIN, WIDTH - 56)
    shapes, top = [], 0.0
    for name in dict.fromkeys(row[plot.x] for row in rows):
        shapes.append(_text(MARGIN, top + 18, name))
        top += 24
        for row in (row for row in rows if row[plot.x] == name):
            value, colour = row[plot.y], colours[row[plot.series] if plot.series else None]
            left, right = sorted((x(0), x(value)))
            shapes.append(_tag("rect", x=left, y=top, width=right - left, height=BAR, rx=2, fill=colour))
            if _has_interval(row):
                shapes.append(_line(x(row["low"]), top + BAR / 2, x(row["high"]), top + BAR / 2, INK))
                right = max(right, x(row["high"]))
            shapes.append(_text(right + 6, top + 11, f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"))
            top += 16
    shapes.append(_line(x.start, top + 6, x.end, top + 6, GRID))
    shapes += (_text(x(tick), top + 22, text, "middle") for tick, text in x.ticks.items())
    return [*shapes, _text(WIDTH / 2, top + 42, _words(plot.y), "middle")], top + 52


def _lines(rows: list[Row], plot: Plot, colours: Mapping[Any, str]) -> tuple[list[Markup], float]:
    values = list(dict.fromkeys(row[plot.x] for row in rows))
    numeric = all(isinstance(value, int | float) for value in values)
    if numeric and len(values) > MOST_CATEGORIES:
        places, x = {value: value for value in values}, Axis.linear(values, LEFT, RIGHT)
    else:
        places = {value: place for place, value in enumerate(sorted(values) if numeric else values)}
        ticks = {place: f"{value:,g}" if numeric else str(value) for value, place in places.items()}
        x = Axis(ticks, LEFT + 16, RIGHT - 16)
    y = Axis.linear(_extent(rows, plot.y), BOTTOM, TOP)
    shapes = _frame(x, y, _words(plot.x), _words(plot.y))
    for number, (name, colour) in enumerate(colours.items()):
        line = [(x(places[row[plot.x]]), row) for row in rows if not plot.series or row[plot.series] == name]
        line.sort(key=lambda point: point[0])
        points = " ".join(f"{at:.1f},{y(row[plot.y]):.1f}" for at, row in line)
        shapes.append(_tag("polyline", points=points, fill="none", **_stroke(number, colour)))
        if len(line) > MOST_DOTS:
            continue
        for at, row in line:
            if _has_interval(row):
                shapes.append(_line(at, y(row["low"]), at, y(row["high"]), colour, opacity=0.5))
            shapes.append(_tag("circle", cx=at, cy=y(row[plot.y]), r=3, fill=colour))
    return shapes, HEIGHT


def _frame(x: Axis, y: Axis, across: str, upward: str) -> list[Markup]:
    shapes = [_text(4, 14, upward), _text((LEFT + RIGHT) / 2, BOTTOM + 40, across, "middle")]
    for tick, text in y.ticks.items():
        shapes += (_line(LEFT, y(tick), RIGHT, y(tick), GRID), _text(LEFT - 12, y(tick) + 4, text, "end"))
    return shapes + [_text(x(tick), BOTTOM + 22, text, "middle") for tick, text in x.ticks.items()]


def _legend(colours: Mapping[Any, str], top: float, plot: Plot) -> tuple[list[Markup], float]:
    shapes: list[Markup] = []
    left: float = MARGIN
    for number, (name, colour) in enumerate(colours.items()):
        width = 44 + LETTER * len(str(name))
        if left + width > WIDTH and left > MARGIN:
            left, top = MARGIN, top + 20
        stroke = _stroke(number, colour) if plot.kind == "line" else {"stroke": colour, "stroke_width": 10}
        shapes += (
            _tag("line", x1=left, y1=top + 10, x2=left + 20, y2=top + 10, **stroke),
            _text(left + 26, top + 14, name),
        )
        left += width
    return shapes, top + 24


def _stroke(number: int, colour: str) -> dict[str, Any]:
    """Each time the colours run out, the dashes change."""
    lap = number // len(COLOURS)
    return {"stroke": colour, "stroke_width": 2, "stroke_dasharray": DASHES[lap % len(DASHES)]}


def _has_interval(row: Row) -> bool:
    return row.get("low") is not None and row.get("high") is not None


def _extent(rows: Sequence[Row], column: str) -> list[float]:
    """The values that an axis must cover."""
    ends = [row[end] for row in rows if _has_interval(row) for end in ("low", "high")]
    return [row[column] for row in rows] + ends


def _words(column: str) -> str:
    return column.replace("_", " ")


def _svg(title: str, height: float, shapes: Iterable[Markup]) -> str:
    svg = _tag(
        "svg",
        Markup("").join([_tag("rect", width="100%", height="100%", fill="#fff"), *shapes]),
        xmlns="http://www.w3.org/2000/svg",
        viewBox=f"0 0 {WIDTH} {height:g}",
        width=WIDTH,
        role="img",
        aria_label=title,
        font_family="system-ui, sans-serif",
        font_size=13,
        fill=INK,
    )
    return str(svg)


def _text(x: float, y: float, text: object, anchor: str = "start", **attributes: object) -> Markup:
    return _tag("text", text, x=x, y=y, text_anchor=anchor, **attributes)


def _line(x1: float, y1: float, x2: float, y2: float, colour: str, **attributes: object) -> Markup:
    return _tag("line", x1=x1, y1=y1, x2=x2, y2=y2, stroke=colour, stroke_width=1.5, **attributes)


def _tag(name: str, content: object = "", /, **attributes: object) -> Markup:
    pairs = (
        Markup(' {}="{}"').format(key.replace("_", "-"), f"{value:.1f}" if isinstance(value, float) else value)
        for key, value in attributes.items()
    )
    return Markup("<{0}{1}>{2}</{0}>").format(name, Markup("").join(pairs), content)
