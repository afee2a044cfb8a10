"""The garbage collector's settings, for the processes that are ours. A program that imports us keeps its own."""

import atexit
import gc

NEW_OBJECTS = 200_000
"""Between two collections. At Python's 700, imports and vocabularies are searched for cycles again and again."""


def collect_garbage_seldom() -> None:
    gc.set_threshold(NEW_OBJECTS)
    # Nor is there any use in a last search, as the process ends.
    atexit.register(gc.freeze)
