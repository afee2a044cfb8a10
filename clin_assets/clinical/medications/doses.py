"""The dosing of each ingredient at each place where a note names it."""

import re
from collections.abc import Iterator, Mapping, Sequence
from functools import cache

from clin_assets.clinical.drugs import JOINER, Drug
from clin_assets.clinical.medications.context import Named
from clin_assets.clinical.medications.dosing import Dosing, read_dosing
from clin_assets.clinical.note import Note
from clin_assets.clinical.sentences import ITEM
from clin_assets.clinical.wordlists import Lists
from clin_assets.clinical.words import places_in

Orders = Mapping[frozenset[str], Sequence[str]]
"""The ingredients of each known combination, in the order of its strengths."""

_BEFORE, _AFTER = 50, 160
"""How many characters on each side of a name may hold its dose."""
_END_OF_ITEM = re.compile(rf"\n\s*(?:\n|{ITEM.pattern}|[A-Z]\w+(?: \w+)?:)|,\d+\. ")
_DIRECTIONS = ("take", "apply", "inject", "inhale", "sig")
_TARGETS = frozenset({"target", "goal"})
_TARGET_REACH = 14
"""In words."""
_REACHED = frozenset({"at", "on", "reached", "achieved", "tolerating", "taking", "takes", "continue"})
_NEW_CLAUSE = frozenset({",", ";", ")", "but", "start", "continue", "add", "now", "currently"})


def dosings(note: Note, found: Sequence[Named]) -> Iterator[tuple[Named, str, Dosing]]:
    """Each name, each of its ingredients, and that ingredient's share of the dose."""
    orders = _orders(note.lists)
    products: list[list[Named]] = []
    for named in found:
        if products and _is_one_product(note, products[-1][-1].drug, named.drug, orders):
            products[-1].append(named)
        else:
            products.append([named])
    spans = [(note.starts[product[0].drug.first], note.ends[product[-1].drug.stop - 1]) for product in products]
    for number, (product, (start, end)) in enumerate(zip(products, spans, strict=True)):
        opening, closing = max(_opening(note, product[0].drug.first), start - _BEFORE), _closing(note, product[0], end)
        previous = spans[number - 1][1] if number else -1
        following = spans[number + 1][0] if number + 1 < len(spans) else closing + 1
        dosing = read_dosing(
            note.plain[max(opening, previous) : start],
            note.plain[end : min(closing, following)],
            note.lists,
            follows_drug=previous >= opening,
            precedes_drug=following <= closing,
        )
        if dosing.amounts and _is_target(note, product[0].drug.first):
            dosing = Dosing()
        shares = _shares([named.drug for named in product], dosing, orders)
        for named in product:
            for name in named.drug.ingredients:
                yield named, name, _with_share(dosing, shares.get(name, ()))


def _is_target(note: Note, token: int) -> bool:
    """Whether the name at `token` follows "to a target dose of", and not "on a target dose of"."""
    before = note.words[max(note.sentence_around(token)[0], token - _TARGET_REACH) : token]
    for place in places_in(_TARGETS, before):
        lead, rest = before[max(place - 2, 0) : place], before[place + 1 :]
        if rest[:1] in (["dose"], ["doses"]) and _REACHED.isdisjoint(lead) and _NEW_CLAUSE.isdisjoint(rest):
            return True
    return False


def _with_share(dosing: Dosing, share: tuple[float, ...]) -> Dosing:
    return dosing if share == dosing.amounts else dosing._replace(amounts=share, unit=dosing.unit if share else None)


@cache
def _orders(lists: Lists) -> Orders:
    return {frozenset(head.split(JOINER)): head.split(JOINER) for head, _ in lists.entries("drugs")}


def _is_one_product(note: Note, left: Drug, right: Drug, orders: Orders) -> bool:
    """Whether two names share a dose, as in "lisinopril/HCTZ 20/12.5" and "Zoloft (sertraline) 50 mg"."""
    between = note.words[left.stop : right.first]
    if between:
        return between in (["/"], ["-"]) or (between in (["("], ["["]) and left.ingredients == right.ingredients)
    ingredients = frozenset(left.ingredients + right.ingredients)
    has_two_numbers = [word[0].isdigit() for word in note.words[right.stop : right.stop + 2]] == [True, True]
    is_on_one_line = "\n" not in note.plain[note.ends[left.stop - 1] : note.starts[right.first]]
    return is_on_one_line and (len(ingredients) == 1 or ingredients in orders or has_two_numbers)


def _shares(product: Sequence[Drug], dosing: Dosing, orders: Orders) -> dict[str, tuple[float, ...]]:
    if len(product) == len(product[0].ingredients) == 1:
        return {} if dosing.may_be_date else {product[0].ingredients[0]: dosing.amounts[:1]}
    written = [orders.get(frozenset(drug.ingredients), drug.ingredients) for drug in product]
    names = list(dict.fromkeys(name for ingredients in written for name in ingredients))
    is_in_order = all(len(drug.ingredients) == 1 or frozenset(drug.ingredients) in orders for drug in product)
    if len(names) == 1 or dosing.is_count:
        return dict.fromkeys(names, dosing.amounts[:1])
    if len(dosing.amounts) == len(names) and is_in_order:
        return {name: (amount,) for name, amount in zip(names, dosing.amounts, strict=True)}
    # "Augmentin 875 mg" gives the strength of its first ingredient, and "aspirin/Plavix 75 mg" that of the last drug.
    if frozenset(names) in orders:
        return {orders[frozenset(names)][0]: dosing.amounts[:1]}
    return {names[-1]: dosing.amounts[:1]} if len(product[-1].ingredients) == 1 else {}


def _opening(note: Note, token: int) -> int:
    """Where the text begins that may hold the dose of the name at `token`."""
    first = note.sentence_around(token)[0]
    if note.words[first + 1 : first + 3] == ["l", ":"]:
        first = min(first + len(["2", "l", ":"]), token)  # "2L:" is the second line of treatment, and no litres.
    elif note.in_heading[first]:
        first = min(first + len(["1", "."]), token)
    elif first > 1 and note.words[first - 1] == "." and note.words[first - 2].isdigit() and note.words[first].isdigit():
        first -= len(["2", "."])  # Tokenised text parts "2 . 5 mg of".
    return note.starts[first]


def _closing(note: Note, named: Named, end: int) -> int:
    """Where it ends, for a name that ends at `end`."""
    first, stop = note.sentence_around(named.drug.first)
    text, closing, limit = note.plain, note.ends[stop - 1], end + _AFTER
    if closing >= limit:
        return limit
    if ITEM.match(text, note.starts[first]) and note.section(end).endswith("medications"):
        # An entry of a list runs over line breaks and full stops.
        found = _END_OF_ITEM.search(text, closing - 1, limit)
        return found.start() if found else limit
    if stop == len(note.words) or text[closing - 1] != "." or ITEM.match(text, note.starts[stop]):
        return closing
    # The dose runs on in "q. 6 hours" and in "10 mg tablet. Take one daily".
    runs_on = not note.tokens.written[stop][0].isupper() or note.words[stop] in _DIRECTIONS
    return min(note.ends[note.sentence_around(stop)[1] - 1], limit) if runs_on else closing
