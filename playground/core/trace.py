"""The record of a run: frozen data, which needs no model to read.

A `Trace` holds one `Step` for each token. The central figure of a step is the *allowed mass* Z:
the probability that the raw model (temperature 1, no mask) gives to the tokens that the mask
allows. Masking removes the *pruned mass* 1 - Z, and divides every allowed probability by Z.

If the model says "Yes" 0.6, "yes" 0.3 and "no" 0.1, and the constraint is `yes|no`, then Z is 0.4,
the pruned mass is 0.6, and "yes" is drawn with probability 0.3 / 0.4 = 0.75.

The names of the fields are public API. `docs/reference/definitions.md` defines the terms.
"""

from __future__ import annotations

import math
import operator
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import astuple, dataclass, field
from functools import cached_property
from itertools import accumulate
from typing import Any

from playground.core.arguments import check_types
from playground.core.display import NotebookDisplay
from playground.core.reply import ReplyFormat
from playground.core.sampling import Sampling
from playground.core.vocabulary import Mask, Token, unpack_mask

REMOTE_DEVICE = "server"  # The `device` of a model that runs on a server.
LOG_DEVICE = "log"  # That of a model which is known only by its log.
AFTER_SHOWN = "\n\n"  # It sets a shown constraint apart from the rest of a raw prompt.


@dataclass(frozen=True)
class Candidate:
    """One token at one step."""

    token_id: int
    token_bytes: bytes
    log_prob: float  # The raw model's: temperature 1, no mask.
    allowed: bool
    special_name: str | None = None
    is_end: bool = False
    is_bound: bool = False  # A server did not list the token, so `log_prob` is an upper bound.

    @property
    def probability(self) -> float:
        return math.exp(self.log_prob)

    @property
    def token(self) -> Token:
        return Token(self.token_id, self.token_bytes, self.special_name, self.is_end)


@dataclass(frozen=True)
class Step(NotebookDisplay):
    """Everything that was measured while one token was chosen."""

    index: int
    chosen: Candidate
    forced: bool  # The user picked the token.
    allowed_count: int
    log_allowed_mass: float  # log Z
    only_end: bool  # The mask allows nothing but EOS.
    exact: bool  # If not, the mask allows too much, so `allowed_count` and Z are upper bounds.
    timing: Timing = field(compare=False)
    top_allowed: tuple[Candidate, ...] = field(repr=False)  # The likeliest allowed tokens.
    top_masked: tuple[Candidate, ...] = field(repr=False)  # The likeliest of the others.
    # Tokens that were drawn here and given up: the matcher refused them, or they led to a dead end.
    struck: tuple[int, ...] = field(repr=False)
    vocabulary_size: int = field(repr=False)
    packed_mask: bytes = field(repr=False)
    backtracks: int = 0  # The dead ends that the run met beyond this step, and came back from.
    callback: str | None = None  # The JSON path of the value here, if a callback governs it.
    inserted: bool = False  # The callback supplied the token.
    replaced: tuple[int, ...] = field(default=(), repr=False)  # Drawn; a callback overruled.
    jumped: bool = False  # Not drawn, since the constraint fixes this text (jump-forward decoding).
    draft: int | None = field(default=None, compare=False)  # What speculative decoding proposed.
    at_budget: bool = False  # A free text has used up its tokens, so the mask closes it.
    partial: LogprobBounds | None = None  # Set for a model on a server. Z is then an upper bound.

    @property
    def token_id(self) -> int:
        return self.chosen.token_id

    @property
    def surprisal(self) -> float:
        """How many bits the raw model needed for the chosen token."""
        return 0.0 - self.chosen.log_prob / math.log(2)  # Unlike -x, 0.0 - x is never -0.0.

    @property
    def allowed_mass(self) -> float:
        return math.exp(self.log_allowed_mass)

    @property
    def pruned_mass(self) -> float:
        return 0.0 - math.expm1(self.log_allowed_mass)

    @property
    def least_log_allowed_mass(self) -> float:
        """A lower bound on log Z. It equals `log_allowed_mass` where Z is known exactly."""
        if not self.exact:
            return -math.inf
        return self.partial.least_log_allowed_mass if self.partial else self.log_allowed_mass

    @property
    def pruned_interval(self) -> tuple[float, float]:
        """The least and the most that the pruned mass can be."""
        return self.pruned_mass, 0.0 - math.expm1(self.least_log_allowed_mass)

    @property
    def tells_pruned_mass(self) -> bool:
        """Whether anything is known of it. A step of a log may have no logprobs, or no mask."""
        return self.pruned_interval != (0, 1)

    @property
    def mask(self) -> Mask:
        return unpack_mask(self.packed_mask, self.vocabulary_size)

    @property
    def top(self) -> tuple[Candidate, ...]:
        """The model's likeliest tokens before the mask."""
        ranked = sorted(self.top_allowed + self.top_masked, key=lambda c: (-c.log_prob, c.token_id))
        return tuple(ranked[: max(len(self.top_allowed), len(self.top_masked))])

    @check_types()
    def probability_after_mask(self, candidate: Candidate) -> float:
        """The candidate's probability divided by Z, before temperature, top-k and top-p.

        If either of the two is only a bound, the result is a lower bound.
        """
        if candidate.is_bound:
            return float(candidate.allowed and self.exact and self.allowed_count == 1)
        if not candidate.allowed or candidate.log_prob == -math.inf:
            return 0.0
        return min(1.0, math.exp(candidate.log_prob - self.log_allowed_mass))


