import shutil
import stat
import subprocess
import sys

import pandas as pd
import pytest

from clin_assets.core.errors import UserError
from clin_assets.core.files import atomic, fingerprint, sole_writer, write_text


def test_a_write_that_fails_leaves_the_earlier_file_and_no_draft(tmp_path):
    (tmp_path / "table").write_text("earlier")
    with pytest.raises(OSError), atomic(tmp_path / "table") as draft:
        draft.write_text("half")
        raise OSError
    assert {file.name: file.read_text() for file in tmp_path.iterdir()} == {"table": "earlier"}


def test_a_path_counts_by_its_content_not_its_place_or_time(tmp_path):
    (tmp_path / "a").mkdir()
    (tmp_path / "a" / "note.txt").write_text("one")
    before = fingerprint(tmp_path / "a")
    shutil.copytree(tmp_path / "a", tmp_path / "b")
    (tmp_path / "a" / "note.txt").touch()
    assert fingerprint(tmp_path / "a") == fingerprint(tmp_path / "b") == before
    (tmp_path / "b" / "note.txt").write_text("other")
    assert fingerprint(tmp_path / "b") != before


def test_text_that_moves_between_cells_changes_a_tables_fingerprint():
    assert fingerprint(pd.DataFrame({"a": ["xy", "z"]})) != fingerprint(pd.DataFrame({"a": ["x", "yz"]}))


def test_a_new_file_is_private_and_a_rewritten_one_keeps_its_mode(tmp_path):
    write_text(file := tmp_path / "out.csv", "one")
    assert stat.S_IMODE(file.stat().st_mode) == 0o600
    file.chmod(0o640)
    write_text(file, "two")
    assert stat.S_IMODE(file.stat().st_mode) == 0o640


def test_the_next_job_removes_a_killed_writers_draft_but_not_a_living_ones(tmp_path):
    killed = "import os, sys, pathlib; from clin_assets.core.files import atomic\n"
    killed += "with atomic(pathlib.Path(sys.argv[1])) as draft: draft.write_text('half'); os.kill(os.getpid(), 9)"
    with atomic(tmp_path / "other.csv") as living:
        living.write_text("whole")
        subprocess.run([sys.executable, "-c", killed, tmp_path / "out.csv"])
        assert len(list(tmp_path.iterdir())) == 2
        with sole_writer(tmp_path / "out.csv"):
            pass
    assert [file.name for file in tmp_path.iterdir()] == ["other.csv"]


def test_a_second_job_cannot_write_the_same_tables(tmp_path):
    with sole_writer(tmp_path / "out.csv"), pytest.raises(UserError, match="Another job"):
        sole_writer(tmp_path / "out.html").__enter__()
    with sole_writer(tmp_path / "out.html"), sole_writer(tmp_path / "more.csv"):
        pass
