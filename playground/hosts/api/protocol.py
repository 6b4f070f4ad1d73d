"""The request that each route accepts. The classes are named as in vLLM's OpenAI-compatible server.

>>> request = ChatCompletionRequest.model_validate(
...     {"messages": [{"role": "user", "content": "Pick one."}], "guided_choice": ["a", "b"]}
... )
>>> request.constraint()
('guided_choice', Choice('["a", "b"]'))
"""

import secrets
from abc import abstractmethod
from collections.abc import Collection, Iterator, Sequence
from typing import Annotated, Any, ClassVar, Literal

from pydantic import Field

from playground.constraints.base import Constraint
from playground.constraints.tools import ToolCalls
from playground.core.limits import limits
from playground.core.trace import Sampling
from playground.engines import ENGINES
from playground.hosts.api.fields import ConstraintField, ConstraintFields, Fields, ResponseFormat
from playground.hosts.server.errors import HttpError, Json, errors_in_field
from playground.models.chat.options import PREFILL
from playground.models.chat.thinking import SWITCHES

_SEED_LIMIT = 2**52  # The page holds a seed as a JavaScript number, and each completion adds one.
_ENGINE_ALIASES = {"guidance": "llguidance"}

Stop = Annotated[str, Field(min_length=1)]
Effort = Literal["none", "minimal", "low", "medium", "high", "xhigh", "max"]
TopLogprobs = Annotated[int, Field(ge=0, le=20)]


class StreamOptions(Fields):
    IGNORED: ClassVar = frozenset({"include_obfuscation", "continuous_usage_stats"})

    include_usage: bool = False


class GenerationRequest(ConstraintFields):
    """The fields that all routes share. A subclass adds the prompt, in its route's form."""

    IGNORED: ClassVar = frozenset(
        {
            *("user", "safety_identifier", "metadata", "store", "service_tier", "prediction"),
            *("prompt_cache_key", "prompt_cache_retention", "prompt_cache_options"),
            *("request_id", "session_id", "priority", "cache_prompt", "include_reasoning"),
        }
    )
    NEUTRAL: ClassVar[dict[str, tuple[object, ...]]] = {
        **dict.fromkeys(["frequency_penalty", "presence_penalty", "min_p", "min_tokens"], (0,)),
        **dict.fromkeys(["repetition_penalty", "length_penalty", "typical_p"], (1,)),
        **dict.fromkeys(["logit_bias", "chat_template_kwargs"], ({},)),
        **dict.fromkeys(["stop_token_ids", "bad_words"], ([],)),
        **dict.fromkeys(["use_beam_search", "early_stopping", "ignore_eos"], (False,)),
        **dict.fromkeys(["return_token_ids", "return_tokens_as_token_ids"], (False,)),
        **dict.fromkeys(["skip_special_tokens", "spaces_between_special_tokens"], (True,)),
    }
    PROMPT_FIELD: ClassVar = "prompt"  # An error about the prompt names this field.
    LENGTH_FIELD: ClassVar = "max_tokens"  # The route's own name for `max_tokens`.

    model: str = ""
    documents: list[Json | str] = Field([])
    max_tokens: int | None = Field(None, ge=1)
    n: int = Field(1, ge=1)
    best_of: int | None = None
    temperature: float = Field(1.0, ge=0)
    top_k: int = Field(0, ge=-1)
    top_p: float = Field(1.0, gt=0, le=1)
    seed: int = Field(default_factory=lambda: secrets.randbits(32))
    stop: Stop | list[Stop] = Field([])
    include_stop_str_in_output: bool = False
    stream: bool = False
    stream_options: StreamOptions = StreamOptions()
    engine: str | None = None
    guided_decoding_backend: str | None = None
    prefix_stop: int | str | None = None
    jump_forward: bool | None = None
    drafts: bool | None = None
    figures: bool = False

    @abstractmethod
    def prompts(self) -> list[dict[str, Any]]:
        """For each prompt, the keyword argument of `Session` that holds it."""

    def chat_options(self, template_variables: Collection[str]) -> dict[str, Any]:
        """The `thinking` and `template_kwargs` of `Session`, for a template with these names."""
        return {}

    @property
    def num_logprobs(self) -> int | None:
        """How many top logprobs to give with each token. None if no logprobs were asked for."""
        return None

    @property
    def asked_tokens(self) -> tuple[str, int | None]:
        """The name of the field that limits a completion's length, and its value."""
        field = self.LENGTH_FIELD if getattr(self, self.LENGTH_FIELD) else "max_tokens"
        return field, getattr(self, field)

    @property
    def stops(self) -> list[str]:
        return [self.stop] if isinstance(self.stop, str) else self.stop

    @property
    def sampling(self) -> Sampling:
        return Sampling(self.temperature, max(self.top_k, 0), self.top_p, self.seed % _SEED_LIMIT)

    def chosen_engine(self, default: str) -> str:
        name = self.engine or self.guided_decoding_backend or default
        name = _ENGINE_ALIASES.get(name, name)
        known = ["auto", *ENGINES]
        if name not in known:
            field = "engine" if self.engine else "guided_decoding_backend"
            raise HttpError(f"There is no engine {name!r} here. Choose {', '.join(known)}.", field)
        return name

    def check(self) -> None:
        """Refuse what is over a limit, or at odds with another field."""
        field, tokens = self.asked_tokens
        count = self.n * len(self.prompts())
        with errors_in_field(field):
            limits.check("tokens", tokens or 0, f"The request asks for {tokens or 0:,} tokens")
        with errors_in_field("n" if self.n > 1 else self.PROMPT_FIELD):
            limits.check("n", count, f"The request asks for {count:,} completions")
        with errors_in_field("stop"):
            limits.check("stop_strings", len(self.stops), f"There are {len(self.stops):,}")
        if self.best_of not in (None, self.n):
            raise HttpError("Completions are not ranked, so it must equal n.", "best_of")


