"""Read a criterion into a rule. Whatever is not understood stays in the rule as unreadable, and so stays open."""

import re
from dataclasses import dataclass, replace
from math import inf

from clin_assets.sources.trials.demographics import YEARS_IN
from clin_assets.studies.matching.eligibility.criteria import Criterion
from clin_assets.studies.matching.eligibility.demographics import FEMALE, MALE
from clin_assets.studies.matching.eligibility.lexicon import GENERAL, MODIFIERS, PLAIN_DENIALS, Lexicon
from clin_assets.studies.matching.eligibility.quantities import COMPARISON, NAME, Bounds, arabic, bounds_at, standard
from clin_assets.studies.matching.eligibility.rules import (
    AtLeast,
    Finding,
    Not,
    Range,
    Rule,
    Sex,
    Unreadable,
    all_of,
    any_of,
    at_least,
    is_demographic,
    leaves,
)
from clin_assets.studies.matching.eligibility.times import WINDOW, days

LONGEST = 1500
"""A sentence of more characters is not a criterion that rules can read."""
PLAIN = 200
"""The most characters in an inclusion criterion that is trusted to rule a patient out."""

_LABEL = re.compile(r"[A-Za-z /]{1,30}: ")
_SENTENCE = re.compile(r"(?<=[\w)%]{2}\.)(?<!\.\w\.) (?=[A-Z])|; (?![^()]{0,200}\))")
_CONDITIONAL = re.compile(
    r"\b(?:if|unless|whether|allowed|permitted|acceptable|(?:may|can) (?:be|have|include|participate)|will be explained|not (?:be )?exclu\w+|regardless|"
    r"irrespective|optional|not required|child-? ?bearing|contracept\w+|birth control)\b|"
    rf"^(?:for|in) [^,:]{{1,60}}[,:]|^\W*(?:{FEMALE}|{MALE})\b[^,;]{{0,60}}\b(?:must|should|need|agree)"
)
_ASIDE = re.compile(
    r",? ?\b(?:in the (?:opinion|judg\w+) of|as (?:defined|determined|assessed|judged)|according to)\b[^,;]*"
)
_EXCEPTION = re.compile(r"\b(?:except\w*|with the exception|other than|excluding|apart from|besides|but not)\b")
_EXAMPLES = re.compile(r"\b(?:such as|including(?:,? but not limited to)?|e\.? ?g\b\.?|i\.e\b\.?|for example|like)")
_BRACKETS = re.compile(r"\(([^()]*)\)|\[([^\[\]]*)\]")
_NEGATION = re.compile(
    r"\b(?:no|not|never|without|none|neither|absence of|free (?:of|from)|lack of|negative(?: for)?|unable|inability|"
    r"unwilling\w*|refus\w+|cannot)\b|\bnon-? ?(?=" + "|".join(PLAIN_DENIALS) + ")"
)
_TRAILING_NEGATION = re.compile(r"\b(?:are|is|be) (?:excluded|ineligible|not eligible)\W*$|\bnegative\W*$")
_ASKS_CONSENT = re.compile(r"\bconsent|\bcompl(?:y|iance|iant) with (?:\w+ ){0,3}(?:study|protocol|trial|procedures)")
_AGE_WORD = re.compile(r"(?<!gestational )(?<!menstrual )(?<!bone )(?<!after )(?<!before )(?<!onset )\bage[sd]?\b")
_AGE_START = re.compile(rf"(?:{COMPARISON}|between|from|(?<![\w.])\d)")
_AGE_END = re.compile(r"\s*(?:of age|old)\b")
_PEOPLE = re.compile(rf"(?:^\W*|\b(?:{FEMALE}|{MALE}|adults?|children|infants?|patients?|subjects?|participants?)\W*)$")
_EITHER_SEX = re.compile(
    rf"\b(?:{FEMALE}|{MALE})(?: \w+)?(?:,| and| or| and/or|/| &) ?(?:(?:non-? ?)?\w+,? ){{0,2}}?(?:{FEMALE}|{MALE})\b|"
    r"\b(?:both|either|any|all) (?:sex|gender)e?s?\b"
)
_ONE_SEX = re.compile(rf"\b(?:(?P<female>{FEMALE})|(?P<male>{MALE}))\b(?: (?:sex|gender|only))?")
_FOR_ONE_SEX = re.compile(rf"\b(?:for|in) (?:{FEMALE}|{MALE})\b|\((?:{FEMALE}|{MALE})\)")
_GRADES = re.compile(
    r"\b(type|stage|grade|hepatitis) (\w{1,3})(?:(?:, ?(\w{1,3}),?)?(?: or | and |/)|-| to )(\w{1,3})\b"
)
_WITH = re.compile(r"\b(?:with|who|that|which|requiring|due to|despite|after|plus|but)\b")
_OR = re.compile(r"\band ?/ ?or\b|\bor\b|\bnor\b|(?<=[a-z]{2})/(?=[a-z]{2})")
_COUNT = re.compile(r"\b(two|three|four|[2-4])(?: or more)? of\b", re.I)
_UNCHECKED = re.compile(
    rf"{COMPARISON} ?(?:\d|(?:one|two|three|four|five|six)\b)|\d ?(?:mg|cm|mm|%|years?|months?|weeks?|days?)"
)
_SLOT = re.compile("[\ue000-\uf8ff]")
_RESTATED = "\1"
"""Marks a finding that a range in brackets defines, as in "anemia (hemoglobin < 10)"."""
_PRESSURE = re.compile(
    rf"blood pressure\W*(?:of |is )?(?P<sign>{COMPARISON}) ?(?P<systolic>\d{{2,3}}) ?/ ?(?P<diastolic>\d{{2,3}})"
)
_ADJECTIVE = re.compile(r"\W*\w+(?:al|ic|oid|ive|ous|ary|ed)\W*")
CONSENT = Finding(frozenset({"consent"}))
_ANY_FINDING = Finding(frozenset())
_ADULT = Range("age", 18, None)


