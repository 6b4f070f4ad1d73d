"""A download that breaks off, and a file that is cut short, are named as the cause."""

import hashlib
import json
import os
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

import playground as pg
from tests.models.remote import llama
from tests.tiny import CHAT_TEMPLATE

COMMIT = "0" * 40
FILES = ["config.json", "generation_config.json", "tokenizer.json", "chat_template.jinja"]
# Each is a repository, whose name says how the Hub fails, and over which file.
FAULTS = [
    *(f"{fault}/{file}" for fault in ("hangs-up", "sends-half") for file in FILES),
    *("hangs-up/model.safetensors", "sends-half/model.safetensors", "hangs-up/gguf/tiny.gguf"),
]
# The Hub's address is read at import, so this needs a process of its own.
LOAD_EACH = """
import json, sys, time
import playground as pg

time.sleep = lambda seconds: None  # The Hub's client waits before each new attempt.
loaders = {
    "model": pg.load_model,
    "with progress": lambda name: pg.load_model(name, progress=lambda *_: None),
    "vocabulary": pg.load_vocabulary,
}
outcomes = {}
for name in sys.argv[1:]:
    for how, load in loaders.items():
        try:
            load(name)
            outcomes.setdefault(name, {})[how] = "loaded"
        except pg.ModelError as error:
            outcomes.setdefault(name, {})[how] = str(error)
print(json.dumps(outcomes))
"""


@pytest.fixture(scope="module")
def folder(tiny_folder):
    folder = tiny_folder(vocab_size=258)
    (folder / "chat_template.jinja").write_text(CHAT_TEMPLATE)
    llama.convert(folder, folder / "tiny.gguf")
    return folder


def hub_of(folder):
    class Hub(BaseHTTPRequestHandler):
        def do_GET(self):
            parts = self.path.partition("?")[0].split("/")[1:]
            if parts[0] == "api":
                return self.describe(parts[2:])
            fault, broken, *_, file = parts
            if not (folder / file).is_file():
                return self.answer(404, b"", {"X-Error-Code": "EntryNotFound"})
            data = (folder / file).read_bytes()
            headers = {"ETag": hashlib.sha256(data).hexdigest(), "Content-Length": len(data)}
            if self.command == "GET" and broken in (file, file.partition(".")[2]):
                # The first ends before its stated length, and the second states the wrong one.
                data = data[: len(data) // 2]
                headers["Content-Length"] = len(data) + (fault == "hangs-up")
            self.answer(200, data, headers)

        def do_HEAD(self):
            self.do_GET()

        def describe(self, parts):
            files = [
                {"type": "file", "path": p.name, "size": p.stat().st_size, "oid": COMMIT}
                for p in folder.iterdir()
            ]
            siblings = [{"rfilename": file["path"]} for file in files]
            about = {"id": "/".join(parts[:2]), "sha": COMMIT, "siblings": siblings}
            listed = files if len(parts) == 4 else []
            self.answer(200, json.dumps(listed if "tree" in parts else about).encode(), {})

        def answer(self, status, data, headers):
            self.send_response(status)
            usual = {"X-Repo-Commit": COMMIT, "Content-Length": len(data)}
            for name, value in (usual | headers).items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(data * (self.command == "GET"))

        def log_message(self, *_):
            pass

    return ThreadingHTTPServer(("127.0.0.1", 0), Hub)


@pytest.fixture(scope="module")
def outcomes(folder, tmp_path_factory):
    with hub_of(folder) as hub:
        threading.Thread(target=hub.serve_forever, daemon=True).start()
        environment = {name: v for name, v in os.environ.items() if not name.startswith("HF_")} | {
            "HF_ENDPOINT": f"http://127.0.0.1:{hub.server_port}",
            "HF_HOME": str(tmp_path_factory.mktemp("hub")),
            "HF_HUB_DISABLE_TELEMETRY": "1",
            "no_proxy": "127.0.0.1",
        }
        command = [sys.executable, "-c", LOAD_EACH, "works/well", *FAULTS]
        try:
            printed = subprocess.check_output(
                command, env=environment, cwd=Path(__file__).parents[2]
            )
        finally:
            hub.shutdown()
    return json.loads(printed)


def test_a_hub_that_works_gives_the_model(outcomes):
    assert set(outcomes["works/well"].values()) == {"loaded"}


@pytest.mark.parametrize("name", FAULTS)
def test_a_download_that_breaks_off_says_so(outcomes, name):
    for how, outcome in outcomes[name].items():
        if how == "vocabulary" and name.endswith(".safetensors"):
            assert outcome == "loaded"
        else:
            assert outcome.startswith(f"The download of {name!r} broke off"), (how, outcome)


@pytest.mark.parametrize("file", ["model.safetensors", "tiny.gguf", *FILES[:3]])
@pytest.mark.parametrize("kept", [0, 0.005, 0.5, 0.999])
def test_a_file_that_is_cut_short_is_named(folder, tmp_path, file, kept):
    for path in folder.iterdir():
        data = path.read_bytes()
        (tmp_path / path.name).write_bytes(
            data[: int(kept * (len(data) - 1))] if path.name == file else data
        )
    with pytest.raises(pg.ModelError, match=f"{file}' is cut short"):
        pg.load_model(tmp_path / file if file.endswith(".gguf") else tmp_path)
