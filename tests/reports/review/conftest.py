import pytest

from clin_assets.core.workspace import Workspace


@pytest.fixture
def blank(request, tmp_path):
    """A workspace in `tmp_path` that finds the vocabulary already compiled."""
    workspace = Workspace(tmp_path)
    workspace.state.mkdir()
    workspace.cache.symlink_to(request.config.cache.mkdir("vocabulary"))
    return workspace
