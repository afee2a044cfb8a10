"""A teacher labels unlabelled notes. Its labels are model-labelled, and each row says by which teacher."""

import pandas as pd
from pydantic import PositiveInt

from clin_assets.core.errors import UserError
from clin_assets.core.section import Section
from clin_assets.studies.data import Data, Predictions
from clin_assets.studies.jargon.prompting import FromGrid, TwoShot
from clin_assets.studies.jargon.ranker import Ranker, RankerOptions
from clin_assets.studies.jargon.terms import words
from clin_assets.studies.method import Cell, Method
from clin_assets.studies.work import Rehearsal

RANKER = "ranker"
TEACHER_TOP = 5
RESERVED = "teacher_example"
"""The column of `jargon_cohort` that marks the teacher's two examples."""


class AugmentOptions(Section):
    size: FromGrid[PositiveInt] = 10
    """How many notes of the pool the teacher labels."""
    teacher: FromGrid[str] = RANKER
    """The teacher's `[models.*]`, or the ranker."""
    teacher_stamp: FromGrid[str] = ""
    """A hash of the teacher's model, so that another model under the same name labels afresh."""
    filtered: FromGrid[bool] = True
    """Whether the teacher's terms that are not in the note, or are repeated, are dropped."""


class Augmented(Method):
    """The part of a method that learns from a teacher's labels."""

    def augment(self, train: Data) -> tuple[pd.DataFrame, dict[str, int]]:
        pool = self.pool(train)
        taught = self._teach(train, pool)
        rows = taught.rows
        absent = rows["start"].isna()
        repeated = ~absent & rows.assign(words=rows["term"].map(words)).duplicated(["note_id", "words"])
        dropped = (absent | repeated) & self.options.filtered
        kept = rows.loc[~dropped, ["note_id", "rank", "term"]].assign(labelled_by=f"model: {self.options.teacher}")
        counts = {
            "notes": len(pool),
            "notes_unanswered": taught.status["status"].isin(["failed", "refused"]).sum(),
            "notes_kept": kept["note_id"].nunique(),
            "terms": len(rows),
            "terms_dropped_not_in_note": (absent & dropped).sum(),
            "terms_dropped_repeated": (repeated & dropped).sum(),
            "terms_kept": len(kept),
        }
        if kept.empty:
            raise UserError(
                f"The teacher '{self.options.teacher}' gave no usable term for {len(pool)} notes: it answered "
                f"{len(pool) - counts['notes_unanswered']}, with {absent.sum()} terms that are not in their note. "
                f'Name a stronger model, or set teacher = "{RANKER}".'
            )
        return kept, {name: int(count) for name, count in counts.items()}

    def teacher(self, train: Data) -> TwoShot:
        """Shown two notes that no fold scores, so that every fold asks it the same; with one fold, any it trains on."""
        name = self.options.teacher
        reserved = train.items[train.items[RESERVED]] if RESERVED in train.items else train.items.head(0)
        teacher = TwoShot(Cell(name, "two_shot", name, {"top": TEACHER_TOP, "shots": 2}), self.context)
        teacher.fold = "teacher" if len(reserved) else self.fold
        teacher.fit(train.only(reserved) if len(reserved) else train, train.only(train.items.head(0)))
        return teacher

    def pool(self, train: Data) -> Data:
        return Data(train.key, train.tables["pool"].head(self.options.size))

    def rehearse_teacher(self, train: Data, work: Rehearsal) -> object:
        """Returns all that decides the labels, which two fits may have in common."""
        name, size = self.options.teacher, self.options.size
        if name == RANKER:
            return size, train.items["note_id"].tolist()
        teacher = self.teacher(train)
        if work.is_new(name, size, teacher.examples):
            teacher.read(self.pool(train))
        return size, teacher.examples

    def _teach(self, train: Data, pool: Data) -> Predictions:
        """The teacher learns from, or is shown, this fold's training notes and no others."""
        name = self.options.teacher
        if name == RANKER:
            ranker = Ranker(Cell(name, name, options={"groups": TEACHER_TOP}), self.context)
            ranker.fit(train, train.only(train.items.head(0)))
            return ranker.predict(pool)
        teacher = self.teacher(train)
        readings = teacher.read(pool)
        if waiting := [reading for reading in readings if reading.passing]:
            raise UserError(
                f"The teacher '{name}' has yet to answer {len(waiting)} of {len(pool)} notes: {waiting[0].reason}. "
                "Run again to go on; the answers so far are kept."
            )
        return teacher.interpret(pool, readings)


def augmented(train: Data) -> Data:
    """The pool's notes that kept a label, with those labels."""
    labels = train.tables["augmented"]
    return Data(train.key, train.tables["pool"], labels).only(labels)


class AugmentedRankerOptions(AugmentOptions, RankerOptions):
    pass


class AugmentedRanker(Augmented, Ranker):
    Options = AugmentedRankerOptions

    def fit(self, train: Data, validation: Data) -> None:
        taught = augmented(train)
        # However many notes the teacher labelled, together they never outweigh the gold ones.
        self.learn([(train, 1.0), (taught, min(0.5, len(train) / len(taught)))])

    def rehearse(self, train: Data, validation: Data, scored: Data, work: Rehearsal) -> None:
        self.rehearse_teacher(train, work)
