"""Dagster's UI and its daemons, as a process of `clin-assets ui`. `dagster dev` has no place for a login."""

import sys
from contextlib import ExitStack

import dagster as dg
from dagster._core.workspace.context import WorkspaceProcessContext
from dagster._core.workspace.load_target import ModuleTarget
from dagster._daemon.controller import DagsterDaemonController, create_daemons_from_instance
from dagster_webserver.app import create_app_from_workspace_process_context

from clin_assets.core.processes import end_with
from clin_assets.core.web import serve

DEFINITIONS = "clin_assets.definitions"


def main(parent: str) -> None:
    end_with(int(parent), whole_group=True)
    target = ModuleTarget(module_name=DEFINITIONS, attribute=None, working_directory=None, location_name=DEFINITIONS)
    with ExitStack() as stack:
        instance = stack.enter_context(dg.DagsterInstance.get())
        context = stack.enter_context(WorkspaceProcessContext(instance, target, dg.__version__))
        daemons = [stack.enter_context(daemon) for daemon in create_daemons_from_instance(instance)]
        stack.enter_context(DagsterDaemonController(context, daemons))
        serve(create_app_from_workspace_process_context(context))


if __name__ == "__main__":
    main(*sys.argv[1:])
