import pytest

from clin_assets.clinical.reading import read
from clin_assets.clinical.vocabulary import Vocabulary
from clin_assets.core.settings import Settings


@pytest.fixture(scope="session")
def vocabulary_cache(request):
    """Compiled vocabularies are keyed by content, so they may outlive a run."""
    return request.config.cache.mkdir("vocabulary")


@pytest.fixture(scope="session")
def vocabulary(vocabulary_cache):
    return Vocabulary.load(Settings(), vocabulary_cache)


@pytest.fixture(scope="session")
def find(vocabulary):
    return lambda text: read(text, vocabulary).mentions


@pytest.fixture(scope="session")
def medications(vocabulary):
    return lambda text: {medication.name: medication for medication in read(text, vocabulary).medications}
