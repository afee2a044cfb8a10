"""Conditions and procedures in a note: the vocabulary's entries that its terms match."""

import numpy as np

from clin_assets.clinical.assertion import assertion_name
from clin_assets.clinical.entries import NO_CODE
from clin_assets.clinical.index import CodeIndex, Floats, Matches
from clin_assets.clinical.mentions import Mention
from clin_assets.clinical.terms import Terms
from clin_assets.clinical.vocabulary import Vocabulary


def find_concepts(terms: Terms, kind: str, system: str, vocabulary: Vocabulary) -> list[Mention]:
    index, titles, note = vocabulary.index(system), vocabulary.titles(system), terms.note
    matches = index.match(terms)
    scores = rule_scores(index, matches)
    mentions = []
    for place in np.flatnonzero(scores).tolist():
        first, last = matches.first[place], matches.last[place]
        code = index.full_code(matches.entry[place], terms, first, last)
        if code != NO_CODE:
            span = terms.span(first, last)
            assertion, score = assertion_name(matches.assertion[place]), float(scores[place])
            mention = Mention.at(note, *span, kind, system, code, titles[code], assertion, score)
            mentions.append(mention._replace(wider=frozenset(code[:size] for size in range(1, len(code)))))
    return sorted(mentions, key=lambda mention: (mention.start, mention.end))


def rule_scores(index: CodeIndex, matches: Matches) -> Floats:
    """A score for each match that the rules accept, and 0 for the rest.

    A match must be whole and compact. The longest takes its words, and another may share them only across an "and".
    """
    entry, ordered = matches.entry, matches.ordered
    parted = matches.joins + matches.breaks
    own_and = index.joined[entry] & (matches.strangers == 0)
    shared_head = (matches.sites > 0) & (matches.sites == matches.strangers) & (matches.joins > 0)
    long_and_loose = (matches.size >= 3) & (matches.strangers == 1) & ordered & (parted == 0)
    compact = ((matches.strangers == 0) & (parted == 0)) | own_and | shared_head | long_and_loose
    # A comma or a bracket may invert a name, as in "diabetes, type 1".
    compact |= (
        (matches.size >= 2) & (matches.gap == 0) & (matches.joins == 0) & (matches.breaks == 1) & matches.qualified
    )
    is_block = index.blocks[entry]
    sound = (matches.missing == 0) & ~index.doubtful[entry] & (index.rivals[entry] == 0) & compact & (matches.gap <= 4)
    sound &= ((matches.size > 1) | (matches.implied == 0)) & ~matches.misread
    sound &= ~is_block | (ordered & (matches.gap == 0) & (parted == 0))
    flaws = matches.gap + parted + matches.implied + 0.4 * index.source[entry] + 0.5 * ~ordered
    order = np.lexsort((flaws - 0.01 * matches.found, -matches.size))
    scores = np.zeros(len(matches))
    taken: set[int] = set()
    for place in order[sound[order]].tolist():
        slots = set(matches.slots[place].tolist()) - {-1}
        if not slots & taken or (slots - taken and matches.joins[place]):
            taken |= slots
            scores[place] = round(max(0.5, 0.95 - 0.06 * flaws[place]), 3)
    return scores
