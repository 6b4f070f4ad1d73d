"""A tokenizer here, and the weights on a server.

A handshake of a few requests finds out how the server speaks, and whether its tokens are ours.
"""

from collections.abc import Iterator
from contextlib import suppress
from itertools import product
from typing import Any

import numpy as np

from playground.core.errors import ModelError
from playground.core.limits import limits
from playground.core.trace import REMOTE_DEVICE, ModelInfo, Prompt
from playground.core.vocabulary import Vocabulary
from playground.models.base import Model
from playground.models.clock import HOST
from playground.models.remote.ambiguous import explains, sglang_spellings
from playground.models.remote.connection import (
    BadRequest,
    Connection,
    RequestCost,
    StatusError,
    TransientError,
)
from playground.models.remote.queries import PredictionCache
from playground.models.remote.responses import GeneratedToken, ResponseParser
from playground.models.remote.scorer import RemoteScorer
from playground.models.remote.server import BIAS, NoLogprobs, Server, ServerRequest, ServerResponse

# Tokenizers differ on digits, accents and long words. The last words make the next token plain.
_PROBE = "Zürich 1848, naïve tokenizers of the"
_SAMPLED_IDS = 400
_OPENAI_LOGPROBS = 5
_TOLERANCE = 0.1  # Between two passes on a GPU, a logprob can move by some hundredths.

_TAKES_TEXT = (
    "The server takes only text, and splits it into tokens itself. The figures are for its split, "
    "which may not be the run's, and it cannot be asked in the middle of a character."
)
_GIVES_TEXT = (
    "The server names tokens by their text. It cannot name part of a character, and a token "
    "with no text is taken for the end."
)
_PROCESSED = (
    "The server's logprobs may come after bias and temperature, so lists are read at temperature 1 "
    "with no bias. Drafts are then drawn at random, and fewer of their tokens are kept."
)
_UNBIASED = (
    "The server takes no bias, so where no allowed token is on its list, one is chosen blindly."
)
_NO_LOGPROBS = "The server gives no logprobs on /completions, and every step needs them"
_WITHOUT_LOGPROBS = (
    "Serve the model with llama-server, vLLM or SGLang, or load it here with no base URL. Ollama "
    "has logprobs only for chats, but `ollama show --modelfile MODEL` gives the path of its GGUF "
    "file, for `llama-server -m PATH` or `--model PATH`."
)
_UNCHECKED = "The server gave nothing by which to check that its tokenizer is this one."


class RemoteModel(Model):
    """Making one connects, and checks that the tokenizer is the server's."""

    def __init__(
        self, name: str, connection: Connection, tokenizer: Any, vocabulary: Vocabulary
    ) -> None:
        super().__init__(tokenizer, vocabulary)
        self.name = name
        self.device = HOST
        self.context_length = None  # The handshake tells it, but needs a rendered prompt first.
        end_id = tokenizer.eos_token_id
        if end_id not in vocabulary.eos_ids:
            end_id = min(vocabulary.eos_ids)
        self._server = Server(connection, name, ResponseParser(vocabulary, end_id))
        self._cache = PredictionCache()
        self.context_length, self._notes = _handshake(
            self._server, tokenizer, self.render(_PROBE, None)
        )

    @property
    def info(self) -> ModelInfo:
        tokens = self.vocabulary
        sizes = tokens.size, tokens.fingerprint
        return ModelInfo(self.name, REMOTE_DEVICE, "auto", *sizes, tokens.name, self._notes)

    def scorer(self, prompt: Prompt) -> RemoteScorer:
        return RemoteScorer(prompt, self._server, self._cache)


def check_logprobs(connection: Connection, name: str) -> None:
    """Raise if the server completes a text and gives no logprobs. This needs no tokenizer."""
    body = {"model": name, "prompt": _PROBE, "max_tokens": 1, "logprobs": 1, "temperature": 0}
    choice: Any = None
    with suppress(ModelError, LookupError, TypeError):
        choice = connection.send("completions", body, RequestCost())["choices"][0]
    if isinstance(choice, dict) and not choice.get("logprobs"):
        raise ModelError(f"{_NO_LOGPROBS}.", hint=_WITHOUT_LOGPROBS) from None


