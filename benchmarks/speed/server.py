"""Calls to a loopback server that takes a second each: 32 at a time, against the `openai` client in a loop."""

import json
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Thread

import openai

from clin_assets.core.models import ModelSettings
from clin_assets.ml.llm import LLM
from clin_assets.studies.extraction.prompting.templates import Template

CALLS = 128
ANSWER = json.dumps({"diagnoses": ["anemia"], "procedures": [], "medications": []})


class Slow(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        self.rfile.read(int(self.headers["content-length"]))
        time.sleep(1)
        body = json.dumps({"choices": [{"message": {"content": ANSWER}, "finish_reason": "stop"}]}).encode()
        self.send_response(200)
        self.send_header("content-type", "application/json")
        self.send_header("content-length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_: object) -> None:
        pass


class Roomy(ThreadingHTTPServer):
    request_queue_size = 128


def main() -> None:
    notes = [f"Note {number}. " + "The patient has anemia. " * 100 for number in range(CALLS)]
    request = Template.named("extract").request
    with Roomy(("127.0.0.1", 0), Slow) as server, TemporaryDirectory() as cache:
        Thread(target=server.serve_forever, daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}/v1"

        started = time.perf_counter()
        readings = LLM("slow", ModelSettings(name="slow", base_url=url), Path(cache)).read(notes, request)
        ours = time.perf_counter() - started
        assert all(reading.status == "done" for reading in readings)

        client, started = openai.OpenAI(base_url=url, api_key="none"), time.perf_counter()
        for note in notes:
            client.chat.completions.create(model="slow", messages=[it._asdict() for it in request(note).messages])
        theirs = time.perf_counter() - started
        server.shutdown()
    print(f"{CALLS} calls: one at a time {theirs:.1f} s. clin-assets {ours:.2f} s. {theirs / ours:.1f}x")


if __name__ == "__main__":
    main()
