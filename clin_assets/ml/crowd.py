"""How many calls are at a server at one time."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager


class Crowd:
    def __init__(self, limit: int) -> None:
        self.limit = limit
        self._inside = 0
        self._door = threading.Condition()

    @contextmanager
    def place(self) -> Iterator[int]:
        """Wait for room, and yield the limit that the call was let in under. Under 1, it is alone throughout."""
        with self._door:
            self._door.wait_for(lambda: self._inside < self.limit)
            self._inside += 1
            limit = self.limit
        try:
            yield limit
        finally:
            with self._door:
                self._inside -= 1
                self._door.notify_all()

    def thin(self, limit: int) -> None:
        """Halve a limit that proved too high. Calls that failed under the same one halve it once between them."""
        with self._door:
            self.limit = min(self.limit, max(1, limit // 2))
