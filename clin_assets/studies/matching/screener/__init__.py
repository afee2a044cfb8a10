"""The screener, which needs no labels for a trial."""
