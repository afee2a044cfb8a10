"""Putting a method to work on new notes, without Dagster."""
