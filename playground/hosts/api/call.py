"""What the requests of all routes have in common."""

from __future__ import annotations

import json
import secrets
from abc import abstractmethod
from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated, Any, ClassVar

from pydantic import Field

from playground.core.limits import limits
from playground.core.trace import Sampling
from playground.engines import ENGINES
from playground.hosts.api.constraint_fields import ConstraintFields
from playground.hosts.api.fields import Fields
from playground.hosts.server.refusals import Json, Refusal, blamed_on

if TYPE_CHECKING:
    from playground.hosts.api.completion import Piece
    from playground.hosts.api.generation import Generation

_SEEDS = 2**52  # The page holds a seed as a JavaScript number, and each completion adds one.
_ENGINE_ALIASES = {"guidance": "llguidance"}

Stop = Annotated[str, Field(min_length=1)]
TopLogprobs = Annotated[int, Field(ge=0, le=20)]


class StreamOptions(Fields):
    IGNORED: ClassVar = frozenset({"include_obfuscation", "continuous_usage_stats"})

    include_usage: bool = False


class Call(ConstraintFields):
    """A request. Each route's class says what the model reads, and how the answer is written."""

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
    PROMPT_FIELD: ClassVar = "prompt"
    MEDIA_TYPE: ClassVar = "text/event-stream"
    LAST_FRAME: ClassVar = "data: [DONE]\n\n"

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
        """For each prompt, the arguments that give it to a `Session`."""

    @abstractmethod
    def whole(self, generation: Generation) -> Json:
        """The answer, once all completions have ended."""

    def chunks(self, generation: Generation, pieces: list[Piece]) -> Iterator[Json]:
        """What a stream says of one round's news."""
        raise NotImplementedError

    def closing(self, generation: Generation) -> Iterator[Json]:
        """What a stream says after its last chunk."""
        return iter(())

    def frame(self, chunk: Json) -> str:
        return f"data: {json.dumps(chunk)}\n\n"

    @property
    def top_count(self) -> int | None:
        """How many alternatives each token comes with. None if no logprobs were asked for."""
        return None

    @property
    def asked_tokens(self) -> tuple[str, int | None]:
        """The field that limits a completion, and its value."""
        return "max_tokens", self.max_tokens

    @property
    def stops(self) -> list[str]:
        return [self.stop] if isinstance(self.stop, str) else self.stop

    @property
    def sampling(self) -> Sampling:
        return Sampling(self.temperature, max(self.top_k, 0), self.top_p, self.seed % _SEEDS)

    def chosen_engine(self, default: str) -> str:
        name = self.engine or self.guided_decoding_backend or default
        if (name := _ENGINE_ALIASES.get(name, name)) not in (known := ["auto", *ENGINES]):
            field = "engine" if self.engine else "guided_decoding_backend"
            raise Refusal(f"There is no engine {name!r} here. Choose {', '.join(known)}.", field)
        return name

    def check(self) -> None:
        """Refuse what is over a limit, or at odds with another field."""
        (field, tokens), count = self.asked_tokens, self.n * len(self.prompts())
        with blamed_on(field):
            limits.check("tokens", tokens or 0, f"The request asks for {tokens or 0:,} tokens")
        with blamed_on("n" if self.n > 1 else self.PROMPT_FIELD):
            limits.check("n", count, f"The request asks for {count:,} completions")
        with blamed_on("stop"):
            limits.check("stop_strings", len(self.stops), f"There are {len(self.stops):,}")
        if self.best_of not in (None, self.n):
            raise Refusal("Completions are not ranked, so it must equal n.", "best_of")
