"""Clinician review: a page that goes out, and the ratings and labels that come back."""
