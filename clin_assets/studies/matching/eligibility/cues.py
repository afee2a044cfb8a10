"""The patterns of `cues.toml`, compiled."""

import re
import tomllib
from pathlib import Path
from types import SimpleNamespace


def _compiled() -> SimpleNamespace:
    patterns: dict[str, str] = {}
    for name, written in tomllib.loads(Path(__file__).with_suffix(".toml").read_text(encoding="utf-8")).items():
        patterns[name] = re.sub(r"(?<!\?P)<(\w+)>", lambda used: patterns[used[1]], re.sub(r"\n *", "", written))
    return SimpleNamespace(**{name: re.compile(pattern) for name, pattern in patterns.items()})


CUES = _compiled()
