import re
import runpy
import shlex
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

from clin_assets.cli.main import main
from clin_assets.cli.starter import starter
from clin_assets.core.workspace import Workspace
from clin_assets.studies.catalog import STUDIES, open_study

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
RUNNABLE = ("coding", "reading", "medications", "architecture", "own-notes", "running", "sample")


def blocks(page):
    return re.findall(r"^```(\w*)(?: file=(\S+))?\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)


def commands(text):
    lines = (shlex.split(line, comments=True) for line in text.replace("\\\n", " ").splitlines())
    return [words[1:] for words in lines if words[:1] == ["clin-assets"]]


def shortened(settings):
    """The real model still answers, but for fewer notes and in fewer words."""
    return re.sub(r"max_tokens = \d+", "max_tokens = 16", re.sub(r"evaluate = \d+", "evaluate = 1", settings))


@pytest.mark.parametrize("name", RUNNABLE)
def test_a_pages_examples_run_in_order(name, tmp_path, monkeypatch, cli, own_tables):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "study").mkdir()
    own_tables(tmp_path / "study", 40)
    ran = 0
    for language, file, text in blocks(ROOT / "docs" / f"{name}.md"):
        if file:
            Path(file).write_text(shortened(text))
        elif language == "python":
            ran += not subprocess.check_call([sys.executable, "-c", text])
        elif language == "sh":
            ran += len([cli(*arguments) for arguments in commands(text)])
    assert ran


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_command_setting_and_link_on_a_page_exists(page, monkeypatch):
    for link in re.findall(r"\]\((?!http)([^)#]+)", page.read_text()):
        assert (page.parent / link).exists(), link
    monkeypatch.setattr(Path, "exists", lambda path: path.name != "format")
    for language, _, text in blocks(page):
        for arguments in commands(text) if language in ("sh", "console") else ():
            command = main
            while hasattr(command, "commands"):
                command = command.commands[arguments.pop(0)]
            known = {name for parameter in command.params for name in parameter.opts}
            assert {word for word in arguments if word.startswith("-")} <= known
        if language == "toml":
            sections = tomllib.loads(text)
            for study in sections.keys() & set(STUDIES):
                shape = open_study(Workspace(ROOT), study).Settings
                assert sections.pop(study).keys() <= shape.model_fields.keys()
            type(Workspace(ROOT).settings).parse(sections)


def test_the_settings_page_is_up_to_date():
    assert runpy.run_path(ROOT / "docs" / "settings.py")["page"]() + "\n" == (ROOT / "docs" / "settings.md").read_text()


def test_the_repositorys_workspace_is_the_sample_that_init_writes():
    assert (ROOT / "clin.toml").read_text() == starter(sample=True)
