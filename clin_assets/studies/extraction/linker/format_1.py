"""Upgrading a linker that was saved in format 1, whose trees knew their features by place alone."""

import json
from pathlib import Path

from clin_assets.clinical.vocabulary import Vocabulary

_OF_CODES = (
    "found missing size gap strangers sites breaks joins implied ordered assertion source doubtful rivals joined "
    "found_share rarest_found rarest_missing quality rule rank best_rival worst_rival most_claimed least_claimed "
    "abbreviated position section form matches accepted_matches {proposed} length letter third unspecified other "
    "title_terms is_prefix absent absent_share side_share rarest_count in_category accepted"
)
_OF_DRUGS = (
    "within trust parts words letters after_drug before_drug drugs_near assertion section capitals "
    "generic_ending score dose form giving listed measured places mean_score {proposed} accepted"
)
_RECALLED = "link_precision link_support link_wins links links_won label_share linear link_against_best"
_TALLIES = 10


def upgrade(folder: Path, with_proposals: bool) -> None:
    Vocabulary.upgrade(folder / "vocabulary")
    for kind in json.loads((folder / "linker.json").read_text())["learners"]:
        own = (_OF_DRUGS if kind == "medication" else _OF_CODES).format(proposed="proposed" if with_proposals else "")
        tallies = [f"{name}_{number}" for name in ("seen", "right") for number in range(_TALLIES)]
        file = folder / kind / "trees.json"
        file.write_text(
            json.dumps(json.loads(file.read_text()) | {"features": [*own.split(), *_RECALLED.split(), *tallies]})
        )
