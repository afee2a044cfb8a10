"""The `clin.toml` that `init` writes."""

import json
from pathlib import Path

from jinja2 import Template

from clin_assets.core.errors import UserError
from clin_assets.core.files import write_text
from clin_assets.sources.mimic import find_table, mimic_file

IGNORED = ".clin/\nwarehouse/\nmlruns/\nreports/\nreviews/\nsample/\n"


def starter(mimic: Path | None = None, sample: bool = False) -> str:
    template = Path(__file__).with_name("starter.toml.jinja").read_text(encoding="utf-8")
    return Template(template, trim_blocks=True, keep_trailing_newline=True).render(
        sample=sample,
        mimic=mimic and json.dumps(str(mimic.resolve()), ensure_ascii=False),
        has_notes=mimic and find_table(mimic, "discharge"),
    )


def write_starter(folder: Path, mimic: Path | None, sample: bool) -> Path:
    file = folder / "clin.toml"
    if file.exists():
        raise UserError(f"{file} is already there. Edit it, or choose another folder.")
    if mimic:
        mimic_file(mimic, "admissions")
    write_text(file, starter(mimic, sample))
    # These folders hold note text or what was learned from it, which must not reach a repository.
    if not (folder / ".gitignore").exists():
        write_text(folder / ".gitignore", IGNORED)
    return file
