"""The base of every settings table, and errors that name the nearest right key."""

import os
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import AfterValidator, BaseModel, ConfigDict, ValidationError, ValidationInfo, model_validator

from clin_assets.core.errors import UserError, nearest


def _absolute(path: Path, info: ValidationInfo) -> Path:
    return Path(os.path.abspath((info.context or Path()) / path.expanduser()))


def _existing(path: Path) -> Path:
    if not path.exists():
        raise ValueError(f"{path} does not exist")
    return path


PlannedLocation = Annotated[Path, AfterValidator(_absolute)]
"""A file or folder, written relative to `clin.toml`, that need not exist until a run reads it."""
Location = Annotated[PlannedLocation, AfterValidator(_existing)]
"""One that exists."""


class Section(BaseModel):
    """A table of `clin.toml`. Give each field a docstring: the settings page is checked against them."""

    model_config = ConfigDict(frozen=True, use_attribute_docstrings=True, extra="forbid", allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown_keys(cls, values: Any) -> Any:
        if not isinstance(values, dict):
            return values
        for key in values:
            if key not in cls.model_fields:
                raise ValueError(f"unknown key '{key}'. {nearest(key, cls.model_fields)}")
        return values

    @classmethod
    def parse(cls, values: object, where: str = "", root: Path = Path()) -> Self:
        """Check `values`, found under `[where]`, with paths counted from `root`."""
        try:
            return cls.model_validate(values, context=root)
        except ValidationError as error:
            problems = (
                f"{'.'.join(map(str, filter(None, (where, *problem['loc'])))) or 'top level'}: "
                + problem["msg"].removeprefix("Value error, ")
                for problem in error.errors()
            )
            raise UserError("clin.toml: " + "; ".join(problems)) from None
