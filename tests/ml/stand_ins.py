"""Tiny random models, and a loopback server whose faults are scripted."""

import json
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread

CORPUS = ['The patient has anemia and gout, and takes aspirin. {"drugs": ["aspirin", "warfarin"], "other": []}']
CHAT = (
    "{% for message in messages %}<|start|>{{ message.role }}\n{{ message.content }}<|end|>\n{% endfor %}"
    "{% if add_generation_prompt %}<|start|>assistant\n{% endif %}"
)
SIZE = {"hidden_size": 64, "num_hidden_layers": 2, "num_attention_heads": 4, "intermediate_size": 128}


def tiny_tokenizer(chat_template=None):
    from tokenizers import ByteLevelBPETokenizer, Tokenizer
    from transformers import PreTrainedTokenizerFast

    pieces = ByteLevelBPETokenizer()
    pieces.train_from_iterator(CORPUS * 2, vocab_size=320, special_tokens=["<|end|>", "<|start|>"], show_progress=False)
    return PreTrainedTokenizerFast(
        tokenizer_object=Tokenizer.from_str(pieces.to_str()),
        eos_token="<|end|>",
        pad_token="<|end|>",
        chat_template=chat_template,
    )


def tiny_model(folder, kind="llama", chat_template=CHAT, seed=0, **changes):
    import torch
    from transformers import AutoConfig, AutoModel, AutoModelForCausalLM

    tokenizer = tiny_tokenizer(chat_template)
    shape = {
        "vocab_size": len(tokenizer),
        "max_position_embeddings": 512,
        "initializer_range": 0.02 if kind == "bert" else 0.15,
        **dict.fromkeys(("eos_token_id", "bos_token_id", "pad_token_id"), 0),
        **({} if kind in ("gpt2", "bert") else {"num_key_value_heads": 2}),
    }
    torch.manual_seed(seed)
    loader = AutoModel if kind == "bert" else AutoModelForCausalLM
    loader.from_config(AutoConfig.for_model(kind, **SIZE | shape | changes)).save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return folder


def completion(content, finish="stop", message=None, **usage):
    content = content if isinstance(content, str | None) else json.dumps(content)
    choice = {"message": {"role": "assistant", "content": content, **(message or {})}, "finish_reason": finish}
    return 200, {"choices": [choice], "usage": {"prompt_tokens": 100, "completion_tokens": 10} | usage}


def error(status, message="", headers=None, **fields):
    return status, {"error": {"message": message, **fields}}, headers or {}


def question(body):
    return body["messages"][-1]["content"]


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["content-length"])))
        self.server.calls.append(body)
        self.server.keys.append(self.headers["authorization"])
        self.server.last = self.path, self.headers
        status, payload, *headers = self.server.script(body)
        content = json.dumps(payload).encode()
        self.send_response(status)
        for name, value in {"content-length": len(content), **(headers[0] if headers else {})}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(content)

    def log_message(self, *_):
        pass


class _Server(ThreadingHTTPServer):
    request_queue_size = 128

    def handle_error(self, *_):
        """A client that gives up or is killed breaks the pipe, as the tests intend."""


@contextmanager
def scripted_server():
    """Set `script` to a function from a request's body to `completion(...)` or `error(...)`."""
    with _Server(("127.0.0.1", 0), _Handler) as server:
        server.calls, server.keys, server.url = [], [], f"http://127.0.0.1:{server.server_port}/v1"
        server.script = lambda body: completion("fine")
        Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
