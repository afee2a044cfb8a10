"""`run --plan`: what a run would do, and what that would take. It trains nothing and asks no model anything."""

import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, fields
from typing import Any

import pandas as pd

from clin_assets.core.privacy import is_loopback
from clin_assets.ml.hub import folder_here
from clin_assets.ml.rehearsal import Calls
from clin_assets.ml.spending import Budget
from clin_assets.studies.context import Context
from clin_assets.studies.data import Data
from clin_assets.studies.fitted import apply
from clin_assets.studies.fitting import untrained
from clin_assets.studies.folds import SCORED, Fit
from clin_assets.studies.footprint import footprint
from clin_assets.studies.grid import Grid
from clin_assets.studies.method import Cell
from clin_assets.studies.work import Rehearsal, Rehearses, RehearsesScoring, Use

SECONDS_PER_CALL = 4
SECONDS_PER_CELL, SECONDS_PER_ITEM = 10, 0.02
"""For all but the models: scoring and recording a cell, and reading one item in one fit."""
ANSWER_BYTES = 400
"""A stored reply, apart from its text."""
TOKEN_BYTES, WEIGHT_BYTES = 4, 2
"""A token of a stored reply, and a weight of a model as it is downloaded."""


@dataclass
class Plan:
    work: Rehearsal
    cells: dict[str, tuple[int, int]] = field(default_factory=dict)
    """For each study, how many cells are cached and how many are to do."""
    seconds: float = 0
    """Of all but the models."""

    def calls(self, model: str) -> Calls:
        return self.work.llms[model].calls if model in self.work.llms else Calls()


def make_plan(grids: Sequence[Grid]) -> Plan:
    context = {it.name: getattr(grids[0].context, it.name) for it in fields(Context) if it.init}
    plan = Plan(Rehearsal(**context))
    remaining = []
    for grid in grids:
        cached = [cell for cell in grid.cells.values() if grid.has_run(cell)]
        todo = [cell for cell in grid.cells.values() if cell not in cached]
        plan.cells[grid.study.name] = len(cached), len(todo)
        # A finished cell's adapters and encodings serve the cells that share them.
        finished = Rehearsal(**context, seen=plan.work.seen)
        for cell in cached:
            if any(other.model == cell.model for other in todo if other.model):
                _rehearse(grid, cell, finished)
        for cell in todo:
            _rehearse(grid, cell, plan.work)
            plan.seconds += SECONDS_PER_CELL + SECONDS_PER_ITEM * len(grid.data) * len(grid.fits(cell))
            if isinstance(grid.study, RehearsesScoring):
                for split in SCORED:
                    grid.study.rehearse_scoring(grid.design(cell.design).scored(split), plan.work)
        remaining.append((grid, todo))
    plan.work.disk["results"] += footprint(remaining)
    for llm in plan.work.llms.values():
        plan.work.disk["results"] += llm.calls.new * ANSWER_BYTES + TOKEN_BYTES * llm.calls.output_tokens
    return plan


def _rehearse(grid: Grid, cell: Cell, work: Rehearsal) -> None:
    for fit in grid.fits(cell):
        method = untrained(grid, cell, fit, work)
        if isinstance(method, Rehearses):
            method.rehearse(fit.train.data, fit.validation.data, _scored(grid, fit), work)
        elif cell.model and method.works_untrained and fit.predicts:
            apply(method, _scored(grid, fit))


def _scored(grid: Grid, fit: Fit) -> Data:
    members = [grid.data.items.head(0), *(subset.members for subset in fit.predicts.values())]
    return grid.data.only(pd.concat(members)).unlabelled()