def _handshake(server: Server, tokenizer: Any, probe: Prompt) -> tuple[int | None, tuple[str, ...]]:
    """Set the server's attributes, and return its context length and notes for the user."""
    vocabulary, cards = server.parser.vocabulary, _model_cards(server)
    card = cards.get(server.name) or (next(iter(cards.values())) if len(cards) == 1 else {})
    try:
        first = _negotiate(server, probe)
    except (StatusError, NoLogprobs) as error:
        raise _explained(error, server, cards) from None
    prompt = probe.token_ids if server.takes_ids else probe.text
    replies = [first, *_try_wide_list(server, prompt)]
    entries = [entry for reply in replies for entry in reply.tokens[0].entries]
    if not entries or not entries[0].by_id:
        spellings = sglang_spellings(tokenizer, vocabulary)
        if card.get("owned_by") == "sglang" or explains(spellings, entries):
            server.parser.ids_by_text = spellings
            first = _complete(server, prompt, limits.remote_top_logprobs)
            replies = [first, *_try_wide_list(server, prompt)]
    checks = list(_tokenizer_differences(server, vocabulary, probe, replies))
    if difference := next(filter(None, checks), None):
        raise ModelError(
            f"The tokenizer of {vocabulary.name!r} is not the server's: {difference}.",
            hint="Name the tokenizer of the model that it serves, with tokenizer= or --tokenizer.",
        )
    written = first.tokens[0].written
    _try_bias(server, prompt, first.tokens[0])
    if written.text is not None or not written.by_id:  # Only a bare id can name any token.
        server.writable = ~server.parser.is_not_text
        server.writable[~vocabulary.has_text if written.by_id else server.parser.end_id] = True
    called = card.get("id", server.name)
    notes = {
        _TAKES_TEXT: not server.takes_ids,
        _GIVES_TEXT: not written.by_id,
        _PROCESSED: not server.raw_logprobs,
        _UNBIASED: not server.max_bias,
        _UNCHECKED: not checks,
        f"The server calls its model {server.connection.quoted(called)}.": called != server.name,
    }
    meta = card.get("meta")
    length = card.get("max_model_len") or (meta.get("n_ctx") if isinstance(meta, dict) else None)
    # The server must have room for the token that it writes.
    context_length = length - 1 if isinstance(length, int) and length > 1 else None
    return context_length, tuple(note for note, holds in notes.items() if holds)


def _explained(error: ModelError, server: Server, cards: dict[str, Any]) -> ModelError:
    """The error of the first completion, with what the user can do about it."""
    if not isinstance(error, StatusError):
        return ModelError(f"{_NO_LOGPROBS}.", hint=_WITHOUT_LOGPROBS)
    if error.status == 404 and server.name not in cards:
        served = server.connection.quoted(", ".join(cards))
        hint = f"It serves {served}." if cards else "Check the address, which usually ends in /v1."
        return ModelError(error.message, hint=hint)
    if error.status in (404, 405, 501) or "logprob" in error.detail.lower():
        return ModelError(f"{_NO_LOGPROBS}. {error.message}", hint=_WITHOUT_LOGPROBS)
    return error


def _model_cards(server: Server) -> dict[str, dict[str, Any]]:
    """A server need not list its models. If it is unwell, the next request says so."""
    with suppress(StatusError, TransientError, LookupError, TypeError):
        listed = server.connection.send("models", None, RequestCost())["data"]
        return {str(card["id"]): dict(card) for card in listed}
    return {}


def _negotiate(server: Server, probe: Prompt) -> ServerResponse:
    """Try with token ids and the extra fields, and do without them until the server answers."""
    errors = []
    for server.takes_ids, server.takes_extras in product((True, False), repeat=2):
        prompt = probe.token_ids if server.takes_ids else probe.text
        try:
            reply = _complete(server, prompt, limits.remote_top_logprobs)
        except BadRequest as error:
            errors.append(error)
            continue
        # It may add a start token. Any more, and it has read the ids as a text.
        if not server.takes_ids or reply.prompt_tokens <= len(prompt) + 1:
            return reply
    raise errors[-1]


def _complete(server: Server, prompt: tuple[int, ...] | str, width: int) -> ServerResponse:
    while True:
        width = min(width, server.max_logprobs)
        try:
            return server.complete(ServerRequest(prompt, width, temperature=1), RequestCost())
        except StatusError as error:
            if not server.learn_max_logprobs(error, width, _OPENAI_LOGPROBS):
                raise


