"""Dagster's and MLflow's web servers for one workspace, on this machine."""

import os
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from http.client import HTTPConnection, HTTPException
from pathlib import Path

from clin_assets.core.errors import UserError
from clin_assets.core.workspace import Workspace
from clin_assets.orchestration.graph import Graph
from clin_assets.orchestration.home import dagster_home
from clin_assets.tracking.store import artifacts, connect, tracking_uri

WORKSPACE_VARIABLE = "CLIN_ASSETS_WORKSPACE"


@contextmanager
def serve(workspace: Workspace, host: str, dagster_port: int, mlflow_port: int) -> Iterator[dict[str, str]]:
    """Yields each server's address once it answers. With a team's MLflow server, none is started for it."""
    Graph(workspace).definitions()
    connect(workspace)
    environment = {
        **os.environ,
        WORKSPACE_VARIABLE: str(workspace.root),
        "DAGSTER_HOME": str(dagster_home(workspace)),
        # The sensor reads a changed file to its end, which for MIMIC's largest takes minutes.
        "DAGSTER_GRPC_TIMEOUT_SECONDS": "1800",
        "MLFLOW_ENABLE_AI_GATEWAY": "false",
        "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false",
        "PATH": os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]]),
    }
    commands = {"Dagster": (dagster_port, ["dagster", "dev", "-m", "clin_assets.definitions"])}
    if not workspace.settings.tracking.uri:
        store = [
            "--backend-store-uri",
            tracking_uri(workspace),
            "--default-artifact-root",
            artifacts(workspace).as_uri(),
        ]
        commands["MLflow"] = mlflow_port, ["mlflow", "server", *store, "--no-serve-artifacts", "--workers", "1"]
    with ExitStack() as stack:
        started = {}
        for name, (wanted, command) in commands.items():
            port, log = _free_port(host, wanted), workspace.state / f"{name.lower()}.log"
            process = stack.enter_context(
                subprocess.Popen(
                    [*command, "--host", host, "--port", str(port)],
                    cwd=workspace.state,
                    env=environment,
                    stdout=stack.enter_context(log.open("w")),
                    stderr=subprocess.STDOUT,
                )
            )
            stack.callback(process.terminate)
            started[name] = process, port, log
        for name, (process, port, log) in started.items():
            while not _answers(port):
                if process.poll() is not None:
                    raise UserError(f"{name} did not start. Its log is {log}.")
                time.sleep(0.3)
        addresses = {name: f"http://127.0.0.1:{port}" for name, (_, port, _) in started.items()}
        yield {"Dagster": addresses["Dagster"], "MLflow": addresses.get("MLflow", tracking_uri(workspace))}


def _free_port(host: str, wanted: int) -> int:
    """The port asked for, or any other if it is taken."""
    try:
        with socket.create_server((host, wanted)) as probe:
            return int(probe.getsockname()[1])
    except OSError as error:
        if not wanted:
            raise UserError(f"Cannot listen on {host}: {error.strerror}.") from None
        return _free_port(host, 0)


def _answers(port: int) -> bool:
    connection = HTTPConnection("127.0.0.1", port, timeout=5)
    try:
        connection.request("GET", "/")
        return connection.getresponse().status == 200
    except (OSError, HTTPException):
        return False
    finally:
        connection.close()
