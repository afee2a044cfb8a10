import pandas as pd

from clin_assets.studies.data import Predictions
from clin_assets.studies.extraction.exhibits import exhibits
from clin_assets.studies.method import Cell
from clin_assets.studies.study import Results

CELLS = [
    Cell("most_frequent", "most_frequent"),
    Cell("zero_shot.gpt", "zero_shot", "gpt"),
    Cell("zero_shot.gpt.canonical", "zero_shot", "gpt", {"canonical": True}, baseline="zero_shot.gpt"),
]


def test_a_gain_needs_the_cell_that_it_is_measured_against():
    (gains,) = (exhibit for exhibit in exhibits(CELLS) if exhibit.name == "canonicalization")
    assert gains.cells == ("zero_shot.gpt.canonical", "zero_shot.gpt")


def test_the_tables_hold_the_cells_that_ran_with_their_intervals_and_usage():
    scores = pd.DataFrame(
        {"cell": cell.key, "split": split, "metric": "f1", "part": "overall", "value": value + number / 100}
        for number, cell in enumerate(CELLS)
        for split, value in (("validation", 0.25), ("test", 0.5))
    ).assign(low=0.1, high=0.9, gain=0.01, gain_low=-0.1, gain_high=0.2)
    usage = {"input_tokens": [100, 300], "output_tokens": [10, 0], "cost": [0.5, 0.25], "seconds": [1, 3]}
    status = pd.DataFrame({"status": ["done", "failed"], **usage})
    results = Results(None, scores, lambda key: Predictions(pd.DataFrame(), status))
    tables = {exhibit.name: exhibit.build(results) for exhibit in exhibits(CELLS)}
    assert list(tables) == ["prompting", "canonicalization", "usage", "comparison"]
    assert tables["prompting"].to_numpy().tolist() == [["zero_shot.gpt", "overall", 0.26, 0.1, 0.9]]
    assert tables["canonicalization"].to_numpy().tolist() == [
        ["zero_shot.gpt", "overall", "without", 0.51, 0.1, 0.9],
        ["zero_shot.gpt", "overall", "with", 0.52, 0.1, 0.9],
        ["zero_shot.gpt", "overall", "gain", 0.01, -0.1, 0.2],
    ]
    assert tables["comparison"]["f1"].tolist() == [0.5, 0.51, 0.52]
    used = tables["usage"].iloc[0]
    assert used[["extraction_cost", "input_tokens_per_note", "failed_share"]].tolist() == [0.75, 200, 0.5]
