"""Prints settings.md, from the settings' own defaults and docstrings."""

import json
from pathlib import Path

from clin_assets.core.models import ModelSettings
from clin_assets.core.section import Section
from clin_assets.core.settings import Settings
from clin_assets.core.workspace import Workspace
from clin_assets.studies.catalog import STUDIES, open_study

INTRODUCTION = """\
# Settings

Every key of `clin.toml`. Paths count from that file. A study runs when its table is there. A wrong key or value is
refused before any work starts."""


def table(title: str, section: type[Section]) -> str:
    rows = []
    for name, field in section.model_fields.items():
        if (field.json_schema_extra or {}).get("grid"):
            continue
        default = field.default
        shown = "required" if field.is_required() else "" if default in (None, (), {}) else f"`{json.dumps(default)}`"
        rows.append(f"| `{name}` | {shown} | {' '.join(field.description.split())} |")
    return "\n".join([f"{title}\n", "| Key | Default | Meaning |", "|---|---|---|", *rows])


def page() -> str:
    shared = {name: field.annotation for name, field in Settings.model_fields.items()} | {"models": ModelSettings}
    parts = [table(f"## `[{name.replace('models', 'models.NAME')}]`", section) for name, section in shared.items()]
    for name in STUDIES:
        study = open_study(Workspace(Path()), name)
        parts.append(table(f"## `[{name}]`", study.Settings))
        sharing: dict[type[Section], list[str]] = {}
        for method, cls in study.methods.items():
            sharing.setdefault(cls.Options, []).append(method)
        parts += [
            table(f"### `[{name}.options.METHOD]` for {', '.join(f'`{method}`' for method in methods)}", options)
            for options, methods in sharing.items()
            if any(not field.json_schema_extra for field in options.model_fields.values())
        ]
    return "\n\n".join([INTRODUCTION, *parts])


if __name__ == "__main__":
    print(page())
