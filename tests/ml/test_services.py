"""The ways of real services, replayed from a scripted server on loopback."""

import json
import re
import threading
import time
from dataclasses import asdict
from random import Random

import pytest

from clin_assets.core.errors import UserError
from clin_assets.core.models import ModelSettings
from clin_assets.ml.calls import Reply
from clin_assets.ml.llm import Request
from tests.ml.stand_ins import completion, error, question
from tests.ml.test_server import PRICES, ask, echo, notes, statuses


@pytest.mark.parametrize(
    ("reply", "advice"),
    [
        (
            (400, [{"error": {"code": 400, "message": "API key not valid. Please pass a valid API key."}}]),
            "api_key_env",
        ),
        (error(400, "Your credit balance is too low to access the Anthropic API."), "no credit"),
        (error(400, "Budget has been exceeded! Current cost: 11.0"), "no credit"),
        (error(400, "default chat template is no longer allowed, so you must provide a chat template"), "instruction"),
        (error(429, "Quota exceeded", quotaId="GenerateRequestsPerDayPerProjectPerModel"), "for the day"),
        (error(400, "Something that no one has seen before"), "no note in it"),
    ],
)
def test_an_error_of_the_account_or_set_up_stops_the_run_and_is_not_cached(server, served, reply, advice):
    server.script = lambda body: reply
    with pytest.raises(UserError, match=advice):
        served(concurrency=1).read(notes(200), ask)
    assert len(server.calls) <= 2
    server.script = echo
    assert statuses(served().read(notes(3), ask)) == ["done"] * 3


def test_an_account_that_fails_midway_keeps_its_answers_and_caches_no_failure(server, served):
    server.script = lambda body: echo(body) if len(server.calls) <= 3 else error(400, "Account on hold")
    with pytest.raises(UserError, match="no note in it"):
        served(concurrency=1).read(notes(6), ask)
    server.script, server.calls = echo, []
    assert statuses(served().read(notes(6), ask)) == ["done"] * 6
    assert len(server.calls) == 3


def test_a_rejection_that_was_stored_with_no_check_of_the_set_up_is_asked_again(server, served):
    llm, server.script = served(), echo
    (key,) = llm._look_up([ask("a")])[0]
    llm._store.put({key: json.dumps(asdict(Reply("rejected", reason="the server answered HTTP 400"))).encode()})
    assert statuses(llm.complete([ask("a")])) == ["done"]


def test_thinking_that_only_the_total_counts_is_billed_and_capped(server, served):
    server.script = lambda body: completion("fine", prompt_tokens=200, completion_tokens=20, total_tokens=1720)
    (answer,) = served(max_tokens=100, **PRICES).complete([Request.chat("a")])
    assert (answer.status, answer.usage.output_tokens) == ("done", 1520)
    assert answer.usage.cost == pytest.approx(0.154)
    with pytest.raises(UserError, match="spending cap"):
        served(max_tokens=100, max_cost=1, concurrency=1, **PRICES).read(notes(20), Request.chat)
    assert len(server.calls) * 0.154 <= 1


def test_reasoning_that_the_completion_counts_is_billed_once(server, served):
    counts = {"completion_tokens": 520, "total_tokens": 620, "completion_tokens_details": {"reasoning_tokens": 500}}
    server.script = lambda body: completion("fine", **counts)
    assert served().complete([Request.chat("a")])[0].usage.output_tokens == 520


def test_a_wait_that_is_given_in_the_body_is_waited_for(server, served, monkeypatch):
    waits, llm = [], served()
    monkeypatch.setattr(llm._backend._stopped, "wait", lambda seconds: waits.append(seconds))
    message = "You exceeded your current quota, please check your plan and billing details."
    limited = 429, [{"error": {"message": message, "details": [{"retryDelay": "55s"}]}}]
    server.script = lambda body: echo(body) if server.calls[1:] else limited
    assert statuses(llm.read(["a"], ask)) == ["done"]
    assert 30 < max(waits) <= 55


def test_reasoning_that_ends_in_a_400_is_billed_and_names_its_cause(server, served):
    spent = error(400, "Could not finish the message because max_tokens or model output limit was reached.")
    server.script = lambda body: spent if body["max_tokens"] < 4000 else echo(body)
    (reading,) = served(**PRICES).read(["a"], ask)
    assert (reading.status, reading.usage.output_tokens, len(server.calls)) == ("failed", 2048, 1)
    assert "raise max_tokens" in reading.reason
    assert statuses(served(max_tokens=8000).read(["a"], ask)) == ["done"]


@pytest.mark.parametrize("words", ["Failed to parse grammar from json_schema", "Internal error"])
def test_a_schema_that_is_refused_with_a_500_is_left_out(server, served, words):
    server.script = lambda body: error(500, words) if "response_format" in body else echo(body)
    assert statuses(served(concurrency=1).read(notes(10), ask)) == ["done"] * 10
    assert len(server.calls) <= 15


