"""FHIR R4, as notes and as structured records."""
