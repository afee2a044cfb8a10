# dbt runs in a scratch folder that links to the warehouse's tables. What it builds moves there once the tests pass.
clin_assets:
  target: scratch
  outputs:
    scratch:
      type: duckdb
      path: ":memory:"
      external_root: "."
      threads: 2
      config_options:
        autoinstall_known_extensions: false
        # Enough for the labels of all MIMIC. Past it, DuckDB works on disk.
        memory_limit: 4GB
