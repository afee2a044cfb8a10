"""Check the built-in drug classes against the FDA's established pharmacologic classes, as RxClass gives them.

    python benchmarks/medications/classes.py ../shared/data/vocab/rxclass

The two name their classes differently, so each FDA class is paired with the class of ours that overlaps it best.
"""

import sys
from collections import defaultdict
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd

from clin_assets.clinical.vocabulary import Vocabulary
from clin_assets.core.settings import Settings

FEWEST_MEMBERS = 3
"""A smaller class would agree with almost anything."""


def main(folder: Path, cache: Path) -> None:
    drugs = Vocabulary.load(Settings(), cache).drugs
    members = pd.read_csv(folder / "EPC_members_DAILYMED.csv.gz").merge(pd.read_csv(folder / "EPC_node.csv.gz"))
    members = members[(members["tty"] == "IN") & (members["Relation"] == "DIRECT")]
    members = members[~members["className"].str.contains("Allergen|Vaccine|Antivenin")]

    ours, theirs = defaultdict(set), defaultdict(set)
    for name, their_class in members[["name", "className"]].to_numpy():
        for our_class in {one for ingredient in drugs.ingredients(name) for one in drugs.classes(ingredient)}:
            ours[our_class].add(name)
            theirs[their_class].add(name)
    classed, total = len(set().union(*ours.values())), members["name"].nunique()
    print(f"{classed} of {total} ingredients have a class ({classed / total:.3f})")

    agreed = compared = 0
    for their_class, names in sorted(theirs.items()):
        if len(names) >= FEWEST_MEMBERS:
            best = max(sorted(ours), key=lambda one: len(ours[one] & names) / len(ours[one] | names))
            agreed, compared = agreed + len(ours[best] & names), compared + len(names)
            if outside := sorted(names - ours[best]):
                print(f"  {their_class}, but not {best}: {', '.join(outside)}")
    print(f"{agreed} of {compared} memberships agree ({agreed / compared:.3f})")


if __name__ == "__main__":
    with TemporaryDirectory() as cache:
        main(Path(sys.argv[1]), Path(cache))
