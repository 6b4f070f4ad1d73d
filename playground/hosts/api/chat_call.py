"""`/v1/chat/completions`."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, ClassVar

from pydantic import Field, PrivateAttr

from playground.constraints.base import Constraint
from playground.constraints.tools import ToolCalls
from playground.core.vocabulary import Token
from playground.hosts.api.call import Call, TopLogprobs
from playground.hosts.api.completion import Piece
from playground.hosts.api.generation import Generation, spelling
from playground.hosts.server.refusals import Json, Refusal, blamed_on


class ChatCall(Call):
    NEUTRAL: ClassVar = Call.NEUTRAL | {
        **dict.fromkeys(["echo", "continue_final_message", "add_special_tokens"], (False,)),
        "add_generation_prompt": (True,),
        "modalities": (["text"],),
        "reasoning_effort": ("none",),
        "verbosity": ("medium",),
    }
    PROMPT_FIELD: ClassVar = "messages"

    messages: list[Json] = Field(min_length=1)
    tools: list[Json] = Field([])
    tool_choice: str | Json | None = None
    parallel_tool_calls: bool | None = None
    max_completion_tokens: int | None = Field(None, ge=1)
    logprobs: bool = False
    top_logprobs: TopLogprobs = 0

    _streamed: dict[int, tuple[str, list[str]]] = PrivateAttr(default_factory=dict)

    @property
    def top_count(self) -> int | None:
        return self.top_logprobs if self.logprobs else None

    @property
    def asked_tokens(self) -> tuple[str, int | None]:
        newer = self.max_completion_tokens
        return ("max_completion_tokens", newer) if newer else super().asked_tokens

    def check(self) -> None:
        super().check()
        if self.top_logprobs and not self.logprobs:
            raise Refusal("It needs logprobs to be true.", "top_logprobs")
        if not self.tools and self.tool_choice not in (None, "none", "auto"):
            raise Refusal("There are no tools to choose from.", "tool_choice")

    def constraint(self) -> tuple[str | None, Constraint | None]:
        field, answer = super().constraint()
        if not self.tools:
            return field, answer
        with blamed_on("tools"):
            calls = ToolCalls(self.tools, self.tool_choice, self.parallel_tool_calls, answer=answer)
        return field or "tools", calls

    def prompts(self) -> list[dict[str, Any]]:
        return [{"messages": self.messages}]

    def whole(self, generation: Generation) -> Json:
        choices = []
        for completion in generation.completions:
            message = self._delta(piece := completion.whole)
            for call in message.get("tool_calls", ()):
                del call["index"]
            if "tool_calls" in message and not message["content"]:
                message["content"] = None
            choices.append(self._choice(piece) | {"message": message | {"refusal": None}})
        heading = generation.heading("chatcmpl-", "chat.completion")
        return heading | {"choices": choices, "usage": generation.usage()}

    def chunks(self, generation: Generation, pieces: list[Piece]) -> Iterator[Json]:
        for piece in pieces:
            if (delta := self._delta(piece)) or piece.scored or piece.finish:
                yield self._chunk(generation, [self._choice(piece) | {"delta": delta}])

    def closing(self, generation: Generation) -> Iterator[Json]:
        if self.stream_options.include_usage:
            yield self._chunk(generation, []) | {"usage": generation.usage()}

    def _chunk(self, generation: Generation, choices: list[Json]) -> Json:
        return generation.heading("chatcmpl-", "chat.completion.chunk") | {"choices": choices}

    def _delta(self, piece: Piece) -> Json:
        """What the message has gained since it was last asked for."""
        completion = piece.completion
        turn = completion.turn
        content, arguments = self._streamed.get(completion.index, ("", []))
        self._streamed[completion.index] = turn.content, [call.text for call in turn.calls]
        delta: Json = {"role": "assistant", "content": ""} if piece.first else {}
        if turn.content != content:
            delta["content"] = turn.content[len(content) :]
        for index, call in enumerate(turn.calls):
            if index >= len(arguments):
                function = {"name": call.name, "arguments": call.text}
                news = {"id": call.id, "type": "function", "function": function}
            elif more := call.text[len(arguments[index]) :]:
                news = {"function": {"arguments": more}}
            else:
                continue
            delta.setdefault("tool_calls", []).append({"index": index} | news)
        return delta

    def _choice(self, piece: Piece) -> Json:
        content = [
            _logprob(s.token, s.log_prob) | {"top_logprobs": [_logprob(*pair) for pair in s.top]}
            for s in piece.scored
        ]
        return {
            "index": piece.completion.index,
            "logprobs": {"content": content, "refusal": None} if self.logprobs else None,
            "finish_reason": _finish_reason(piece),
        }


def _finish_reason(piece: Piece) -> str | None:
    if piece.finish != "stop":
        return piece.finish
    calls = piece.completion.turn.calls
    return "tool_calls" if calls and calls[-1].closed else "stop"


def _logprob(token: Token, log_prob: float) -> Json:
    return {"token": spelling(token), "logprob": log_prob, "bytes": list(token.token_bytes) or None}
