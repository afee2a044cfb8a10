"""Starting a study when its files change: at once by a sensor, or on a cron line."""

import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import dagster as dg

from clin_assets.core.errors import UserError
from clin_assets.core.files import files_in
from clin_assets.orchestration.landing import is_generated, land
from clin_assets.orchestration.study_assets import finished
from clin_assets.studies.catalog import open_study, open_workspace
from clin_assets.studies.study import Study


def cell_range(first: str, last: str) -> dict[str, str]:
    return {"dagster/asset_partition_range_start": first, "dagster/asset_partition_range_end": last}


def _look(root: Path, name: str, requested: str | None = None) -> dg.RunRequest | dg.SkipReason:
    """Ask for a run if the study's files differ from those it was last scored on, and are whole."""
    try:
        study = open_study(open_workspace(root), name)
        workspace = study.workspace
        given = [source for source in study.inputs() if not is_generated(workspace, source)]
        files = [file for source in given for path in source.paths for file in files_in(path)]
        if any(time.time() - file.stat().st_ctime < workspace.settings.automation.settle_seconds for file in files):
            return dg.SkipReason("A file has only just changed, and may still be being copied.")
        stamp = finished(study)
        if not stamp.file.exists():
            return dg.SkipReason("The study has not run yet. Its first run is yours to start.")
        if stamp.saved() is not None or stamp.inputs == requested:
            return dg.SkipReason("Nothing has changed.")
        land(workspace, given, keep=False)
    except (UserError, FileNotFoundError) as error:
        return dg.SkipReason(str(error))
    return dg.RunRequest(tags={**cell_range(study.cells[0].key, study.cells[-1].key), "inputs": stamp.inputs})


def triggers(study: Study[Any]) -> tuple[list[dg.SensorDefinition], list[dg.ScheduleDefinition]]:
    root, name, settings = study.workspace.root, study.name, study.workspace.settings.automation
    status = dg.DefaultSensorStatus.RUNNING if settings.sensor else dg.DefaultSensorStatus.STOPPED

    @dg.sensor(name=f"{name}_files", job_name=name, minimum_interval_seconds=10, default_status=status)
    def sensor(context: dg.SensorEvaluationContext) -> Iterator[dg.RunRequest | dg.SkipReason]:
        """Runs the study when the content of one of its files has changed, and the file is whole."""
        # The cursor keeps a run that is under way, or that failed, from being asked for again.
        if isinstance(verdict := _look(root, name, context.cursor), dg.RunRequest):
            context.update_cursor(verdict.tags["inputs"])
        yield verdict

    if not settings.schedule:
        return [sensor], []
    try:
        schedule = dg.ScheduleDefinition(
            f"{name}_on_schedule",
            cron_schedule=settings.schedule,
            job_name=name,
            execution_fn=lambda _: _look(root, name),
            default_status=dg.DefaultScheduleStatus.RUNNING,
        )
    except dg.DagsterInvalidDefinitionError:
        raise UserError('clin.toml: automation.schedule is not a cron line, such as "0 2 * * *".') from None
    return [sensor], [schedule]
