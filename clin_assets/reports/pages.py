"""What every page shares: one offline template, and notes with their evidence marked.

To add a page, extend `templates/base.html` and fill it with `render`.
"""

from collections import defaultdict
from collections.abc import Iterable
from functools import cache
from itertools import pairwise
from typing import Any, NamedTuple

import pandas as pd
from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup, escape

Row = dict[str, Any]


class Highlight(NamedTuple):
    start: int
    end: int
    kind: str = ""
    """The mark's colour: diagnosis, procedure, medication, good or bad; anything else is yellow."""
    title: str = ""
    """Shown when the pointer rests on the mark."""
    anchor: str = ""
    """An id, unique in the page, for links to the mark."""


def render(template: str, **values: object) -> str:
    """Fill in a file of `templates/`. Every value is escaped unless it is `Markup`."""
    return _environment().get_template(template).render(values)


def marked(text: str, spans: Iterable[Highlight]) -> Markup:
    """`text` as HTML with its spans marked. Where spans overlap, the shortest gives the colour."""
    starting: dict[int, list[Highlight]] = defaultdict(list)
    cuts = {0, len(text)}
    for span in spans:
        if 0 <= span.start < span.end <= len(text):
            starting[span.start].append(span)
            cuts |= {span.start, span.end}
    pieces: list[str] = []
    covering: list[Highlight] = []
    for start, end in pairwise(sorted(cuts)):
        covering = [span for span in covering if span.end > start] + starting[start]
        pieces += (f'<a id="{escape(span.anchor)}"></a>' for span in starting[start] if span.anchor)
        piece = escape(text[start:end])
        if covering:
            kind = min(covering, key=lambda span: span.end - span.start).kind
            title = "; ".join(dict.fromkeys(span.title for span in covering if span.title))
            piece = Markup('<mark class="{}" title="{}">{}</mark>').format(kind, title, piece)
        pieces.append(piece)
    return Markup("".join(pieces))


def records(table: pd.DataFrame) -> list[Row]:
    """A table's rows, with None for every missing value."""
    return table.astype(object).where(table.notna(), None).to_dict("records")


def packed(table: pd.DataFrame, columns: Iterable[str]) -> dict[str, Any]:
    """Columns for `rowsOf` in a page's script, each as its distinct values and every row's place among them.

    Titles, criteria and quotes repeat from row to row, and are so written once. A column that the table lacks is empty.
    """
    factorized = {name: pd.factorize(column) for name, column in table.reindex(columns=list(columns)).items()}
    return {str(name): [values.tolist(), places.tolist()] for name, (places, values) in factorized.items()}


def by_note(table: pd.DataFrame) -> defaultdict[str, list[Row]]:
    """Each note's rows, in their order; none for a note that the table lacks."""
    notes = defaultdict(list)
    for row in records(table):
        notes[row["note_id"]].append(row)
    return notes


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader("clin_assets.reports"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    return environment
