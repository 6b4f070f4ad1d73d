"""The routes that continue a raw prompt: `/v1/completions`, and vLLM's `/generate`."""

from __future__ import annotations

import json
from collections.abc import Iterator
from typing import Annotated, Any, ClassVar

from pydantic import Field

from playground.hosts.api.call import Call, TopLogprobs
from playground.hosts.api.completion import Piece
from playground.hosts.api.generation import Generation, spelling
from playground.hosts.server.refusals import Json, Refusal


class CompletionCall(Call):
    NEUTRAL: ClassVar = Call.NEUTRAL | {"suffix": ("",), "add_special_tokens": (True,)}

    prompt: str | Annotated[list[str], Field(min_length=1)]
    logprobs: TopLogprobs | None = None
    echo: bool = False

    @property
    def top_count(self) -> int | None:
        return self.logprobs

    def check(self) -> None:
        super().check()
        if self.echo and self.logprobs is not None:
            raise Refusal(
                "The prompt's own logprobs are not computed: drop it or logprobs.", "echo"
            )

    def prompts(self) -> list[dict[str, Any]]:
        texts = [self.prompt] if isinstance(self.prompt, str) else self.prompt
        return [{"prompt": text} for text in texts]

    def whole(self, generation: Generation) -> Json:
        pieces = [completion.whole for completion in generation.completions]
        return self._answer(generation, pieces) | {"usage": generation.usage()}

    def chunks(self, generation: Generation, pieces: list[Piece]) -> Iterator[Json]:
        return (self._answer(generation, [piece]) for piece in pieces)

    def closing(self, generation: Generation) -> Iterator[Json]:
        if self.stream_options.include_usage:
            yield self._answer(generation, []) | {"usage": generation.usage()}

    def _answer(self, generation: Generation, pieces: list[Piece]) -> Json:
        choices = [self._choice(piece) for piece in pieces]
        return generation.heading("cmpl-", "text_completion") | {"choices": choices}

    def _choice(self, piece: Piece) -> Json:
        completion, logprobs = piece.completion, None
        if self.logprobs is not None:
            logprobs = {
                "tokens": [spelling(scored.token) for scored in piece.scored],
                "token_logprobs": [scored.log_prob for scored in piece.scored],
                "top_logprobs": [
                    {spelling(token): value for token, value in (*s.top, (s.token, s.log_prob))}
                    for s in piece.scored
                ],
                "text_offset": [scored.offset for scored in piece.scored],
            }
        echo = completion.session.prompt.text if self.echo and piece.first else ""
        return {
            "index": completion.index,
            "text": echo + piece.text,
            "logprobs": logprobs,
            "finish_reason": piece.finish,
        }


class GenerateCall(Call):
    """A stream is one line of JSON for each round, with all the text so far."""

    MEDIA_TYPE: ClassVar = "application/x-ndjson"
    LAST_FRAME: ClassVar = ""

    prompt: str

    def prompts(self) -> list[dict[str, Any]]:
        return [{"prompt": self.prompt}]

    def whole(self, generation: Generation) -> Json:
        return {"text": [self.prompt + completion.text for completion in generation.completions]}

    def chunks(self, generation: Generation, pieces: list[Piece]) -> Iterator[Json]:
        yield self.whole(generation)

    def frame(self, chunk: Json) -> str:
        return json.dumps(chunk) + "\n"
