name: clin_assets
profile: clin_assets

# `folders` holds the shared folders and one for each study in clin.toml. Each study's settings are `var('<study>')`.
model-paths: "{{ var('folders') | as_native }}"

flags:
  send_anonymous_usage_stats: false

# The database is in memory, so tables that an earlier step built are attached from their files.
on-run-start:
  - "{{ register_upstream_external_models() }}"

models:
  clin_assets:
    +materialized: external
