"""What a text says of its spans."""

from collections.abc import Iterable

from clin_assets.clinical.note import Note

AFFIRMED = ("present", "possible")
"""The assertions under which a finding is the patient's own."""


def assertions(text: str, spans: Iterable[tuple[int, int]]) -> list[str]:
    """For each span: present, absent, possible, hypothetical, family or allergy."""
    note = Note(text)
    return [note.assertion(start, end) for start, end in spans]
