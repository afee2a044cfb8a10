"""Finding a schema's columns among a file's headers."""

import re
import string
from collections.abc import Mapping, Sequence

from clin_assets.core.errors import UserError, nearest
from clin_assets.core.schemas import Schema

_HEADER_WORD = re.compile(
    r"(?:id|mrn|number|no|key|text|txt|notes?|report|narrative|body|content|comments?|description|summary|visit|"
    r"encounter|patient|date|time|name|code|type|kind|term|rank|title|criteria|label|value|age|sex)$"
)
"""How a column's name usually ends."""
_PUNCTUATION = str.maketrans("", "", string.punctuation + " \u00a0")


def _plain(name: str) -> str:
    return re.sub(r"[\W_]+", "", name).casefold()


class Header:
    def __init__(self, schema: Schema, columns: Mapping[str, str]) -> None:
        for name in columns.keys() - set(schema.columns):
            raise UserError(f"The {schema.name} table has no column '{name}' to map. {nearest(name, schema.columns)}")
        self.schema = schema
        self.columns = columns
        self.needed = dict.fromkeys((*schema.required, *columns))
        self.names = {column: [_plain(columns.get(column, column))] for column in schema.columns}
        for alias, column in schema.aliases.items():
            if column in self.names and column not in columns:
                self.names[column].append(_plain(alias))

    def may_be_in(self, text: str) -> bool:
        """A quick test, which text with a complete header passes."""
        plain = text.casefold().translate(_PUNCTUATION)
        return all(any(name in plain for name in self.names[column]) for column in self.needed)

    def places(self, cells: Sequence[str]) -> dict[str, list[int]]:
        """Where each column stands in a row of headers, whatever their case and punctuation."""
        plain = [_plain(cell) for cell in cells]
        places = {}
        for column, names in self.names.items():
            name = next((name for name in names if name in plain), None)
            if name is not None:
                places[column] = [place for place, cell in enumerate(plain) if cell == name]
            elif column in self.schema.guesses and column not in self.columns:
                guess = self.schema.guesses[column]
                if found := [place for place, cell in enumerate(plain) if re.fullmatch(guess, cell)]:
                    places[column] = found
        return places

    def fit(self, cells: Sequence[str]) -> tuple[int, int]:
        """Sorts the rows above and below a header before the header itself."""
        return len(self.needed.keys() & self.places(cells).keys()), sum(map(bool, cells))

    def absent(self, cells: Sequence[str]) -> list[str]:
        """The headers that a row still lacks."""
        return [self.columns.get(column, column) for column in self.needed.keys() - self.places(cells).keys()]

    def complete(self, cells: Sequence[str]) -> bool:
        return not self.absent(cells)

    def locate(self, cells: Sequence[str]) -> dict[str, int]:
        places = self.places(cells)
        if missing := [column for column in self.needed if column not in places]:
            raise UserError(self._missing(missing, cells))
        for column, found in places.items():
            if len({_plain(cells[place]) for place in found}) > 1:
                names = ", ".join(cells[place] for place in found)
                raise UserError(f"the columns {names} could each be the {column}. {self._advice([column])}")
            if len(found) > 1:
                raise UserError(f"{len(found)} columns are named '{cells[found[0]]}'. Keep one for {column}.")
        return {column: found[0] for column, found in places.items()}

    def _missing(self, missing: Sequence[str], cells: Sequence[str]) -> str:
        names = [cell for cell in cells if cell]
        found = f"Its columns are: {', '.join(names)}" if are_names(names) else "It has no row of column names"
        wanted = " or ".join(f"'{self.columns.get(column, column)}'" for column in missing)
        return f"there is no column {wanted}. {found}. {self._advice(missing)}"

    def _advice(self, columns: Sequence[str]) -> str:
        options = " ".join(f'--column "{column}=YOUR NAME"' for column in columns)
        keys = ", ".join(f'{column} = "YOUR NAME"' for column in columns)
        return (
            f"To use your own names, pass {options} to a job, "
            f"or set columns.{self.schema.name} = {{ {keys} }} under the study in clin.toml."
        )


def are_names(cells: Sequence[str]) -> bool:
    """Whether a row is surely a header. In a file with none it is somebody's note, which no message may quote."""
    names = [cell.strip() for cell in cells if cell.strip()]
    short = all(re.fullmatch(r"[\w#/().-]{1,40}( [\w#/().-]{1,16}){0,2}", name) for name in names)
    if not names or not short or re.search(r"\d", names[0]) or any(re.match(r"\d", name) for name in names):
        return False
    usual = any(_HEADER_WORD.search(_plain(name)) for name in names)
    return usual or all(re.fullmatch(r"[a-z_]+", name) for name in names)


def shape(cell: str) -> tuple[bool, ...]:
    """Whether a cell has digits, letters and spaces. The ids of one table are alike in this."""
    return tuple(bool(re.search(kind, cell.strip())) for kind in (r"\d", r"[^\W\d]", r"\s"))
