"""Sections, sentences, assertion, codes and vocabularies, shared by the studies."""
