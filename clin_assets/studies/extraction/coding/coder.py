"""From a note's mentions to its codes."""

from collections.abc import Iterable

from clin_assets.clinical.assertion import ASSERTIONS
from clin_assets.clinical.entries import required_terms
from clin_assets.clinical.mentions import Mention
from clin_assets.clinical.vocabulary import Vocabulary


def summarized(mentions: Iterable[Mention], vocabulary: Vocabulary) -> list[Mention]:
    """The surest mention of each thing, without a vague one that another makes exact, as "knee pain" does "pain"."""
    best: dict[str, Mention] = {}
    for mention in sorted(mentions, key=lambda one: (ASSERTIONS.index(one.assertion), -one.score)):
        best.setdefault(mention.code or mention.name, mention)
    coded = [(one.code, one, set(required_terms(one.name, vocabulary.lists))) for one in best.values() if one.code]
    for code, mention, terms in coded:
        is_general = len(terms) == 1 and terms <= vocabulary.term_set(vocabulary.lists.words("fillers")["general"])
        if is_general or "unspecified" in mention.name.lower() or "without" in mention.name:
            exact = (other for other, one, more in coded if terms < more and one.assertion == mention.assertion)
            if any(is_general or other[:3] == code[:3] for other in exact):
                del best[code]
    return list(best.values())
