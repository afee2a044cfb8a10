"""The Dagster graph: landing, dbt, the studies' grids and what triggers them."""
