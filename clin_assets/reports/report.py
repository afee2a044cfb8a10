"""The study report: one offline file, made from the warehouse alone, with no note text."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import date
from importlib.metadata import version
from pathlib import Path
from typing import Any

import pandas as pd
from markupsafe import Markup

from clin_assets.core.files import write_text
from clin_assets.core.layout import protect
from clin_assets.core.workspace import Workspace
from clin_assets.reports import tables
from clin_assets.reports.about import about
from clin_assets.reports.answer import answer, no_champion, progress
from clin_assets.reports.figures import draw, trade_off
from clin_assets.reports.pages import records, render
from clin_assets.reports.review.measures import TITLES as REVIEW_TITLES
from clin_assets.studies.method import MAIN_DESIGN
from clin_assets.studies.study import OVERALL, Plot, Study


@dataclass(frozen=True)
class Panel:
    name: str
    title: str
    table: pd.DataFrame
    figure: Markup | None


def write_report(workspace: Workspace, studies: Sequence[Study[Any]]) -> Path:
    sections = [_section(workspace, study) for study in studies]
    facts = {"workspace": workspace.root.name, "today": date.today(), "release": version("clin-assets")}
    target = workspace.reports / "index.html"
    write_text(target, render("report.html", sections=sections, tables=tables, **facts))
    protect(workspace.root)
    return target


def _read(workspace: Workspace, name: str, study: str | None = None) -> pd.DataFrame:
    """A table, or one study's rows of it; empty if it has not been built."""
    table = workspace.read(name) if workspace.table(name).exists() else pd.DataFrame()
    return table[table["study"] == study].drop(columns="study") if study and len(table) else table


def _section(workspace: Workspace, study: Study[Any]) -> dict[str, Any]:
    board, attrition = _read(workspace, "leaderboard", study.name), _read(workspace, f"{study.name}_attrition")
    section = {"study": study, "item": study.item, "attrition": attrition, "flow": records(attrition)}
    if board.empty:
        return section | {"board": board, "answer": None, "main": []}
    board = board.sort_values("rank", kind="stable")
    main, scores = board[board["design"] == MAIN_DESIGN], _read(workspace, "scores", study.name)
    rows = records(main)
    return section | {
        "board": board,
        "answer": answer(main, study.item),
        "main": rows,
        "progress": progress(rows[0]),
        "no_champion": no_champion(rows[0]),
        "about": about(study, board["method"], scores["metric"]),
        "others": board.loc[board["design"] != MAIN_DESIGN, ["design", "cell", "validation", "test", "low", "high"]],
        "trade_offs": list(_trade_offs(main, study.item)),
        "scores": scores,
        "champion_scores": _by_part(scores[scores["cell"].isin(main.loc[main["champion"], "cell"])]),
        "panels": list(_panels(workspace, study)),
    }


def _trade_offs(board: pd.DataFrame, item: str) -> Iterator[Markup]:
    for column, label in ("seconds", f"seconds for each {item}"), ("cost", f"dollars for each {item}"):
        known = board.dropna(subset=["test", column])
        if len(known) > 1 and (known[column] > 0).any():
            yield Markup(trade_off(known, column, label))


def _by_part(scores: pd.DataFrame) -> pd.DataFrame:
    """One cell's test scores: a row for each metric, and a column for each part, the overall one first."""
    rows: dict[str, dict[str, object]] = {}
    for row in sorted(records(scores[scores["split"] == "test"]), key=lambda row: row["part"] != OVERALL):
        part = row["part"]
        cells = {part: row["value"], f"{part}_low": row["low"], f"{part}_high": row["high"]}
        rows.setdefault(row["metric"], {"metric": row["metric"]}).update(cells)
    return pd.DataFrame(rows.values())


def _panels(workspace: Workspace, study: Study[Any]) -> Iterator[Panel]:
    found: list[tuple[str, str, pd.DataFrame, Plot | None]] = [
        (exhibit.name, exhibit.title, _read(workspace, f"{study.name}_{exhibit.name}"), exhibit.plot)
        for exhibit in study.exhibits()
    ]
    found += ((name, title, _read(workspace, name, study.name), None) for name, title in REVIEW_TITLES.items())
    for name, title, table, plot in found:
        if len(table):
            yield Panel(name, title, table, Markup(draw(table, plot)) if plot else None)
