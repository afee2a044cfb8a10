"""Lay definitions: from the glossaries that a workspace names, or else from the built-in one."""

from clin_assets.studies.jargon.glossary.lookup import BUILT_IN_SOURCE, with_definitions

__all__ = ["BUILT_IN_SOURCE", "with_definitions"]
