"""What `extract` gives beside a method's findings: the principal diagnosis, the medications and every mention."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Mapping
from dataclasses import replace

import pandas as pd

from clin_assets.clinical.assertion import AFFIRMED
from clin_assets.clinical.codes import display_code, normalize_code
from clin_assets.clinical.mentions import NOWHERE, Mention
from clin_assets.clinical.reading import Reading
from clin_assets.clinical.vocabulary import Vocabulary
from clin_assets.studies.data import Data, Predictions
from clin_assets.studies.extraction.coding.chart import Chart
from clin_assets.studies.extraction.coding.principal import principal
from clin_assets.studies.extraction.schemas import FINDING, MEDICATIONS, MENTIONS, typed

Row = dict[str, object]


def finding_row(note_id: str, mention: Mention) -> Row:
    row = {"note_id": note_id, **mention._asdict(), "mention": mention.text}
    if mention.system and mention.code:
        row["code"] = display_code(mention.system, mention.code)
    return row | dict.fromkeys(("mention", "start", "end", "section")) if mention.start == NOWHERE else row


def medication_rows(note_id: str, reading: Reading) -> Iterator[Row]:
    for medication in reading.medications:
        place = {"mention": medication.mention.text, "start": medication.mention.start, "end": medication.mention.end}
        yield {"note_id": note_id, **medication._asdict(), **place}


def principal_of(diagnoses: Iterable[Mention], chart: Chart) -> str | None:
    """The principal one of any method's diagnoses, each placed by the note's mentions of its category."""
    by_category = defaultdict(list)
    for mention in chart.affirmed:
        by_category[mention.concept[:3]].append(mention)
    found = {one.concept: [one, *by_category[one.concept[:3]]] for one in diagnoses if one.assertion in AFFIRMED}
    return principal(found, chart)


def finished(data: Data, predictions: Predictions, vocabulary: Vocabulary, with_mentions: bool) -> Predictions:
    """The linker has read its notes, and gives the first two itself. For any other method they are read here."""
    rows, extras = typed(predictions.rows, FINDING), dict(predictions.extras)
    is_read = "medications" in extras
    if with_mentions or not is_read:
        medications: list[Row] = []
        mentions: list[Row] = []
        diagnoses = {} if is_read else _diagnoses_by_note(rows)
        principals: list[Hashable] = []
        for item in data.items.to_dict("records"):
            systems = {kind: item.get(f"{kind}_system") for kind in ("diagnosis", "procedure")}
            reading = Reading(
                item["text"], vocabulary, {kind: name for kind, name in systems.items() if pd.notna(name)}
            )
            if with_mentions:
                mentions += (finding_row(item["note_id"], mention) for mention in reading.mentions)
            if not is_read:
                medications += medication_rows(item["note_id"], reading)
                principals += _principal_row(diagnoses.get(item["note_id"], {}), reading)
        rows.loc[principals, "principal"] = True
        extras.setdefault("medications", typed(medications, MEDICATIONS))
        if with_mentions:
            extras["mentions"] = _with_principal(typed(mentions, MENTIONS), rows)
    tables = {name: _with_patient(table, data) for name, table in extras.items()}
    return replace(predictions, rows=_with_patient(rows.fillna({"principal": False}), data), extras=tables)


def _diagnoses_by_note(rows: pd.DataFrame) -> dict[str, dict[Hashable, Mapping]]:
    """Each note's coded diagnoses, by their labels in the index of `rows`."""
    coded = rows[rows["kind"] == "diagnosis"].dropna(subset="code")
    found: dict[str, dict[Hashable, Mapping]] = {}
    for label, row in coded.fillna({"start": NOWHERE, "end": NOWHERE, "assertion": "present"}).to_dict("index").items():
        found.setdefault(row["note_id"], {})[label] = row
    return found


def _principal_row(rows: Mapping[Hashable, Mapping], reading: Reading) -> list[Hashable]:
    """The label of the principal one of a note's diagnoses, if it has any."""
    diagnoses = {label: _mention(row, reading) for label, row in rows.items()}
    chosen = principal_of(diagnoses.values(), Chart(reading)) if diagnoses else None
    return [label for label, mention in diagnoses.items() if mention.code == chosen][:1]


def _mention(row: Mapping, reading: Reading) -> Mention:
    facts = row["system"], normalize_code(row["code"]), row["name"], row["assertion"], 0.0
    return Mention.at(reading.note, row["start"], row["end"], "diagnosis", *facts)


def _with_principal(mentions: pd.DataFrame, rows: pd.DataFrame) -> pd.DataFrame:
    """A mention is principal if it is the principal diagnosis's evidence."""
    key = ["note_id", "kind", "start", "end"]
    evidence = rows.loc[rows["principal"].fillna(False), key]
    return mentions.assign(principal=pd.MultiIndex.from_frame(mentions[key]).isin(pd.MultiIndex.from_frame(evidence)))


def _with_patient(table: pd.DataFrame, data: Data) -> pd.DataFrame:
    notes = data.items.reindex(columns=["note_id", "patient_id", "date"]).astype("str")
    # A note with no patient has been made its own, so that it can be split and resampled.
    notes["patient_id"] = notes["patient_id"].mask(notes["patient_id"] == notes["note_id"])
    return table.merge(notes, on="note_id", how="left")
