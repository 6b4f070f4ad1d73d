"""The app in a process of its own, and a client that asks it as a page does."""

from __future__ import annotations

import json
import secrets
import subprocess
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from http.client import HTTPConnection
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import psutil

from playground.inspector.menus import default_model

ENDLESS = "([a-z]{1,9} )+§"
SERVER_FUNCTION = "/gradio_api/component_server/"


def server_call(name: str, tab: str, text: str = "", component: int = 1) -> dict[str, Any]:
    """The body with which the page calls Python. Our own app's only component has the id 1."""
    data = {"name": name, "tab": tab, "text": text}
    return {"component_id": component, "fn_name": "serve", "session_hash": tab, "data": data}


class Tab:
    """One visitor, on the page's own transport. `tokens` are those of the run on show."""

    def __init__(self, address: str, model: str, prompt: str, seed: int) -> None:
        self.setup = {
            "model": model,
            "constraint": {"kind": "regex", "source": ENDLESS},
            "prompt": prompt,
            "sampling": {"temperature": 0.8, "seed": seed},
        }
        self.tokens: list[int] = []
        self._host = urlsplit(address).netloc
        self._name = secrets.token_hex(16)
        self._seen: dict[str, Any] = {}

    def ask(self, action: str, **extra: Any) -> dict[str, Any]:
        """Waits for the model, and raises on any problem."""
        request = {"action": action, "setup": self.setup, "seen": self._seen, "max_tokens": 4096}
        while True:
            reply = json.loads(self.call("answer", json.dumps(request | extra)))
            if problem := reply["problem"]:
                raise RuntimeError(problem["message"])
            if not reply["model"] or reply["model"]["ready"]:
                break
            time.sleep(0.25)
        if reply["vocabulary"]:
            self._seen["vocabulary"] = reply["vocabulary"]["fingerprint"]
        if run := reply["run"]:
            self.tokens[run["known"] :] = [step["token"]["id"] for step in run["steps"]]
            self._seen |= {"run": reply["run_id"], "steps": len(self.tokens)}
        return reply

    def close(self) -> None:
        self.call("close")

    def call(self, name: str, text: str = "") -> Any:
        body = json.dumps(server_call(name, self._name, text))
        with closing(HTTPConnection(self._host)) as connection:
            connection.request("POST", SERVER_FUNCTION, body, {"Content-Type": "application/json"})
            reply = json.load(connection.getresponse())
        if "error" in reply:
            raise RuntimeError(reply["error"]["message"])
        return reply["result"]


@contextmanager
def running_app(model: str | None, *options: str) -> Iterator[tuple[str, list[int]]]:
    """The app's address, and a growing list of its resident sizes, child processes included."""
    command = [sys.executable, str(Path(__file__).parents[1] / "app.py"), "--port", "0", *options]
    command += ["--model", model] if model else []
    sizes: list[int] = []
    done = threading.Event()
    with psutil.Popen(command, stdout=subprocess.PIPE, text=True) as app:

        def weigh() -> None:
            while not done.wait(0.2):
                sizes.append(sum(p.memory_info().rss for p in [app, *app.children(True)]))

        scale = threading.Thread(target=weigh)
        scale.start()
        try:
            yield app.stdout.readline().split()[-1], sizes
        finally:
            done.set()
            scale.join()
            app.terminate()


def save_random_model(folder: str) -> None:
    """One small layer, so that a long run is quick, and the default model's whole vocabulary."""
    import torch
    import transformers

    tokenizer = transformers.AutoTokenizer.from_pretrained(default_model())
    config = transformers.LlamaConfig(
        vocab_size=len(tokenizer),
        eos_token_id=tokenizer.eos_token_id,
        hidden_size=32,
        intermediate_size=32,
        num_hidden_layers=1,
        num_attention_heads=2,
        max_position_embeddings=16384,
        initializer_range=0.3,
    )
    torch.manual_seed(0)
    transformers.AutoModelForCausalLM.from_config(config).save_pretrained(folder)
    tokenizer.save_pretrained(folder)
