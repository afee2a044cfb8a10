"""How much of Chia's labelled criteria the parser puts into rules (Kury et al. 2020, CC BY 4.0).

python benchmarks/matching/criteria.py ../shared/data/criteria/chia_without_scope.zip
"""

import re
import sys
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple
from zipfile import ZipFile

from clin_assets.clinical.measures import measures
from clin_assets.clinical.vocabulary import Vocabulary
from clin_assets.clinical.words import Tokens
from clin_assets.core.settings import Settings
from clin_assets.studies.matching.eligibility.criteria import Criterion, Side
from clin_assets.studies.matching.eligibility.findings import Finding
from clin_assets.studies.matching.eligibility.parsing import Parser
from clin_assets.studies.matching.eligibility.protocol import subject_of
from clin_assets.studies.matching.eligibility.rules import Leaf, Range, leaves
from clin_assets.studies.matching.eligibility.slots import Slots, take_drugs
from clin_assets.studies.matching.eligibility.thesaurus import Thesaurus, thesaurus


class Span(NamedTuple):
    kind: str
    start: int
    text: str


def labelled(annotations: str) -> Iterator[Span]:
    """Conditions, drugs, measures or ages that have a number, and windows that have a length."""
    spans = {
        name: Span(kind, int(start), text.strip())
        for name, kind, start, text in re.findall(r"(?m)^(T\d+)\t(\w+) (\d+) \d+\t(.*)", annotations)
    }
    for span in spans.values():
        if span.kind in ("Condition", "Drug"):
            yield span._replace(kind=f"{span.kind.lower()}s")
        elif span.kind == "Temporal" and re.search(
            r"(?i)(?:within|last|past).*(?:hour|day|week|month|year)", span.text
        ):
            yield span._replace(kind="time windows")
    for measure, value in re.findall(r"Has_value Arg1:(T\d+) Arg2:(T\d+)", annotations):
        if {measure, value} <= spans.keys() and re.search(r"\d", spans[value].text):
            if spans[measure].kind == "Measurement":
                yield spans[measure]._replace(kind="values")
            elif spans[measure].kind == "Person":
                yield spans[measure]._replace(kind="ages")


def is_read(span: Span, found: list[Leaf], parser: Parser) -> bool:
    """Whether a part of the criterion's rule has all the span's terms, its measure, or its length of time."""
    words, ranges = parser.thesaurus, {leaf.measure for leaf in found if isinstance(leaf, Range)}
    if span.kind == "ages":
        return "age" in ranges
    if span.kind == "values":
        return any(name.measure.name in ranges for name in measures(words.lists).find(Tokens(span.text))) or (
            "pressure" in span.text.lower() and "systolic" in ranges
        )
    if span.kind == "time windows":
        days = parser.words.length(span.text.lower()) or parser.words.days(span.text.lower())
        return days is not None and any(isinstance(leaf, Finding | Range) and leaf.days == days for leaf in found)
    wanted = terms_of(span.text, words)
    return bool(wanted) and any(isinstance(leaf, Finding) and wanted <= leaf.terms for leaf in found)


def terms_of(text: str, words: Thesaurus) -> set[str]:
    slots = Slots(words, barring=False)
    rest = take_drugs(text, slots)
    terms, drugs = set(words.terms(words.vocabulary.abbreviations.expand(rest))), set(slots.drugs(rest))
    return (terms - words.of_a_drug) | drugs if drugs else terms


def main(archive: Path) -> None:
    read: Counter[str] = Counter()
    total: Counter[str] = Counter()
    with TemporaryDirectory() as cache, ZipFile(archive) as files:
        words = thesaurus(Vocabulary.load(Settings(), Path(cache)))
        for name in (name for name in files.namelist() if name.endswith(".ann")):
            text = files.read(name.removesuffix("ann") + "txt").decode()
            spans, parser = list(labelled(files.read(name).decode())), Parser(words, subject_of(text, words))
            side: Side = "inclusion" if name.endswith("_inc.ann") else "exclusion"
            for line in re.finditer(r"[^\r\n]+", text):
                own = [span for span in spans if line.start() <= span.start < line.end()]
                found = leaves(parser.parse(Criterion(side, line[0].strip()))) if own else []
                total.update(span.kind for span in own)
                read.update(span.kind for span in own if is_read(span, found, parser))
    for kind, count in total.most_common():
        print(f"{kind:13} {read[kind] / count:.3f} of {count:,}")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
