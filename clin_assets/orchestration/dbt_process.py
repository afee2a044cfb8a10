"""Running dbt's commands with one import of dbt, which takes longer than most of them do.

A helper process imports dbt and forks for each command. So every command starts from a clean state, in a folder of its
own, and gives its memory back. The helper ends with the process that started it.
"""

import atexit
import gc
import json
import os
import subprocess
import sys
import traceback
from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path
from tempfile import TemporaryFile
from threading import Lock
from typing import IO, Any, NoReturn

from clin_assets.core.processes import end_with

_ONE_AT_A_TIME = Lock()
_ANSWER = "answer "
"""Begins the helper's line for each command. Any other line is a warning or an error of its own."""


def run_dbt(folder: Path, arguments: Sequence[str]) -> subprocess.CompletedProcess[str]:
    """`stdout` holds all that dbt printed."""
    with _ONE_AT_A_TIME:
        if start_helper().poll() is not None:
            start_helper.cache_clear()
        helper = start_helper()
        try:
            print(json.dumps([str(folder.absolute()), list(arguments)]), file=helper.stdin, flush=True)
            said = ""
            for line in helper.stdout:
                if line.startswith(_ANSWER):
                    status, output = json.loads(line.removeprefix(_ANSWER))
                    return subprocess.CompletedProcess(arguments, status, output, "")
                said += line
            raise RuntimeError(f"dbt did not start:\n{said}")
        except BaseException:
            helper.kill()
            helper.wait()
            raise


@cache
def start_helper() -> Any:
    """It imports dbt while the caller goes on."""
    # The user's own dbt settings are for the user's own projects.
    environment = {name: value for name, value in os.environ.items() if not name.startswith("DBT_")}
    pipes: dict[str, Any] = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    helper = subprocess.Popen([sys.executable, "-P", "-m", __name__], env=environment, text=True, **pipes)
    atexit.register(helper.wait)
    atexit.register(helper.kill)
    return helper


def _serve() -> None:
    gc.disable()  # Nothing that dbt imports is garbage.
    import dbt.adapters.duckdb
    import dbt.task.build  # noqa: F401
    from dbt.cli.main import cli

    gc.freeze()
    gc.enable()
    helper = os.getpid()
    for line in sys.stdin:
        with TemporaryFile("w+", errors="replace") as output:
            if not (child := os.fork()):
                end_with(helper)
                _run_and_exit(cli, output, *json.loads(line))
            status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
            output.seek(0)
            print(_ANSWER + json.dumps([status, output.read()]), flush=True)


def _run_and_exit(cli: Callable[[list[str]], None], output: IO[str], folder: str, arguments: list[str]) -> NoReturn:
    status = 1
    try:
        for stream in (sys.stdout, sys.stderr):
            os.dup2(output.fileno(), stream.fileno())
        os.chdir(folder)
        cli(arguments)
    except SystemExit as stop:
        status = 1 if stop.code else 0
    except BaseException:
        traceback.print_exc()
    finally:
        sys.stdout.flush()
        os._exit(status)


if __name__ == "__main__":
    _serve()
