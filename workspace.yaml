load_from:
  - python_module:
      module_name: clin_assets.definitions
      location_name: clin_assets.definitions
