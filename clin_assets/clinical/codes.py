"""The code systems, and the two ways to write a code."""

SYSTEMS = {"diagnosis": ("icd10cm", "icd9cm"), "procedure": ("icd10pcs", "icd9pcs")}
"""The systems of each coded kind, the current one first."""


def normalize_code(code: str) -> str:
    """Upper case, without dots or spaces. Leading zeros count: 01882 is not 1882."""
    return "".join(code.upper().replace(".", "").split())


def display_code(system: str, code: str) -> str:
    """The code as coders write it: ICD-9 0019 is diagnosis 001.9 but procedure 00.19."""
    code = normalize_code(code)
    point = {"icd10cm": 3, "icd9cm": 4 if code.startswith("E") else 3, "icd9pcs": 2}.get(system, len(code))
    return f"{code[:point]}.{code[point:]}" if code[point:] else code
