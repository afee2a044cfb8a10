"""Markup and documents as plain text."""
