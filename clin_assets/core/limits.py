"""Sizes past which input is refused. Each is far above real use."""

CELL_CHARACTERS = 2_000_000
"""One cell, and so one note. A discharge summary has about 10,000."""

RECORD_CHARACTERS = 4 * CELL_CHARACTERS
"""One line of a table, or the XML of a Word file's text."""

DOCUMENT_BYTES = 50_000_000
"""One document with its pictures, or one FHIR resource."""

NESTING = 64
"""The depth of a JSON or XML record, or of HTML or RTF. The registry's records reach about 12."""

EXPANSION = 300
"""How many times its own size an archive may unpack to. Text unpacks to about 5 times."""

FREE_EXPANSION = 100_000_000
"""The bytes that any archive may unpack to, however small it is."""

EMPTY_CELLS, EMPTY_CELLS_A_FILLED_ONE = 1_000_000, 20
"""The empty cells that any sheet may have, and how many more it may have for each that is filled."""


def expands_too_far(packed: int, unpacked: int) -> bool:
    return unpacked > max(FREE_EXPANSION, EXPANSION * packed)
