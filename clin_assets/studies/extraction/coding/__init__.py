"""Coding a note by the official guidelines, with no training. `coder.py` gives the steps in order."""
