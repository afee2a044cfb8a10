"""Which patients suit which trials."""
