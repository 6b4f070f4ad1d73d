"""A tokenizer here, and the weights on a server."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from playground.core.errors import ModelError
from playground.core.limits import limits
from playground.core.trace import REMOTE, ModelInfo, Prompt
from playground.core.vocabulary import Vocabulary
from playground.models.base import Model, Row, Wanted
from playground.models.clock import HOST
from playground.models.hub import Progress
from playground.models.remote.connection import Connection
from playground.models.remote.handshake import PROBE, shake_hands
from playground.models.remote.reading import Answers, RemoteReading
from playground.models.remote.replies import Reader
from playground.models.remote.server import Server
from playground.models.tokenizer import load_tokens


class RemoteModel(Model):
    """Making one connects, and checks that the tokenizer is the server's."""

    whole_logits = False

    def __init__(
        self, name: str, connection: Connection, tokenizer: Any, vocabulary: Vocabulary
    ) -> None:
        super().__init__(tokenizer)
        self.name, self.vocabulary, self.device, self.context_length = name, vocabulary, HOST, None
        own_end = tokenizer.eos_token_id in vocabulary.eos_ids
        reader = Reader(vocabulary, tokenizer.eos_token_id if own_end else min(vocabulary.eos_ids))
        self._server, self._answers = Server(connection, name, reader), Answers()
        self.context_length, self._notes = shake_hands(self._server, self.render(PROBE, None))

    @property
    def info(self) -> ModelInfo:
        tokens = self.vocabulary
        sizes = tokens.size, tokens.fingerprint
        return ModelInfo(self.name, REMOTE, "auto", *sizes, tokens.name, self._notes)

    def read(self, prompt: Prompt) -> RemoteReading:
        return RemoteReading(prompt, self._server, self._answers)

    def compute(self, wanted: Sequence[Wanted]) -> list[list[Row]]:
        raise ModelError(
            "This needs the probability of every token, and a server gives only its likeliest "
            f"{min(limits.remote_top_logprobs, self._server.widest):,}.",
            hint="Load the model on this machine, with no base_url.",
        )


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
