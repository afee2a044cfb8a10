"""Dagster's and MLflow's web servers for one workspace, open to the user who starts them alone."""

import os
import secrets
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from http.client import HTTPConnection, HTTPException
from pathlib import Path

from clin_assets.core.errors import UserError
from clin_assets.core.web import SOCKET_VARIABLE, TOKEN_VARIABLE
from clin_assets.core.workspace import Workspace
from clin_assets.orchestration.graph import Graph
from clin_assets.orchestration.home import WORKSPACE_VARIABLE, cancel_ui_runs, dagster_home
from clin_assets.tracking.experiments import view_page
from clin_assets.tracking.store import artifacts, tracking_uri

PATIENCE = 5
"""Seconds that a server has to stop by itself."""


@dataclass(frozen=True)
class WebProcess:
    name: str
    process: subprocess.Popen[bytes]
    host: str
    port: int
    token: str
    log: Path

    @property
    def address(self) -> str:
        return f"http://{self.host}:{self.port}/?token={self.token}"

    def wait_until_up(self) -> None:
        while not self._answers():
            if self.process.poll() is not None:
                raise UserError(f"{self.name} did not start. Its log is {self.log}.")
            time.sleep(0.3)

    def _answers(self) -> bool:
        connection = HTTPConnection(self.host, self.port, timeout=5)
        try:
            connection.request("GET", f"/?token={self.token}")
            return connection.getresponse().status == 200
        except (OSError, HTTPException):
            return False
        finally:
            connection.close()

    def stop(self) -> None:
        """The server and all that it started, a run too."""
        with suppress(subprocess.TimeoutExpired):
            self.process.terminate()
            self.process.wait(PATIENCE)
        with suppress(ProcessLookupError, PermissionError):  # macOS gives the second for a group that has ended.
            os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()


@contextmanager
def serve(workspace: Workspace, host: str, dagster_port: int, mlflow_port: int) -> Iterator[dict[str, str]]:
    """Yields the addresses to open, once they answer. With a team's MLflow server, none is started for it."""
    graph = Graph(workspace)
    graph.definitions()
    pages = {name: view_page(study) for name, study in graph.studies.items()}
    environment = {
        **os.environ,
        WORKSPACE_VARIABLE: str(workspace.root),
        TOKEN_VARIABLE: secrets.token_hex(24),
        "DAGSTER_HOME": str(dagster_home(workspace)),
        # The sensor reads a changed file to its end, which for MIMIC's largest takes minutes.
        "DAGSTER_GRPC_TIMEOUT_SECONDS": "1800",
    }
    if not workspace.busy:
        cancel_ui_runs(workspace, queued=False)
    with ExitStack() as stack:

        def start(name: str, port: int, *command: str) -> WebProcess:
            server = _start(name, _listen(host, port), command, environment, workspace)
            stack.callback(server.stop)
            return server

        stack.callback(cancel_ui_runs, workspace, queued=True)
        servers = [start("Dagster", dagster_port, "clin_assets.orchestration.webserver")]
        if not (team := workspace.settings.tracking.uri):
            store = tracking_uri(workspace), artifacts(workspace).as_uri()
            servers.append(start("MLflow", mlflow_port, "clin_assets.tracking.webserver", *store))
        for server in servers:
            server.wait_until_up()
        mlflow = f"{team.rstrip('/')}/" if team else servers[1].address
        yield {
            "Dagster": servers[0].address,
            "MLflow": f"{mlflow}#/experiments?workflowType=machine_learning",
            **{f"MLflow, {name}": mlflow + page for name, page in pages.items()},
        }


def _start(
    name: str, listening: socket.socket, command: Sequence[str], environment: Mapping[str, str], workspace: Workspace
) -> WebProcess:
    """The server is handed a socket that is already bound, so nobody else can take the port and be sent the token."""
    log = workspace.state / f"{name.lower()}.log"
    with listening, log.open("w") as output:
        process = subprocess.Popen(
            [sys.executable, "-m", *command, str(os.getpid())],
            cwd=workspace.state,
            env={**environment, SOCKET_VARIABLE: str(listening.fileno())},
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=subprocess.STDOUT,
            pass_fds=[listening.fileno()],
            start_new_session=True,
            # Dagster's code server listens on a socket file in the shared temporary folder.
            umask=0o077,
        )
        host, port = listening.getsockname()
    return WebProcess(name, process, "127.0.0.1" if host == "0.0.0.0" else host, port, environment[TOKEN_VARIABLE], log)


def _listen(host: str, port: int) -> socket.socket:
    """On the port asked for, or any other if it is taken."""
    try:
        return socket.create_server((host, port))
    except OSError as error:
        if not port:
            raise UserError(f"Cannot listen on {host}: {error.strerror}.") from None
        return _listen(host, 0)
