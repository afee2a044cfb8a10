import socket

import pytest

from clin_assets.core.models import ModelSettings
from clin_assets.ml.llm import LLM
from tests.ml.stand_ins import scripted_server, tiny_model


@pytest.fixture(scope="session")
def llama(tmp_path_factory):
    return tiny_model(tmp_path_factory.mktemp("llama"))


@pytest.fixture(scope="session")
def gpt2(tmp_path_factory):
    return tiny_model(tmp_path_factory.mktemp("gpt2"), "gpt2", chat_template=None)


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setattr("clin_assets.ml.server.FIRST_WAIT", 0.001)
    with scripted_server() as running:
        yield running


@pytest.fixture
def served(server, tmp_path):
    """Makes a new client of the scripted server, as a new run would, with the same cache each time."""

    def client(retry_failed=False, **settings):
        chosen = ModelSettings(**{"name": "scripted", "base_url": server.url} | settings)
        return LLM("gpt", chosen, tmp_path, retry_failed=retry_failed)

    return client


@pytest.fixture
def no_network(monkeypatch):
    """Makes every connection and name look-up fail, and lists the attempts."""
    attempts = []

    def refuse(*arguments, **_):
        attempts.append(arguments)
        raise OSError("no network in this test")

    monkeypatch.setattr(socket.socket, "connect", refuse)
    monkeypatch.setattr(socket, "getaddrinfo", refuse)
    return attempts
