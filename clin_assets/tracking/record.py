"""Recording a cell in MLflow: a run for each new set of scores, and a version for each new model."""

import json
import re
import time
import warnings
from importlib.metadata import version as installed
from pathlib import Path
from tempfile import TemporaryDirectory
from urllib.parse import urlsplit

import pandas as pd
from mlflow.entities import Metric, Param, Run
from mlflow.models import ModelSignature
from mlflow.pyfunc import save_model
from mlflow.types import ColSpec, Schema
from mlflow.types.schema import AnyType

from clin_assets.core.files import fingerprint
from clin_assets.reports.cards import model_card
from clin_assets.studies.entries import Entry, score_table
from clin_assets.studies.grid import Grid
from clin_assets.studies.method import MAIN_DESIGN
from clin_assets.studies.study import OVERALL
from clin_assets.tracking.registry import Registry, Version
from clin_assets.tracking.store import artifacts, check_server


class Recorder:
    """Every step looks first at what is there, so a run that was killed part-way is finished by the next."""

    def __init__(self, registry: Registry, grid: Grid) -> None:
        self.registry, self.client, self.grid, self.study = registry, registry.client, grid, grid.study
        name, workspace = self.study.name, self.study.workspace
        if not self.client.get_experiment_by_name(name):
            local = None if workspace.settings.tracking.uri else (artifacts(workspace) / name).as_uri()
            self.client.create_experiment(name, local, {"mlflow.experimentKind": "custom_model_development"})
        experiment = self.client.get_experiment_by_name(name)
        if experiment.lifecycle_stage == "deleted":
            self.client.restore_experiment(experiment.experiment_id)
        self.experiment = experiment.experiment_id
        # A server on this machine can still tell its clients to put models in a bucket.
        if urlsplit(experiment.artifact_location).netloc:
            check_server(workspace, experiment.artifact_location)
        if not self.client.search_registered_models(f"name = '{name}'"):
            self.client.create_registered_model(name, description=f"Chosen by {self.study.headline_title}.")
        self.versions = {version.tags["content"]: version for version in registry.versions()}

    def record(self, entry: Entry) -> Version | None:
        """Returns the cell's version. A cell of another design than the main one gets a run and no version."""
        cell, scores = entry.cell, score_table([entry])
        folder = self.grid.models(cell)[-1]
        facts = json.loads((folder / "fit.json").read_text())
        content = fingerprint(facts["content"], self.study.synthetic, self.study.settings.protocol)
        stamp = fingerprint(content, self.grid.design(cell.design).stamp, scores)
        runs = self.client.search_runs([self.experiment], f"tags.stamp = '{stamp}'")
        version = self.versions.get(content)
        registers = cell.design == MAIN_DESIGN
        if not runs or runs[0].info.status != "FINISHED" or (registers and not version):
            run = runs[0] if runs else self.client.create_run(self.experiment, tags={"stamp": stamp}, run_name=cell.key)
            self._log(run, entry, scores, folder, facts)
            if registers:
                version = self._register(run, entry, scores, folder, facts, content)
            self.client.set_terminated(run.info.run_id)
        return version

    def _log(self, run: Run, entry: Entry, scores: pd.DataFrame, folder: Path, facts: dict) -> None:
        cell, study, design = entry.cell, self.study, self.grid.design(entry.cell.design)
        settings = study.workspace.settings
        params = {
            "method": cell.method,
            "model": Path(settings.model(cell.model).name).name if cell.model else "none",
            "design": cell.design,
            "protocol": study.settings.protocol,
            "data": "synthetic" if study.synthetic else settings.data.sensitivity,
            "data_fingerprint": design.stamp,
            "folds": len(design.folds),
            **{f"option.{name}": value for name, value in cell.options.items() if len(str(value)) <= 80},
            **{f"prompt.{name}": self._prompt(cell.key, name, text) for name, text in facts["templates"].items()},
        }
        values = {**entry.usage, "fit_seconds": facts["seconds"]}
        for row in scores.itertuples():
            name = re.sub(r"[^\w.-]+", "_", f"{row.split}_{row.metric}" + f".{row.part}" * (row.part != OVERALL))
            values[name] = row.value
            if (row.metric, row.part) == (study.headline, OVERALL):
                values |= {f"{name}_low": row.low, f"{name}_high": row.high}
        now = int(time.time() * 1000)
        metrics = [Metric(name, float(value), now, 0) for name, value in values.items() if pd.notna(value)]
        if len(history := pd.read_parquet(folder / "history.parquet")):
            points = history.select_dtypes("number").melt("step").dropna().itertuples(index=False)
            metrics += [Metric(name, float(value), now, int(step)) for step, name, value in points]
        self.client.log_batch(run.info.run_id, metrics, [Param(name, str(value)) for name, value in params.items()])

    def _prompt(self, key: str, name: str, template: str) -> str:
        """The address of this very text in the prompt registry, which would otherwise store it again."""
        name = re.sub(r"[^\w.-]+", "_", f"{self.study.name}.{name}")
        known = self.client.search_prompt_versions(name) if self.client.get_prompt(name) else []
        same = next((prompt for prompt in known if prompt.template == template), None)
        return str((same or self.client.register_prompt(name, template, f"First used by {key}")).uri)

    def _register(
        self, run: Run, entry: Entry, scores: pd.DataFrame, folder: Path, facts: dict, content: str
    ) -> Version:
        cell, study, design = entry.cell, self.study, self.grid.design()
        restricted = study.workspace.restricted and facts["holds_note_text"]
        items = design.folds[next(iter(design.folds))]["split"].value_counts().to_dict()
        card = model_card(study, cell, scores, restricted, items)
        self.client.log_text(run.info.run_id, card, "model_card.md")
        if version := self.versions.get(content):
            self.client.update_model_version(study.name, str(version.number), card[:5000])
            return version
        with TemporaryDirectory(dir=study.workspace.state, prefix=".writing-") as scratch, warnings.catch_warnings():
            # MLflow asks for an input example, which would put a note into the store.
            warnings.filterwarnings("ignore", ".*input example")
            columns = [
                ColSpec(AnyType(), name, name in study.fresh_columns)
                for name in study.fresh_columns + study.fresh_optional
            ]
            save_model(
                Path(scratch, "model"),
                python_model=str(Path(__file__).with_name("pyfunc.py")),
                artifacts={"method": str(folder / "method")},
                model_config={"study": study.name},
                signature=ModelSignature(Schema(columns)),
                pip_requirements=[f"clin-assets=={installed('clin-assets')}"],
            )
            self.client.log_artifacts(run.info.run_id, scratch)
        tags = {
            "cell": cell.key,
            "method": cell.method,
            **({"model": cell.model} if cell.model else {}),
            "protocol": study.settings.protocol,
            "synthetic": json.dumps(study.synthetic),
            "restricted": json.dumps(restricted),
            "content": content,
            "fits": json.dumps(self.grid.stamps(cell)),
        }
        source = f"{run.info.artifact_uri}/model"
        made = self.client.create_model_version(study.name, source, run.info.run_id, tags, description=card[:5000])
        self.versions[content] = Version(int(made.version), run.info.run_id, tags)
        return self.versions[content]
