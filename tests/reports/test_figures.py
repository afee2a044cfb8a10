from xml.etree import ElementTree

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from clin_assets.reports.figures import WIDTH, draw, trade_off
from clin_assets.studies.study import Plot


def shapes(svg, tag):
    return ElementTree.fromstring(svg).findall(f"{{*}}{tag}")


def test_a_bar_is_as_long_as_its_value_and_a_missing_value_has_none():
    table = pd.DataFrame({"head": ["tree", "forest", "svm"], "value": [0.2, 0.8, None]})
    _, short, long = shapes(draw(table, Plot("head")), "rect")
    assert float(long.get("width")) == pytest.approx(4 * float(short.get("width")), abs=0.3)


def test_each_series_is_a_line_in_the_order_of_x():
    table = pd.DataFrame({"notes": [1000, 10, 100] * 2, "model": [*"aaabbb"], "value": [3, 1, 2, 1, 3, 2]})
    rising, falling = (
        [float(point.split(",")[1]) for point in line.get("points").split()]
        for line in shapes(draw(table, Plot("notes", series="model", kind="line")), "polyline")
    )
    assert rising == sorted(rising, reverse=True) == falling[::-1]


@pytest.mark.parametrize("prefix", ["", "auroc_"])
def test_an_interval_is_drawn_around_the_end_of_its_bar(prefix):
    table = pd.DataFrame({"head": ["svm"], "auroc": [0.5], f"{prefix}low": [0.4], f"{prefix}high": [0.6]})
    svg = draw(table, Plot("head", "auroc"))
    bar, whisker = shapes(svg, "rect")[1], shapes(svg, "line")[0]
    middle = (float(whisker.get("x1")) + float(whisker.get("x2"))) / 2
    assert middle == pytest.approx(float(bar.get("x")) + float(bar.get("width")), abs=0.2)


def test_a_label_stays_text(hostile):
    svg = draw(pd.DataFrame({"name": [hostile], "value": [1]}), Plot("name", series="name"))
    assert [text.text for text in shapes(svg, "text")].count(hostile) == 2


def test_a_free_method_stands_left_of_every_paid_one():
    board = pd.DataFrame({"cell": [*"abc"], "rank": [1, 2, 3], "champion": False, "test": 0.5, "cost": [0.1, 0, 1e-4]})
    paid, free, cheap = (float(dot.get("cx")) for dot in shapes(trade_off(board, "cost", "dollars"), "circle"))
    assert free < cheap < paid


values = st.integers(-(10**9), 10**9).map(lambda number: number / 1000) | st.sampled_from([None, float("inf"), 0.0])


@given(st.lists(st.tuples(st.integers(0, 500), values), max_size=15), st.sampled_from(["bar", "line"]))
def test_any_table_gives_the_same_bytes_twice_and_stays_inside_the_picture(rows, kind):
    table = pd.DataFrame(rows, columns=["step", "value"]).astype({"value": float})
    svg = draw(table, Plot("step", kind=kind))
    assert svg == draw(table.copy(), Plot("step", kind=kind))
    height = float(ElementTree.fromstring(svg).get("viewBox").split()[3])
    for dot in shapes(svg, "circle"):
        assert 0 <= float(dot.get("cx")) <= WIDTH
        assert 0 <= float(dot.get("cy")) <= height
    for bar in shapes(svg, "rect")[1:]:
        assert 0 <= float(bar.get("x")) <= float(bar.get("x")) + float(bar.get("width")) <= WIDTH
