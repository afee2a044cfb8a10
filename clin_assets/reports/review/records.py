"""What is sent to reviewers and what they send back, as kept under `reviews/` in the workspace."""

from collections import defaultdict
from pathlib import Path
from typing import Annotated, Literal, NamedTuple, Self, get_args

from pydantic import AwareDatetime, BaseModel, Field, StringConstraints, ValidationError, model_validator

from clin_assets.core.errors import UserError
from clin_assets.core.files import fingerprint, write_text
from clin_assets.core.workspace import Workspace

Dimension = Literal["completeness", "normalization", "plausibility"]
Kind = Literal["diagnosis", "procedure", "medication", "term"]
DIMENSIONS: tuple[Dimension, ...] = get_args(Dimension)
KINDS: dict[str, tuple[Kind, ...]] = {"extraction": ("diagnosis", "procedure", "medication"), "jargon": ("term",)}
"""The studies that can be reviewed, and what each finds."""

LARGEST_ANSWERS = 50_000_000
"""In bytes."""
Name = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]


class ShownFinding(BaseModel):
    kind: Kind
    name: Name
    system: str | None = None
    code: str | None = None
    start: int | None = None
    end: int | None = None
    tied: bool = False
    """Whether a term belongs to the condition above it."""
    judge: float | None = None
    dispute: str | None = None
    """Why an earlier round left it to be settled."""


class Task(BaseModel):
    """One note, as one method read it."""

    study: str
    note_id: str
    patient_id: str
    text: str
    method: str
    synthetic: bool
    systems: dict[str, str]
    """The code system of each coded kind, for the codes that a reviewer adds."""
    findings: list[ShownFinding]
    settles: bool = False
    """Whether the findings are those of earlier reviewers, and not a method's."""

    def finding(self, item: "Response") -> ShownFinding:
        return self.findings[item.finding] if isinstance(item.finding, int) else item.finding


class Review(BaseModel):
    """One round's tasks. Unlike the page that is sent out, it names the methods, so it stays in the workspace."""

    id: str
    round: int
    tasks: list[Task]


class Response(BaseModel):
    """A verdict on one of the task's findings, given by its place; or a finding that the reviewer added."""

    finding: Annotated[int, Field(ge=0)] | ShownFinding
    verdict: Literal["accept", "reject"] | None = None
    tied: bool = False


class ReviewedNote(BaseModel):
    """One reviewer's verdicts and ratings for one task."""

    finished: bool = False
    ratings: dict[Dimension, Annotated[int, Field(ge=1, le=5)]] = {}
    items: list[Response]
    """In the reviewer's order."""
    changed: AwareDatetime | None = None
    """When the reviewer last changed it. Without this, the time that its file was saved counts."""

    @property
    def begun(self) -> bool:
        """Whether the note was worked on, and not only looked at."""
        return bool(self.changed or self.ratings or any(item.verdict for item in self.items))

    @model_validator(mode="after")
    def _finished_means_decided(self) -> Self:
        if self.finished and not all(item.verdict for item in self.items):
            raise ValueError("a finished note has an undecided finding")
        return self

    def fits(self, task: Task) -> bool:
        places = sorted(item.finding for item in self.items if isinstance(item.finding, int))
        added = {item.finding.kind for item in self.items if isinstance(item.finding, ShownFinding)}
        return places == list(range(len(task.findings))) and added <= set(KINDS[task.study])


class Answers(BaseModel):
    """The file that the page saves."""

    review: Annotated[str, StringConstraints(pattern=r"^[0-9a-f]{8}$")]
    reviewer: Name
    saved: AwareDatetime
    notes: dict[Annotated[int, Field(ge=0)], ReviewedNote]
    """By the task's place in the review."""


