"""Which labels hold a code that cannot be one of their system."""

import pyarrow as pa
import pyarrow.compute as pc

FORMS = {
    "icd10cm": (r"(?:[A-Z]\d|QA)[0-9A-Z](?:\.?[0-9A-Z]{0,4})", "E11.9"),
    "icd9cm": (r"(?:\d{3}|V\d\d)\.?\d{0,2}|E\d{3}\.?\d?", "038.9"),
    # Coders who cannot tell the approach or the device give only the first characters.
    "icd10pcs": (r"[0-9A-HJ-NP-Z]{3,7}", "0DTJ4ZZ"),
    "icd9pcs": (r"\d\d\.?\d{0,2}", "00.66"),
}
"""Each system's codes in upper case, with or without the dot, and an example."""


def code_faults(labels: pa.Table) -> pa.Array:
    """For each row, what is wrong with its code, or null. A spreadsheet turns 038.9 into 38.9, and 0E00 into 0."""
    codes = pc.replace_substring(pc.utf8_upper(labels["code"]), " ", "")
    faults = pa.nulls(len(labels), pa.string())
    for system, (form, example) in FORMS.items():
        kind, version = ("diagnosis", system[:-2]) if system.endswith("cm") else ("procedure", system[:-3])
        ours = pc.and_(pc.equal(labels["kind"], kind), pc.is_in(labels["system"], pa.array([system, version])))
        wrong = pc.and_(ours, pc.invert(pc.match_substring_regex(codes, f"^(?:{form})$"))).fill_null(False)
        if pc.any(wrong).as_py():
            # Only the start is shown, as the cell may hold words of a note.
            shown = pc.utf8_slice_codeunits(labels["code"], 0, 12)
            fault = pc.binary_join_element_wise("'", shown, f"' is not one {system} code, such as {example}.", "")
            faults = pc.if_else(wrong, fault, faults)
    return faults
