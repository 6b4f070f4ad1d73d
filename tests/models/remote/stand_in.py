"""A small server that answers as vLLM's documentation says, over any transformers model.

With `sglang` it spells and lists tokens as the source of SGLang does.
"""

import json
import threading
import time
from dataclasses import dataclass, field
from functools import cache
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import torch
import transformers
from transformers.convert_slow_tokenizer import bytes_to_unicode

OPENAI_FIELDS = {"model", "prompt", "max_tokens", "logprobs", "temperature", "top_p", "seed"}
LATIN_1 = {character: chr(byte) for byte, character in bytes_to_unicode().items()}


class Weights:
    """Plain transformers: the stand-in's engine, and the tests' oracle."""

    def __init__(self, folder):
        self.folder = str(folder)
        self.tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
        self._network = transformers.AutoModelForCausalLM.from_pretrained(folder, dtype="float32")
        self.context = self._network.config.max_position_embeddings
        self.log_probs = cache(self._log_probs)

    @torch.inference_mode()
    def _log_probs(self, token_ids):
        logits = self._network(torch.tensor([token_ids])).logits[0, -1]
        return logits.log_softmax(0).double().numpy()


class Rejected(Exception):
    pass


@dataclass
class StandIn:
    """`faults` meet the next completions, one each: a function of the handler, or None."""

    weights: Weights
    name: str = "served"
    max_logprobs: int = 20
    takes_ids: bool = True
    gives_ids: bool = True
    processed: bool = False
    takes_bias: bool = True
    most_biased: int | None = None
    strict: bool = False
    detokenizes: bool = True
    sglang: bool = False
    owner: str = ""
    key: str | None = None
    faults: list = field(default_factory=list)
    requests: list = field(default_factory=list)
    authorizations: list = field(default_factory=list)
    written: int = 0
    dead: bool = False

    def __enter__(self):
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self._server.stand_in = self
        self.url = f"http://127.0.0.1:{self._server.server_port}/v1"
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()

    def complete(self, body):
        prompt = self._checked(body)
        tokenizer, random = self.weights.tokenizer, np.random.default_rng(body.get("seed"))
        by_id = self.gives_ids and body.get("return_tokens_as_token_ids")
        written, logprobs = [], {"tokens": [], "token_logprobs": [], "top_logprobs": []}

        def name(token_id):
            text, piece = tokenizer.decode([token_id]), tokenizer.convert_ids_to_tokens(token_id)
            if self.sglang and "\ufffd" in text and not piece.startswith("<0x"):
                return "".join(LATIN_1[character] for character in piece)
            return f"token_id:{token_id}" if by_id else text

        while len(written) < body["max_tokens"] and tokenizer.eos_token_id not in written:
            raw = self.weights.log_probs((*prompt, *written))
            scores = raw.copy()
            for token_id, bias in body.get("logit_bias", {}).items() if self.takes_bias else ():
                scores[int(token_id)] += bias
            scores /= body["temperature"] or 1
            scores -= np.logaddexp.reduce(scores)
            drawn = random.choice(len(scores), p=np.exp(scores))
            written.append(int(drawn if body["temperature"] else scores.argmax()))
            shown = scores if self.processed else raw
            listed = np.argsort(-shown)[: body["logprobs"]].tolist()
            listed = listed if self.sglang else [written[-1], *listed]
            logprobs["tokens"].append(name(written[-1]))
            logprobs["token_logprobs"].append(shown[written[-1]])
            logprobs["top_logprobs"].append({name(i): shown[i] for i in listed})
        self.written += len(written)
        choice = {
            "text": tokenizer.decode(written, skip_special_tokens=True),
            "logprobs": logprobs,
            "finish_reason": "stop" if tokenizer.eos_token_id in written else "length",
        }
        if body.get("return_token_ids"):
            choice["token_ids"] = written
        usage = {"prompt_tokens": len(prompt), "completion_tokens": len(written)}
        return {"object": "text_completion", "choices": [choice], "usage": usage}

    def _checked(self, body):
        prompt, bias = body["prompt"], body.get("logit_bias", {})
        size = len(self.weights.log_probs((0,)))
        longest = max(len(bias), len(body.get("allowed_token_ids", ())))
        self.dead |= longest > 1024 or any(int(token_id) >= size for token_id in bias)
        if self.dead:
            raise Rejected(500, "The engine is dead.")
        if body["model"] != self.name:
            raise Rejected(404, f"The model `{body['model']}` does not exist.")
        if self.strict and (unknown := set(body) - OPENAI_FIELDS - {"logit_bias"}):
            raise Rejected(400, f"Unrecognized request argument supplied: {min(unknown)}")
        if self.most_biased is not None and len(bias) > self.most_biased:
            raise Rejected(400, "logit_bias has too many entries")
        if body["logprobs"] > self.max_logprobs:
            asked = f"Requested sample logprobs of {body['logprobs']}"
            raise Rejected(400, f"{asked}, which is greater than max allowed: {self.max_logprobs}")
        if isinstance(prompt, str):
            prompt = self.weights.tokenizer.encode(prompt)
        elif not self.takes_ids:
            raise Rejected(422, "prompt must be a string")
        if max(prompt) >= size:
            raise Rejected(400, f"Token id {max(prompt)} is out of vocabulary")
        if len(prompt) + body["max_tokens"] > self.weights.context:
            raise Rejected(400, f"This model's maximum context length is {self.weights.context}.")
        return prompt


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self):
        stand_in = self.server.stand_in
        if self._authorized():
            card = {"id": stand_in.name, "max_model_len": stand_in.weights.context}
            self.reply(200, {"object": "list", "data": [card | {"owned_by": stand_in.owner}]})

    def do_POST(self):
        stand_in = self.server.stand_in
        self.body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if not self._authorized():
            return None
        if self.path == "/detokenize" and stand_in.detokenizes:
            text = stand_in.weights.tokenizer.decode(self.body["tokens"])
            return self.reply(200, {"text" if stand_in.sglang else "prompt": text})
        if self.path != "/v1/completions":
            return self.reply(404, {"detail": "Not Found"})
        stand_in.requests.append(self.body)
        if stand_in.faults and (fault := stand_in.faults.pop(0)):
            return fault(self)
        try:
            self.reply(200, stand_in.complete(self.body))
        except Rejected as rejection:
            code, message = rejection.args
            self.reply(code, {"error": {"message": message, "code": code}})

    def reply(self, code, data, headers=(), phrase=None):
        content = data if isinstance(data, bytes) else json.dumps(data).encode()
        self.send_response(code, phrase)
        for name, value in {"Content-Length": len(content), **dict(headers)}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(content)

    def log_message(self, *_):
        pass

    def _authorized(self):
        stand_in, given = self.server.stand_in, self.headers["Authorization"]
        stand_in.authorizations.append(given)
        if stand_in.key and given != f"Bearer {stand_in.key}":
            self.reply(401, {"error": f"Unauthorized: {given}"})
            return False
        return True


def status(code, **headers):
    named = {name.replace("_", "-"): value for name, value in headers.items()}
    return lambda handler: handler.reply(code, {"error": {"message": "It is unwell."}}, named)


def edited(change):
    """The proper reply, after `change` has had its first choice."""

    def fault(handler):
        reply = handler.server.stand_in.complete(handler.body)
        change(reply["choices"][0])
        handler.reply(200, reply)

    return fault


def drop(handler):
    handler.close_connection = True


def cut_short(handler):
    handler.reply(200, b'{"choices": [', {"Content-Length": 1000})
    drop(handler)


def hang(handler):
    time.sleep(0.6)
    drop(handler)


def not_json(handler):
    handler.reply(200, b"<html>Welcome</html>")


def no_choices(handler):
    handler.reply(200, {"choices": []})


no_logprobs = edited(lambda choice: choice.update(logprobs=None))
