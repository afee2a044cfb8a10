"""`[extraction]`: the study's table in `clin.toml`, and what each protocol makes of it."""

from typing import Annotated, Literal, Self

from pydantic import AfterValidator, BeforeValidator, NonNegativeInt, PositiveInt, model_validator

from clin_assets.core.section import PlannedLocation
from clin_assets.studies.study import PromptFiles, StudySettings

PAPER_PATIENTS = 300
PAPER_RANGES = {"diagnoses": (3, 20), "procedures": (1, 8), "medications": (10, 50)}
BENCHMARK_ICD_VERSION = 10
BENCHMARK_MIN_CODE_COUNT = 10


def _ascending(ends: tuple[int, int]) -> tuple[int, int]:
    if ends[0] > ends[1]:
        raise ValueError("the least comes first")
    return ends


def _for_each_split(most: object) -> object:
    return most if isinstance(most, dict) else {"validation": most, "test": most}


Range = Annotated[tuple[NonNegativeInt, NonNegativeInt], AfterValidator(_ascending)]


class ExtractionSettings(StudySettings):
    """`[extraction]`."""

    methods: tuple[str, ...] = ("tfidf", "linker")
    """Any of `most_frequent`, `tfidf`, `dictionary`, `linker_untrained`, `linker`, `zero_shot`, `two_shot`,
    `four_shot`, `verify`, `encoder`, `blend` and `grounded`."""
    protocol: Literal["default", "paper", "plm-icd"] = "default"  # type: ignore[assignment]
    """`paper` brings back the extraction paper's own choices. `plm-icd` is the MIMIC-IV coding benchmark: codes
    alone, no refit on the validation notes, and its pooled scores."""
    notes: PlannedLocation | None = None
    """Your own notes, in place of MIMIC."""
    labels: PlannedLocation | None = None
    """Their labels. A note with none is a true negative."""
    prompts: PromptFiles = {}
    """Your own prompts, as `name = "file.txt"`. Each runs zero-shot on every model."""
    canonical: bool = True
    """Also score each prompted method with its answers mapped to the vocabulary."""
    judge: str | None = None
    """The `[models.*]` that judges every method's answers."""
    evaluate: Annotated[dict[Literal["validation", "test"], PositiveInt], BeforeValidator(_for_each_split)] = {}
    """Score on a fixed subset of at most this many validation notes, and as many test notes; or give each its own
    number, as `{ validation = 10, test = 50 }`."""
    diagnoses: Range | None = None
    """MIMIC only: the least and most diagnoses that an admission may have. The paper's protocol has `[3, 20]`."""
    procedures: Range | None = None
    """MIMIC only: the least and most procedures. The paper's protocol has `[1, 8]`."""
    medications: Range | None = None
    """MIMIC only: the least and most medications. The paper's protocol has `[10, 50]`."""
    max_patients: PositiveInt | None = None
    """MIMIC only: keep a fixed draw of this many patients. The paper's protocol keeps 300."""
    icd_version: Literal[9, 10] | None = None
    """MIMIC only: keep the codes of this ICD version, and the admissions that have one. `plm-icd` takes 10."""
    split_file: PlannedLocation | None = None
    """MIMIC only: a Feather file with `_id` (the `hadm_id`) and `split` (`train`, `val` or `test`), in place of the
    split by a hash of the patient. Admissions that it does not list are left out."""
    min_code_count: PositiveInt | None = None
    """`plm-icd` only: leave out the codes of fewer admissions than this. The benchmark has 10."""

    @model_validator(mode="after")
    def _keys_go_together(self) -> Self:
        if self.labels and not self.notes:
            raise ValueError("labels needs notes")
        if self.notes and (self.split_file or self.icd_version or self.benchmark):
            raise ValueError(
                'split_file, icd_version and protocol = "plm-icd" are for MIMIC. Your own notes may have a split column'
            )
        if self.min_code_count and not self.benchmark:
            raise ValueError('min_code_count needs protocol = "plm-icd"')
        if self.medications and self.benchmark:
            raise ValueError('protocol = "plm-icd" has no medications to count')
        return self

    @property
    def paper(self) -> bool:
        return self.protocol == "paper"

    @property
    def benchmark(self) -> bool:
        return self.protocol == "plm-icd"

    def cohort(self) -> dict[str, object]:
        """What the SQL reads: the keys that are set, and the protocol's values for the others."""
        ranges = self.model_dump(include=set(PAPER_RANGES), exclude_none=True)
        return {
            "protocol": self.protocol,
            "own": bool(self.notes),
            "evaluate": self.evaluate,
            "ranges": PAPER_RANGES | ranges if self.paper else ranges,
            "max_patients": self.max_patients or (PAPER_PATIENTS if self.paper else None),
            "icd_version": self.icd_version or (BENCHMARK_ICD_VERSION if self.benchmark else None),
            "min_code_count": self.min_code_count or (BENCHMARK_MIN_CODE_COUNT if self.benchmark else None),
            "split_file": bool(self.split_file),
        }
