"""Settings, the workspace, table schemas and statistics."""
