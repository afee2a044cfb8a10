"""A note's drugs: a mention for each place that names one, and a medication for each ingredient.

names         which names stand for medicines here
cues          the words that say what is done with a drug, and what they mean in their sentence
actions       which drugs each cue of a sentence acts on
shorthand     what the words beside a drug with no cue imply
surroundings  what its assertion, section and dates add
context       the same across sentences: headings, "it was stopped" and "hold ARB"
parts         the words of a dose
dosing        the dose, route and frequency in the words around a name
doses         which words those are, and each ingredient's share of a combination
reports       what each mention's actions amount to, given its section and the kind of note
status        an ingredient's status, from all its reports
table         the mentions and medications
"""

from clin_assets.clinical.medications.context import last_action
from clin_assets.clinical.medications.status import IN_USE
from clin_assets.clinical.medications.table import DrugReading, Medication, read_drugs

__all__ = ["IN_USE", "DrugReading", "Medication", "last_action", "read_drugs"]
