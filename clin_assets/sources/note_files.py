"""Documents and FHIR files, alone or in a folder. Each file gives notes, or a row that says why not."""

from collections import Counter
from collections.abc import Collection, Iterator
from pathlib import Path

from clin_assets.core import limits
from clin_assets.core.errors import UserError
from clin_assets.core.folders import walk
from clin_assets.sources.fhir.export import Export
from clin_assets.sources.fhir.files import is_fhir
from clin_assets.sources.formats import holds_rows, is_table
from clin_assets.sources.header import Header
from clin_assets.sources.rows import NoteRow
from clin_assets.sources.streams import explained, read_bytes, suffix_of
from clin_assets.sources.tables import READERS
from clin_assets.sources.text.layout import Scan
from clin_assets.sources.text.plain import document_text

PLAIN = (".txt", ".text", ".md")
DOCUMENTS = (*PLAIN, ".html", ".htm", ".xhtml", ".rtf", ".docx", ".pdf")
NAMED_LINES = 10
"""How many of one file's bad lines are described."""

_IS_A_TABLE = "it is a table, which is read only when it is named by itself"
_UNKNOWN = f"notes are in a table ({', '.join(READERS)}), a document ({', '.join(DOCUMENTS)}) or FHIR (.json, .ndjson)"


def holds_files(path: Path, header: Header) -> bool:
    """Whether `path` is for `file_rows`, and not for the table reader."""
    path.stat()
    suffix = suffix_of(path)
    if path.is_dir() or is_fhir(path):
        return True
    if suffix not in (*DOCUMENTS, *READERS):
        raise UserError(f"{_UNKNOWN}.")
    return suffix in DOCUMENTS and not (suffix in PLAIN and is_table(path, header))


def file_rows(path: Path, header: Header, export: Export, skip: Collection[Path] = ()) -> Iterator[NoteRow]:
    """A row for each document and each file that is not read. FHIR goes into `export`.

    `skip` holds the real paths of files that are not for this reader. A file that is named by itself and is broken
    is refused, as a table would be.
    """
    if alone := not path.is_dir():
        names = {path: path.name}
    else:
        skipped = {file.name for file in skip}
        files = (file for file in walk(path) if file.name not in skipped or file.resolve() not in skip)
        names = {file: file.relative_to(path).as_posix() for file in files if not _is_litter(file)}
    stems = {file: _stem(name, suffix_of(file)) for file, name in names.items()}
    counts = Counter(stems.values())
    for file, name in names.items():
        stem, is_document = stems[file], suffix_of(file) in DOCUMENTS
        # `a.txt` is the note `a`, unless another file could be.
        row = NoteRow(stem if is_document and (counts[stem] == 1 or name == f"{stem}.txt") else name)
        if header.schema.required[0] == "patient_id" and is_document:
            row = row._replace(patient_id=row.note_id)
        try:
            with explained():
                if not (alone or file.is_file()):
                    raise UserError("it is a broken link, a folder that cannot be listed, or not a plain file")
                if not is_fhir(file):
                    yield _document(file, row, header, alone)
                elif problems := _bad_lines(export.add(file, name)):
                    yield row.unread(f"{name}: {problems}")
        except UserError as error:
            if alone and not isinstance(error, Scan):
                raise
            yield row.unread(f"{name}: {error}")


def _is_litter(file: Path) -> bool:
    """What programs leave in a folder, such as `.DS_Store`."""
    return file.name.startswith(("._", "~$")) or (file.name.startswith(".") and suffix_of(file) not in DOCUMENTS)


def _stem(name: str, suffix: str) -> str:
    return name[: name.lower().rindex(suffix)] if suffix in DOCUMENTS else name


def _bad_lines(problems: Iterator[str]) -> str:
    counts = Counter(problem for number, problem in enumerate(problems) if number <= NAMED_LINES)
    return " ".join(list(counts)[:NAMED_LINES]) + (" There are more." if len(counts) > NAMED_LINES else "")


def _document(file: Path, row: NoteRow, header: Header, alone: bool) -> NoteRow:
    suffix = suffix_of(file)
    if suffix not in DOCUMENTS:
        raise UserError(_IS_A_TABLE if suffix in READERS else f"it is not read, as {_UNKNOWN}")
    if file.name.startswith(".") and not alone:
        raise UserError("it is hidden")
    text = document_text(read_bytes(file, limits.DOCUMENT_BYTES + 1))
    if suffix in (".docx", ".pdf") and not text.converted:
        raise UserError("it is cut short or corrupt, or is not in the format that its name says.")
    if suffix in PLAIN and holds_rows(text.text, header):
        raise UserError(_IS_A_TABLE)
    return row.holding(text)
