"""Coded diagnoses, procedures and medications from a note."""
