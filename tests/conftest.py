import pytest
from click.testing import CliRunner
from hypothesis import settings

from clin_assets.cli.main import main

settings.register_profile("quick", derandomize=True, max_examples=50, deadline=None, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def cli():
    """Runs `clin-assets ARGUMENTS` in this process, checks its exit status, and returns all that it printed."""

    def run(*arguments, status=0):
        result = CliRunner().invoke(main, [str(argument) for argument in arguments], catch_exceptions=False)
        assert result.exit_code == status, result.output
        return result.output

    return run
