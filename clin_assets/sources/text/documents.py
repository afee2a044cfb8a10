"""Word and PDF files as plain text."""

import io
import re
import threading
import zlib
from contextlib import closing, suppress
from typing import Any
from zipfile import ZipFile

from clin_assets.core import limits
from clin_assets.core.errors import UserError
from clin_assets.sources.streams import BLOCK, check_expansion
from clin_assets.sources.text.html import html_text
from clin_assets.sources.text.layout import CELL_BORDER, Scan, Text, tidy

STAMP_CHARACTERS = 200
"""A picture of a page may carry this much text, such as a fax's header, and still be only a scan."""
COLUMN_GAP = 1.2
"""A space wider than this many heights of its line parts two cells of a table."""

_LABEL = re.compile(r"(?::|^\s*(?:\W|\d\d?[.)]))\Z", re.M)
"""A heading, a bullet or an item's number, which a wide space may follow outside any table."""
_PDFIUM = threading.Lock()
"""The library may be called from only one thread at a time."""


def word_text(content: bytes) -> Text:
    """With tracked changes accepted."""
    import mammoth

    with ZipFile(io.BytesIO(content)) as archive:
        members = archive.infolist()
    check_expansion(len(content), sum(member.file_size for member in members))
    if (
        sum(member.file_size for member in members if member.filename.endswith((".xml", ".rels")))
        > limits.RECORD_CHARACTERS
    ):
        raise UserError(f"its XML is over the limit of {limits.RECORD_CHARACTERS:,} characters.")
    try:
        page = mammoth.convert_to_html(
            io.BytesIO(content),
            convert_image=lambda _: [],
            ignore_empty_paragraphs=False,
            include_embedded_style_map=False,
        ).value
    except Exception:  # The library raises whatever a damaged part happens to cause.
        raise UserError("it is not a Word file, or is corrupt or nested too deeply.") from None
    text = html_text(f"<pre>{page.replace('<p></p>', '<p><br></p>')}</pre>")
    if not text and any("/media/" in member.filename for member in members):
        raise Scan("it holds pictures and no text. Run text recognition (OCR) on it first.")
    embeds = any(re.search(r"afchunk|altchunk", member.filename, re.I) for member in members)
    return Text(text, "it embeds another document, which is not read" if embeds else None, converted=True)


def pdf_text(content: bytes) -> Text:
    import pypdfium2 as pdfium

    _check_streams(content)
    pages, scans, size, filled_in = [], [], 0, False
    try:
        with _PDFIUM, pdfium.PdfDocument(content) as document:
            for number in range(len(document)):
                with closing(document[number]) as page:
                    pages.append(_page_text(page.get_textpage()))
                    filled_in = filled_in or _has_filled_fields(page)
                    if _is_scan(page, pages[-1]):
                        scans.append(str(number + 1))
                if (size := size + len(pages[-1])) > limits.CELL_CHARACTERS:
                    break
    except pdfium.PdfiumError:
        raise UserError("it is a PDF that is corrupt, cut short or locked by a password.") from None
    # The library joins a word that a line's end had hyphenated, and marks the place.
    text = tidy(re.sub("[\x02\ufffe]", "", "\n".join(pages)))
    if not text:
        raise Scan("it is a scan, or has no text. Run text recognition (OCR) on it first.")
    missing = [f"these pages are scans: {', '.join(scans)}"] if scans else []
    missing += ["what was typed into its form is not read"] if filled_in else []
    return Text(text, "; ".join(missing) or None, converted=True)


def _check_streams(content: bytes) -> None:
    """The library unpacks a stream whole, whatever its size."""
    unpacked = 0
    for stream in re.finditer(rb"(?<!end)stream\r?\n", content):
        inflater = zlib.decompressobj()
        with suppress(zlib.error):
            for start in range(stream.end(), len(content), BLOCK // 256):
                unpacked += len(inflater.decompress(content[start : start + BLOCK // 256]))
                check_expansion(len(content), unpacked)
                if inflater.eof:
                    break


def _page_text(page: Any) -> str:
    """In the order that the page was written, which keeps columns of prose apart."""
    text: str = page.get_text_range()
    if len(text) != page.count_chars() or len(text) > limits.CELL_CHARACTERS:
        return text

    def space(found: re.Match[str]) -> str:
        (_, bottom, end, top), (start, *_) = (
            page.get_charbox(at, loose=True) for at in (found.start() - 1, found.end())
        )
        if start - end <= COLUMN_GAP * (top - bottom):
            return found[0]
        after_a_label = _LABEL.search(text, max(found.start() - 10, 0), found.start())
        return found[0] if after_a_label else CELL_BORDER

    return re.sub(r"(?<=\S) +(?=\S)", space, text)


def _is_scan(page: Any, text: str) -> bool:
    from pypdfium2.raw import FPDF_PAGEOBJ_IMAGE

    if len(text) > STAMP_CHARACTERS:
        return False
    bounds = [image.get_bounds() for image in page.get_objects([FPDF_PAGEOBJ_IMAGE])]
    covered = sum((right - left) * (top - bottom) for left, bottom, right, top in bounds)
    return bool(bounds) and (not text.strip() or covered > page.get_width() * page.get_height() / 2)


def _has_filled_fields(page: Any) -> bool:
    from pypdfium2 import raw

    for number in range(raw.FPDFPage_GetAnnotCount(page)):
        field = raw.FPDFPage_GetAnnot(page, number)
        size = raw.FPDFAnnot_GetStringValue(field, b"V", None, 0)
        raw.FPDFPage_CloseAnnot(field)
        # The size is in bytes of UTF-16, with the zero that ends it.
        if size > 2:
            return True
    return False