@dataclass(frozen=True)
class Timing:
    """Seconds spent in each phase of a step."""

    forward: float  # This step's share of a forward pass. A cached pass counts what it first took.
    mask: float  # Computing the mask.
    apply: float  # Applying it to the logits.
    advance: float  # Giving the chosen token to the matcher.
    sample: float
    statistics: float  # Measuring Z and the top tokens, which only a debugger does.
    hidden: float = 0.0  # The part of `mask` that overlapped with a GPU's forward pass.
    shared_by: int = 1  # How many steps that forward pass served.
    warm_up: bool = False  # It also did a prefill or captured a CUDA graph, so summaries skip it.
    network: float = 0.0  # Requests to a server, less the server's own time, which is `forward`.

    @property
    def overhead(self) -> float:
        """What constraining adds: computing the mask, applying it, and advancing."""
        return self.mask + self.apply + self.advance

    @property
    def exposed(self) -> float:
        """The part of the overhead that made the step longer."""
        return self.overhead - self.hidden


@dataclass(frozen=True)
class LogprobBounds:
    """What is known about the tokens that a server left out of its top logprobs."""

    listed: int  # How many logprobs the server returned. 0 if it was not asked.
    unlisted_mass: float  # The probability of all the other tokens together.
    least_log_allowed_mass: float
    log_ceiling_allowed: float  # No allowed token outside the step's candidates is likelier.
    log_ceiling_masked: float  # The same for the masked tokens.
    approximate: bool  # The draw left out some tokens that could have been chosen.
    usage: Usage = field(compare=False)


@dataclass(frozen=True)
class Usage:
    """Requests to a server, and the tokens that it read and wrote for them."""

    requests: int = 0
    prompt_tokens: int = 0
    completion_tokens: int = 0

    def __add__(self, other: Usage) -> Usage:
        return Usage(*map(operator.add, astuple(self), astuple(other)))

    def __sub__(self, other: Usage) -> Usage:
        return Usage(*map(operator.sub, astuple(self), astuple(other)))


@dataclass(frozen=True)
class Prompt:
    """What the model read."""

    text: str  # After the chat template.
    token_ids: tuple[int, ...]
    messages: tuple[Mapping[str, Any], ...] | None = None  # None for a raw prompt.
    prefix_length: int = 0  # How many of the first tokens other runs may share.
    tools: tuple[Mapping[str, Any], ...] = ()  # In OpenAI's format.
    documents: tuple[dict[str, str], ...] = ()
    notes: tuple[str, ...] = ()  # What the chat template dropped, and where it was put instead.
    thinking: bool | int | None = None  # This and `template_kwargs` are as the user gave them.
    template_kwargs: dict[str, Any] = field(default_factory=dict, hash=False)
    reply: ReplyFormat = field(default_factory=ReplyFormat)  # What stands around the answer.
    prefix_stop: int | str | None = None  # As the user gave it.
    # What `show_schema` added. It stands in `text`, and not in `messages`.
    shown: str = ""

    @property
    def as_given(self) -> str:
        """The text of a raw prompt, without what `show_schema` put in front of it."""
        return self.text.removeprefix(self.shown + AFTER_SHOWN) if self.shown else self.text


@dataclass(frozen=True)
class CachedPrefix:
    """How much of the prompt was in the prefix cache, and how long its prefill had taken."""

    tokens: int = 0
    seconds_saved: float = 0.0


@dataclass(frozen=True)
class ModelInfo:
    name: str
    device: str
    dtype: str
    vocabulary_size: int
    vocabulary_fingerprint: str
    tokenizer: str | None = None  # This and `notes` are set only for a model on a server.
    notes: tuple[str, ...] = ()

    @property
    def is_remote(self) -> bool:
        return self.device == REMOTE_DEVICE

    @property
    def is_logged(self) -> bool:
        return self.device == LOG_DEVICE


