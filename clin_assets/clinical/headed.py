"""How far a heading speaks for what stands under it, as "Family history" and "Denies:" do.

A writer often goes on to other matters without a heading that we know, and those must not be lost. So a heading's scope
ends at the first sign that its subject has been left, which may come well before the next heading.
"""

from collections.abc import Iterator

from clin_assets.clinical.assertion import Scope
from clin_assets.clinical.layout import Layout
from clin_assets.clinical.sections import Section
from clin_assets.clinical.sentences import ITEM, LABEL

_ASSERTION_OF = {
    "family_history": "family",
    "allergies": "allergy",
    "warnings": "hypothetical",
    "immunizations": "indication",
}
_OF_NAMES = ("allergies", "immunizations")
"""Sections whose entries are little more than a name."""
_LONGEST_ITEM, _LONGEST_ENTRY, _LONGEST_INLINE_ENTRY = 12, 8, 2
"""In tokens: of any list, of a section of names, and of one that runs on in its heading's line."""


def scopes_of_headings(note: Layout) -> Iterator[Scope]:
    for section in note.sections:
        if section.name == "chief_complaint" and section.heading.startswith("indication"):
            yield Scope("hypothetical", _end_of_consent(note, section), note.token(section.end), onward=True)
        if section.name in _ASSERTION_OF:
            for first, stop in _governed(note, section):
                yield Scope(_ASSERTION_OF[section.name], first, stop, onward=True)


def end_of_list(note: Layout, first: int) -> int:
    """The token after the items under a line such as "Denies:", which begin at `first`."""
    end, bulleted = first, False
    # Under "Health maintenance:", each line may have a colon of its own.
    is_checklist = note.words[first - 2] in note.lists.words("cue_context")["checklist"]
    stops = set() if is_checklist else {".", ":"}
    for opening, stop in note.sentences_from(first, len(note.words)):
        listed = ITEM.match(note.plain, note.starts[opening])
        # A list without bullets has short lines with no stops, and no blank line.
        is_line = (
            note.space_before(opening).count("\n") == 1
            and stop - opening < _LONGEST_ITEM
            and stops.isdisjoint(note.words[opening:stop])
        )
        if note.in_heading[opening] and not listed:
            break
        if note.words[stop - 1] == ":" or not (listed or opening == first or (is_line and not bulleted)):
            break
        bulleted = bool(listed)
        end = stop
    return end


def _end_of_consent(note: Layout, section: Section) -> int:
    """The token after the sentence in which a surgeon begins to tell of risks, or else after the section."""
    consent = note.lists.words("cue_context")["consent"]
    for first, stop in note.sentences_from(note.token(section.body), note.token(section.end)):
        if "risks" in note.words[first:stop] and not consent.isdisjoint(note.words[first:stop]):
            return stop
    return note.token(section.end)


def _governed(note: Layout, section: Section) -> Iterator[tuple[int, int]]:
    """The sentences that a section's heading speaks for."""
    relatives, patient = note.lists.words("cues")["relative"], note.lists.words("cue_context")["patient"]
    body, of_relative = note.token(section.body), False
    for first, stop in note.sentences_from(body, note.token(section.end)):
        names_relative = not relatives.isdisjoint(note.words[first:stop])
        if first > body and not names_relative:
            if _ends_at_blank_line(note, section, first) or not patient.isdisjoint(note.words[first:stop]):
                return
            if not ITEM.match(note.plain, note.starts[first]) and _moves_on(note, section, first, stop, of_relative):
                return
        of_relative |= names_relative
        yield first, stop


def _ends_at_blank_line(note: Layout, section: Section, first: int) -> bool:
    """Under a heading on its own line, with another to come, a blank line only parts the entries."""
    is_open_ended = _is_inline(note, section) or section == note.sections[-1] or section.name in _OF_NAMES
    return note.space_before(first).count("\n") > 1 and (is_open_ended or note.tokens.written[first].isupper())


def _is_inline(note: Layout, section: Section) -> bool:
    return "\n" not in note.plain[section.body : note.starts[note.token(section.body)]]


def _moves_on(note: Layout, section: Section, first: int, stop: int, of_relative: bool) -> bool:
    """Whether a sentence that names no relative and is no item has turned to another matter."""
    inline, new_line = _is_inline(note, section), "\n" in note.space_before(first)
    is_labelled = bool(LABEL.match(note.plain, note.starts[first]))
    if note.words[first] in ("he", "she"):
        return not of_relative or new_line
    if section.name == "warnings":
        return stop - first > _LONGEST_ITEM or is_labelled
    if section.name in _OF_NAMES:
        longest = _LONGEST_INLINE_ENTRY if inline else _LONGEST_ENTRY
        return (inline and new_line) or note.words[stop - 1] == ":" or stop - first > longest
    return is_labelled or (inline and new_line)
