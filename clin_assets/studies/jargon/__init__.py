"""The terms in a note that matter most to its patient."""
