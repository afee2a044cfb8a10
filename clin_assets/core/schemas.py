"""What a table must hold. Each schema stands beside the code that uses it; notes are shared."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import pyarrow as pa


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
    shown_dates: tuple[str, ...] = ()
    """The same for dates that decide nothing, except that an unclear one stays as it was written."""
    aliases: Mapping[str, str] = field(default_factory=dict)
    """Other headers that a known format uses, in lower case, and the column each stands for. The first found wins."""
    guesses: Mapping[str, str] = field(default_factory=dict)
    """For a column that must not be overlooked, a pattern of the headers that could mean it, where no alias does."""
    faults: Callable[["pa.Table"], "pa.Array"] | None = None
    """What is wrong with each row of a batch, or null. The refusal names every such row."""
    published: bool = False
    """Whether a large file is as its publisher's program wrote it, and so can take the fast reader."""

    @property
    def columns(self) -> tuple[str, ...]:
        return self.required + self.optional


def spellings(**values: str) -> dict[str, str]:
    """`choices` for one column, from each value and its other spellings, parted by commas."""
    return {other.strip(): value for value, others in values.items() for other in [value, *others.split(",")] if other}


def aliases(**columns: str) -> dict[str, str]:
    """A schema's `aliases`, from each column and its other headers, parted by spaces."""
    return {other: column for column, others in columns.items() for other in others.split()}


NOTE_ALIASES = aliases(
    note_id="note_csn_id document_id doc_id report_id row_id",
    text="note_text note_txt report_text document_text",
    patient_id="person_id subject_id pat_id mrn pat_mrn_id",
    date="note_date note_datetime chartdate charttime service_date date_of_service contact_date encounter_date "
    "visit_date document_date report_date",
    line="line_number line_no line_num line_nbr line_seq note_line seq seq_no seq_num sequence part chunk",
)
"""The headers of OMOP's NOTE table, of MIMIC, and of hospitals' reporting databases."""

NOTES = Schema(
    "notes",
    required=("note_id", "text"),
    optional=("patient_id", "date", "split", "group"),
    key=("note_id",),
    may_be_empty=("text",),
    choices={"split": spellings(train="training", validation="val, valid, dev", test="testing")},
    shown_dates=("date",),
    aliases=NOTE_ALIASES,
)
