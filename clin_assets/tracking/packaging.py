"""A saved method as an MLflow model that carries its own code, since no package index has clin-assets."""

import shutil
import warnings
from contextlib import suppress
from functools import cache, partial
from importlib.metadata import PackageNotFoundError, requires, version
from pathlib import Path
from typing import Any

from mlflow.models import ModelSignature
from mlflow.pyfunc import save_model
from mlflow.types import ColSpec, Schema
from mlflow.types.schema import AnyType
from packaging.requirements import Requirement
from packaging.version import Version

from clin_assets.core.cache import cached
from clin_assets.core.code import PACKAGE, package_fingerprint
from clin_assets.core.files import atomic, link_tree, scratch_folder
from clin_assets.studies.study import Study

NOT_FOR_SERVING = ("dagster", "dagster-webserver", "dbt-core", "dbt-duckdb")


def write_model(study: Study[Any], method: Path, target: Path) -> None:
    with atomic(target) as draft:
        _write_wrapping(study, draft)
        link_tree(method, draft / "artifacts" / "method")


def rewrap(study: Study[Any], model: Path) -> None:
    """Give a model that an earlier release wrote today's wrapping, around the method that it has."""
    with scratch_folder(model) as scratch:
        _write_wrapping(study, fresh := scratch / "model")
        if not (model / "artifacts" / "code").exists():
            (fresh / "artifacts" / "code").replace(model / "artifacts" / "code")
        # MLmodel names the code, which the new pyfunc.py needs.
        for file in sorted(filter(Path.is_file, fresh.iterdir()), key=lambda file: file.name != "MLmodel"):
            file.replace(model / file.name)


def _write_wrapping(study: Study[Any], folder: Path) -> None:
    """All but the method, whose folder is left empty."""
    names = study.fresh_columns + study.fresh_optional
    with scratch_folder(folder.parent) as scratch, warnings.catch_warnings():
        # MLflow asks for an input example, which would put a note into the store.
        warnings.filterwarnings("ignore", ".*input example")
        artifacts = {name: scratch / name for name in ("method", "code")}
        for empty in artifacts.values():
            empty.mkdir()
        save_model(
            folder,
            python_model=str(Path(__file__).with_name("pyfunc.py")),
            artifacts={name: str(empty) for name, empty in artifacts.items()},
            model_config={"study": study.name},
            signature=ModelSignature(Schema([ColSpec(AnyType(), name, name in study.fresh_columns) for name in names])),
            pip_requirements=_requirements(),
        )
    # Every version of one release shares these files. They are linked to a copy, which nobody edits.
    unused = shutil.ignore_patterns("__pycache__", "cli", "dbt_project", "orchestration", "reports")
    code = cached(
        study.workspace.cache / "code" / package_fingerprint(), partial(shutil.copytree, PACKAGE, ignore=unused)
    )
    link_tree(code, folder / "artifacts" / "code" / PACKAGE.name)


@cache
def _requirements() -> list[str]:
    """What clin-assets needs, at the versions that are installed. `public` drops a build's mark, such as `+cpu`."""
    pins = []
    for needed in map(Requirement, requires("clin-assets") or ()):
        if needed.name not in NOT_FOR_SERVING and (not needed.marker or needed.marker.evaluate({"extra": ""})):
            with suppress(PackageNotFoundError):
                pins.append(f"{needed.name}=={Version(version(needed.name)).public}")
    return pins
