"""The patients of public collections: TREC's topics and n2c2's files, loose or in a zip."""

from collections import Counter
from pathlib import Path

from clin_assets.core import limits
from clin_assets.core.errors import UserError
from clin_assets.sources.note_files import DOCUMENTS
from clin_assets.sources.rows import NoteRow
from clin_assets.sources.streams import explained, read_bytes
from clin_assets.sources.text.plain import document_text, plain_text
from clin_assets.sources.trials import n2c2
from clin_assets.sources.trials.documents import Document, documents

SUFFIXES = (".xml", ".zip")


def collection_rows(files: list[Path], named: Path) -> list[NoteRow]:
    """Each year's topics are numbered from 1. Where two files share a number, their names go before their numbers."""
    found: list[tuple[str, list[NoteRow]]] = []
    for file in files:
        try:
            for document in documents(file):
                found.append((document.stem, _rows_or_problem(document, alone=document.path == named)))
        except UserError as error:
            problem = str(error).removeprefix(f"{file}: ")
            if file == named:
                raise UserError(problem) from None
            found.append((file.stem, [NoteRow(file.name).unread(f"{file.name}: {problem}")]))
    files_of = Counter(name for _, rows in found for name in {row.patient_id for row in rows if row.note_id == "topic"})
    shared = max(files_of.values(), default=0) > 1
    return [
        row._replace(patient_id=f"{stem}-{row.patient_id}") if shared and row.note_id == "topic" else row
        for stem, rows in found
        for row in rows
    ]


def _rows_or_problem(document: Document, alone: bool) -> list[NoteRow]:
    try:
        with explained():
            return _rows(document)
    except UserError as error:
        if alone:
            raise
        return [NoteRow(document.name).unread(f"{document.name}: {error}")]


def _rows(document: Document) -> list[NoteRow]:
    if document.suffix != ".xml":
        if document.suffix not in DOCUMENTS:
            raise UserError("it is neither XML nor a document.")
        text = document_text(read_bytes(document.path, limits.DOCUMENT_BYTES + 1))
        return [NoteRow(document.stem, patient_id=document.stem).holding(text)]
    root = document.xml()
    if root.tag == n2c2.ROOT:
        return list(n2c2.notes(document.stem, root))
    if root.tag != "topics":
        raise UserError("it is XML, but holds neither TREC topics nor an n2c2 patient.")
    rows = []
    for topic in root.iter("topic"):
        fields = (f"{field.get('name')}: {field.text}" for field in topic.iter("field") if field.text)
        described = topic.findtext("description") or "\n".join(fields) or "".join(topic.itertext())
        if not (number := topic.get("number", "").strip()):
            raise UserError("it has a topic with no number.")
        rows.append(NoteRow("topic", patient_id=number).holding(plain_text(described.strip())))
    return rows
