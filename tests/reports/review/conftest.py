import pytest

from clin_assets.core.workspace import Workspace


@pytest.fixture(scope="session")
def blank_workspace(request):
    """Makes workspaces that share one cache, so that the vocabulary is compiled and loaded once."""

    class Blank(Workspace):
        cache = request.config.cache.mkdir("vocabulary")

    return Blank


@pytest.fixture
def blank(blank_workspace, tmp_path):
    return blank_workspace(tmp_path)
