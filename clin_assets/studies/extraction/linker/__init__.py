"""The linker: candidates from the vocabulary and from training notes, scored by a small learned model."""

from clin_assets.studies.extraction.linker.method import Linker, UntrainedLinker

__all__ = ["Linker", "UntrainedLinker"]
