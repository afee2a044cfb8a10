"""The frame that every study hangs on, and the studies."""