@dataclass(frozen=True)
class _Reader:
    """Reads one sentence. Each rule that is found leaves one private-use character in its place."""

    lexicon: Lexicon
    listing: bool
    """Whether commas and "and" list alternatives, as they do in what is excluded or denied."""
    template: Finding
    slots: list[Rule]

    def slot(self, rule: Rule) -> str:
        self.slots.append(rule)
        return f" {chr(0xE000 + len(self.slots) - 1)} "


def parse(criterion: Criterion, lexicon: Lexicon) -> Rule:
    listing = criterion.side == "exclusion"
    if not criterion.parts or _EXCEPTION.search(criterion.lead.lower()):
        return _parse_text(criterion.text, listing, lexicon)
    lead = arabic(criterion.lead)
    if _CONDITIONAL.search(lead):
        return Unreadable()
    denied = bool(_NEGATION.search(lead))
    template = _template(lead, _ANY_FINDING)
    parts = [_parse_text(part, listing or denied, lexicon, template) for part in criterion.parts]
    if count := _COUNT.search(lead):
        rule = at_least(int({"two": 2, "three": 3, "four": 4}.get(count[1], count[1])), parts)
    else:
        rule = any_of(parts) if criterion.either or denied else all_of(parts)
    if denied:
        return Not(rule)
    # "Diabetes with any of:" sets a condition; "Adequate organ function:" only names the list.
    subject = re.match(r"(.+)\b(?:with|and|plus)\b", criterion.lead)
    found = subject and _parse_text(subject[1], listing, lexicon)
    return all_of([found, rule]) if isinstance(found, Finding | AtLeast) else rule


def _parse_text(text: str, listing: bool, lexicon: Lexicon, template: Finding = _ANY_FINDING) -> Rule:
    text = re.sub(r"^\d{1,2}\. ", "", _SLOT.sub(" ", text))
    if (label := _LABEL.match(text)) and not (_AGE_WORD.search(named := label[0].lower()) or NAME.search(named)):
        text = (
            text[label.end() :] if _NEGATION.match(text[label.end() :].lower()) or NAME.search(text.lower()) else text
        )
    rule, _, exception = (part.strip() for part in _EXCEPTION.sub("\0", text, 1).partition("\0"))
    sentences = [_sentence(each, listing, lexicon, template) for each in _SENTENCE.split(rule)]
    rules = [found for found in sentences if found]
    either = listing or re.search(r"[;.] or\b|\bor;|\b(?:any|one) of\b", rule, re.I)
    whole = any_of(rules) if either else all_of(rules)
    groups = [leaf for leaf in leaves(whole) if is_demographic(leaf)]
    if not listing and (len(rule) > PLAIN or len(groups) > 2) and not isinstance(whole, Not):
        # Prose, or a list of cohorts. A patient who fails one clause may fit another, so it can only be met.
        return any_of([whole, Unreadable()])
    if not exception:
        return whole
    # The patient may be the exception, so the thing itself proves nothing; its absence still does.
    if isinstance(whole, Not):
        return Not(all_of([whole.rule, Unreadable()]))
    return all_of([whole, Unreadable()])


