"""The `clin.toml` that `init` writes."""

import json
from pathlib import Path

from jinja2 import Environment, FileSystemLoader

from clin_assets.core.errors import UserError, nearest
from clin_assets.core.files import write_text
from clin_assets.core.progress import say
from clin_assets.sources.mimic import find_table, mimic_file

IGNORED = ".clin/\nwarehouse/\nmlruns/\nreports/\nreviews/\nsample/\n"
PAPERS = ("extraction", "jargon", "matching", "plm-icd")


def starter(mimic: Path | None = None, sample: bool = False, paper: str | None = None) -> str:
    templates = Environment(
        loader=FileSystemLoader(Path(__file__).with_name("starters")), trim_blocks=True, keep_trailing_newline=True
    )
    return templates.get_template(f"{paper or 'plain'}.toml.jinja").render(
        sample=sample,
        mimic=mimic and json.dumps(str(mimic.resolve()), ensure_ascii=False),
        has_notes=mimic and find_table(mimic, "discharge"),
    )


def write_starter(folder: Path, mimic: Path | None, sample: bool, paper: str | None = None) -> Path:
    file = folder / "clin.toml"
    if file.exists():
        raise UserError(f"{file} is already there. Edit it, or choose another folder.")
    if paper and paper not in PAPERS:
        raise UserError(f"There is no paper '{paper}'. {nearest(paper, PAPERS)}")
    if mimic:
        mimic_file(mimic, "admissions")
        if not find_table(mimic, "discharge"):
            say(
                f"Found no notes in {mimic}: discharge.csv.gz comes with MIMIC-IV-Note, a separate download. The "
                "workspace will use synthetic notes, whose scores show only that the pipeline works. Once the notes "
                "are there, remove synthetic_notes from clin.toml."
            )
    write_text(file, starter(mimic, sample, paper))
    # These folders hold note text or what was learned from it, which must not reach a repository.
    if not (folder / ".gitignore").exists():
        write_text(folder / ".gitignore", IGNORED)
    return file
