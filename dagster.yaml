# For `dagster dev -w workspace.yaml` in this folder: share the history of `clin-assets run`, and report nothing.
storage:
  sqlite:
    base_dir: .clin/dagster
telemetry:
  enabled: false
nux:
  enabled: false