class GenerateRequest(GenerationRequest):
    """vLLM's `/generate`."""

    prompt: str

    def prompts(self) -> list[dict[str, Any]]:
        return [{"prompt": self.prompt}]


class CompletionRequest(GenerationRequest):
    NEUTRAL: ClassVar = GenerationRequest.NEUTRAL | {"suffix": ("",), "add_special_tokens": (True,)}

    prompt: str | Annotated[list[str], Field(min_length=1)]
    logprobs: TopLogprobs | None = None
    echo: bool = False

    @property
    def num_logprobs(self) -> int | None:
        return self.logprobs

    def check(self) -> None:
        super().check()
        if self.echo and self.logprobs is not None:
            message = "The prompt's own logprobs are not computed: drop it or logprobs."
            raise HttpError(message, "echo")

    def prompts(self) -> list[dict[str, Any]]:
        texts = [self.prompt] if isinstance(self.prompt, str) else self.prompt
        return [{"prompt": text} for text in texts]


class _ReasoningRequest(GenerationRequest):
    """A request for a chat, whose model may reason first."""

    IGNORED: ClassVar = GenerationRequest.IGNORED - {"include_reasoning"}
    NEUTRAL: ClassVar = {
        name: values
        for name, values in GenerationRequest.NEUTRAL.items()
        if name != "chat_template_kwargs"
    }

    chat_template_kwargs: Json = Field({})
    thinking_token_budget: int | None = Field(None, ge=0)
    include_reasoning: bool = True

    @property
    @abstractmethod
    def effort(self) -> Effort | None: ...

    def chat_options(self, template_variables: Collection[str]) -> dict[str, Any]:
        """As in vLLM, a switch in `chat_template_kwargs` wins over the effort."""
        kwargs = dict(self.chat_template_kwargs)
        is_on = None if self.effort is None else self.effort != "none"
        if is_on and "reasoning_effort" in template_variables:
            kwargs.setdefault("reasoning_effort", self.effort)
        is_on = next((kwargs[name] is not False for name in SWITCHES if name in kwargs), is_on)
        has_budget = self.thinking_token_budget is not None
        if has_budget and is_on is False:
            raise HttpError("Another field turns thinking off.", "thinking_token_budget")
        thinking = self.thinking_token_budget if has_budget else is_on
        return {"thinking": thinking, "template_kwargs": kwargs}


