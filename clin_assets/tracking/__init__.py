"""Runs, versions and the champion. The only code that imports MLflow."""
