"""Running dbt for a workspace, so that tables reach the warehouse only once their tests pass."""

import json
import re
import subprocess
from collections.abc import Collection, Mapping
from fnmatch import filter as matching
from functools import cached_property
from pathlib import Path
from typing import Any

from clin_assets.core.cache import cached
from clin_assets.core.code import PACKAGE
from clin_assets.core.errors import UserError
from clin_assets.core.files import fingerprint, publish, scratch_folder
from clin_assets.core.workspace import Workspace
from clin_assets.orchestration.dbt_process import run_dbt

# A wheel holds the project inside the package, and a checkout beside it.
PROJECT = next(folder for folder in (PACKAGE / "dbt_project", PACKAGE.parent / "dbt_project") if folder.is_dir())

Node = dict[str, Any]


class DbtProject:
    def __init__(self, workspace: Workspace, variables: Mapping[str, Any], landed: Collection[str]) -> None:
        """`variables` are each study's; `landed` names the tables that Python writes for dbt to read."""
        self.workspace = workspace
        self.landed = landed
        self.variables = {"folders": [f"models/{name}" for name in ("staging", "results", *variables)], **variables}
        files = [PROJECT / name for name in ("dbt_project.yml", "profiles.yml", "macros", *self.variables["folders"])]
        self.fingerprint = fingerprint(files, self.variables)

    def invoke(self, folder: Path, *arguments: str) -> subprocess.CompletedProcess[str]:
        """dbt works in `folder`, so no path of the user's appears in any SQL."""
        options = {
            "project-dir": PROJECT,
            "profiles-dir": PROJECT,
            "target-path": folder / "target",
            "log-path": folder / "target",
            "log-level-file": "none",
            "vars": json.dumps(self.variables),
        }
        flags = [f"--{key}={value}" for key, value in options.items()]
        return run_dbt(folder, [*arguments, *flags, "--no-use-colors"])

    @cached_property
    def _parsed(self) -> Path:
        def parse(folder: Path) -> None:
            folder.mkdir()
            if (done := self.invoke(folder, "parse")).returncode:
                raise RuntimeError(f"dbt could not read its project:\n{done.stdout}")

        return cached(self.workspace.cache / "dbt" / self.fingerprint, parse) / "target"

    @cached_property
    def _manifest(self) -> dict[str, Node]:
        manifest = json.loads((self._parsed / "manifest.json").read_bytes())
        return manifest["nodes"] | manifest["sources"]

    def _of_type(self, kind: str) -> dict[str, Node]:
        return {node["name"]: node for node in self._manifest.values() if node["resource_type"] == kind}

    @cached_property
    def models(self) -> dict[str, Node]:
        return self._of_type("model")

    def parents(self, node: Node) -> list[str]:
        """The tables that a model or test reads. A source may be a pattern that stands for several."""
        nodes = [self._manifest[key] for key in node["depends_on"]["nodes"]]
        names: list[str] = [parent.get("identifier") or parent["name"] for parent in nodes]
        return [table for name in names for table in (matching(self.landed, name) if "*" in name else [name])]

    def with_ancestors(self, names: Collection[str]) -> set[str]:
        parents = {parent for name in names for parent in self.parents(self.models[name]) if parent in self.models}
        return {*names, *self.with_ancestors(parents)} if parents else set(names)

    def tests(self, model: str) -> dict[str, Node]:
        key = self.models[model]["unique_id"]
        return {name: test for name, test in self._of_type("test").items() if test.get("attached_node") == key}

    def reads(self, models: Collection[str]) -> list[Path]:
        """The tables that building `models` starts from. A study that has not run yet has left none."""
        nodes = [node for name in models for node in (self.models[name], *self.tests(name).values())]
        names = {parent for node in nodes for parent in self.parents(node)} - set(models)
        return [table for name in sorted(names) if (table := self.workspace.table(name)).exists()]

    def build(self, models: Collection[str]) -> dict[str, dict[str, Any]]:
        """Each test's `status` and `message`. The warehouse changes only if none has failed."""
        with scratch_folder(self.workspace.warehouse) as folder:
            for table in self.reads(models):
                (folder / table.name).symlink_to(table)
            tests = {test["unique_id"]: test for name in models for test in self.tests(name).values()}
            done = self.invoke(
                folder,
                "build",
                f"--partial-parse-file-path={self._parsed / 'partial_parse.msgpack'}",
                "--indirect-selection=empty",
                "--no-populate-cache",
                "--select",
                *models,
                *(test["name"] for test in tests.values()),
            )
            if not (results := folder / "target" / "run_results.json").exists():
                raise RuntimeError(f"dbt did not start:\n{done.stdout}")
            outcomes = {}
            for result in json.loads(results.read_bytes())["results"]:
                if test := tests.get(result["unique_id"]):
                    outcomes[test["name"]] = {"status": result["status"], "message": _message(test, result)}
                elif result["status"] == "error":
                    raise UserError(f"dbt could not build {result['unique_id']}: {_cause(result)}")
            if not done.returncode:
                for name in models:
                    publish(folder / f"{name}.parquet", self.workspace.table(name))
            return outcomes


def _cause(result: Node) -> str:
    """DuckDB's message, without the values that it quotes from a table."""
    if raised := re.search(r"Invalid Input Error: (.+)", result["message"]):
        return raised[1]
    return re.sub(r"(Conversion|Out of Range) Error:.*", r"\1 Error", result["message"], flags=re.DOTALL)


def _message(test: Node, result: Node) -> str:
    if result["status"] == "error":
        return _cause(result)
    said = test["description"].strip() or f"The check {test['name']} failed."
    return f"{said} ({result['failures']:,} found)" if result["failures"] else ""
