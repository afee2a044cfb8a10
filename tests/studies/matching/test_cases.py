"""The cases of `cases.txt`, through the rules alone."""

from pathlib import Path
from types import SimpleNamespace

import pandas as pd
import pytest

from clin_assets.clinical.vocabulary import Vocabulary
from clin_assets.sources.trials.criteria import criteria_text
from clin_assets.studies.matching.eligibility.protocol import read_criteria, routes
from clin_assets.studies.matching.eligibility.record import Record
from clin_assets.studies.matching.eligibility.rules import VERDICTS
from clin_assets.studies.matching.screener.verdicts import standing
from clin_assets.studies.matching.tables import RECORD_COLUMNS


def cases():
    for line in Path(__file__).with_name("cases.txt").read_text(encoding="utf-8").splitlines():
        cells = [cell.strip().replace("\\n", "\n") for cell in line.removeprefix("@").split(" | ")]
        if line.startswith("@"):
            title, opening, first = cells
        elif not line.startswith("#"):
            note, criterion, right, *pair = cells
            side = "Exclusion Criteria:\n* " if criterion.startswith("!") else "* "
            text = criterion[4:] if criterion.startswith("RAW ") else None
            text = text or f"Inclusion Criteria:\n* {first}\n{side}{criterion.removeprefix('!')}"
            excluded = pair == ["excluded"] if pair else right == ("=m" if criterion.startswith("!") else "=n")
            record = note[1:] if note.startswith("=") else f"{opening} {note}"
            yield pytest.param(title, record, text, right, excluded, id=f"{note} | {criterion}"[:90])


@pytest.mark.parametrize(("title", "note", "criteria", "right", "excluded"), list(cases()))
def test_a_case_gets_its_verdict(context, title, note, criteria, right, excluded):
    vocabulary = Vocabulary.load(context.settings, context.cache)
    record = Record(pd.DataFrame({"text": [note]}).reindex(columns=RECORD_COLUMNS).astype("str"), vocabulary)
    checks = read_criteria(criteria_text(criteria), vocabulary, title)
    answers = [check.rule.check(record) for check in checks]
    ways, volunteers = routes(checks, takes_volunteers=False)
    trial = SimpleNamespace(checks=checks, routes=ways, volunteers=volunteers)
    assert right == "-" or VERDICTS[answers[-1].holds][0] in right
    assert bool(standing(record, trial, answers).failed) == excluded
