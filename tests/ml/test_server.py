import json
import logging
import math
import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from threading import Barrier, Event

import pytest

from clin_assets.core.errors import UserError
from clin_assets.core.models import ModelSettings
from clin_assets.ml.llm import LLM, Request
from tests.ml.stand_ins import completion, error, question, scripted_server

SCHEMA = {"type": "object", "properties": {"drugs": {"type": "array", "items": {"type": "string"}, "maxItems": 3}}}
PRICES = {"input_price": 10, "output_price": 100}
REMOTE = "https://example.invalid/v1"


def ask(text):
    return Request.chat(text, "List the drugs in the note.", schema=SCHEMA)


def notes(count):
    return [f"note {number}" for number in range(count)]


def echo(body):
    return completion({"drugs": [question(body)]})


def statuses(readings):
    return [reading.status for reading in readings]


def test_calls_run_at_once_and_answers_keep_their_order(server, served):
    together = Barrier(32, timeout=60)
    server.script = lambda body: (together.wait(), echo(body))[1]
    assert [it.values for it in served().read(notes(32), ask)] == [[{"drugs": [note]}] for note in notes(32)]


def test_a_cached_answer_costs_no_call_and_reports_its_first_cost(server, served):
    server.script = echo
    first = served(**PRICES).read(["a", "a"], ask)
    assert served(timeout=5, retries=0, max_cost=0, **PRICES).read(["a", "a"], ask) == first
    assert len(server.calls) == 1
    assert first[0].usage.cost == pytest.approx((100 * 10 + 10 * 100) / 1e6)
    assert first[0].usage.seconds > 0


@pytest.mark.parametrize("change", [{"name": "other"}, {"max_tokens": 99}, {"parameters": {"top_k": 1}}])
def test_whatever_changes_an_answer_is_in_its_key(server, served, change):
    served().read(["a"], ask)
    served(**change).read(["a"], ask)
    assert len(server.calls) == 2


def test_a_server_that_refuses_fields_is_adapted_to_once(server, served):
    def script(body):
        if "max_tokens" in body:
            return error(400, "Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens' instead.")
        if "temperature" in body:
            return error(400, "Only the default (1) value is supported.", param="temperature")
        if "response_format" in body:
            return error(400, "This response_format type is unavailable now")
        return error(400, "System role not supported") if body["messages"][0]["role"] == "system" else echo(body)

    server.script = script
    (answer,) = served().complete([ask("a")])
    assert answer.sent.items() >= {"max_completion_tokens": 2048, "format": None, "system": False}.items()
    assert not answer.sent.keys() & {"temperature", "max_tokens"}
    assert answer.value == {"drugs": ["List the drugs in the note.\n\na"]}
    server.calls.clear()
    assert statuses(served().read(notes(5), ask)) == ["done"] * 5
    assert len(server.calls) == 5


def test_a_note_that_an_error_echoes_is_not_taken_for_a_complaint(server, served):
    server.script = lambda body: (
        error(400, f"Cannot process: {question(body)}") if "Her" in question(body) else echo(body)
    )
    (reading,) = served().read(["Her temperature was high, and the stay too long. MARKER"], ask)
    assert (reading.status, reading.reason, len(server.calls)) == ("failed", "the server answered HTTP 400", 2)


def test_the_cap_holds_on_a_server_that_knows_only_the_older_field(server, served):
    served(max_tokens=50).read(["a"], ask)
    assert server.calls[0]["max_tokens"] == 50


def test_an_answer_past_an_ignored_cap_is_cut_and_both_fields_are_sent_from_then_on(server, served):
    server.script = lambda body: completion({"drugs": ["aspirin"] * 100}, completion_tokens=300)
    (reading,) = served(max_tokens=30).read(["a"], ask)
    assert (reading.status, reading.usage.output_tokens) == ("partial", 300)
    assert 0 < len(reading.values[0]["drugs"]) <= 10
    served(max_tokens=30).read(["b"], ask)
    assert server.calls[1]["max_completion_tokens"] == server.calls[1]["max_tokens"] == 30


def test_filtered_notes_are_refused_and_the_run_goes_on(server, served):
    replies = {
        "note 0": error(400, "The response was filtered", code="content_filter"),
        "note 1": completion(None, "content_filter"),
        "note 2": completion(None, message={"refusal": "No."}),
    }
    server.script = lambda body: replies.get(question(body)) or echo(body)
    assert statuses(served().read(notes(4), ask)) == ["refused", "refused", "refused", "done"]


LONG = "".join(f"Line {number} of the stay says little.\n" for number in range(900)) + "Takes warfarin."


def find_warfarin(text, **usage):
    return completion({"drugs": ["warfarin"] * ("warfarin" in text)}, **usage)


