"""Who said what about each finding of a note, once different ways of writing one finding are counted as one."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from clin_assets.clinical.codes import normalize_code
from clin_assets.clinical.words import split_words
from clin_assets.reports.review.codebook import SYSTEM_NAMES, Codebook
from clin_assets.reports.review.records import FinishedNote, Response, ReviewedNote, ShownFinding, Task

CATEGORY = 3
"""The length of a code's category."""

Key = tuple[str, ...]
"""What makes two findings the same: the kind, and a code or a name."""


@dataclass
class Ballot:
    finding: ShownFinding
    accepted: list[str] = field(default_factory=list)
    """The reviewers who accepted or added it."""
    rejected: list[str] = field(default_factory=list)
    omitted: list[str] = field(default_factory=list)
    """Those who finished the note without adding it."""
    bad_code: str | None = None
    """What is wrong with a code that a reviewer gave it."""

    @property
    def is_label(self) -> bool:
        return len(self.accepted) > len(self.rejected)

    @property
    def is_disputed(self) -> bool:
        return bool(self.bad_code or (self.accepted and (self.rejected or self.omitted)))


def name_key(kind: str, name: str) -> Key:
    return kind, "name", _plain(name)


def count_ballots(note: FinishedNote, codebook: Codebook) -> dict[Key, Ballot]:
    """A reviewer who rejects a finding, and adds it in other words, counts as accepting it."""
    standard = _Standard(note.task, note.answers.values(), codebook)
    ballots: dict[Key, Ballot] = {}
    for reviewer, answer in note.answers.items():
        for item in sorted(answer.items, key=lambda item: item.verdict != "accept"):
            for key, finding in standard.forms(item).items():
                ballot = ballots.setdefault(key, Ballot(finding))
                ballot.bad_code = ballot.bad_code or standard.bad_code(item)
                if reviewer not in ballot.accepted + ballot.rejected:
                    (ballot.accepted if item.verdict == "accept" else ballot.rejected).append(reviewer)
    for ballot in ballots.values():
        ballot.omitted = [reviewer for reviewer in note.answers if reviewer not in ballot.accepted + ballot.rejected]
    return dict(sorted(ballots.items()))


def count_added(task: Task, answer: ReviewedNote, codebook: Codebook) -> int:
    """How many findings the reviewer added that the method had not given in other words."""
    standard = _Standard(task, [answer], codebook)
    given: set[Key] = set()
    added: set[Key] = set()
    for item in answer.items:
        if item.verdict == "accept":
            (given if isinstance(item.finding, int) else added).update(standard.forms(item))
    return len(added - given)


class _Standard:
    """Gives one note's findings their standard forms: a drug its ingredients, and a code its title."""

    def __init__(self, task: Task, answers: Iterable[ReviewedNote], codebook: Codebook) -> None:
        self._task, self._codebook = task, codebook
        accepted = [item for answer in answers for item in answer.items if item.verdict == "accept"]
        coded = [(item, self._as_coded(item)) for item in accepted]
        # A code that was given comes before one that is only looked up by its title.
        coded += [(item, self._as_titled(item)) for item, form in coded if not form]
        self._accepted = [(form, self._wordings(item)) for item, form in coded if form]

    def forms(self, item: Response) -> dict[Key, ShownFinding]:
        """One finding, or one for each ingredient of a combined drug."""
        finding = self._task.finding(item)
        if finding.kind in self._task.systems:
            key, form = self._with_code(item)
            return {key: form}
        names = self._codebook.ingredients(finding.name) if finding.kind == "medication" else [finding.name]
        bare = finding.model_copy(update={"system": None, "code": None})
        return {name_key(finding.kind, name): bare.model_copy(update={"name": name}) for name in names}

    def bad_code(self, item: Response) -> str | None:
        finding = self._task.finding(item)
        system = self._task.systems.get(finding.kind)
        if isinstance(item.finding, int) or not (finding.code and system):
            return None
        valid = self._codebook.is_valid(system, finding.code)
        return None if valid else f"“{finding.code.strip()}” is not a code of {SYSTEM_NAMES[system]}"

    def _wordings(self, item: Response) -> set[str]:
        """The finding's name, and its evidence."""
        finding = self._task.finding(item)
        return {
            _plain(finding.name),
            "" if finding.start is None else _plain(self._task.text[finding.start : finding.end]),
        }

    def _as_coded(self, item: Response) -> ShownFinding | None:
        """The finding, if it came with a valid code."""
        finding = self._task.finding(item)
        if not (finding.code and finding.kind in self._task.systems) or self.bad_code(item):
            return None
        system, code = self._task.systems[finding.kind], normalize_code(finding.code)
        if isinstance(item.finding, int):
            return finding.model_copy(update={"system": finding.system or system, "code": code})
        title = self._codebook.titles(system).get(code, finding.name)
        return finding.model_copy(update={"system": system, "code": code, "name": title})

    def _as_titled(self, item: Response) -> ShownFinding | None:
        """The finding, if its name is a code's title."""
        finding = self._task.finding(item)
        system = self._task.systems.get(finding.kind)
        code = system and self._codebook.vocabulary.code(system, finding.name)
        return finding.model_copy(update={"system": system, "code": code}) if code else None

    def _with_code(self, item: Response) -> tuple[Key, ShownFinding]:
        """A finding without a code takes one only where a reviewer accepted it for this note, or gave its title."""
        finding = self._task.finding(item)
        if coded := self._as_coded(item):
            return (coded.kind, "code", str(coded.code)), coded
        read = self._codebook.read_code(finding.kind, self._task.systems[finding.kind], finding.name)
        for coded, wordings in self._accepted:
            if coded.kind == finding.kind and (_plain(finding.name) in wordings or _means(finding.name, read, coded)):
                return (coded.kind, "code", str(coded.code)), coded
        key = (finding.kind, "read as", read) if read else name_key(finding.kind, finding.name)
        return key, finding.model_copy(update={"system": None, "code": None})


def _means(name: str, read: str | None, coded: ShownFinding) -> bool:
    """Whether a name that is read as `read` is the coded finding, or a vaguer name for it, as "gout" is for M10.072."""
    if not read or read[:CATEGORY] != str(coded.code)[:CATEGORY]:
        return False
    return read == coded.code or set(split_words(name)) <= set(split_words(coded.name))


def _plain(text: str) -> str:
    return " ".join(text.casefold().split())
