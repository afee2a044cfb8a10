"""A note as the linker has read it. Each part is worked out on first use."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from clin_assets.clinical.medications import IN_USE
from clin_assets.clinical.mentions import Mention
from clin_assets.clinical.reading import Reading
from clin_assets.studies.extraction.coding.chart import Chart
from clin_assets.studies.extraction.coding.coder import code_diagnoses
from clin_assets.studies.extraction.coding.procedures import done_here
from clin_assets.studies.extraction.coding.redundancy import Found
from clin_assets.studies.extraction.linker.evidence import NO_CUES, Cues, Evidence
from clin_assets.studies.extraction.linker.proposals import Proposal

MEDICATION = "medication"

Item = dict[Any, Any]
"""A row of `Data.items`."""


@dataclass
class Case:
    item: Item
    reading: Reading
    proposals: Sequence[Proposal]
    matched: dict[str, Evidence] = field(default_factory=dict)
    """The vocabulary's candidates for each kind that is learned."""
    cues: Cues = NO_CUES

    @cached_property
    def chart(self) -> Chart:
        return Chart(self.reading)

    @cached_property
    def diagnoses(self) -> Found:
        return code_diagnoses(self.chart)

    def coded(self, kind: str) -> list[Mention]:
        """What the rules give, untrained."""
        if kind == MEDICATION:
            return [medication.mention for medication in self.reading.medications if medication.status in IN_USE]
        return [mentions[0] for mentions in self.diagnoses.values()] if kind == "diagnosis" else done_here(self.chart)
