"""Skipping a step whose files were already made from the same content."""

import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from clin_assets.core.files import fingerprint, write_text
from clin_assets.core.workspace import Workspace


class Stamp:
    """Covers a step's outputs as well as its inputs, so a file that was edited or half replaced is made again."""

    def __init__(self, workspace: Workspace, step: str, inputs: object, outputs: Iterable[Path] = ()) -> None:
        self.file = workspace.cache / "steps" / f"{step}.json"
        self.inputs = fingerprint(inputs)
        self.outputs = list(outputs)

    def _value(self) -> str:
        return fingerprint(self.inputs, [output if output.exists() else None for output in self.outputs])

    def saved(self) -> dict[str, Any] | None:
        """What the step reported, if it need not run again."""
        last = json.loads(self.file.read_text()) if self.file.exists() else {}
        return last["report"] if last and last["stamp"] == self._value() else None

    def save(self, report: dict[str, Any]) -> dict[str, Any]:
        write_text(self.file, json.dumps({"stamp": self._value(), "report": report}))
        return report
