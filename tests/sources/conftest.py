import base64
import io
import json
import zlib

import docx
import pytest


class Make:
    """Files as other programs write them."""

    @staticmethod
    def word(lines=(), change=None):
        document, content = docx.Document(), io.BytesIO()
        for line in lines:
            document.add_paragraph(line)
        if change:
            change(document)
        document.save(content)
        return content.getvalue()

    @staticmethod
    def pdf(*pages):
        """A page is a list of lines, in which a tab moves to the next column; or None, for a scan; or its bytes."""
        objects = [b"<</Type/Catalog/Pages 2 0 R>>", b""]
        for lines in pages:
            drawn = lines if isinstance(lines, bytes) else Make._drawn(lines)
            packed = zlib.compress(drawn)
            font = "<</Font<</F<</Type/Font/Subtype/Type1/BaseFont/Helvetica>>>>>>"
            page = f"<</Type/Page/Parent 2 0 R/MediaBox[0 0 600 800]/Resources{font}/Contents {len(objects) + 2} 0 R>>"
            objects += [
                page.encode(),
                b"<</Length %d/Filter/FlateDecode>>stream\n%b\nendstream" % (len(packed), packed),
            ]
        kids = " ".join(f"{number} 0 R" for number in range(3, len(objects), 2))
        objects[1] = f"<</Type/Pages/Count {len(pages)}/Kids[{kids}]>>".encode()
        body = b"".join(b"%d 0 obj\n%b\nendobj\n" % pair for pair in enumerate(objects, 1))
        return b"%PDF-1.4\n" + body + b"trailer<</Root 1 0 R>>\n%%EOF"

    @staticmethod
    def _drawn(lines):
        if lines is None:
            return b"600 0 0 800 0 0 cm BI /W 1 /H 1 /BPC 8 /CS /G ID x EI"
        return "".join(
            f"BT /F 10 Tf {50 + 200 * column} {750 - 14 * row} Td ({cell}) Tj ET\n"
            for row, line in enumerate(lines)
            for column, cell in enumerate(line.split("\t"))
        ).encode()

    @staticmethod
    def attachment(content, kind="text/plain"):
        return {
            "contentType": kind,
            "data": base64.b64encode(content.encode() if isinstance(content, str) else content).decode(),
        }

    @staticmethod
    def reference(name, *attachments, **fields):
        parts = [Make.attachment(each) if isinstance(each, str) else each for each in attachments]
        about = {"resourceType": "DocumentReference", "id": name, "subject": {"reference": "Patient/p"}}
        return about | {"content": [{"attachment": part} for part in parts]} | fields

    @staticmethod
    def ndjson(path, *resources):
        path.write_text("".join(json.dumps(resource) + "\n" for resource in resources))
        return path

    @staticmethod
    def bundle(path, *resources):
        entries = [{"fullUrl": f"urn:uuid:u-{each.get('id', id(each))}", "resource": each} for each in resources]
        path.write_text(json.dumps({"entry": entries, "resourceType": "Bundle"}, indent=1))
        return path


@pytest.fixture(scope="session")
def make():
    return Make
