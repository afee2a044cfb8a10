"""What a study's paper, methods and scores are, in words for a reader of the report."""

import tomllib
from collections.abc import Iterable
from dataclasses import dataclass
from fnmatch import fnmatchcase
from inspect import cleandoc
from pathlib import Path
from typing import Any

from clin_assets.studies.study import Study


@dataclass(frozen=True)
class About:
    task: str
    paper: str
    authors: str
    methods: dict[str, str]
    scores: dict[str, str]
    """By the names of the scores that each sentence covers."""


def about(study: Study[Any], methods: Iterable[str], scores: Iterable[str]) -> About:
    """A method that `about.toml` lacks is described by its docstring."""
    everything = tomllib.loads(Path(__file__).with_name("about.toml").read_text(encoding="utf-8"))
    texts = everything.get(study.name, {})
    docstrings = {name: cleandoc(kind.__doc__ or "").partition("\n\n")[0] for name, kind in study.methods.items()}
    described = docstrings | everything["methods"] | texts.get("methods", {})
    left, meanings = list(dict.fromkeys(scores)), {}
    for pattern, meaning in texts.get("scores", {}).items():
        if names := [name for name in left if fnmatchcase(name, pattern)]:
            meanings[", ".join(names)] = meaning
            left = [name for name in left if name not in names]
    source = texts | texts.get("protocols", {}).get(study.settings.protocol, {})
    return About(
        source.get("task", ""),
        source.get("paper", ""),
        source.get("authors", ""),
        {name: described[name] for name in methods if described.get(name)},
        meanings,
    )
