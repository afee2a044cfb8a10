"""Whether the words that bar something say more than their rule does.

A rule is a list of things, each of which a record may have. That is all of "asthma, stroke or use of warfarin". It is
not all of "surgery or radiation that affects the bladder", nor of "use of herbs or vitamins for gout": a word that ties
one thing to another may narrow each item before it, and may own each item after it. So only a plain list rules a
patient out. Ties are made by a closed class of words and by participles, and need no knowledge of what is tied.
"""

import re
from itertools import pairwise

from clin_assets.studies.matching.eligibility.slots import DRUG_SLOT, RULE_SLOT, SLOT, Slots
from clin_assets.studies.matching.eligibility.thesaurus import Terms, Thesaurus

UNREAD = "\2"
"""Stands where words were left out of a sentence."""
_EFFECT = re.compile(r"\b(?:induced|associated|related)\b(?! (?:with|to|by))")


def has_unread(items: list[str], slots: Slots, subject: Terms) -> bool:
    """`items` are those of one list. `subject` is the cancer that the trial is of, which a treatment may be "for"."""
    words, thesaurus = slots.words, slots.thesaurus
    items = [words.window.sub(" ", item) for item in items if item.strip()]
    if any(UNREAD in item or words["judgment"].search(item) or words["narrowing"].search(item) for item in items):
        return True
    # "Other cancer or tumor" is besides something, as each item is.
    if items and words["another"].search(items[0]):
        return True
    terms = [thesaurus.of(item) for item in items]
    # In "topical antiseptics or antibiotics" and "chronic aspirin or NSAID use", the first word may be said of both.
    if items[1:] and (shared := words["shared"].search(items[0])) and items[0][shared.end() :].strip():
        return True
    if items[1:] and "chronic" in items[0] and DRUG_SLOT.search(items[0]) and DRUG_SLOT.search(items[1]):
        return True
    if any(_borrows_an_effect(*pair) for pair in pairwise(items)):
        return True
    if any(_borrows_a_site(*pair, thesaurus) for pair in pairwise(terms)):
        return True
    if thesaurus.of("surgery") in terms:
        # Most people have had an operation for something else.
        subject = frozenset()
    return any(_is_tied(item, slots, subject, place > 0, len(items) > 1) for place, item in enumerate(items))


def _borrows_an_effect(item: str, following: str) -> bool:
    """As the first item does in "aspirin or NSAID-induced asthma"."""
    return bool(DRUG_SLOT.search(item) and _EFFECT.search(following))


def _borrows_a_site(previous: Terms, own: Terms, thesaurus: Thesaurus) -> bool:
    """As the second item does in "brain surgery or radiation", and not in "liver disease or infection"."""
    has_site = not previous.isdisjoint(thesaurus.sites) and previous.isdisjoint(thesaurus.of("disease failure"))
    return bool(own) and own <= thesaurus.anywhere and has_site


def _is_tied(item: str, slots: Slots, subject: Terms, follows: bool, is_listed: bool) -> bool:
    words, thesaurus = slots.words, slots.thesaurus
    for tie in words.tie.finditer(item):
        before, after = item[: tie.start()], item[tie.end() :]
        head, tail = thesaurus.of(before), thesaurus.of(after) - thesaurus.general
        has_head = head or SLOT.search(before) or (follows and not before.strip())
        only_names_a_drug = tie[0] in ("with", "by", "of") and head <= thesaurus.of_a_drug and not SLOT.search(before)
        if not has_head or only_names_a_drug or RULE_SLOT.search(after):
            continue
        if tie["relative"]:
            return True
        # Alone, "fracture of the hip" is one finding, all of whose words the record must have in one place.
        is_apart = (
            is_listed or words["qualifies"].fullmatch(tie[0]) or (tie[0] in ("for", "as") and SLOT.search(before))
        )
        if is_apart and (
            SLOT.search(after) or words.unchecked.search(after) or (tail - subject if tie[0] == "for" else tail)
        ):
            return True
    return False
