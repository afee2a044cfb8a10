"""The ranker: a note's own phrases, scored by rules or by what labelled notes have taught."""

from clin_assets.studies.jargon.ranker.method import Ranker, RankerOptions, UntrainedRanker

__all__ = ["Ranker", "RankerOptions", "UntrainedRanker"]
