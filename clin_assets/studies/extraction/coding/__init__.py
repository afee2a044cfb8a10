"""Coding a note by the official guidelines, with no training."""