def _template(text: str, inherited: Finding) -> Finding:
    """What a sentence asks of all its findings: whose they are, and when."""
    window = WINDOW.search(text)
    allergy = re.search(r"\b(?:allerg\w+|hypersensitiv\w+|sensitivity|intoleran\w+)\b.{0,40}\bto\b|\w allergy", text)
    family = re.search(r"\bfamily history\b|\bfirst[- ]degree relative", text) and "personal" not in text
    ever = re.search(r"\b(?:history|prior|previous\w*|past|ever|former)\b", text)
    now = re.search(
        r"\b(?:current\w*|active|ongoing|concurrent|concomitant|taking|takes|receiving|pregnan\w+|smokers?)\b", text
    )
    return Finding(
        frozenset(),
        "allergy" if allergy else "family" if family else inherited.assertion,
        days(window) if window else inherited.days,
        inherited.current or bool(now and not ever),
    )


def _sentence(written: str, listing: bool, lexicon: Lexicon, inherited: Finding) -> Rule | None:
    if len(written) > LONGEST or _CONDITIONAL.search(written.lower()):
        return Unreadable()
    text = arabic(lexicon.expand(written))
    if _ASKS_CONSENT.search(text) and not re.search(r"\d|, ?\w+,|^\W*\w+ or .* that " if listing else r"\d", text):
        return Not(CONSENT) if listing or _NEGATION.match(text) else CONSENT
    if trailing := _TRAILING_NEGATION.search(text):
        text = ("" if listing and "negative" not in trailing[0] else "no ") + text[: trailing.start()]
    reader = _Reader(lexicon, listing, _template(text, inherited), [])
    if len(WINDOW.findall(text)) > 1 and ", " not in text and " or " not in text:
        return Unreadable()
    text = _PRESSURE.sub(_each_pressure, text)
    text = _demographics(_measures(_ASIDE.sub(" ", text), reader), reader)
    text = _GRADES.sub(_each_grade, _BRACKETS.sub(_bracket, text)).replace("with or without", "\0").partition("\0")[0]
    if reader.template.assertion != "present":
        text = re.sub(
            r"\b(?:allerg\w+|hypersensitiv\w+|sensitivity|intoleran\w+|reactions?|family|relatives?)\b", "", text
        )
    text = re.sub(r"\b(?:treat\w+|therapy|medicat\w+) (?:with|by)\b", " ", text)
    if not (negation := _NEGATION.search(text)):
        return _clauses(text, reader)
    before, after = text[: negation.start()], text[negation.end() :]
    if re.match(r" (?:more|less|greater|fewer) than", after) or (
        negation[0] == "negative" and reader.lexicon.terms(before)
    ):
        return Unreadable()
    denied = _clauses(_NEGATION.sub(" or ", after), replace(reader, listing=True))
    if denied and re.search(r"\bfor at least\b|\bsince\b", after):
        denied = all_of([denied, Unreadable()])
    rules = [rule for rule in (_clauses(before, reader), Not(denied) if denied else Unreadable()) if rule]
    return any_of(rules) if re.search(r"\bor\W*$" + r"|, *$" * listing, before) else all_of(rules)


