"""Tables and plots as Dagster shows them. None holds note text."""

import base64
import json
from pathlib import Path
from typing import Any

import dagster as dg
import pandas as pd
import pyarrow.parquet as pq

from clin_assets.studies.study import Plot

Metadata = dict[str, Any]
MOST_ROWS = 200


def table_metadata(table: Path) -> Metadata:
    footer = pq.read_metadata(table)
    columns = [dg.TableColumn(field.name, str(field.type)) for field in footer.schema.to_arrow_schema()]
    return {"dagster/row_count": footer.num_rows, "dagster/column_schema": dg.TableSchema(columns)}


def plot_metadata(table: pd.DataFrame, plot: Plot) -> dg.MetadataValue:
    from clin_assets.reports.figures import draw

    return dg.MetadataValue.md(
        f"![](data:image/svg+xml;base64,{base64.b64encode(draw(table, plot).encode()).decode()})"
    )


def rows_metadata(table: pd.DataFrame) -> dg.MetadataValue:
    rows = json.loads(table.head(MOST_ROWS).to_json(orient="records", double_precision=15))
    records = [dg.TableRecord({name: _shown(value) for name, value in row.items()}) for row in rows]
    return dg.MetadataValue.table(records, dg.TableSchema([dg.TableColumn(str(name)) for name in table.columns]))


def _shown(value: Any) -> Any:
    """Three decimals, but three figures of a small number, which a cost for one note usually is."""
    if not isinstance(value, float):
        return value
    return round(value, 3) if abs(value) >= 0.1 else float(f"{value:.3g}")


def standings(board: pd.DataFrame) -> dg.MetadataValue:
    """Rows of the leaderboard or of a study's registry, with time and cost for 1,000 items."""
    board = board.assign(seconds_per_1000=1000 * board["seconds"], dollars_per_1000=1000 * board["cost"])
    shown = ("cell", "champion", "version", "validation", "test", "low", "high", "failed_share")
    return rows_metadata(board[[name for name in shown if name in board] + ["seconds_per_1000", "dollars_per_1000"]])


def leaderboard_metadata(board: pd.DataFrame) -> Metadata:
    from clin_assets.reports.answer import headline

    metadata: Metadata = {"dagster/row_count": len(board)}
    for study, rows in board.groupby("study"):
        metadata |= {f"{study}_winner": headline(rows), f"{study}_rows": standings(rows)}
    return metadata