@dataclass(frozen=True)
class ConstraintSource:
    """A constraint as text and options, as it stands in the editor.

    `kind` is "regex", "json_schema", "lark", "choice" (a JSON list of texts), "python" (the name
    of a completion engine's class), "quotes" (a JSON list of documents), "tools" (a JSON list of
    tools) or "sequence" (the JSON of its parts).
    """

    kind: str
    source: str
    whitespace: str | None = None  # For a schema.
    start: str | None = None  # For a grammar: its start rule.
    any_order: bool = False  # For a schema: properties may come in any order.
    style: str | None = None  # For tools, the call syntax. For quotes, "passage" or "prose".
    tool_choice: str | None = None
    tool_name: str | None = None  # The only tool that may be called.
    parallel: bool | None = None  # One reply may call several tools.
    answer: ConstraintSource | None = None  # The constraint on a reply that calls no tool.


@dataclass(frozen=True)
class CallbackSource:
    """A callback as data. `kind` is "constant", "template", "lookup" or "function"."""

    path: str
    kind: str
    text: str


@dataclass(frozen=True)
class UnsavedCode:
    """Python code that a run used, and of which a saved run holds only the name."""

    role: str  # "engine", "logits_processor", "sampler" or "pydantic_class"
    name: str


def name_of(code: object) -> str:
    """The name of a function or a class, or else that of the object's class."""
    return getattr(code, "__name__", type(code).__name__)


@dataclass(frozen=True)
class EngineInfo:
    """Which engine made the masks. `notes` say why `auto` chose it, and what it left out."""

    name: str
    exact: bool
    compile_seconds: float = field(compare=False)
    notes: tuple[str, ...] = ()


@dataclass(frozen=True)
class Outcome:
    """Why a run stopped, and whether its text satisfies the constraint."""

    reason: str  # "eos", "length", "dead_end", "error", or "stop" at an API request's stop string
    message: str
    valid: bool | None  # False for a text that was cut off. None with no constraint or no verdict.
    validator: str | None = None  # What judged the text, such as "jsonschema". Never the engine.

    @property
    def is_unjudged(self) -> bool:
        """Whether the validator failed, as at a limit, so that the text may or may not be valid."""
        return self.valid is None and self.validator is not None


@dataclass(frozen=True)
class Trace(NotebookDisplay):
    """A whole run, or as much of it as there was when the trace was taken."""

    model: ModelInfo
    constraint: ConstraintSource | None
    engine: EngineInfo
    prompt: Prompt
    sampling: Sampling
    steps: tuple[Step, ...]
    outcome: Outcome | None  # None if the run had not stopped.
    callbacks: tuple[CallbackSource, ...] = ()
    cached: CachedPrefix = field(default=CachedPrefix(), compare=False)
    usage: Usage = field(default=Usage(), compare=False)
    unsaved: tuple[UnsavedCode, ...] = ()

    @property
    def text(self) -> str:
        return text_of(self.steps)

    @property
    def reasoning(self) -> str:
        return self.prompt.reply.split(self.text).reasoning

    @property
    def answer(self) -> str:
        return self.prompt.reply.split(self.text).answer

    @property
    def stop_reason(self) -> str | None:
        return self.outcome.reason if self.outcome else None

    @property
    def valid(self) -> bool | None:
        return self.outcome.valid if self.outcome else None

    @property
    def log_allowed_mass(self) -> float:
        """The sum of log Z over the steps, without those that allow only EOS."""
        return sum(step.log_allowed_mass for step in self.steps if not step.only_end)

    @cached_property
    def _spelling(self) -> tuple[bytes, list[int]]:
        """The completion's bytes, and the offset at which each step begins."""
        lengths = (len(step.chosen.token_bytes) for step in self.steps)
        return bytes_of(self.steps), list(accumulate(lengths, initial=0))


def bytes_before(trace: Trace, index: int) -> bytes:
    """What the steps before this one wrote. Asking it for every step reads the steps just once."""
    data, offsets = trace._spelling
    return data[: offsets[index]]


def bytes_of(steps: Iterable[Step]) -> bytes:
    return b"".join(step.chosen.token_bytes for step in steps)


def steps_before_answer(steps: Sequence[Step], reply: ReplyFormat) -> int:
    """How many steps wrote reasoning or markers, and nothing of the answer."""
    offset = reply.answer_offset(bytes_of(steps))
    if offset is None:
        return len(steps)
    ends = accumulate(len(step.chosen.token_bytes) for step in steps if step.chosen.token_bytes)
    return sum(end <= offset for end in ends)


def text_of(steps: Iterable[Step]) -> str:
    """The completion. A character that is not yet whole shows as U+FFFD."""
    return bytes_of(steps).decode(errors="replace")
