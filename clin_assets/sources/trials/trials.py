"""The trials table, from a table of the user's or from any of the registry's files."""

import re
import unicodedata
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import pandas as pd

from clin_assets.core import limits
from clin_assets.core.errors import UserError
from clin_assets.core.progress import say
from clin_assets.core.schemas import Schema, spellings
from clin_assets.sources.formats import holds_rows
from clin_assets.sources.header import Header
from clin_assets.sources.tables import READERS, Columns, Source, read_table
from clin_assets.sources.text.plain import plain_text
from clin_assets.sources.trials.criteria import criteria_text
from clin_assets.sources.trials.demographics import SEXES, years
from clin_assets.sources.trials.documents import Document, check_nesting, documents, parse_json
from clin_assets.sources.trials.judgements import is_qrels
from clin_assets.sources.trials.registry import Fields, from_api, from_beir, from_legacy_xml, plain_status

TRIALS = Schema(
    "trials",
    required=("trial_id", "criteria"),
    optional=("title", "summary", "conditions", "sex", "min_age", "max_age", "status", "healthy_volunteers"),
    may_be_empty=("trial_id", "criteria"),
    numbers=("min_age", "max_age"),
    verbatim=("criteria",),
    aliases={
        "nct_id": "trial_id",
        "brief_title": "title",
        "eligibility_criteria": "criteria",
        "overall_status": "status",
        "recruitment_status": "status",
        "study_status": "status",
    },
)
PROBLEM_COLUMNS = ["patient_id", "trial_id", "status", "reason"]
CSV_EXPORT = "it is the registry's CSV export, which has no criteria. On ClinicalTrials.gov, export JSON instead."
ONE_PAGE = (
    "it holds one page, or the first pages, of a longer search, so other trials are missing. "
    "Fetch the rest with its nextPageToken into one folder, or export the whole search from ClinicalTrials.gov."
)

_NO_LIMIT = ("n/a", "na", "none", "all", "both", "any")
_VOLUNTEERS = spellings(yes="true, y, 1, accepts healthy volunteers", no="false, n, 0")

LazyTrial = tuple[str, Callable[[], Fields]]
"""Where a record is, and how to read it, which may fail for this record alone."""


def read_trials(source: Source, columns: Columns = None) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The readable trials, with ages in years, and a status row for each record that is not."""
    trials: dict[str, Fields] = {}
    problems: list[tuple[str | None, str]] = []
    repeated: set[str] = set()
    header = Header(TRIALS, columns or {})
    for place, read in _entries(source, header):
        fields: Fields = {}
        try:
            fields = read()
            trial = _checked(fields)
        except (UserError, AttributeError, TypeError) as error:
            problem = error if isinstance(error, UserError) else "its fields are not shaped as a trial's are."
            problems.append((_id(fields, place), f"{place}: {problem}"))
        else:
            if trials.setdefault(trial["trial_id"], trial) != trial:
                repeated.add(trial["trial_id"])
                problems.append((trial["trial_id"], f"{place}: an earlier record has this id and other content."))
    readable = [trial for trial_id, trial in trials.items() if trial_id not in repeated]
    if not readable:
        where = source if isinstance(source, Path) else "The trials table"
        raise UserError(f"{where} holds no readable trial. {problems[0][1] if problems else ''}".strip())
    kinds = dict.fromkeys(TRIALS.columns, "str") | {"min_age": "float64", "max_age": "float64"}
    status = pd.DataFrame([(None, name, "failed", why) for name, why in problems], columns=PROBLEM_COLUMNS, dtype="str")
    return pd.DataFrame(readable).astype(kinds), status


def _id(fields: Fields, place: str) -> str | None:
    if isinstance(trial_id := fields.get("trial_id"), str) and 0 < len(trial_id.strip()) < 80:
        return trial_id.strip()
    named = re.search(r"NCT\d{8}(?=\.\w+$)", place)
    return named[0] if named else None


def _entries(source: Source, header: Header) -> Iterator[LazyTrial]:
    if isinstance(source, pd.DataFrame):
        if "NCT Number" in source and not header.complete(list(map(str, source))):
            raise UserError(f"The trials table: {CSV_EXPORT}")
        yield from _rows(source, "The trials table", header)
        return
    have_more: list[bool] = []
    for document in documents(source):
        try:
            yield from _entries_in(document, header, have_more, alone=document.path == source)
        except UserError as error:
            yield document.name, partial(_fail, str(error).removeprefix(f"{document.path}: "))
    if have_more and all(have_more):
        say(f"{source}: {ONE_PAGE}")


def _fail(problem: str) -> Fields:
    raise UserError(problem)


def _entries_in(document: Document, header: Header, have_more: list[bool], alone: bool) -> Iterator[LazyTrial]:
    """For a page of the registry's API, adds to `have_more` whether another page follows it."""
    name = document.name
    if document.suffix == ".xml":
        yield name, partial(from_legacy_xml, document.xml())
    elif document.suffix == ".json":
        content = parse_json(document.text())
        records = content.get("studies", content) if isinstance(content, dict) else content
        if isinstance(content, dict) and "studies" in content:
            have_more.append(bool(content.get("nextPageToken")))
        if isinstance(records, list):
            yield from ((f"{name}, record {n}", partial(_record, each, header)) for n, each in enumerate(records, 1))
        else:
            yield name, partial(_record, records, header)
    elif document.suffix in (".jsonl", ".ndjson"):
        for number, line in enumerate(document.text().split("\n"), 1):
            if line.strip():
                yield f"{name}, line {number}", partial(_line, line, header)
    elif document.suffix in (".txt", ".md") and not (header.columns or holds_rows(document.text(), header)):
        yield name, partial(_pasted, document, alone)
    elif document.suffix in READERS:
        if document.suffix in (".csv", ".tsv"):
            cells = re.split(r"[,;\t]", document.first_line().replace('"', ""))
            if "NCT Number" in cells and not header.complete(cells):
                raise UserError(CSV_EXPORT)
        yield from _rows(document.path, name, header)
    else:
        raise UserError(f"trials come in .json, .xml, {', '.join(READERS)}, or a folder or zip of those.")


