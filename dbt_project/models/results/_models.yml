sources:
  - name: studies
    description: What each study's last run left. Only the studies in clin.toml are linked into dbt's folder.
    config:
      meta:
        external_location: "read_parquet('{identifier}.parquet', union_by_name = true)"
    tables:
      - name: registry
        identifier: "*_registry"
      - name: scores
        identifier: "*_scores"

models:
  - name: scores
    description: One row for each study, cell, split, metric and part, with its 95% interval over patients.

  - name: leaderboard
    description: One row a cell, ranked within its study and design by the folds that chose it, then by the headline score on validation.
    data_tests:
      - unique_together:
          name: a_cell_is_on_the_leaderboard_once
          arguments: {columns: [study, cell]}