def _try_wide_list(server: Server, prompt: tuple[int, ...] | str) -> list[ServerResponse]:
    """A wide list tells the server's limit, and shows more of its tokens."""
    known, width = limits.remote_top_logprobs, min(limits.remote_wide_logprobs, server.max_logprobs)
    if width <= known:
        return []
    try:
        reply = server.complete(ServerRequest(prompt, width, temperature=1), RequestCost())
    except StatusError as error:
        if not server.learn_max_logprobs(error, width, known):
            server.max_logprobs = known
        return []
    if len(reply.tokens[0].entries) < width / 2:  # It cuts the list silently.
        server.max_logprobs = max(known, len(reply.tokens[0].entries))
    return [reply]


def _try_bias(server: Server, prompt: tuple[int, ...] | str, plain: GeneratedToken) -> None:
    """One greedy request with a bias shows whether it obeys, and whether its list then changes."""
    width, position = min(limits.remote_top_logprobs, server.max_logprobs), None
    for bias in ({server.plain_token: BIAS}, {}):
        with suppress(StatusError):
            request = ServerRequest(prompt, width, bias=bias)
            position = server.complete(request, RequestCost()).tokens[0]
            break
    if position is None or position.written.token_id != server.plain_token:
        server.max_bias = 0
    if position is not None:
        ours, theirs = (sorted(e.log_prob for e in t.entries)[-3:] for t in (plain, position))
        server.raw_logprobs = len(ours) == len(theirs) and bool(
            np.allclose(ours, theirs, atol=_TOLERANCE, rtol=0.03)
        )


def _tokenizer_differences(
    server: Server, vocabulary: Vocabulary, probe: Prompt, replies: list[ServerResponse]
) -> Iterator[str]:
    """For each comparison that the server makes possible: the difference, or an empty text."""
    entries = [entry for reply in replies for entry in reply.tokens[0].entries]
    if past := sum(entry.by_id and entry.token_id is None for entry in entries):
        yield f"it lists {past:,} tokens that are past the last of this one"
    if spelt := [entry for entry in entries if entry.text and not entry.candidates]:
        ours = [b"" if e.token_id is None else vocabulary.tokens[e.token_id] for e in spelt]
        strange = [
            entry.text
            for entry, own in zip(spelt, ours, strict=True)
            if entry.token_id is None
            or (entry.by_id and own and _no_spaces(own) != _no_spaces(entry.text or b""))
        ]
        # A server that gives text alone may tidy a rare token out of recognition.
        differs = len(strange) > (0 if spelt[0].by_id else len(spelt) // 10)
        yield f"{len(strange):,} of {len(spelt):,} tokens that it listed differ" if differs else ""
    written, text = replies[0].tokens[0].written, _no_spaces(replies[0].text.encode())
    if written.by_id and written.token_id is not None and text:
        own = vocabulary.tokens[written.token_id]
        differs = bool(own) and text.isascii() and _no_spaces(own) != text
        yield f"it spells token {written.token_id} in another way" if differs else ""
    if counted := _server_token_count(server, probe, replies[0]):
        count = len(probe.token_ids)
        differs = abs(counted - count) > 1  # One of the two may add a start token.
        yield f"it splits a test text into {counted} tokens, not {count}" if differs else ""
    # vLLM, SGLang and llama.cpp all spell any ids that they are given, beside the OpenAI routes.
    whole = np.flatnonzero(~server.parser.is_not_text)
    token_ids = whole[np.linspace(0, len(whole) - 1, _SAMPLED_IDS).astype(int)].tolist()
    with suppress(StatusError, TransientError, AttributeError):
        body = {"model": server.name, "tokens": token_ids}
        reply = server.connection.send("../detokenize", body, RequestCost())
        theirs = reply.get("content", reply.get("prompt", reply.get("text"))).encode(
            errors="replace"
        )
        same = _no_spaces(theirs) == _no_spaces(b"".join(vocabulary.tokens[i] for i in token_ids))
        yield "" if same else f"it spells a sample of {_SAMPLED_IDS} ids in another way"


def _server_token_count(server: Server, probe: Prompt, first: ServerResponse) -> int:
    if server.takes_ids and first.prompt_tokens:
        with suppress(StatusError):
            return _complete(server, probe.text, 1).prompt_tokens
        return 0
    return first.prompt_tokens


def _no_spaces(text: bytes) -> bytes:
    """Decoders differ in the white space that they keep."""
    return b"".join(text.split())
