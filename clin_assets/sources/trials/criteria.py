"""A trial's criteria as plain text, one to a line."""

import re

from clin_assets.sources.text.plain import plain_text

_HEADING = re.compile(r"\s?\b((?:(?:key|main|major) )?(?:in|ex)clusion(?: criteria)? ?:)\s?", re.I)
_TILDE = re.compile(r"(?<=[^\s(:=<>])~|(?<=:)~|~(?!\s?\d)|~(?=\s?\d\d?[.)] )")
"""How the AACT database writes a line break. In "dose ~5 mg" it is not one."""
_NUMBER = re.compile(r"(?<!\S)\(?(\d\d?)[.)] ")


def criteria_text(criteria: str) -> str:
    """Also where an export has put them all on one line. Raises `UserError` for what is no text."""
    text = plain_text(criteria).text
    if len(text.strip().splitlines()) > 1:
        return text
    lines = _HEADING.sub(r"\n\1\n", _TILDE.sub("\n", text)).split("\n")
    items = [item.rstrip() for line in lines for item in _items(line) if item.strip()]
    return "\n".join(items) if len(items) > 1 else text


def _items(line: str) -> list[str]:
    """Parted at the kind of bullet that the line begins with, or else at bars."""
    if bullet := re.match(r"\s*([-*•–]) ", line):
        # The dash of "18 - 65 years" is no bullet.
        marks = re.finditer(rf"(?<!\S){re.escape(bullet[1])} ", line)
        starts = [mark.start() for mark in marks if not _in_range(line, mark.start())]
    elif _NUMBER.match(line.lstrip()):
        starts, last = [], None
        for mark in _NUMBER.finditer(line):
            if last is None or int(mark[1]) == last + 1:
                starts.append(mark.start())
                last = int(mark[1])
    else:
        return [item.strip() for item in re.split(r"\||(?=•)", line)]
    return [line[start:end] for start, end in zip([0, *starts[1:]], [*starts[1:], None], strict=True)]


def _in_range(line: str, dash: int) -> bool:
    numbers = (
        re.search(r"(\d+(?:\.\d+)?)%? \Z", line[max(dash - 20, 0) : dash]),
        re.match(r"\d+(?:\.\d+)?", line[dash + 2 : dash + 20]),
    )
    if numbers[0] and numbers[1]:
        return float(numbers[0][1]) < float(numbers[1][0])
    return bool(re.search(r"\b[IV]+ - [IV]+\b", line[max(dash - 4, 0) : dash + 6]))