def _measures(text: str, reader: _Reader) -> str:
    """Put a slot for each measure with a range. In "AST and ALT < 40", both take the range."""
    pieces, done = [], 0
    names = list(NAME.finditer(text))
    for number, name in enumerate(names):
        last = name
        for following in names[number + 1 : number + 4]:
            if bounds_at(text, last.end()) or not re.fullmatch(
                r"\W*(?:and|or|and/or)?\W*", text[last.end() : following.start()]
            ):
                break
            last = following
        if name.start() < done or not (bounds := bounds_at(text, last.end())):
            continue
        rule = _range(
            str(name.lastgroup), bounds, reader, ever=bool(re.search(r"\b(?:any|ever|history)\b", text[: name.start()]))
        )
        end = bounds.end if last is name else name.end()
        if (
            last is name
            and (joint := re.match(r"\s*,? ?or\b", text[end:]))
            and (other := bounds_at(text, end + joint.end()))
        ):
            rule, end = any_of([rule, _range(str(name.lastgroup), other, reader, ever=False)]), other.end
        lead = re.sub(
            r"\b(?:serum|plasma|blood|total|fasting|resting|calculated|estimated|body|most|latest)\b",
            "",
            text[done : name.start()],
        )
        pieces += [lead, reader.slot(Unreadable() if _FOR_ONE_SEX.search(text) else rule)]
        done = end
    return "".join([*pieces, text[done:]])


def _range(measure: str, bounds: Bounds, reader: _Reader, ever: bool) -> Rule:
    low, high = standard(measure, bounds.low, bounds.low_unit), standard(measure, bounds.high, bounds.high_unit)
    if low is None or high is None or low > high:
        return Unreadable()
    return Range(measure, None if low == -inf else low, None if high == inf else high, reader.template.days, ever)


def _demographics(text: str, reader: _Reader) -> str:
    """Put a slot for each limit on age and sex."""
    text = re.sub(r"\b(?:the )?ages? of ", "age ", text)
    text = re.sub(rf"({COMPARISON}|between) age ", r"age \1 ", text)
    place, aged = 0, False
    while start := _AGE_START.search(text, place):
        place = start.end()
        if not (bounds := bounds_at(text, start.start())):
            continue
        before, closing = text[: start.start()], _AGE_END.match(text, bounds.end)
        named = (word := _AGE_WORD.search(before, max(len(before) - 16, 0))) and not re.search(
            r"\d", before[word.end() :]
        )
        bare = bounds.high_unit.startswith("y") and _PEOPLE.search(before)
        said = re.search(r"old|younger", text[start.start() : bounds.end])
        continued = aged and re.search(r"[\ue000-\uf8ff] +,? ?(?:or|and) $", before)
        if (named or closing or bare or said or continued) and not re.search(
            r"gestation|onset|diagnos\w+ (?:at|be)", before[-30:]
        ):
            slot = reader.slot(_age(bounds))
            text, place, aged = before + slot + text[closing.end() if closing else bounds.end :], len(before) + 3, True
    text = re.sub(r"\badults?\b", lambda _: "" if aged else reader.slot(_ADULT), text)
    if aged:
        text = re.sub(
            r"\b(?:children|child|infants?|adolescents?|older|inclusive|range|between|(?:or|and) (?:older|over|above))\b",
            "",
            text,
        )
    if _EITHER_SEX.search(text):
        rest = _EITHER_SEX.sub(" ", text)
        return rest if aged or reader.lexicon.terms(rest) else reader.slot(any_of([Sex("female"), Sex("male")]))
    if _FOR_ONE_SEX.search(text) or len({found.lastgroup for found in _ONE_SEX.finditer(text)}) > 1:
        return text
    if re.search(r"pregnan|lactat|breast.?feed|nursing", text) and (reader.listing or _NEGATION.search(text)):
        return _ONE_SEX.sub(" ", text)
    return _ONE_SEX.sub(lambda found: reader.slot(Sex(str(found.lastgroup))), text)


def _age(bounds: Bounds) -> Rule:
    units = [(unit.rstrip("s") or "year").replace("yr", "year") for unit in (bounds.low_unit, bounds.high_unit)]
    if not set(units) <= YEARS_IN.keys():
        return Unreadable()
    low, high = bounds.low * YEARS_IN[units[0]], bounds.high * YEARS_IN[units[1]]
    return Range("age", None if low == -inf else low, None if high == inf else high) if low <= high else Unreadable()