def describe(grids: Sequence[Grid]) -> str:
    plan = make_plan(grids)
    lines = [f"{name}: {todo:,} cells to do, {cached:,} cached" for name, (cached, todo) in plan.cells.items()]
    if not any(todo for _, todo in plan.cells.values()):
        return "\n".join([*lines, "Nothing is left to do."])
    table = pd.DataFrame([_row(plan, name, use) for name, use in plan.work.uses.items()], columns=list(FORMATS))
    shown = table.loc[:, table.fillna(0).astype(bool).any()]
    if len(shown):
        lines += ["", shown.apply(lambda column: column.map(FORMATS[column.name])).to_string(index=False)]
    disk = ", ".join(f"{_bytes(size)} of {kind}" for kind, size in plan.work.disk.items() if size)
    unknown = " or more" if any(use.problem for use in plan.work.uses.values()) else ""
    lines += [
        "",
        f"Calls: {table['calls'].sum():,.0f}, with {table['tokens in'].sum():,.0f} tokens in "
        f"and about {table['tokens out'].sum():,.0f} out",
        f"Fees: about ${table['fees'].sum():,.2f}, and at most ${table['fees at most'].sum():,.2f}",
        f"Training: up to {table['steps'].sum():,.0f} steps, in {table['passes'].sum():,.0f} passes over an example",
        f"Disk: {_bytes(sum(plan.work.disk.values()))}{unknown} ({disk})",
        f"Peak model memory: {_bytes(max(table['memory'].dropna(), default=0))}{unknown}",
        f"Time: very roughly {_duration(plan.seconds + table['time'].sum())}{unknown} on this machine",
    ]
    notes = [note for name, use in plan.work.uses.items() for note in _notes(plan, name, use)]
    return "\n".join([*lines, *(["", *notes] if notes else [])])


def _row(plan: Plan, name: str, use: Use) -> dict[str, object]:
    calls, budget = plan.calls(name), Budget(name, use.settings, plan.work.kept)
    row: dict[str, object] = {
        "model": name,
        "calls": calls.new,
        "cached": calls.cached,
        "tokens in": calls.input_tokens,
        "tokens out": calls.output_tokens,
        "encodings": use.encoded,
        "steps": use.steps,
        "passes": use.passes,
    }
    if use.settings.base_url:
        return row | {
            "fees": budget.price(calls.input_tokens, calls.output_tokens),
            "fees at most": budget.price(calls.input_tokens, calls.most_output_tokens),
            "time": calls.new * SECONDS_PER_CALL / use.settings.concurrency,
        }
    if not use.size:
        return row
    return row | {
        "memory": max(use.memory, use.size.reading_bytes(calls.longest)),
        "time": use.size.seconds(calls.input_tokens + use.encoded_tokens, calls.output_tokens, use.trained_tokens),
    }


def _notes(plan: Plan, name: str, use: Use) -> Iterator[str]:
    """What would stop the run, or is not in the figures."""
    settings, calls = use.settings, plan.calls(name)
    if use.problem:
        yield f"{name}: its memory, disk and time are not counted. {use.problem}"
    elif use.size and not folder_here(settings.name):
        yield f"{name}: will be downloaded first, about {_bytes(WEIGHT_BYTES * use.size.parameters)} more."
    if not (settings.base_url and calls.new):
        return
    budget = Budget(name, settings, plan.work.kept)
    if budget.assumed:
        yield f"{name}: has no input_price and output_price, so its fees assume those of a dear model."
    if budget.price(calls.input_tokens, calls.output_tokens) > settings.max_cost:
        yield f"{name}: the run would stop at the cap of ${settings.max_cost:g} in 24 hours. Raise max_cost."
    if settings.api_key_env and not os.environ.get(settings.api_key_env):
        yield f"{name}: {settings.api_key_env} is not set."
    if plan.work.restricted and not (settings.approved_for_restricted or is_loopback(settings.base_url)):
        yield f"{name}: the data is restricted, so the run needs approved_for_restricted. See docs/privacy.md."


def _bytes(size: float) -> str:
    return f"{size / 1e9:,.1f} GB" if size >= 1e9 else f"{size / 1e6:,.1f} MB"


def _duration(seconds: float) -> str:
    for unit, length in ("days", 86_400), ("hours", 3600), ("minutes", 60):
        if seconds >= 2 * length:
            return f"{seconds / length:,.0f} {unit}"
    return f"{seconds:.0f} seconds"


def _or_dash(write: Callable[[float], str]) -> Callable[[float], str]:
    return lambda value: "-" if pd.isna(value) else write(value)


FORMATS: dict[Any, Callable[[Any], str]] = {
    "model": str,
    **dict.fromkeys(("calls", "cached", "tokens in", "tokens out"), "{:,.0f}".format),
    **dict.fromkeys(("fees", "fees at most"), _or_dash("${:,.2f}".format)),
    **dict.fromkeys(("encodings", "steps", "passes"), "{:,.0f}".format),
    "memory": _or_dash(_bytes),
    "time": _or_dash(_duration),
}
