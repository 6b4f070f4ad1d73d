"""Have llama-server read a schema or a grammar, and tell the GBNF that it would sample by.

llama.cpp's schema converter has no C interface, but the server repeats a request's grammar in its
answer. A server needs a model, so it gets one of a few kilobytes whose weights are all zero.
"""

from __future__ import annotations

import json
import os
import re
import shutil
import subprocess
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING

import numpy as np

from playground.core.errors import EngineError, UnsupportedConstraint
from playground.core.limits import limits
from playground.core.timeouts.deadline import Deadline, add_child_time, busy
from playground.core.timeouts.watchdog import Watchdog, cause_of_death

if TYPE_CHECKING:
    import httpx

_CHECKOUT = Path(__file__).parents[3]
_WIDTH = 8
_OPTIONS = "--ctx-size 256 --parallel 1 --threads 1 --threads-http 2 --n-gpu-layers 0 --no-warmup"
_FAILS_OPEN = "llama-server cannot use the grammar, and answers with no constraint and no error."
_COMPLAINT = re.compile(r"error parsing grammar: .*|unsupported grammar.*|grammar does not .*")


class ConstraintDropped(UnsupportedConstraint):
    """The server would answer without the constraint, and tell its client nothing."""


def program() -> Path | None:
    found = shutil.which("llama-server") or shutil.which(_CHECKOUT / ".llama/bin/llama-server")
    return Path(found).resolve() if found else None


def shared_library() -> Path | None:
    """A release has libllama beside its programs, and a package manager puts it in `lib`."""
    folders = [server.parent, server.parent.parent / "lib"] if (server := program()) else []
    paths = (folder / name for folder in folders for name in ("libllama.so", "libllama.dylib"))
    return next((path for path in paths if path.exists()), None)


def version() -> str | None:
    return _version_of(program()) if shared_library() else None


@cache
def _version_of(server: Path) -> str:
    printed = subprocess.run([server, "--version"], capture_output=True, text=True, check=False)
    found = re.search(r"version: (.*)", printed.stderr + printed.stdout)
    return found[1] if found else "of unknown version"


def write_model(path: Path, tokens: Sequence[bytes]) -> None:
    """A GGUF file with these tokens, which must all differ, and an end token after them."""
    import gguf

    writer = gguf.GGUFWriter(path, "llama")
    writer.add_context_length(256)
    writer.add_embedding_length(_WIDTH)
    writer.add_feed_forward_length(_WIDTH)
    writer.add_block_count(1)
    writer.add_head_count(1)
    writer.add_layer_norm_rms_eps(1e-5)

    # RWKV's tokenizer needs no merges, and its escapes can spell any bytes.
    writer.add_tokenizer_model("rwkv")
    writer.add_token_list([*("".join(f"\\x{byte:02x}" for byte in t) for t in tokens), "<end>"])
    writer.add_token_types([*[gguf.TokenType.NORMAL] * len(tokens), gguf.TokenType.CONTROL])
    writer.add_eos_token_id(len(tokens))

    writer.add_tensor("token_embd.weight", np.zeros((len(tokens) + 1, _WIDTH), np.float32))
    for name in ("output_norm", "blk.0.attn_norm", "blk.0.ffn_norm"):
        writer.add_tensor(f"{name}.weight", np.zeros(_WIDTH, np.float32))
    for name in ("attn_q", "attn_k", "attn_v", "attn_output", "ffn_gate", "ffn_up", "ffn_down"):
        writer.add_tensor(f"blk.0.{name}.weight", np.zeros((_WIDTH, _WIDTH), np.float32))
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def grammar_for(notation: str, text: str) -> str:
    """A refusal is an `UnsupportedConstraint` in the server's own words."""
    import httpx

    # A schema goes into the request as the user wrote it.
    name, value = ("grammar", json.dumps(text)) if notation == "gbnf" else ("json_schema", text)
    request = f'{{"prompt": [97], "n_predict": 1, "{name}": {value}}}'
    content = request.encode(errors="backslashreplace")  # For a lone surrogate, as JSON writes it.
    with (
        Deadline("compile_seconds", "llama-server"),
        TemporaryDirectory() as folder,
        serving(Path(folder)) as (server, client),
    ):
        watchdog = Watchdog(server)
        try:
            answer = client.post("/completion", content=content, timeout=None)
        except httpx.TransportError:
            raise watchdog.error or cause_of_death(server.wait()) from None
        finally:
            watchdog.stop()
            add_child_time(watchdog.cpu)
        # Why a grammar does not parse is said only in the log.
        complaint = _COMPLAINT.search(Path(folder, "log").read_text(errors="replace"))
    body = json.loads(answer.text)
    if not answer.is_success:
        raise UnsupportedConstraint(complaint[0] if complaint else body["error"]["message"])
    if complaint:
        raise ConstraintDropped(f"{_FAILS_OPEN} Its log says: {complaint[0]}")
    return str(body["generation_settings"]["grammar"])


@contextmanager
def serving(folder: Path) -> Iterator[tuple[subprocess.Popen[bytes], httpx.Client]]:
    """A new server and its client. It listens on a socket in the folder, and not on the network."""
    import httpx

    write_model(folder / "bytes.gguf", [bytes([byte]) for byte in range(256)])
    command = [str(program()), "--model", "bytes.gguf", "--host", "llama.sock", *_OPTIONS.split()]
    # Variables such as LLAMA_API_KEY are meant for the user's own server.
    environment = {name: v for name, v in os.environ.items() if not name.startswith("LLAMA_")}
    with (folder / "log").open("wb") as log:
        server = subprocess.Popen(
            command, cwd=folder, env=environment, stdin=subprocess.DEVNULL, stdout=log, stderr=log
        )
    try:
        transport = httpx.HTTPTransport(uds=str(folder / "llama.sock"))
        with httpx.Client(transport=transport, base_url="http://llama-server") as client:
            _wait_until_ready(server, client)
            yield server, client
    finally:
        server.kill()
        server.wait()


def _wait_until_ready(server: subprocess.Popen[bytes], client: httpx.Client) -> None:
    import httpx

    give_up_at = time.monotonic() + limits.wait_seconds
    while server.poll() is None:
        if time.monotonic() > give_up_at:
            raise busy("wait_seconds", "The machine is busy, and llama-server has not started")
        with suppress(httpx.TransportError):
            if client.get("/health").is_success:
                return
        time.sleep(0.01)
    raise EngineError(f"{program()} does not start.", hint="Run it by hand to see why.")
