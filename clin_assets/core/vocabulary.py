"""Settings of the dictionaries that a workspace adds to the built-in ones."""

from clin_assets.core.section import Location, Section


class VocabularySettings(Section):
    """`[vocabulary]`."""

    diagnoses: tuple[Location, ...] = ()
    """Dictionaries of diagnosis codes. MIMIC's own is added when `data.mimic` is set."""
    procedures: tuple[Location, ...] = ()
    """Dictionaries of procedure codes. MIMIC's own is added when `data.mimic` is set."""
    drugs: tuple[Location, ...] = ()
    """Tables from drug names to ingredients."""
    abbreviations: tuple[Location, ...] = ()
    """Tables from abbreviations to what they stand for."""
    glossary: tuple[Location, ...] = ()
    """Tables of lay definitions: `term, definition, source?`."""
