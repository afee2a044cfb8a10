import socket
import subprocess
import sys

import pytest

OWN = '[extraction]\nnotes = "notes.csv"\nlabels = "labels.csv"\n'
SERVED = '[models.m]\nname = "m"\nbase_url = "http://localhost/v1"\n'


@pytest.mark.parametrize(
    ("settings", "problem"),
    [
        ("[extractoin]", "unknown table 'extractoin'. Did you mean 'extraction'?"),
        ('[data]\nsensitivty = "open"', "Did you mean 'sensitivity'?"),
        ('[data]\nsensitivity = "public"', "data.sensitivity: Input should be 'restricted' or 'open'"),
        (OWN + 'methods = ["linkr"]', "Did you mean 'linker'?"),
        (OWN + 'methods = ["zero_shot"]', "needs a language model"),
        (OWN + 'judge = "smal"\n[models.small]\nname = "a/b"', "Did you mean 'small'?"),
        (OWN + "options.most_frequent = { papr = true }", "Did you mean 'paper'?"),
        (OWN + 'columns.note = { text = "report" }', "Did you mean 'notes'?"),
        (OWN + '[automation]\nschedule = "nightly"', "not a cron line"),
        ('[extraction]\nnotes = "absent.csv"\nlabels = "labels.csv"', "absent.csv does not exist"),
        ("[extraction]", "names no data"),
        ("[automation]\nsettle_seconds = nan", "settle_seconds: Input should be a finite number"),
        (SERVED + "timeout = inf", "models.m.timeout"),
        (SERVED + "input_price = inf\noutput_price = 1", "models.m.input_price"),
        (SERVED + "parameters = { since = 2026-01-01 }", "models.m.parameters.since"),
        (SERVED + "parameters = { top_p = [nan] }", "models.m.parameters.top_p"),
        (OWN + "options.tfidf = { when = 2026-01-01 }", "extraction.options.tfidf.when"),
        ("[data", "is not valid TOML"),
        ("", "sets up no study"),
        (OWN + '[tracking]\nuri = "https://example.invalid"', "approved_for_restricted = true under [tracking]"),
        (OWN + '[compute]\nscheduler = "tcp://example.invalid:1"', "approved_for_restricted = true under [compute]"),
        (
            OWN + 'methods = ["zero_shot"]\n[models.far]\nname = "x"\nbase_url = "https://example.invalid/v1"',
            "approved_for_restricted = true under [models.far]",
        ),
    ],
)
def test_wrong_settings_are_refused_before_any_work_or_connection(
    tmp_path, cli, own_tables, monkeypatch, settings, problem
):
    monkeypatch.setattr(socket, "getaddrinfo", None)
    monkeypatch.setattr(socket.socket, "connect", None)
    own_tables(tmp_path, 2)
    (tmp_path / "clin.toml").write_text(settings)
    assert problem in cli("run", "-w", tmp_path, status=2)
    assert not (tmp_path / "warehouse").exists()


def test_a_workspace_of_a_later_format_is_left_alone(workspace, cli):
    assert (workspace / ".clin" / "format").read_text() == "2\n"
    (workspace / ".clin" / "format").write_text("3\n")
    assert "A later release" in cli("run", "-w", workspace, status=2)


def test_init_never_replaces_settings(tmp_path, cli):
    cli("init", tmp_path)
    assert "already there" in cli("init", tmp_path, "--sample", status=2)
    assert 'sensitivity = "restricted"' in (tmp_path / "clin.toml").read_text()


def test_a_mistyped_asset_is_pointed_to_the_right_one(finished_workspace, cli):
    assert "Did you mean 'extraction_cohort'?" in cli("run", "extraction_cohrt", "-w", finished_workspace, status=2)


def test_help_loads_no_heavy_library():
    code = "import sys, clin_assets.cli.main; print({'pandas', 'pydantic', 'dagster', 'mlflow'} & sys.modules.keys())"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