class ChatCompletionRequest(_ReasoningRequest):
    NEUTRAL: ClassVar = _ReasoningRequest.NEUTRAL | {
        **dict.fromkeys(["echo", "add_special_tokens"], (False,)),
        "modalities": (["text"],),
        "verbosity": ("medium",),
    }
    PROMPT_FIELD: ClassVar = "messages"
    LENGTH_FIELD: ClassVar = "max_completion_tokens"

    messages: list[Json] = Field(min_length=1)
    tools: list[Json] = Field([])
    tool_choice: str | Json | None = None
    parallel_tool_calls: bool | None = None
    max_completion_tokens: int | None = Field(None, ge=1)
    logprobs: bool = False
    top_logprobs: TopLogprobs = 0
    reasoning_effort: Effort | None = None
    continue_final_message: bool = False
    add_generation_prompt: bool | None = None

    @property
    def effort(self) -> Effort | None:
        return self.reasoning_effort

    def chat_options(self, template_variables: Collection[str]) -> dict[str, Any]:
        options = super().chat_options(template_variables)
        if self.continue_final_message:
            options["template_kwargs"][PREFILL] = True
        return options

    @property
    def num_logprobs(self) -> int | None:
        return self.top_logprobs if self.logprobs else None

    def check(self) -> None:
        super().check()
        if self.top_logprobs and not self.logprobs:
            raise HttpError("It needs logprobs to be true.", "top_logprobs")
        if not self.tools and self.tool_choice not in (None, "none", "auto"):
            raise HttpError("There are no tools to choose from.", "tool_choice")
        if self.add_generation_prompt == self.continue_final_message:
            message = "It must be false with continue_final_message, and true without."
            raise HttpError(message, "add_generation_prompt", code="unsupported_value")

    def constraint(self) -> tuple[str | None, Constraint | None]:
        field, answer = super().constraint()
        if not self.tools:
            return field, answer
        with errors_in_field("tools"):
            calls = ToolCalls(self.tools, self.tool_choice, self.parallel_tool_calls, answer=answer)
        return field or "tools", calls

    def prompts(self) -> list[dict[str, Any]]:
        return [{"messages": self.messages}]


class _ContentPart(Fields):
    IGNORED: ClassVar = frozenset({"annotations", "logprobs", "parsed"})

    type: Literal["input_text", "output_text", "text"]
    text: str


class _InputMessage(Fields):
    IGNORED: ClassVar = frozenset({"id", "status"})
    NEUTRAL: ClassVar = {"type": ("message",)}

    role: str
    content: str | list[_ContentPart]

    @property
    def text(self) -> str:
        parts = self.content
        return parts if isinstance(parts, str) else "\n".join(part.text for part in parts)


class _TextConfig(Fields):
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


class _ReasoningConfig(Fields):
    IGNORED: ClassVar = frozenset({"summary", "generate_summary"})

    effort: Effort | None = None


class ResponsesRequest(_ReasoningRequest):
    """`/v1/responses`, as far as it constrains: `text.format`, and a custom tool's grammar."""

    IGNORED: ClassVar = _ReasoningRequest.IGNORED | {"parallel_tool_calls"}
    NEUTRAL: ClassVar = _ReasoningRequest.NEUTRAL | {
        **dict.fromkeys(["stream", "background"], (False,)),
        "n": (1,),
        "include": ([],),
        "truncation": ("disabled",),
    }
    PROMPT_FIELD: ClassVar = "input"
    LENGTH_FIELD: ClassVar = "max_output_tokens"

    input: str | Annotated[list[_InputMessage], Field(min_length=1)]
    instructions: str | None = None
    max_output_tokens: int | None = Field(None, ge=1)
    text: _TextConfig = _TextConfig()
    tools: list[_CustomTool] = Field([], max_length=1)
    tool_choice: str | Json = "auto"
    reasoning: _ReasoningConfig = _ReasoningConfig()

    @property
    def effort(self) -> Effort | None:
        return self.reasoning.effort

    def check(self) -> None:
        super().check()
        forced = [{"type": "custom", "name": tool.name} for tool in self.tools]
        if self.tool_choice not in (["required", *forced] if forced else ["auto", "none"]):
            message = "On this route a custom tool must be called, and there are no other tools."
            raise HttpError(f"{message} /v1/chat/completions takes functions.", "tool_choice")

    def constraint_fields(self) -> Iterator[ConstraintField]:
        yield from super().constraint_fields()
        if self.text.format:
            yield from self.text.format.constraint_fields("text.format")
        for tool in self.tools:
            kind = "regex" if tool.format.syntax == "regex" else "grammar"
            yield "tools[0].format.definition", kind, tool.format.definition

    def prompts(self) -> list[dict[str, Any]]:
        messages = [{"role": "system", "content": self.instructions}] if self.instructions else []
        if isinstance(self.input, str):
            messages.append({"role": "user", "content": self.input})
        else:
            messages += [{"role": given.role, "content": given.text} for given in self.input]
        return [{"messages": messages}]


def find_model(name: str, offered: Sequence[str]) -> str | None:
    """The offered model that has this name, in full or without its owner. No other is loaded."""
    by_short_name = (model for model in offered if model.rstrip("/").rpartition("/")[2] == name)
    return name if name in offered else next(by_short_name, None)


def stand_in_note(name: str, offered: Sequence[str]) -> str:
    return f"This server does not have the model {name}, so {offered[0]} stands in for it."
