"""`/v1/responses`, as far as it constrains: `text.format`, and a custom tool's grammar."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Annotated, Any, ClassVar, Literal

from pydantic import Field

from playground.hosts.api.call import Call
from playground.hosts.api.constraint_fields import Given, ResponseFormat
from playground.hosts.api.fields import Fields
from playground.hosts.api.generation import Generation
from playground.hosts.server.refusals import Json, Refusal


class _Part(Fields):
    IGNORED: ClassVar = frozenset({"annotations", "logprobs", "parsed"})

    type: Literal["input_text", "output_text", "text"]
    text: str


class _Message(Fields):
    IGNORED: ClassVar = frozenset({"id", "status"})
    NEUTRAL: ClassVar = {"type": ("message",)}

    role: str
    content: str | list[_Part]

    def for_chat(self) -> Json:
        parts = self.content
        text = parts if isinstance(parts, str) else "\n".join(part.text for part in parts)
        return {"role": self.role, "content": text}


class _Text(Fields):
    NEUTRAL: ClassVar = {"verbosity": ("medium",)}

    format: ResponseFormat | None = None


class _GrammarFormat(Fields):
    type: Literal["grammar"]
    syntax: Literal["lark", "regex"]
    definition: str


class _CustomTool(Fields):
    IGNORED: ClassVar = frozenset({"description"})

    type: Literal["custom"]
    name: str
    format: _GrammarFormat


class ResponseCall(Call):
    IGNORED: ClassVar = Call.IGNORED | {"parallel_tool_calls"}
    NEUTRAL: ClassVar = Call.NEUTRAL | {
        **dict.fromkeys(["stream", "background"], (False,)),
        "n": (1,),
        "include": ([],),
        "truncation": ("disabled",),
    }
    PROMPT_FIELD: ClassVar = "input"

    input: str | Annotated[list[_Message], Field(min_length=1)]
    instructions: str | None = None
    max_output_tokens: int | None = Field(None, ge=1)
    text: _Text = _Text()
    tools: list[_CustomTool] = Field([], max_length=1)
    tool_choice: str | Json = "auto"

    @property
    def asked_tokens(self) -> tuple[str, int | None]:
        newer = self.max_output_tokens
        return ("max_output_tokens", newer) if newer else super().asked_tokens

    def check(self) -> None:
        super().check()
        forced = [{"type": "custom", "name": tool.name} for tool in self.tools]
        if self.tool_choice not in (["required", *forced] if forced else ["auto", "none"]):
            message = "On this route a custom tool must be called, and there are no other tools."
            raise Refusal(f"{message} /v1/chat/completions takes functions.", "tool_choice")

    def given(self) -> Iterator[Given]:
        yield from super().given()
        if self.text.format:
            yield from self.text.format.given("text.format")
        for tool in self.tools:
            kind = "regex" if tool.format.syntax == "regex" else "grammar"
            yield "tools[0].format.definition", kind, tool.format.definition

    def prompts(self) -> list[dict[str, Any]]:
        said = (
            [_Message(role="user", content=self.input)]
            if isinstance(self.input, str)
            else self.input
        )
        system = [_Message(role="system", content=self.instructions)] if self.instructions else []
        return [{"messages": [message.for_chat() for message in (*system, *said)]}]

    def whole(self, generation: Generation) -> Json:
        (completion,), usage = generation.completions, generation.usage()
        status = "completed" if completion.finish == "stop" else "incomplete"
        content = [{"type": "output_text", "text": completion.text, "annotations": []}]
        item: Json = {"type": "message", "role": "assistant", "content": content}
        if self.tools:
            item = {"type": "custom_tool_call", "call_id": f"call_{generation.id}"}
            item |= {"name": self.tools[0].name, "input": completion.text}
        heading = generation.heading("resp_", "response")
        reason = "max_output_tokens" if completion.finish == "length" else completion.finish
        return {
            "created_at": heading.pop("created"),
            **heading,
            "status": status,
            "incomplete_details": {"reason": reason} if status == "incomplete" else None,
            "output": [item | {"id": f"item_{generation.id}", "status": status}],
            "parallel_tool_calls": False,
            **self.model_dump(include={"tools", "tool_choice"}),
            "usage": {
                "input_tokens": usage["prompt_tokens"],
                "input_tokens_details": usage["prompt_tokens_details"],
                "output_tokens": usage["completion_tokens"],
                "output_tokens_details": {"reasoning_tokens": 0},
                "total_tokens": usage["total_tokens"],
            },
        }
