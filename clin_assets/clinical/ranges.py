"""Sets of codes, written as the tabular list writes them."""

from collections.abc import Iterable


class Codes:
    """`Codes("I50 N17-N19")` holds every code that begins with I50, N17, N18 or N19. Codes have no dots."""

    def __init__(self, written: str | Iterable[str]) -> None:
        parts = (written if isinstance(written, str) else " ".join(written)).split()
        self._prefixes = tuple(part for part in parts if "-" not in part)
        self._ranges = [(low, f"{high}~") for low, _, high in (part.partition("-") for part in parts) if high]
        self._verdicts: dict[str, bool] = {}

    def __contains__(self, code: str) -> bool:
        if code not in self._verdicts:
            in_range = any(low <= code < high for low, high in self._ranges)
            self._verdicts[code] = in_range or code.startswith(self._prefixes)
        return self._verdicts[code]
