from clin_assets.clinical.medications import IN_USE as IN_USE  # shim
