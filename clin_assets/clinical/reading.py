"""The one reading of a note, which every study consumes. Each part is worked out on first use.

Take "No fever. Hx of renal calculi, on Flomax 0.4 mg."

layout.py       cuts it into tokens, sentences and sections
note.py         marks "fever" as absent, and "renal calculi" as history
terms.py        turns its words into terms: "fever", "history", "kidney", "stone" and so on
index.py        finds where the terms of a code's title stand together
concepts.py     keeps the best of those matches, as mentions of R50.9 and N20.0
specificity.py  makes each code as exact as the words beside it allow
medications/    reads "Flomax" as tamsulosin, taken, at 0.4 mg
phrases.py      gives the same things in the note's own words, for the jargon study
values.py       and `demographics.py` read its measurements, age and sex, for matching

`vocabulary.py` holds all that a note is read by: codes, drug names, abbreviations, and the word lists of `lists/`.
"""

from collections.abc import Mapping
from functools import cached_property

from clin_assets.clinical.abbreviations import Sense
from clin_assets.clinical.concepts import find_concepts
from clin_assets.clinical.demographics import Age, Sex, find_age, find_sex
from clin_assets.clinical.index import Matches
from clin_assets.clinical.medications import DrugReading, Medication, read_drugs
from clin_assets.clinical.mentions import Mention
from clin_assets.clinical.note import Note
from clin_assets.clinical.phrases import Phrase, find_phrases
from clin_assets.clinical.reactions import with_past_reactions
from clin_assets.clinical.runs import Runs
from clin_assets.clinical.terms import Terms, read_terms
from clin_assets.clinical.values import Value, find_values
from clin_assets.clinical.vocabulary import Vocabulary


class Reading:
    def __init__(self, text: str, vocabulary: Vocabulary, systems: Mapping[str, str | None] | None = None) -> None:
        """`systems` chooses the code system of a kind, which is otherwise the vocabulary's newest."""
        self.note = Note(text, vocabulary.lists)
        self.vocabulary = vocabulary
        self._systems = systems or {}
        self._matches: dict[str, tuple[float, Matches]] = {}

    def system(self, kind: str) -> str:
        return self._systems.get(kind) or self.vocabulary.default_system(kind)

    @cached_property
    def abbreviations(self) -> list[Sense]:
        return list(self.vocabulary.abbreviations.in_note(self.note))

    @cached_property
    def terms(self) -> Terms:
        return read_terms(self.note, self.abbreviations, self.vocabulary.speller)

    def matches(self, system: str, share: float = 1.0) -> Matches:
        """Those with at least `share` of an entry's weight. A looser search serves for a stricter one too."""
        if system not in self._matches or share < self._matches[system][0]:
            self._matches[system] = share, self.vocabulary.index(system).match(self.terms, share)
        return self._matches[system][1]

    def _concepts(self, kind: str) -> list[Mention]:
        system = self.system(kind)
        return find_concepts(self.terms, self.matches(system), kind, system, self.vocabulary)

    @cached_property
    def conditions(self) -> list[Mention]:
        return with_past_reactions(self._concepts("diagnosis"), self.note, lambda: self.drugs)

    @cached_property
    def procedures(self) -> list[Mention]:
        return self._concepts("procedure")

    @cached_property
    def _drug_reading(self) -> DrugReading:
        return read_drugs(self.note, self.vocabulary.drugs)

    @property
    def drugs(self) -> list[Mention]:
        return self._drug_reading.mentions

    @property
    def medications(self) -> list[Medication]:
        """One for each ingredient, with its status and dose."""
        return self._drug_reading.medications

    @cached_property
    def values(self) -> list[Value]:
        return find_values(self.note)

    @cached_property
    def age(self) -> Age | None:
        return find_age(self.note)

    @cached_property
    def sex(self) -> Sex | None:
        return find_sex(self.note)

    @cached_property
    def runs(self) -> Runs:
        return Runs(self.note)

    @cached_property
    def phrases(self) -> list[Phrase]:
        """The note's own wording of its conditions and drugs, and its tests, procedures and other uncoded phrases."""
        return find_phrases(self.runs, self.conditions + self.drugs)

    def of_kind(self, kind: str) -> list[Mention]:
        return getattr(self, {"diagnosis": "conditions", "procedure": "procedures", "medication": "drugs"}[kind])

    @cached_property
    def mentions(self) -> list[Mention]:
        """Every mention in order, denied ones too."""
        return sorted(self.conditions + self.procedures + self.drugs, key=lambda one: (one.start, one.end))


def read(text: str, vocabulary: Vocabulary) -> Reading:
    return Reading(text, vocabulary)
