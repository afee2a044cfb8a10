import shutil

import pandas as pd
import pytest

from clin_assets.core.files import atomic, fingerprint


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
