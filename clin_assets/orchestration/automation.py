"""Starting a study when its files change: at once by a sensor, or on a cron line."""

import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import dagster as dg

from clin_assets.core.cache import cached
from clin_assets.core.errors import UserError
from clin_assets.core.files import files_in, fingerprint
from clin_assets.core.privacy import withholding_messages
from clin_assets.orchestration.home import INTERRUPTED
from clin_assets.orchestration.landing import given_files, is_generated, land
from clin_assets.orchestration.origins import dictionaries, has_origin, origin_of_files, origin_of_tables
from clin_assets.studies.catalog import open_study, open_workspace
from clin_assets.studies.study import Study

CHANGE = "clin-assets/change"
"""Tags a run with the change of files that it was started for."""


def cell_range(first: str, last: str) -> dict[str, str]:
    return {"dagster/asset_partition_range_start": first, "dagster/asset_partition_range_end": last}


def _look(root: Path, name: str, earlier: Callable[[str], dg.DagsterRun | None]) -> dg.RunRequest | dg.SkipReason:
    """Ask for a run if a file that the study was last scored on has other content now, and is whole.

    Settings start nothing, even those that name other files. `earlier` finds the last run for a change.
    """
    study = open_study(open_workspace(root), name)
    workspace, registry = study.workspace, f"{name}_registry"
    if not has_origin(workspace, registry):
        return dg.SkipReason("The study has not run yet. Its first run is yours to start.")
    paths = [*given_files(workspace, study.inputs()), *dictionaries(workspace)]
    changed_at = max((file.stat().st_ctime for path in paths for file in files_in(path)), default=0)
    if time.time() - changed_at < workspace.settings.automation.settle_seconds:
        return dg.SkipReason("A file has only just changed, and may still be being copied.")
    scored, now = origin_of_tables(workspace, [registry]), dict(origin_of_files(workspace, paths))
    if all(now.get(path, content) == content for path, content in scored):
        if now.keys() - dict(scored).keys():
            return dg.SkipReason("clin.toml names new files. The first run on them is yours to start.")
        return dg.SkipReason("Nothing has changed.")
    if workspace.busy:
        return dg.SkipReason("A run is under way. The files will be looked at again when it ends.")
    change = fingerprint(sorted(scored), now)
    if (run := earlier(change)) and INTERRUPTED not in run.tags and not run.is_success:
        if run.is_failure:
            raise UserError(f"Run {run.run_id[:8]} failed on these files, and says why. Fix that, and run the study.")
        return dg.SkipReason(f"Run {run.run_id[:8]} was started for these files.")
    _check_whole(study, change)
    return dg.RunRequest(tags={**cell_range(study.cells[0].key, study.cells[-1].key), CHANGE: change})


def _check_whole(study: Study[Any], change: str) -> None:
    """The verdict is cached, so that a large broken file is not read again every few seconds."""
    workspace = study.workspace
    given = [source for source in study.inputs() if not is_generated(workspace, source)]

    def read(verdict: Path) -> None:
        try:
            land(workspace, given, keep=False)
        except UserError as error:
            verdict.write_text(str(error))
        else:
            verdict.touch()

    key = fingerprint(change, [dict(source.options) for source in given])
    if problem := cached(workspace.cache / "checked" / key, read).read_text():
        raise UserError(problem)


def _tick(
    root: Path, name: str, context: dg.SensorEvaluationContext | dg.ScheduleEvaluationContext
) -> dg.RunRequest | dg.SkipReason:
    """A broken input fails the tick, which Dagster shows in red with its reason."""

    def earlier(change: str) -> dg.DagsterRun | None:
        if not context.instance_ref:
            return None
        return next(iter(context.instance.get_runs(dg.RunsFilter(tags={CHANGE: change}), limit=1)), None)

    try:
        with withholding_messages(restricted=True):
            return _look(root, name, earlier)
    except UserError as error:
        raise dg.Failure(str(error)) from None


def triggers(study: Study[Any]) -> tuple[list[dg.SensorDefinition], list[dg.ScheduleDefinition]]:
    root, name, settings = study.workspace.root, study.name, study.workspace.settings.automation
    status = dg.DefaultSensorStatus.RUNNING if settings.sensor else dg.DefaultSensorStatus.STOPPED

    @dg.sensor(name=f"{name}_files", job_name=name, minimum_interval_seconds=10, default_status=status)
    def sensor(context: dg.SensorEvaluationContext) -> Iterator[dg.RunRequest | dg.SkipReason]:
        """Runs the study when the content of one of its files has changed, and the file is whole."""
        yield _tick(root, name, context)

    if not settings.schedule:
        return [sensor], []
    try:
        schedule = dg.ScheduleDefinition(
            f"{name}_on_schedule",
            cron_schedule=settings.schedule,
            job_name=name,
            execution_fn=lambda context: _tick(root, name, context),
            default_status=dg.DefaultScheduleStatus.RUNNING,
        )
    except dg.DagsterInvalidDefinitionError:
        raise UserError('clin.toml: automation.schedule is not a cron line, such as "0 2 * * *".') from None
    return [sensor], [schedule]
