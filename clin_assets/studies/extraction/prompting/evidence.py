"""Finds where a note says what a model answered."""

import re

from clin_assets.clinical.assertion import AFFIRMED
from clin_assets.clinical.codes import normalize_code
from clin_assets.clinical.reading import read
from clin_assets.clinical.vocabulary import Vocabulary

NOT_FOUND = "not_found"
"""The assertion of an answer that is nowhere in the note."""


class EvidenceFinder:
    def __init__(self, text: str, vocabulary: Vocabulary) -> None:
        self.reading = read(text, vocabulary)
        self.note = self.reading.note
        self.vocabulary = vocabulary

    def spans(self, kind: str, name: str, code: str) -> list[tuple[int, int]]:
        """Where the note has these very words, or else names the same code or ingredient in others."""
        words = re.findall(r"[^\W_]+", name)
        pattern = r"(?<![^\W_])" + r"[\W_]{0,6}".join(map(re.escape, words)) + r"(?![^\W_])"
        if words and (found := [match.span() for match in re.finditer(pattern, self.note.text, re.IGNORECASE)]):
            return found
        if kind == "medication":
            same = set(self.vocabulary.drugs.ingredients(name))
        else:
            named = [
                it.code for it in read(name, self.vocabulary).mentions if it.code and 2 * len(it.text) >= len(name)
            ]
            same = set(map(normalize_code, [code, *named]))
        return [
            (mention.start, mention.end)
            for mention in self.reading.mentions
            if mention.kind == kind and (normalize_code(mention.code) if mention.code else mention.name) in same
        ]

    def of(self, kind: str, name: str, code: str) -> dict[str, object]:
        """The evidence columns of an output row: the first mention that the note affirms, or else the first."""
        spans = self.spans(kind, name, code)
        if not spans:
            return {"assertion": NOT_FOUND}
        assertions = [self.note.assertion(*span, drug=kind == "medication") for span in spans]
        (start, end), assertion = min(zip(spans, assertions, strict=True), key=lambda pair: pair[1] not in AFFIRMED)
        mention, section = self.note.text[start:end], self.note.section(start)
        return {"mention": mention, "start": start, "end": end, "section": section, "assertion": assertion}
