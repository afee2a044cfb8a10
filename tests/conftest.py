import os
import shutil
import signal
import socket
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path
from random import Random

import pandas as pd
import pytest
from click.testing import CliRunner
from hypothesis import settings

from clin_assets.cli.main import main
from clin_assets.clinical.vocabulary import Vocabulary
from clin_assets.core.memory import collect_garbage_seldom

settings.register_profile("quick", derandomize=True, max_examples=50, deadline=None, database=None)
settings.load_profile("quick")
collect_garbage_seldom()


@pytest.fixture(scope="session")
def share_vocabularies(request, tmp_path_factory):
    """Links a temporary cache to vocabularies that are compiled once. They are named by content, so none is stale."""
    (compiled := request.config.cache.mkdir("vocabulary") / "vocabulary").mkdir(exist_ok=True)

    def share(cache):
        if cache.is_relative_to(tmp_path_factory.getbasetemp()) and not (cache / "vocabulary").exists():
            cache.mkdir(parents=True, exist_ok=True)
            (cache / "vocabulary").symlink_to(compiled)

    return share


@pytest.fixture(scope="session", autouse=True)
def every_cache_shares_vocabularies(share_vocabularies):
    """Compiling them takes longer than all else in a small run. `test_packaging.py` starts with none."""

    def sharing(read):
        def share_and_read(source, cache):
            share_vocabularies(cache)
            return read(source, cache)

        return staticmethod(share_and_read)

    with pytest.MonkeyPatch.context() as patch:
        for name in ("load", "open"):
            patch.setattr(Vocabulary, name, sharing(getattr(Vocabulary, name)))
        yield


@pytest.fixture(scope="session")
def cli():
    """Runs `clin-assets ARGUMENTS` in this process, checks its exit status, and returns all that it printed."""

    def run(*arguments, status=0):
        result = CliRunner().invoke(main, [str(argument) for argument in arguments], catch_exceptions=False)
        assert result.exit_code == status, result.output
        return result.output

    return run


CONDITIONS = {
    "I10": "hypertension",
    "E11.9": "type 2 diabetes",
    "J18.9": "pneumonia",
    "D64.9": "anemia",
    "M10.9": "gout",
}
DRUGS = ("aspirin", "metformin", "furosemide", "lisinopril")


def write_own_tables(folder, count):
    """Two notes for each patient. The first `count` are the same whatever `count` is."""
    notes, labels = [], []
    for number in range(count):
        random = Random(number)
        *has, denied = random.sample(sorted(CONDITIONS), 3)
        drug, note_id = random.choice(DRUGS), f"{number:03}"
        story = f"Patient MARKERWORD has {' and '.join(CONDITIONS[code] for code in has)}. No {CONDITIONS[denied]}."
        notes.append(
            {"note_id": note_id, "patient_id": f"p{number // 2}", "text": f"{story} Takes {drug}. Visit {number}."}
        )
        labels += [{"note_id": note_id, "kind": "diagnosis", "system": "icd10cm", "code": code} for code in has]
        labels.append({"note_id": note_id, "kind": "medication", "name": drug})
    pd.DataFrame(notes).to_csv(folder / "notes.csv", index=False)
    pd.DataFrame(labels).to_csv(folder / "labels.csv", index=False)


@pytest.fixture(scope="session")
def own_tables():
    return write_own_tables


@pytest.fixture(scope="session")
def finished_workspace(tmp_path_factory, cli):
    """A workspace on a user's own restricted notes, after its first run. Tests change copies of it."""
    folder = tmp_path_factory.mktemp("finished")
    write_own_tables(folder, 80)
    (folder / "clin.toml").write_text('[extraction]\nnotes = "notes.csv"\nlabels = "labels.csv"\nmethods = ["tfidf"]\n')
    cli("run", "-w", folder)
    return folder


@pytest.fixture
def workspace(finished_workspace, tmp_path):
    return Path(shutil.copytree(finished_workspace, tmp_path / "it's a copy é", symlinks=True))


@pytest.fixture
def start():
    """Starts `python -m ARGUMENTS`, and kills it with all its children when the test ends."""
    processes = []

    def launch(*arguments, **options):
        command = [sys.executable, "-m", *map(str, arguments)]
        processes.append(subprocess.Popen(command, start_new_session=True, text=True, **options))
        return processes[-1]

    yield launch
    for process in processes:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.communicate()


@pytest.fixture(scope="session")
def wait_for():
    def wait(condition, seconds=180):
        deadline = time.monotonic() + seconds
        while not (found := condition()):
            assert time.monotonic() < deadline, "gave up waiting"
            time.sleep(0.2)
        return found

    return wait


@pytest.fixture
def listen(start, wait_for):
    """Starts a server on a free loopback port, given after `--port`, and returns the port once it is open."""

    def launch(*arguments, **options):
        with socket.create_server(("127.0.0.1", 0)) as probe:
            port = probe.getsockname()[1]
        server = start(*arguments, "--host", "127.0.0.1", "--port", port, **options)

        def is_open():
            assert server.poll() is None, "the server stopped"
            with socket.socket() as client:
                return not client.connect_ex(("127.0.0.1", port))

        wait_for(is_open)
        return port

    return launch


def pytest_collection_modifyitems(items):
    """The longest tests start first, so that neither worker is left to finish alone."""
    items.sort(key=lambda item: item.path.name not in ("test_packaging.py", "test_kills.py"))
