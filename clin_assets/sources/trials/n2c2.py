"""The n2c2 2018 cohort selection task: one XML file a patient, and 13 criteria, each taken as a trial."""

import re
from collections.abc import Iterator
from pathlib import Path, PurePosixPath
from xml.etree.ElementTree import Element

import pandas as pd

from clin_assets.core.errors import UserError
from clin_assets.core.progress import say
from clin_assets.sources.rows import NoteRow
from clin_assets.sources.tables import read_table
from clin_assets.sources.trials.documents import documents
from clin_assets.sources.trials.judgements import JUDGEMENTS

ROOT = "PatientMatching"
COLLECTION = "n2c2"
CRITERIA = Path(__file__).with_name("n2c2_criteria.csv")


def notes(patient_id: str, root: Element) -> Iterator[NoteRow]:
    texts = [text.strip() for text in re.split(r"^\s*\*{20,}\s*$", root.findtext("TEXT") or "", flags=re.M)]
    for text in list(filter(None, texts)) or [""]:
        date = re.match(r"Record date:\s*(\d{4}-\d\d-\d\d)", text)
        yield NoteRow(patient_id, text, patient_id, date[1] if date else None)


def read_tags(path: Path) -> pd.DataFrame:
    """Each file's tags, as judgements, with the official `split` if every file lies in a train or a test folder."""
    rows, splits = [], {}
    for document in documents(path):
        if document.suffix == ".xml":
            try:
                tags = document.xml().findall("TAGS/*")
            except UserError as error:
                raise UserError(f"{document.name}: {error}") from None
            splits[document.stem] = _official_split(document.name)
            for tag in tags:
                if tag.get("met") not in ("met", "not met"):
                    raise UserError(f'{document.name}: <{tag.tag}> needs met="met" or met="not met".')
                rows.append((document.stem, tag.tag, tag.get("met"), COLLECTION))
    if not rows:
        raise UserError(f"{path} holds no n2c2 file with TAGS.")
    table = read_table(pd.DataFrame(rows, columns=JUDGEMENTS.columns), JUDGEMENTS)
    if set(splits.values()) == {"train", "test"}:
        return table.assign(split=table["patient_id"].map(splits))
    say(f"{path} is not divided into train/ and test/, so n2c2's official split cannot be used. Folds are.")
    return table


def _official_split(name: str) -> str | None:
    """By the innermost folder that says, as in `n2c2-t1_gold_standard_test_data/test/101.xml`."""
    said = re.findall(r"(?<![a-z])(train|test)(?:ing)?(?![a-z])", str(PurePosixPath(name).parent).lower())
    return said[-1] if said else None