def test_a_passing_500_does_not_cost_the_schema(server, served):
    server.script = lambda body: echo(body) if server.calls[2:] else error(500)
    served(concurrency=1).read(notes(2), ask)
    assert all("response_format" in call for call in server.calls)


def test_calls_that_overflow_a_shared_window_together_go_one_by_one_and_only_a_long_one_is_split(server, served):
    inside, lock = [], threading.Lock()

    def script(body):
        with lock:
            inside.append(size := len(question(body)))
            full = sum(inside) > 2048
        time.sleep(0.05)
        with lock:
            inside.remove(size)
        return error(500, "Context size has been exceeded.") if full else echo(body)

    server.script = script
    texts = [f"Note {number}. " + "Stable. " * 150 for number in range(8)] + ["Long. " * 500]
    readings = served(retries=0, max_tokens=64).read(texts, ask)
    assert statuses(readings) == ["done"] * 9
    assert [len(reading.parts) for reading in readings] == [1] * 8 + [2]


def tokens(text):
    return len(re.findall(r"[A-Za-z]{1,6}|\d|[^\w\s]{1,8}", text))


def ollama(window):
    """Drops the oldest messages but the instructions, and then the end of the last. Its answer says if it did."""

    def script(body):
        system, *sizes = (tokens(message["content"]) + 4 for message in body["messages"])
        whole = system + sum(sizes)
        while len(sizes) > 1 and system + sum(sizes) > window:
            sizes.pop(0)
        read = min(system + sum(sizes), window)
        return completion("whole" if read == whole else "cut", prompt_tokens=read, completion_tokens=1)

    return script


def random_note(random):
    prose = ["the", "patient", "was", "admitted", "with", "hypertension", "and", "improved", "-" * 40]
    labs = ["Na-133", "K-4.1", "WBC-14.2*", "mg"]
    return " ".join(random.choices(prose + labs * random.randrange(3), k=random.randrange(20, 1200)))


@pytest.mark.parametrize("window", [2048, 3000, 4096, 100_000])
def test_every_prompt_that_a_server_cut_is_noticed_and_no_whole_one_is_taken_as_cut(server, served, window):
    random, server.script = Random(window), ollama(window)
    requests = [
        Request.chat(random_note(random), "List.", [(random_note(random), "gout")] * random.choice([0, 2, 4]))
        for _ in range(60)
    ]
    truth = [
        server.script({"messages": [it._asdict() for it in request.messages]})[1]["choices"][0]["message"]["content"]
        for request in requests
    ]
    assert [answer.value or "cut" for answer in served().complete(requests)] == truth
    assert "cut" in truth or len(server.calls) <= 64


def test_a_server_whose_count_never_changes_is_not_taken_to_cut(server, served):
    server.script = lambda body: completion("fine", prompt_tokens=1000)
    assert statuses(served().complete([Request.chat("Stable. " * 3000)])) == ["done"]


def test_an_azure_deployment_gets_its_key_header_and_version(server, served, monkeypatch):
    monkeypatch.setenv("TEST_KEY", "abc")
    host = server.url.removesuffix("/v1")
    served(base_url=f"{host}/openai/deployments/d?api-version=2024-10-21", api_key_env="TEST_KEY").read(["a"], ask)
    path, headers = server.last
    assert path == "/openai/deployments/d/chat/completions?api-version=2024-10-21"
    assert (headers["api-key"], headers["authorization"]) == ("abc", None)
    served(base_url=f"{host}/openai/v1", api_key_env="TEST_KEY").read(["a"], ask)
    assert (server.last[1]["api-key"], server.last[1]["authorization"]) == (None, "Bearer abc")
    with pytest.raises(UserError, match="api-version"):
        ModelSettings.parse({"name": "d", "base_url": f"{host}/openai/deployments/d"})


@pytest.mark.parametrize(
    "thought",
    [
        'Okay, so I might answer {"drugs": ["aspirin"]}, but wait',
        "The note describes a patient with several chronic conditions. Candidates:\n1. gout\n2. anemia\nHmm, but",
    ],
)
def test_a_cut_thought_with_neither_tag_is_no_answer(server, served, thought):
    server.script = lambda body: completion(thought, "length")
    for answer in served().complete([ask("a"), Request.chat("a")]):
        assert (answer.status, answer.value) == ("failed", None)
        assert "reasoning" in answer.reason


def test_a_cached_answer_costs_what_it_would_today(server, served):
    served(**PRICES).read(["a"], ask)
    assert served(input_price=1, output_price=0).read(["a"], ask)[0].usage.cost == pytest.approx(100 / 1e6)
