"""The drugs that a note names."""

from clin_assets.clinical.drugs import MISSPELLED, SURE, Clues, Drugs
from clin_assets.clinical.mentions import Mention
from clin_assets.clinical.note import Note


def find_drugs(note: Note, drugs: Drugs) -> list[Mention]:
    """A combination gives one mention for each ingredient."""
    mentions = []
    for drug, clues in drugs.find(note):
        if score := drug_score(drug.trust, clues):
            start, end = note.starts[drug.first], note.ends[drug.stop - 1]
            assertion = note.assertion(start, end, drug=True)
            for name in drug.ingredients:
                mentions.append(Mention.at(note, start, end, "medication", None, None, name, assertion, score))
    return mentions


def drug_score(trust: int, clues: Clues) -> float:
    """The rules' score for a drug's name, which is 0 where it is not given as a medicine."""
    if clues.measured and not clues.dose:
        return 0.0
    ordered = clues.dose or clues.listed
    if trust >= SURE:
        return 0.95 if ordered else 0.85
    return 0.7 if ordered else 0.6 * (clues.form or (clues.giving and trust == MISSPELLED))
