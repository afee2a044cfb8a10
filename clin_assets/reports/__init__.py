"""The study report, the result pages and the clinician's review."""
