"""`DocumentReference` and `DiagnosticReport` as notes."""

import base64
import binascii
import re
from collections.abc import Iterator

from clin_assets.core.errors import UserError
from clin_assets.sources.fhir.export import UNREADABLE, Export, day, is_retracted, reason
from clin_assets.sources.fhir.files import Resource
from clin_assets.sources.rows import NoteRow
from clin_assets.sources.text.layout import Text
from clin_assets.sources.text.plain import document_text, plain_text

NOTE_TYPES = ("DocumentReference", "DiagnosticReport")
NOTE_SOURCES = (*NOTE_TYPES, "Binary", "Patient")
"""What notes are made from."""

_FORMATS = ("text/plain", "html", "rtf", "wordprocessingml", "pdf", "")
"""Where a note comes in several formats, the order in which they are tried."""
_DATES = ("context.period.start", "effectiveDateTime", "effectivePeriod.start", "date", "issued")


def fhir_notes(export: Export, *, name_withdrawn: bool) -> Iterator[NoteRow]:
    """With `name_withdrawn`, a note that was entered in error or replaced gets a row, with no text."""
    for resource in export.of_type(*NOTE_TYPES):
        kind, name = resource["resourceType"], resource["id"]
        copy = export.count(f"{kind}/{name}")
        row = NoteRow(name if export.count(name) == 1 else f"{kind}/{name}" if copy == 1 else f"{kind}/{name}#{copy}")
        try:
            row = row._replace(patient_id=export.patient_id(resource), date=day(resource, *_DATES))
            if withdrawn := _withdrawn(resource, export):
                yield from [row.unread(withdrawn)] if name_withdrawn else []
            elif copy > 1:
                yield row.unread(f"an earlier {kind} has the id {name}, with other content")
            elif text := _text(resource, export):
                yield row.holding(text._replace(converted=True))
        except UNREADABLE as error:
            yield row.unread(reason(error))


def _withdrawn(resource: Resource, export: Export) -> str | None:
    # Exports also mark as `superseded` notes that nothing replaces, so that status alone says nothing.
    if export.is_replaced(resource):
        return "another note replaces it"
    return "it was entered in error" if is_retracted(resource) else None


def _text(resource: Resource, export: Export) -> Text | None:
    """None for a report that only lists results, which are `Observation`s."""
    if resource["resourceType"] == "DocumentReference":
        return _attached([part["attachment"] for part in resource.get("content", [])], resource, export)
    conclusion = plain_text(resource.get("conclusion", "")).text
    if not (forms := resource.get("presentedForm")):
        narrative = resource.get("text", {})
        text = plain_text(narrative.get("div", "") if narrative.get("status") != "empty" else "")
    else:
        try:
            text = _attached(forms, resource, export)
        except UserError as error:
            if not conclusion:
                raise
            text = Text("", f"only its conclusion is read: {error}")
    if " ".join(conclusion.split()) not in " ".join(text.text.split()):
        text = text._replace(text=f"{text.text}\n\n{conclusion}".lstrip())
    return text if text.text or forms else None


def _attached(attachments: list[Resource], source: Resource, export: Export) -> Text:
    """The attachments of the best format that can be read. Other formats hold the same note."""
    problems = []
    for form in _FORMATS:
        texts, failed = [], []
        for attachment in (each for each in attachments if _format(each) == form):
            try:
                texts.append(_attachment(attachment, source, export))
            except UserError as error:
                failed.append(str(error))
        if any(text.text.strip() for text in texts):
            missing = "; ".join(filter(None, [*failed, *(text.missing for text in texts)]))
            return Text("\n\n".join(dict.fromkeys(text.text for text in texts)), missing or None)
        problems += failed
    raise UserError("; ".join(problems) or "it has no text")


def _format(attachment: Resource) -> str:
    return next(form for form in _FORMATS if form in attachment.get("contentType", "").lower())


def _attachment(attachment: Resource, source: Resource, export: Export) -> Text:
    data, url = attachment.get("data"), attachment.get("url")
    if url and not data:
        if url.startswith("data:"):
            return plain_text(url)
        attachment = export.find(url, source) or {}
        if not (data := attachment.get("data")):
            # A query or a login may hold a key.
            address = re.sub(r"(?<=//)[^/]*@|\?.*", "", url[:300])
            raise UserError(f"its attachment is only the address {address}, which is never fetched")
    kind = attachment.get("contentType", "").partition(";")[0].lower()
    if not _format(attachment) and re.search(r"^(?:image|audio|video)/|xml|json|dicom", kind):
        raise UserError(f"its attachment is {kind[:80]}, which is not read")
    try:
        return document_text(base64.b64decode("".join((data or "").split()), validate=True))
    except binascii.Error:
        raise UserError("its attachment is not whole base64") from None