def _rows(source: Source, name: str, header: Header) -> Iterator[LazyTrial]:
    table = read_table(source, TRIALS, header.columns)
    for number, row in enumerate(table.astype(object).where(table.notna(), None).to_dict("records"), 1):
        yield f"{name}, record {number}", row.copy


def _line(line: str, header: Header) -> Fields:
    return _record(parse_json(line), header)


def _record(record: object, header: Header) -> Fields:
    check_nesting(record)
    if not isinstance(record, dict):
        raise UserError("it is not a JSON object.")
    if "protocolSection" in record:
        return from_api(record)
    keys = list(record)
    places = header.places(keys)
    if "_id" in record and "criteria" not in places:
        return from_beir(record)
    if "trial_id" not in places or (len(keys) > len(places) and "criteria" not in places):
        header.locate(keys)
    return {column: record[keys[found[0]]] for column, found in places.items()}


def _pasted(document: Document, alone: bool) -> Fields:
    """Criteria pasted into a text file, which names the trial. A line above the first heading is the title."""
    text = document.text()
    heading = re.search(r"^.{0,30}\b(?:inclusion|exclusion|eligibility)\b", text, re.I | re.M)
    if is_qrels(document) or not (alone or heading or re.search(r"^\s*(?:[-*•]|\d+[.)]) ", text, re.M)):
        raise UserError("it is a text file that does not look like criteria.")
    above = text[: heading.start()].strip() if heading else ""
    if heading and re.fullmatch(r"[#\s]*\w[^\n]*", above):
        return {"trial_id": document.stem, "title": above.lstrip("# "), "criteria": text[heading.start() :]}
    return {"trial_id": document.stem, "criteria": text}


def _checked(fields: Fields) -> Fields:
    trial: Fields = {}
    for column in TRIALS.columns:
        value = fields.get(column)
        value = str(value) if isinstance(value, bool) and column == "healthy_volunteers" else value or ""
        if isinstance(value, list):
            value = ("\n\n" if column == "criteria" else "; ").join(value)
        if len(value) > limits.CELL_CHARACTERS:
            raise UserError(f"{column} is over the limit of {limits.CELL_CHARACTERS:,} characters.")
        text = unicodedata.normalize("NFC", value.encode(errors="replace").decode())
        if column in ("criteria", "title", "summary"):
            text = criteria_text(text) if column == "criteria" else plain_text(text).text
        trial[column] = (text if column == "criteria" and text.strip() else " ".join(text.split())) or None
    if not trial["trial_id"]:
        raise UserError("it has no trial id.")
    trial["status"] = trial["status"] and plain_status(trial["status"])
    trial["healthy_volunteers"] = _VOLUNTEERS.get((trial["healthy_volunteers"] or "").lower())
    for column, read in {"sex": SEXES.__getitem__, "min_age": years, "max_age": years}.items():
        written = (trial[column] or "all").lower()
        try:
            trial[column] = None if written in _NO_LIMIT else read(written)
        except (KeyError, ValueError):
            form = "all, female or male" if column == "sex" else "an age such as 18, 18 Years or 6 Months"
            raise UserError(f"{column} is not {form}.") from None
    return trial
