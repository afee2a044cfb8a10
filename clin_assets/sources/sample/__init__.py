"""The synthetic sample: MIMIC-shaped tables, summaries, jargon terms and trials about nobody."""

from clin_assets.sources.sample.coded import write_summaries
from clin_assets.sources.sample.files import write_sample

__all__ = ["write_sample", "write_summaries"]
