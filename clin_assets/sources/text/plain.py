"""Any note as plain text. A note that is plain already stays as it is, so that offsets count in it."""

import base64
import binascii
import html
import html.entities
import re
from contextlib import suppress

from clin_assets.core import limits
from clin_assets.core.errors import UserError
from clin_assets.sources.streams import decode, explained
from clin_assets.sources.text import rtf
from clin_assets.sources.text.documents import pdf_text, word_text
from clin_assets.sources.text.html import html_text, is_html
from clin_assets.sources.text.layout import Text

GARBLED = "[ÂÃÎâï][^\x00-\x7f]"
"""How UTF-8 looks once it has been taken for Windows-1252."""
MAY_NEED_CONVERTING = (
    rf"<[a-zA-Z/]|&[#a-zA-Z]\w*;|\\|_x00|[\x00\x1b]|{GARBLED}|^\s*(?:[A-Za-z0-9+/=]{{8,}}\s*$|\S{{60}}|data:|%PDF-)"
)
"""A quick test, in a syntax that Arrow shares, which passes every note that `plain_text` would change."""
LAYERS = 4
"""How many wrappings are taken off: escaped HTML in base64 has three."""

_ENTITY = re.compile(r"&(?:#\d{1,7}|#[xX][\da-fA-F]{1,6}|[a-zA-Z][a-zA-Z\d]{1,30});")
_EXCEL_ESCAPE = re.compile(r"_x000(?:[Dd]_(?:_x000[Aa]_|\r?\n)?|[9A-Ca-c]_)")
_HL7_BREAK = re.compile(r"\\\.(?:br|sp)\\|\\X0D(?:0A)?\\(?:\\X0A\\)?|\\X0A\\")
_BACKSLASH = re.compile(
    r"(?P<path>(?<!\w)[A-Z]:\\(?![nrt](?![a-z]))\S+|(?<!\S)\\\\(?![nr](?![a-z]))[\w.-]+\\\S+)"
    r"|\\{1,2}(?:r\\{1,2}n|(?P<letter>[nrt])(?!\\[^nrt\\])(?=(?P<word>[a-z]*)))"
)
_MAY_BE_ESCAPED = re.compile(r"\\[nrt]")
"""A quick test, as `_BACKSLASH` is tried at every character."""
_BASE64 = re.compile(r"(?:data:[\w/+.;=-]+;base64,)?((?:[A-Za-z\d+/]{60,}+\s++)*+[A-Za-z\d+/]*+={0,2})")
_COLOUR = re.compile(r"\x1b\[[\d;]*m")
_BINARY = re.compile(r"[\x00-\x08\x0e-\x19]")


def document_text(content: bytes) -> Text:
    """The plain text of a file or an attachment, whatever its name says."""
    outer = _opened(content)
    inner = plain_text(outer.text)
    return Text(inner.text, outer.missing or inner.missing, outer.converted or inner.converted)


def _opened(content: bytes) -> Text:
    if len(content) > limits.DOCUMENT_BYTES:
        raise UserError(f"it is over the limit of {limits.DOCUMENT_BYTES:,} bytes.")
    with explained():
        if content.lstrip().startswith(b"%PDF-"):
            return pdf_text(content)
        if content.startswith(b"PK\x03\x04"):
            return word_text(content)
        if content.startswith(b"\xd0\xcf\x11\xe0"):
            raise UserError("it is an old or locked Office file. Save it as .docx, without a password.")
        return Text(decode(content))


def plain_text(text: str) -> Text:
    """Raises `UserError` for what is no note."""
    given, missing = text, None
    for _ in range(LAYERS):
        inner = _unwrapped(text)
        if inner.text == text:
            break
        text, missing = inner.text, missing or inner.missing
    if len(text) > limits.CELL_CHARACTERS:
        raise UserError(f"it is over the limit of {limits.CELL_CHARACTERS:,} characters.")
    return Text(text, missing, converted=text != given)


def mended(text: str) -> str:
    """Text as it was typed, where part of a file has been read in the wrong encoding."""
    if text.isascii() or not re.search(GARBLED, text):
        return text
    from ftfy import fix_encoding

    return fix_encoding(text)


def _unwrapped(text: str) -> Text:
    if decoded := _from_base64(text.strip()):
        return decoded
    if rtf.START in text:
        return rtf.rtf_text(text)
    # Text with a zero byte after each letter is UTF-16 that was misread on its way here.
    if text.startswith("%PDF-") or ("\0" in text and len(_BINARY.findall(text.rstrip("\0"))) > len(text) / 20):
        raise UserError("it holds bytes that are not text.")
    text = mended(_with_line_breaks(_COLOUR.sub("", text)))
    if "<" in text and is_html(text):
        return Text(html_text(text))
    return Text(_ENTITY.sub(_character, text))


def _character(entity: re.Match[str]) -> str:
    """Only a whole name counts: the library would find `&not` in "pain&notes;"."""
    known = entity[0][1] == "#" or entity[0][1:] in html.entities.html5
    return html.unescape(entity[0]).replace("\u00a0", " ") if known else entity[0]


def _from_base64(text: str) -> Text | None:
    found = _BASE64.fullmatch(text)
    if not found or len(digits := "".join(found[1].split())) < 8:
        return None
    # One long word, or "HTN/DM2/CKD", is in the same alphabet.
    mixed = all(re.search(kind, digits) for kind in ("[A-Z]", "[a-z]", r"\d")) or re.fullmatch(
        r"(?:0x)?[\dA-Fa-f]+", digits
    )
    certain = found.start(1) or (digits.endswith("=") and len(digits) % 4 == 0) or (mixed and len(digits) >= 64)
    with suppress(binascii.Error, UserError):
        content = base64.b64decode(digits + "==")
        if certain or (len(digits) >= 16 and re.fullmatch(rb"[\s -~]+", content)):
            note = _opened(content)
            if not _BINARY.search(note.text) and len(re.findall(r"[^\0-\x7f]", note.text)) < len(note.text) / 5:
                return note
    if certain:
        raise UserError("it is base64 that holds no text to read, such as a picture or a scan.")
    return None


def _with_line_breaks(text: str) -> str:
    """Undoes the ways in which Excel, HL7 messages and database dumps write a line break."""
    text = _EXCEL_ESCAPE.sub(lambda found: "\t" if found[0] == "_x0009_" else "\n", text)
    text = _HL7_BREAK.sub("\n", text)
    return _BACKSLASH.sub(_escaped, text) if _MAY_BE_ESCAPED.search(text) else text


def _escaped(found: re.Match[str]) -> str:
    """A backslash may also be typed for a slash: "fever\\nausea" has no line break, and "fever\\nasthma" has one."""
    letter, word = found["letter"], found["word"]
    if found["path"]:
        return found[0]
    if word:
        from wordfreq import zipf_frequency

        if zipf_frequency(letter + word, "en") > zipf_frequency(word, "en"):
            return found[0]
    return "\t" if letter == "t" else "\n"
