"""The first assets of every run: the synthetic sample, and users' files checked into Parquet."""

import os
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

import dagster as dg

from clin_assets.core.code import code_fingerprint
from clin_assets.core.errors import UserError
from clin_assets.core.files import atomic, files_in, publish, scratch_folder
from clin_assets.core.layout import IGNORE_ALL
from clin_assets.core.progress import say
from clin_assets.core.workspace import Workspace
from clin_assets.orchestration.dbt_process import start_helper
from clin_assets.orchestration.origins import origin_of_files, set_origin
from clin_assets.orchestration.session import step
from clin_assets.orchestration.stamps import Stamp
from clin_assets.sources.inputs import Input
from clin_assets.sources.mimic import mimic_file

SAMPLE = "synthetic_sample"
GENERATED = "SYNTHETIC.txt"


def is_generated(workspace: Workspace, source: Input) -> bool:
    return workspace.settings.data.synthetic and any(workspace.sample in path.parents for path in source.paths)


def sample_asset(workspace: Workspace) -> dg.AssetsDefinition:
    @dg.asset(name=SAMPLE, group_name="inputs", kinds={"python"}, required_resource_keys={"session"})
    def sample(context: dg.AssetExecutionContext) -> None:
        """Synthetic tables and notes in MIMIC's shape. They describe no real person."""
        with step(context):
            generate_sample(workspace)

    return sample


def generate_sample(workspace: Workspace) -> None:
    data, folder = workspace.settings.data, workspace.sample
    coded = [mimic_file(data.mimic, table) for table in ("admissions", "diagnoses_icd")] if data.mimic else []
    code = code_fingerprint(workspace.cache, "clin_assets.sources.sample")
    stamp = Stamp(workspace, SAMPLE, [data.sample, coded, code], [folder])
    if stamp.saved() is not None:
        return
    if folder.exists() and not (folder / GENERATED).exists():
        raise UserError(f"{folder} holds files that clin-assets did not generate. Move it, as the sample goes there.")
    from clin_assets.sources.sample import write_sample, write_summaries

    say("Generating synthetic data...")
    with atomic(folder) as draft:
        if data.mimic:
            write_summaries(data.mimic, draft)
        else:
            write_sample(draft, data.sample or 0, brief=True)
        (draft / GENERATED).write_text("Synthetic data. A run writes this folder anew, so keep nothing in it.\n")
        (draft / ".gitignore").write_text(IGNORE_ALL)
    stamp.save({})


def landing_assets(workspace: Workspace, inputs: Sequence[Input]) -> dg.AssetsDefinition:
    specs = [
        dg.AssetSpec(
            source.name,
            deps=[SAMPLE] if is_generated(workspace, source) else [],
            description=f"{', '.join(path.name for path in source.paths)}, checked and written as Parquet.",
            group_name="inputs",
            kinds={"parquet"},
            skippable=True,
        )
        for source in inputs
    ]

    @dg.multi_asset(name="landing", specs=specs, can_subset=True, required_resource_keys={"session"})
    def landing(context: dg.AssetExecutionContext) -> Iterator[dg.MaterializeResult]:
        with step(context):
            reports = land(workspace, [one for one in inputs if dg.AssetKey(one.name) in context.selected_asset_keys])
        for name, report in reports.items():
            yield dg.MaterializeResult(asset_key=name, metadata=report)

    return landing


def _stamp(workspace: Workspace, source: Input) -> Stamp:
    for path in source.paths:
        if not path.exists():
            raise UserError(f"{path} does not exist.")
    # A folder of notes gives its ids by file name, and a single `.txt` by its own.
    names = [path.name for path in source.paths]
    # A study may bring a reader of its own, whose code counts too.
    reader = source.land.func if isinstance(source.land, partial) else source.land
    code = code_fingerprint(workspace.cache, reader.__module__, Input.__module__)
    inputs = [source.paths, names, dict(source.options), code]
    return Stamp(workspace, source.name, inputs, [workspace.table(source.name)])


def land(workspace: Workspace, inputs: Sequence[Input], keep: bool = True) -> dict[str, dict[str, Any]]:
    """Land what has changed, the largest first, on every core, and return each input's counts.

    If any input is refused, no table changes. Without `keep`, the inputs are only checked.
    """
    inputs = sorted(inputs, key=_size, reverse=True)
    stamps = {source.name: _stamp(workspace, source) for source in inputs}
    origins = {source.name: origin_of_files(workspace, given_files(workspace, [source])) for source in inputs}
    reports = {name: report for name, stamp in stamps.items() if (report := stamp.saved()) is not None}
    changed = [source for source in inputs if source.name not in reports]
    if changed and keep:
        start_helper()  # dbt will be needed, and another core can import it meanwhile.
        say(f"Reading {', '.join(path.name for source in changed for path in source.paths)}...")
    with scratch_folder(workspace.folder("warehouse")) as scratch, ThreadPoolExecutor(os.cpu_count()) as pool:
        counts = list(pool.map(lambda source: dict(source.land(scratch / f"{source.name}.parquet")), changed))
        for source in inputs:
            if _stamp(workspace, source).inputs != stamps[source.name].inputs:
                raise UserError(f"{source.paths[0]} changed while it was being read. Run again once it is whole.")
        if not keep:
            return reports
        for source, report in zip(changed, counts, strict=True):
            publish(scratch / f"{source.name}.parquet", workspace.table(source.name))
            reports[source.name] = stamps[source.name].save(report)
            _say_remarks(source, report)
    for name, origin in origins.items():
        set_origin(workspace, name, origin)
    return reports


def _size(source: Input) -> int:
    return sum(file.stat().st_size for path in source.paths for file in files_in(path) if file.exists())


def _say_remarks(source: Input, report: Mapping[str, Any]) -> None:
    """What the reader counted besides rows, such as notes that it could not read."""
    if remarks := [f"{name.replace('_', ' ')}: {value}" for name, value in report.items() if name != "rows" and value]:
        say(f"{source.name}: {'; '.join(remarks)}")


def given_files(workspace: Workspace, inputs: Sequence[Input]) -> list[Path]:
    """The user's own files and folders among `inputs`."""
    return [path for source in inputs if not is_generated(workspace, source) for path in source.paths]
