"""What a table must hold. Each schema stands beside the code that uses it; notes are shared."""

from collections.abc import Mapping
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Schema:
    """Columns are read as text, and empty cells as missing. All but `verbatim` ones are trimmed."""

    name: str
    required: tuple[str, ...]
    optional: tuple[str, ...] = ()
    key: tuple[str, ...] = ()
    """Rows that share these columns must be the same row, and are kept once."""
    may_be_empty: tuple[str, ...] = ()
    """Required columns in which a cell may be missing."""
    verbatim: tuple[str, ...] = ("text",)
    choices: Mapping[str, Mapping[str, str]] = field(default_factory=dict)
    """For a closed column, each accepted spelling, in lower case, and the value it stands for."""
    patterns: Mapping[str, tuple[str, str]] = field(default_factory=dict)
    """For a column of a fixed form, a regular expression and how to describe it to a user."""
    numbers: tuple[str, ...] = ()
    """Columns in which `61,5` and `6.15E+01` are rewritten as `61.5`."""
    dates: tuple[str, ...] = ()
    """Columns that are rewritten as YYYY-MM-DD; a date that can be read in two ways is refused."""
    aliases: Mapping[str, str] = field(default_factory=dict)
    """Other headers that a known format uses, in lower case, and the column each stands for."""
    published: bool = False
    """Whether a large file is as its publisher's program wrote it, and so can take the fast reader."""

    @property
    def columns(self) -> tuple[str, ...]:
        return self.required + self.optional


def spellings(**values: str) -> dict[str, str]:
    """`choices` for one column, from each value and its other spellings, parted by commas."""
    return {other.strip(): value for value, others in values.items() for other in [value, *others.split(",")] if other}


NOTES = Schema(
    "notes",
    required=("note_id", "text"),
    optional=("patient_id", "date", "split", "group"),
    key=("note_id",),
    may_be_empty=("text",),
    choices={"split": spellings(train="training", validation="val, valid, dev", test="testing")},
)
