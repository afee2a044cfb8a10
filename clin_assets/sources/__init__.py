"""Readers for the files that users bring, and the synthetic sample."""