def _bracket(bracket: re.Match[str]) -> str:
    """Examples and ranges in brackets are other ways to meet what stands before them. The rest is left out."""
    inside = bracket[1] or bracket[2] or ""
    if _EXAMPLES.match(inside):
        return f" or {_EXAMPLES.sub('', inside).replace(',', ' or ')} "
    if _SLOT.search(inside):
        return f" {_RESTATED} {inside} "
    return f" {limit[0]} " if (limit := _UNCHECKED.search(inside)) and not WINDOW.search(inside) else " "


def _each_pressure(limit: re.Match[str]) -> str:
    joint = "or" if limit["over"] or limit["at_least"] else "and"
    return f"systolic {limit['sign']} {limit['systolic']} {joint} diastolic {limit['sign']} {limit['diastolic']}"


def _each_grade(grades: re.Match[str]) -> str:
    order = ["i", "ii", "iii", "iv"]
    named = [grade for grade in grades.groups()[1:] if grade]
    if not all(re.fullmatch(r"[a-e1-5]|i{1,3}|iv", grade) for grade in named):
        return grades[0]
    if re.search("-| to ", grades[0]) and set(named) <= set(order):
        named = order[order.index(named[0]) : order.index(named[-1]) + 1]
    return " or ".join(f"{grades[1]} {grade}" for grade in named)


def _clauses(text: str, reader: _Reader) -> Rule | None:
    """ "A or B with C" needs C and one of the others. Age and sex hold for the whole sentence."""
    rules: list[Rule] = []
    if not _OR.search(text) or len(_SLOT.findall(text)) == 1:
        for slot in _SLOT.findall(text):
            rule = reader.slots[ord(slot) - 0xE000]
            if not _OR.search(text[max(text.index(slot) - 6, 0) : text.index(slot) + 6]) and is_demographic(rule):
                rules.append(rule)
                text = text.replace(slot, " ")
    text = _EXAMPLES.sub(" or ", text)
    rules += filter(None, (_list(clause, reader) for clause in _WITH.split(text)))
    return all_of(rules) if rules else None


def _list(text: str, reader: _Reader) -> Rule | None:
    if re.search(r"(?<!/)\band\b(?! ?/)", text) and (_OR.search(text) or _SLOT.search(text)):
        halves = [rule for half in re.split(r"(?<!/)\band\b(?! ?/)", text) if (rule := _list(half, reader))]
        return (any_of if reader.listing and not _SLOT.search(text) else all_of)(halves) if halves else None
    items = re.split(rf"{_OR.pattern}|\band\b|[,:]", text)
    windows = [WINDOW.search(item) for item in items]
    found = [reader.lexicon.terms(_SLOT.sub(" ", WINDOW.sub(" ", item))) for item in items]
    rules: list[Rule] = []
    for place, item in enumerate(items):
        parts = [reader.slots[ord(slot) - 0xE000] for slot in _SLOT.findall(item)]
        window = next(filter(None, windows[place:]), None)
        words = found[place] if parts else _completed(place, found, bool(_ADJECTIVE.fullmatch(item)))
        if _names_something(words) and not (parts and _RESTATED in item):
            parts.append(
                replace(reader.template, terms=frozenset(words), days=days(window) if window else reader.template.days)
            )
        elif words and not parts:
            parts.append(Unreadable())
        if _UNCHECKED.search(WINDOW.sub(" ", item)):
            parts.append(Unreadable())
        if parts:
            rules.append(all_of(parts))
    if not rules:
        return None
    return (
        any_of(rules)
        if _OR.search(text) or (reader.listing and " and " not in text) or (reader.listing and "," in text)
        else all_of(rules)
    )


def _names_something(words: list[str]) -> bool:
    return bool(set(words) - MODIFIERS) or (len(words) > 1 and bool(set(words) - GENERAL))


def _completed(place: int, items: list[list[str]], adjective: bool) -> list[str]:
    """An item's terms, with the noun that it shares with a neighbor, as in "renal or hepatic failure"."""
    own = items[place]
    if own and adjective and (noun := next((other[1:] for other in items[place + 1 :] if len(other) > 1), None)):
        return own + noun
    if not own or not set(own) <= MODIFIERS or (len(own) > 1 and own[-1] in GENERAL):
        return own
    for other in (*items[place + 1 :], *items[:place][::-1]):
        noun = [term for term in other if term not in MODIFIERS] or [term for term in other[1:] if term in GENERAL]
        if noun:
            return own + noun
    return own