def silently_truncates(body):
    return find_warfarin(question(body)[:8200], prompt_tokens=min(len(question(body)) // 4, 2050))


def refuses_long_prompts(body):
    if len(question(body)) // 4 + body["max_tokens"] > 4096:
        return error(400, "'max_tokens' is too large. This model's maximum context length is 4096 tokens.")
    return find_warfarin(question(body))


@pytest.mark.parametrize("script", [silently_truncates, refuses_long_prompts])
def test_a_note_too_long_for_the_server_is_split_and_never_resent_unchanged(server, served, script):
    server.script = script
    (reading,) = served().read([LONG], ask)
    assert (reading.status, reading.values[-1]) == ("done", {"drugs": ["warfarin"]})
    assert "".join(LONG[part.start : part.end] for part in reading.parts) == LONG
    assert all(LONG[part.end - 1] in ".\n" for part in reading.parts)
    assert served(retry_failed=True).read([LONG], ask) == [reading]
    assert len({json.dumps(call) for call in server.calls}) == len(server.calls)


def test_a_known_window_splits_before_anything_is_sent(server, served):
    server.script = echo
    assert statuses(served(context_window=4096).read([LONG], ask)) == ["done"]
    assert sum(len(question(call)) for call in server.calls) == len(LONG)


def test_a_cap_that_fills_the_window_is_lowered(server, served):
    server.script = lambda body: error(400, "context length exceeded") if body["max_tokens"] > 600 else echo(body)
    assert statuses(served().read(["a"], ask)) == ["done"]


def test_a_prompt_with_no_room_for_any_note_fails_soon_with_advice(server, served):
    server.script = lambda body: error(400, code="context_length_exceeded")
    (reading,) = served().read([LONG], ask)
    assert reading.status == "failed"
    assert "fewer examples" in reading.reason
    assert len(server.calls) == 4


def test_passing_failures_are_retried_on_the_next_run_and_lasting_ones_on_request(server, served):
    server.script = lambda body: error(503) if question(body) == "note 0" else completion("not JSON")
    readings = served(retries=2).read(notes(2), ask)
    assert (statuses(readings), [it.passing for it in readings]) == (["failed", "failed"], [True, False])
    assert len(server.calls) == 3 + 1
    server.script = echo
    assert statuses(served().read(notes(2), ask)) == ["done", "failed"]
    assert statuses(served(retry_failed=True).read(notes(2), ask)) == ["done", "done"]


def test_a_split_note_with_a_passing_failure_in_one_part_is_failed_until_that_part_is_read(server, served):
    server.script = lambda body: error(503) if "warfarin" in question(body) else echo(body)
    (reading,) = served(context_window=4096, retries=0).read([LONG], ask)
    assert (reading.status, reading.values) == ("failed", [])
    server.script, server.calls = echo, []
    assert statuses(served(context_window=4096).read([LONG], ask)) == ["done"]
    assert len(server.calls) == 1


def test_retry_after_is_waited_for(server, served, monkeypatch):
    waits = []
    llm = served()
    monkeypatch.setattr(llm._backend._stopped, "wait", lambda seconds: waits.append(seconds))
    server.script = lambda body: echo(body) if server.calls[1:] else error(429, headers={"Retry-After": "500"})
    assert statuses(llm.read(["a"], ask)) == ["done"]
    assert 400 < max(waits) <= 500


def test_a_call_that_times_out_is_tried_again(server, served):
    over = Event()
    server.script = lambda body: echo(body) if server.calls[1:] else (over.wait(), error(500))[1]
    assert statuses(served(timeout=0.3).read(["a"], ask)) == ["done"]
    over.set()


def test_a_server_that_only_fails_stops_the_run(server, served):
    server.script = lambda body: error(500)
    with pytest.raises(UserError, match="in a row failed"):
        served(retries=0).read(notes(1000), ask)
    assert len(server.calls) < 200


RUN = """
import sys
from pathlib import Path
from clin_assets.core.models import ModelSettings
from clin_assets.ml.llm import LLM, Request
llm = LLM("gpt", ModelSettings(name="scripted", base_url=sys.argv[1], concurrency=1), Path(sys.argv[2]))
llm.read([f"note {number}" for number in range(30)], Request.chat)
"""


def test_after_a_kill_no_finished_note_is_asked_again(server, served, tmp_path):
    limited = Event()

    def script(body):
        if question(body) != "note 20":
            return echo(body)
        limited.set()
        return error(429, headers={"Retry-After": "300"})

    server.script = script
    with subprocess.Popen([sys.executable, "-c", RUN, server.url, tmp_path]) as process:
        limited.wait(120)
        process.kill()
    server.script, server.calls = echo, []
    assert statuses(served().read(notes(30), Request.chat)) == ["done"] * 30
    assert sorted(map(question, server.calls)) == notes(30)[20:]


def test_two_runs_at_once_pay_for_each_answer_once(server, served):
    server.script = echo
    with ThreadPoolExecutor() as pool:
        one, other = pool.map(lambda llm: llm.read(notes(20), ask), [served(**PRICES), served(**PRICES)])
    assert one == other
    assert len(server.calls) == 20


def test_a_wrong_key_is_one_error_that_holds_neither_key_nor_note(server, served, monkeypatch, caplog):
    monkeypatch.setenv("TEST_KEY", "sk-SECRET")
    caplog.set_level(logging.DEBUG)
    server.script = lambda body: error(401, f"Incorrect key sk-SECRET for {question(body)}")
    with pytest.raises(UserError, match="refused the key") as raised:
        served(api_key_env="TEST_KEY").read([f"MARKER {note}" for note in notes(500)], ask)
    assert len(server.calls) <= 32
    assert server.keys[0] == "Bearer sk-SECRET"
    assert raised.value.__context__ is None
    assert not any(secret in f"{raised.value} {caplog.text}" for secret in ("SECRET", "MARKER"))


def test_a_key_goes_only_to_the_server_that_names_it(server, served, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-SECRET")
    served().read(["a"], ask)
    assert server.keys == ["Bearer none"]


def test_a_missing_key_is_an_error_before_any_call(server, served):
    with pytest.raises(UserError, match="api_key_env"):
        served(api_key_env="NO_SUCH_VARIABLE").read(["a"], ask)
    assert not server.calls


def test_nothing_listening_is_one_error(served):
    with socket.socket() as closed, pytest.raises(UserError, match="cannot connect"):
        closed.bind(("127.0.0.1", 0))
        served(base_url=f"http://127.0.0.1:{closed.getsockname()[1]}/v1").read(notes(500), ask)


@pytest.mark.parametrize("address", [{"base_url": REMOTE}, {"base_url": "http://localhost/v1", "proxy": REMOTE}])
def test_restricted_text_is_refused_an_unapproved_address_before_any_connection(no_network, tmp_path, address):
    with pytest.raises(UserError, match="approved_for_restricted"):
        LLM("gpt", ModelSettings(name="gpt", **address), tmp_path).read(["a"], ask)
    assert not no_network


@pytest.mark.parametrize("url", ["http://localhost@example.invalid/v1", "http://example.invalid\\.localhost", "gpt"])
def test_an_address_that_could_be_read_two_ways_is_refused(url):
    with pytest.raises(UserError, match="base_url"):
        ModelSettings.parse({"name": "gpt", "base_url": url})


def test_restricted_text_takes_no_proxy_from_the_environment(no_network, tmp_path, monkeypatch):
    for name in ("HTTPS_PROXY", "ALL_PROXY"):
        monkeypatch.setenv(name, "http://proxy.invalid:3128")
    with pytest.raises(UserError, match="cannot connect"):
        LLM("gpt", ModelSettings(name="gpt", base_url=REMOTE, approved_for_restricted=True), tmp_path).read(["a"], ask)
    assert {attempt[0] for attempt in no_network} == {"example.invalid"}


def test_a_redirect_is_not_followed(server, served):
    with scripted_server() as elsewhere, pytest.raises(UserError, match="redirects"):
        server.script = lambda body: error(307, headers={"Location": f"{elsewhere.url}/chat/completions"})
        served().read(["a"], ask)
    assert not elsewhere.calls


def test_a_paid_run_is_estimated_first_and_refused_whole_if_it_would_pass_the_cap(server, served, capsys):
    with pytest.raises(UserError, match=r"100 calls .* raise max_cost"):
        served(max_cost=1, **PRICES).read(notes(100), ask)
    assert not server.calls
    served(max_cost=1, **PRICES).read(notes(10), ask)
    assert "10 calls with about" in capsys.readouterr().err
    assert served(**PRICES).estimate([ask(note) for note in notes(12)]).calls == 2


def test_the_cap_holds_when_answers_run_long_and_across_runs_until_a_day_has_passed(server, served, monkeypatch):
    server.script = lambda body: completion("long", prompt_tokens=10, completion_tokens=2000)
    for _ in range(2):
        with pytest.raises(UserError, match="spending cap"):
            served(max_cost=1, **PRICES).read(notes(8), Request.chat)
    assert len(server.calls) == 4
    tomorrow = time.time() + 25 * 3600
    monkeypatch.setattr(time, "time", lambda: tomorrow)
    assert statuses(served(max_cost=1, **PRICES).read(notes(8), Request.chat)) == ["done"] * 8


def test_a_remote_model_with_no_price_is_capped_at_a_high_one(no_network, tmp_path):
    llm = LLM("gpt", ModelSettings(name="gpt", base_url=REMOTE), tmp_path, restricted=False)
    with pytest.raises(UserError, match="no input_price"):
        llm.read(notes(1000), ask)
    assert not no_network
    assert math.isnan(llm._budget.cost(1, 1))


def test_a_real_server_gives_the_answer_that_the_model_gives_here(llama, listen, tmp_path):
    port = listen("transformers.cli.transformers", "serve", llama, "--dtype", "float32")
    settings = ModelSettings(name=str(llama), base_url=f"http://127.0.0.1:{port}/v1", max_tokens=8)
    request = Request.chat("The patient has gout.", "Be brief.", [("Anemia?", "No.")])
    there, here = (
        LLM("tiny", chosen, tmp_path)._replies([request])[0]
        for chosen in (settings, ModelSettings(name=llama, max_tokens=8, precision="float32"))
    )
    assert (there.finish, there.usage.input_tokens, there.usage.output_tokens) == ("length", here.usage.input_tokens, 8)
    assert there.text == here.text
    assert statuses(LLM("tiny", settings, tmp_path).read(notes(3), ask)) == ["failed"] * 3
