"""A paper's published figures beside a workspace's own, as exhibits.

A study keeps the figures as CSV files in its `published/` folder. They name a model by the key that `init --paper`
gives its `[models.*]` table, so the rows still meet when another model is put under that key.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from clin_assets.studies.study import OVERALL, Exhibit, Results, Study

Row = Mapping[Any, Any]


class Address(NamedTuple):
    """Where a published figure's counterpart is among the scores."""

    cell: str
    metric: str
    split: str = "test"
    part: str = OVERALL


@dataclass(frozen=True)
class Paper:
    study: Study[Any]

    def read(self, name: str) -> pd.DataFrame:
        return pd.read_csv(Path(__file__).parent / self.study.name / "published" / f"{name}.csv")

    def contents(self) -> Exhibit:
        title = "The paper's tables and figures, and where each is"
        return Exhibit("paper_contents", title, (), lambda _: self.read("contents"))

    def beside(
        self,
        name: str,
        title: str,
        table: pd.DataFrame,
        figures: Sequence[str],
        address: Callable[[Row, str], Address],
        scores: Callable[[Results], pd.DataFrame] = lambda results: results.scores,
    ) -> Exhibit:
        """`table`, with the workspace's own score before each of its `figures`, or the reason why there is none."""
        cells = {cell.key: cell for cell in self.study.cells}
        rows = table.to_dict("records")

        def build(results: Results) -> pd.DataFrame:
            ours = scores(results).reindex(columns=[*Address._fields, "value", "low", "high"])
            found = {
                Address(cell, metric, split, part): estimate
                for cell, metric, split, part, *estimate in ours.itertuples(index=False, name=None)
            }
            return pd.DataFrame(compared(row, found) for row in rows)

        def compared(row: Row, found: Mapping[Address, Sequence[float]]) -> dict[str, object]:
            line = {label: str(value) for label, value in row.items() if label not in figures}
            numbers: dict[str, object] = {}
            for figure in figures:
                ends = found.get(address(row, figure), [float("nan")] * 3)
                numbers |= dict(zip((figure, f"{figure}_low", f"{figure}_high"), ends, strict=True))
                numbers[f"{figure}_published"] = row[figure]
            lacking = [figure for figure in figures if pd.notna(row[figure]) and address(row, figure) not in found]
            return line | numbers | {"yours": remark(address(row, figures[0]).cell, lacking)}

        def remark(key: str, lacking: list[str]) -> str:
            if key not in cells:
                return "not in clin.toml"
            model = cells[key].model
            ran_on = Path(self.study.workspace.settings.model(model).name).name if model else key
            return f"{ran_on}; no {', '.join(lacking)}" if lacking else ran_on

        needed = dict.fromkeys(address(row, figures[0]).cell for row in rows)
        return Exhibit(f"paper_{name}", title, tuple(key for key in needed if key in cells), build)
