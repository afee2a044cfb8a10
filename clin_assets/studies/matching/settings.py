"""`[matching]`."""

from datetime import date
from typing import Annotated, Literal, Self

from pydantic import Field, PositiveInt, model_validator

from clin_assets.core.section import Location
from clin_assets.studies.study import StudySettings


class MatchingSettings(StudySettings):
    """`[matching]`."""

    methods: tuple[str, ...] = ("cosine", "screener")
    """Any of `bm25`, `cosine`, `screener`, `screener_llm`, `rag`, `rag_lora` and `zero_shot`."""
    patients: Location | None = None
    """Your own patients' notes, in place of MIMIC: a table, TREC topics or BEIR queries."""
    records: Location | None = None
    """Your own structured records: `patient_id, kind, name, value?, unit?, date?`."""
    trials: Location | None = None
    """A table of trials, the registry's files, or a folder or zip of them."""
    judgements: Location | None = None
    """A table of labelled pairs, or qrels."""
    n2c2: Location | None = None
    """A folder or zip of n2c2 2018 files, in place of `patients`, `trials` and `judgements`."""
    middle_grade: Literal["excluded", "potential"] | None = None
    """What grade 1 means in qrels. By default `potential` where ids or the collection say SIGIR, else `excluded`."""
    criterion_labels: Location | None = None
    """Labelled criteria in TrialGPT's form, on which to score the screener's verdicts."""
    as_of: date | None = None
    """The day that time windows count back from; later rows are not read. By default, each patient's latest row."""
    folds: Annotated[int, Field(ge=1, le=5)] = 5
    """How many of the five folds to run."""
    max_pairs: PositiveInt | None = None
    """Keep a fixed draw of this many judged pairs, with as many from each collection."""
    unseen_trials: bool = False
    """Also score each method that learns on trials and patients that are both held out."""
    full_pool: bool = False
    """Also rank every trial, judged or not, for each test patient. Every method then scores all those pairs."""
    experiments: tuple[Literal[1, 2, 3, 4, 5, 6], ...] = ()
    """Which of the paper's experiments to run. All but the second use the first of `models`."""
    target_trials: PositiveInt = 5
    """How many trials, those with the most judged patients, experiment 6 and the table of availability cover."""

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        if self.n2c2 and (self.patients or self.records or self.trials or self.judgements):
            raise ValueError("n2c2 brings its own patients, trials and judgements: leave those keys out")
        if (self.patients or self.records or self.trials or self.judgements) and not (self.trials and self.judgements):
            raise ValueError("set both trials and judgements. To match without labels, use: clin-assets match")
        return self

    @property
    def own_patients(self) -> bool:
        return bool(self.patients or self.records or self.n2c2)