def merged(files: list[Answers]) -> Answers:
    """One reviewer's files as one. For each note a finished answer beats an unfinished one, and then the latest wins.

    The page cannot unfinish a note, so a later unfinished answer was begun afresh on another computer.
    `templates/review/answers.js` merges a loaded file by the same rule.
    """
    versions = [
        ((answer.finished, answer.begun, answer.changed or file.saved), place, answer)
        for file in files
        for place, answer in file.notes.items()
    ]
    notes = {place: answer for _, place, answer in sorted(versions, key=lambda version: version[0])}
    return max(files, key=lambda file: file.saved).model_copy(update={"notes": dict(sorted(notes.items()))})


class FinishedNote(NamedTuple):
    round: int
    place: int
    task: Task
    answers: dict[str, ReviewedNote]
    """By reviewer, for those who finished it."""


class ReviewStore:
    def __init__(self, workspace: Workspace) -> None:
        self.folder = workspace.root / "reviews"

    def reviews(self) -> list[Review]:
        found = (Review.model_validate_json(file.read_bytes()) for file in self.folder.glob("*/key.json"))
        return sorted(found, key=lambda review: review.round)

    def add_review(self, tasks: list[Task]) -> Review:
        """The same tasks make the same review, so a page that is exported again still finds its saved answers."""
        name, earlier = fingerprint([task.model_dump() for task in tasks])[:8], self.reviews()
        review = next((review for review in earlier if review.id == name), None)
        if not review:
            review = Review(id=name, round=max((review.round for review in earlier), default=0) + 1, tasks=tasks)
            write_text(self.folder / name / "key.json", review.model_dump_json())
        return review

    def add_answers(self, files: list[Path]) -> None:
        """Keep a copy of every file, or of none if one is refused."""
        reviews = {review.id: review for review in self.reviews()}
        received = [_read_answers(file) for file in files]
        for file, answers in zip(files, received, strict=True):
            if answers.review not in reviews:
                raise UserError(
                    f"{file} answers review {answers.review}, which is not in {self.folder}. "
                    "Use -w to name the workspace that exported it."
                )
            tasks = reviews[answers.review].tasks
            for place, answer in answers.notes.items():
                if place >= len(tasks) or not answer.fits(tasks[place]):
                    raise UserError(f"{file}: note {place + 1} does not match the page that was exported.")
        for answers in received:
            text = answers.model_dump_json()
            write_text(self.folder / answers.review / "answers" / f"{fingerprint(text)[:16]}.json", text)

    def answers(self, review: Review) -> list[Answers]:
        """Each reviewer's answers, whatever order their files came in."""
        files = defaultdict(list)
        for answers in map(_read_answers, sorted((self.folder / review.id).glob("answers/*.json"))):
            files[answers.reviewer.casefold()].append(answers)
        return [merged(files[name]) for name in sorted(files)]

    def finished_notes(self, study: str) -> dict[str, FinishedNote]:
        """By note id, from the last round in which anyone finished the note."""
        notes = {}
        for review in self.reviews():
            received = self.answers(review)
            for place, task in enumerate(review.tasks):
                given = {one.reviewer: one.notes[place] for one in received if place in one.notes}
                answers = {reviewer: answer for reviewer, answer in given.items() if answer.finished}
                if answers and task.study == study:
                    notes[task.note_id] = FinishedNote(review.round, place, task, answers)
        # A trial run on the sample must not end up among a site's own labels.
        return {note_id: note for note_id, note in notes.items() if not note.task.synthetic} or notes


def _read_answers(file: Path) -> Answers:
    advice = "Import the .json file that the page's Download answers button saves."
    if file.stat().st_size > LARGEST_ANSWERS:
        raise UserError(f"{file} is too large to be a reviewer's answers. {advice}")
    try:
        return Answers.model_validate_json(file.read_bytes())
    except ValidationError as error:
        problem = error.errors()[0]
        where = ".".join(map(str, problem["loc"][:3])) or "the file"
        raise UserError(f"{file} is not a reviewer's answers ({where}: {problem['msg']}). {advice}") from None
