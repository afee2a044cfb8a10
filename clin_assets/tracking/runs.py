"""A study's MLflow runs. Each leaderboard row has one that is tagged `current` and holds that row's numbers."""

import json
import re
import time
from collections.abc import Mapping
from datetime import datetime
from pathlib import Path
from typing import Any

import pandas as pd
from mlflow import MlflowClient
from mlflow.entities import Dataset, DatasetInput, Metric, Param, Run

from clin_assets.core.files import fingerprint
from clin_assets.studies.entries import Entry, score_table
from clin_assets.studies.grid import Grid
from clin_assets.studies.method import Cell
from clin_assets.studies.study import OVERALL
from clin_assets.tracking.experiments import open_experiment

LONGEST_OPTION = 80
"""A longer one is a prompt, which the prompt registry holds."""
MOST_CURRENT = 10_000
"""Far more rows than any leaderboard has. MLflow's search would stop at 1,000."""


class RunLog:
    """Every step looks first at what is there, so a run that was killed part-way is finished by the next."""

    def __init__(self, client: MlflowClient, grid: Grid) -> None:
        self.client, self.grid, self.study = client, grid, grid.study
        self.experiment = open_experiment(client, self.study)
        self.current: dict[str, Run] = {}
        """By cell."""

    def record(self, entry: Entry, fit: Path | None = None) -> Run:
        """`fit` is the folder of the entry's last fit. Another tool's output has none."""
        facts = json.loads((fit / "fit.json").read_text()) if fit else {}
        params, scores = self._params(entry.cell, facts.get("templates", {})), score_table([entry])
        values = self._values(entry, scores) | ({"fit_seconds": facts["seconds"]} if fit else {})
        content = fingerprint(facts.get("content"), params, scores, sorted(values))
        found = self.client.search_runs([self.experiment], f"tags.content = '{content}'")
        run = found[0] if found else self.client.create_run(self.experiment, None, {"content": content}, entry.cell.key)
        now, run_id = int(time.time() * 1000), run.info.run_id
        # The same answers can come to have another cost.
        metrics = [Metric(name, value, now, 0) for name, value in values.items() if run.data.metrics.get(name) != value]
        if run.info.status != "FINISHED":
            if fit and len(history := pd.read_parquet(fit / "history.parquet")):
                points = history.select_dtypes("number").melt("step").dropna().itertuples(index=False)
                metrics += [Metric(name, float(value), now, int(step)) for step, name, value in points]
            self.client.log_batch(run_id, metrics, [Param(name, value) for name, value in params.items()])
            data = Dataset(params["data_set"], params["data_fingerprint"][:8], "local", "{}")
            self.client.log_inputs(run_id, [DatasetInput(data)])
            self.client.set_terminated(run_id)
        elif metrics:
            self.client.log_batch(run_id, metrics)
        self.current[entry.cell.key] = run
        return run

    def mark_current(self, champion: str | None) -> None:
        """Tag the runs that were just recorded. Those that they replace get their date in their name."""
        tags = {
            run.info.run_id: {"current": "true", "champion": json.dumps(key == champion), "mlflow.runName": key}
            for key, run in self.current.items()
        }
        earlier = self.client.search_runs([self.experiment], "tags.current = 'true'", max_results=MOST_CURRENT)
        for run in (*earlier, *self.current.values()):
            started = datetime.fromtimestamp(run.info.start_time / 1000)
            name = f"{run.info.run_name} (from {started:%Y-%m-%d %H:%M:%S})"
            wanted = tags.get(run.info.run_id, {"champion": "false", "mlflow.runName": name, "current": "false"})
            for tag, value in wanted.items():
                if run.data.tags.get(tag) != value:
                    self.client.set_tag(run.info.run_id, tag, value)

    def _params(self, cell: Cell, templates: Mapping[str, str]) -> dict[str, str]:
        study, design, settings = self.study, self.grid.design(cell.design), self.study.workspace.settings
        model = settings.models.get(cell.model or "")
        params = {
            "cell": cell.key,
            "method": cell.method,
            "model": _short(model.name) if model else "none",
            "embedder": _short(settings.embedder.name),
            "design": cell.design,
            "protocol": study.settings.protocol,
            "data": "synthetic" if study.synthetic else settings.data.sensitivity,
            "data_set": f"{study.data_set}, {len(self.grid.data):,} {study.item}s",
            "data_fingerprint": design.fingerprint,
            "folds": len(design.folds),
            **{f"option.{name}": value for name, value in cell.options.items() if len(str(value)) <= LONGEST_OPTION},
            **{f"prompt.{name}": self._prompt(cell.key, name, text) for name, text in templates.items()},
        }
        return {name: str(value) for name, value in params.items()}

    def _values(self, entry: Entry, scores: pd.DataFrame) -> dict[str, float]:
        usage = entry.usage
        values = {**usage, "seconds_per_1000": 1000 * usage["seconds"], "dollars_per_1000": 1000 * usage["cost"]}
        row: Any
        for row in scores.itertuples():
            name = _plain(f"{row.split}_{row.metric}" + ("" if row.part == OVERALL else f".{row.part}"))
            values[name] = row.value
            if (row.metric, row.part) == (self.study.headline, OVERALL):
                values |= {f"{name}_low": row.low, f"{name}_high": row.high}
        return {name: float(value) for name, value in values.items() if pd.notna(value)}

    def _prompt(self, key: str, name: str, template: str) -> str:
        """The address of this very text in the prompt registry, which would otherwise store it again."""
        name = _plain(f"{self.study.name}.{name}")
        known = self.client.search_prompt_versions(name) if self.client.get_prompt(name) else []
        same = next((prompt for prompt in known if prompt.template == template), None)
        return str((same or self.client.register_prompt(name, template, f"First used by {key}")).uri)


def _plain(name: str) -> str:
    return re.sub(r"[^\w.-]+", "_", name)


def _short(model: str | Path) -> str:
    """A folder's place says nothing, and changes when the workspace moves."""
    return model.name if isinstance(model, Path) else model
