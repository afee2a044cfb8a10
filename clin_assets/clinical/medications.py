"""The drugs that a note names."""

from clin_assets.clinical.drugs import Drugs, drug_score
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
                mention = Mention.at(note, start, end, "medication", None, None, name, assertion, score)
                mentions.append(mention._replace(wider=frozenset(drugs.classes(name))))
    return mentions
