"""A tokenizer here, and the weights on a server."""

from typing import Any

from playground.core.errors import ModelError
from playground.core.trace import REMOTE_DEVICE, ModelInfo, Prompt
from playground.core.vocabulary import Vocabulary
from playground.models.base import Model
from playground.models.clock import HOST
from playground.models.hub import Progress
from playground.models.remote.connection import Connection
from playground.models.remote.handshake import PROBE, shake_hands
from playground.models.remote.queries import PredictionCache
from playground.models.remote.responses import ResponseParser
from playground.models.remote.scorer import RemoteScorer
from playground.models.remote.server import Server
from playground.models.tokenizer import load_tokens


class RemoteModel(Model):
    """Making one connects, and checks that the tokenizer is the server's."""

    def __init__(
        self, name: str, connection: Connection, tokenizer: Any, vocabulary: Vocabulary
    ) -> None:
        super().__init__(tokenizer)
        self.name, self.vocabulary = name, vocabulary
        self.device = HOST
        self.context_length = None  # The handshake tells it, but needs a rendered prompt first.
        end_id = tokenizer.eos_token_id
        if end_id not in vocabulary.eos_ids:
            end_id = min(vocabulary.eos_ids)
        self._server = Server(connection, name, ResponseParser(vocabulary, end_id))
        self._cache = PredictionCache()
        self.context_length, self._notes = shake_hands(self._server, self.render(PROBE, None))

    @property
    def info(self) -> ModelInfo:
        tokens = self.vocabulary
        sizes = tokens.size, tokens.fingerprint
        return ModelInfo(self.name, REMOTE_DEVICE, "auto", *sizes, tokens.name, self._notes)

    def scorer(self, prompt: Prompt) -> RemoteScorer:
        return RemoteScorer(prompt, self._server, self._cache)


def connect(name: str, base_url: str, tokenizer: str | None, report: Progress) -> RemoteModel:
    if not name.strip():
        raise ModelError("No model was named.")
    connection = Connection(base_url)
    report("Fetching the tokenizer", None)
    try:
        tokens = load_tokens(name if tokenizer is None else tokenizer)
    except ModelError as error:
        if tokenizer is not None:
            raise
        hint = "If only the server knows it by that name, give tokenizer= or --tokenizer."
        raise ModelError(error.message, hint=hint) from error
    report("Connecting to the server", None)
    return RemoteModel(name, connection, *tokens)
