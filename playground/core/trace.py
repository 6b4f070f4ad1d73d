"""The record of a run: plain data, which needs no model to read."""

from __future__ import annotations

import math
import operator
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from numbers import Integral, Real
from typing import Any

from playground.core.display import Displayed
from playground.core.errors import InputError
from playground.core.vocabulary import Mask, Token, unpack

REMOTE = "server"


@dataclass(frozen=True)
class Candidate:
    """One token at one step. `log_prob` is the raw model's: temperature 1, no mask.

    It `is_bound`, an upper one, for a token that a server did not list.
    """

    token_id: int
    token_bytes: bytes
    log_prob: float
    allowed: bool
    special_name: str | None = None
    is_end: bool = False
    is_bound: bool = False

    @property
    def probability(self) -> float:
        return math.exp(self.log_prob)

    @property
    def token(self) -> Token:
        return Token(self.token_id, self.token_bytes, self.special_name, self.is_end)


@dataclass(frozen=True)
class Timing:
    """Seconds spent in each phase of a step. A reused forward pass counts as when it ran.

    `forward` is this step's share of a pass that served `shared_by` steps. `hidden` is the part of
    `mask` during which a GPU was still at work on that pass. A `warm_up` step also read the prompt,
    rebuilt a cache or recorded a graph, and summaries leave it out.

    `network` is the time of the requests that the step made, less what the server reports as its
    own, which is then `forward`.
    """

    forward: float
    mask: float
    apply: float
    advance: float
    sample: float
    statistics: float
    hidden: float = 0.0
    shared_by: int = 1
    warm_up: bool = False
    network: float = 0.0

    @property
    def overhead(self) -> float:
        """What constraining adds: computing the mask, applying it, and advancing."""
        return self.mask + self.apply + self.advance

    @property
    def exposed(self) -> float:
        """The overhead that made the step longer."""
        return self.overhead - self.hidden


@dataclass(frozen=True)
class Usage:
    """Requests to a server, and the tokens that it read and wrote for them."""

    requests: int = 0
    prompt_tokens: int = 0
    completion_tokens: int = 0

    def __add__(self, other: Usage) -> Usage:
        return Usage(*map(operator.add, vars(self).values(), vars(other).values()))

    def __sub__(self, other: Usage) -> Usage:
        return Usage(*map(operator.sub, vars(self).values(), vars(other).values()))


@dataclass(frozen=True)
class Partial:
    """What a step knew where a server `listed` only its likeliest tokens: none, if not asked.

    No token that is missing from the step's candidates is likelier than the ceiling of its side of
    the mask. An `approximate` choice was made without some tokens that could have been chosen.
    """

    listed: int
    unlisted_mass: float
    least_log_allowed_mass: float
    log_ceiling_allowed: float
    log_ceiling_masked: float
    approximate: bool
    usage: Usage = field(compare=False)


@dataclass(frozen=True)
class Step(Displayed):
    """Everything measured while one token was chosen.

    Where `exact` is false the mask allows too much: `allowed_count` is then an upper bound and
    `pruned_mass` a lower one, and `struck` lists tokens that were drawn and then refused,
    or that led into one of the `backtracks` dead ends from which the run came back to this step.

    `callback` is the path of a value that a callback governs here, and `inserted` says that it
    supplied the token. `replaced` holds tokens that were drawn, and gave way to its answer.

    A `jumped` token spells text that the constraint forced, and was not drawn. `draft` is the token
    that a draft proposed here, which was accepted if it is the chosen one.

    A step on a server is `partial`. Its `pruned_mass` is the lower end of `pruned_interval`.
    """

    index: int
    chosen: Candidate
    forced: bool
    allowed_count: int
    log_allowed_mass: float
    only_end: bool
    exact: bool
    timing: Timing = field(compare=False)
    top_allowed: tuple[Candidate, ...] = field(repr=False)
    top_masked: tuple[Candidate, ...] = field(repr=False)
    struck: tuple[int, ...] = field(repr=False)
    vocabulary_size: int = field(repr=False)
    packed_mask: bytes = field(repr=False)
    backtracks: int = 0
    callback: str | None = None
    inserted: bool = False
    replaced: tuple[int, ...] = field(default=(), repr=False)
    jumped: bool = False
    draft: int | None = field(default=None, compare=False)
    partial: Partial | None = None

    @property
    def token_id(self) -> int:
        return self.chosen.token_id

    @property
    def surprisal(self) -> float:
        """How many bits the raw model needed for the chosen token."""
        return 0.0 - self.chosen.log_prob / math.log(2)

    @property
    def allowed_mass(self) -> float:
        return math.exp(self.log_allowed_mass)

    @property
    def pruned_mass(self) -> float:
        return 0.0 - math.expm1(self.log_allowed_mass)

    @property
    def least_log_allowed_mass(self) -> float:
        """The lower end, where `log_allowed_mass` is only an upper one. Otherwise the same."""
        if not self.exact:
            return -math.inf
        return self.partial.least_log_allowed_mass if self.partial else self.log_allowed_mass

    @property
    def pruned_interval(self) -> tuple[float, float]:
        """The least and the most that the pruned mass can be."""
        return self.pruned_mass, 0.0 - math.expm1(self.least_log_allowed_mass)

    @property
    def mask(self) -> Mask:
        return unpack(self.packed_mask, self.vocabulary_size)

    @property
    def top(self) -> tuple[Candidate, ...]:
        """The model's likeliest tokens before the mask."""
        ranked = sorted(self.top_allowed + self.top_masked, key=lambda c: (-c.log_prob, c.token_id))
        return tuple(ranked[: max(len(self.top_allowed), len(self.top_masked))])

    def probability_after_mask(self, candidate: Candidate) -> float:
        """The candidate's share of the allowed mass, before temperature, top-k and top-p.

        Where the allowed mass or the candidate's probability is a bound, this is a lower one.
        """
        if candidate.is_bound:
            return float(candidate.allowed and self.exact and self.allowed_count == 1)
        if not candidate.allowed or candidate.log_prob == -math.inf:
            return 0.0
        return min(1.0, math.exp(candidate.log_prob - self.log_allowed_mass))


@dataclass(frozen=True)
class Sampling:
    """How a token is drawn from the allowed ones. Temperature 0 is greedy; top-k 0 is off."""

    temperature: float = 0.0
    top_k: int = 0
    top_p: float = 1.0
    seed: int = 0

    def __post_init__(self) -> None:
        if not (isinstance(self.temperature, Real) and 0 <= self.temperature < math.inf):
            raise InputError(f"temperature must be 0 or more, not {self.temperature!r}.")
        if not (isinstance(self.top_p, Real) and 0 < self.top_p <= 1):
            raise InputError(f"top_p must be above 0 and at most 1, not {self.top_p!r}.")
        for name, value in (("top_k", self.top_k), ("seed", self.seed)):
            if not (isinstance(value, Integral) and value >= 0):
                raise InputError(f"{name} must be a whole number, 0 or more, not {value!r}.")


@dataclass(frozen=True)
class Prompt:
    """What the model read. `text` is the rendered prompt; `messages` is None for a raw one.

    The first `prefix_length` tokens are its fixed prefix, which other runs may share. `tools`
    are in OpenAI's format. `notes` name what the chat template dropped, and where it went instead.
    """

    text: str
    token_ids: tuple[int, ...]
    messages: tuple[Mapping[str, Any], ...] | None = None
    prefix_length: int = 0
    tools: tuple[Mapping[str, Any], ...] = ()
    documents: tuple[dict[str, str], ...] = ()
    notes: tuple[str, ...] = ()


@dataclass(frozen=True)
class CachedPrefix:
    """The prompt's tokens that an earlier run had computed, and how long that took then."""

    tokens: int = 0
    seconds_saved: float = 0.0


@dataclass(frozen=True)
class ModelInfo:
    """A model on a server has `REMOTE` for its device, a `tokenizer`, and perhaps `notes`."""

    name: str
    device: str
    dtype: str
    vocabulary_size: int
    vocabulary_fingerprint: str
    tokenizer: str | None = None
    notes: tuple[str, ...] = ()


@dataclass(frozen=True)
class ConstraintSource:
    """A constraint as it stands in the editor.

    `kind` is "regex", "json_schema", "lark", "choice" (a JSON list of texts), "python" (the name
    of a completion engine's class), "quotes" (a JSON list of documents) or "tools" (one of tools).
    `whitespace` and `any_order` belong to a schema, and `start` to a grammar. `style` is the call
    syntax of tools, and "passage" or "prose" for quotes. The rest belong to tools: `tool_name` is
    the only one that may be called, and `answer` governs a reply that calls none.
    """

    kind: str
    source: str
    whitespace: str | None = None
    start: str | None = None
    any_order: bool = False
    style: str | None = None
    tool_choice: str | None = None
    tool_name: str | None = None
    parallel: bool | None = None
    answer: ConstraintSource | None = None


@dataclass(frozen=True)
class CallbackSource:
    """A callback as data. `kind` is "constant", "template", "lookup" or "function"."""

    path: str
    kind: str
    text: str


@dataclass(frozen=True)
class EngineInfo:
    """Which engine made the masks. `notes` say why `auto` chose it, and what it left out."""

    name: str
    exact: bool
    compile_seconds: float = field(compare=False)
    notes: tuple[str, ...] = ()


@dataclass(frozen=True)
class Outcome:
    """Why a run stopped: `reason` is "eos", "length", "dead_end" or "error".

    `valid` is the verdict of `validator` on a finished text. It is False for a text that was cut
    off, and None when there is no constraint.
    """

    reason: str
    message: str
    valid: bool | None
    validator: str | None = None


@dataclass(frozen=True)
class Trace(Displayed):
    """A run, frozen. `outcome` is None if it had not stopped."""

    model: ModelInfo
    constraint: ConstraintSource | None
    engine: EngineInfo
    prompt: Prompt
    sampling: Sampling
    steps: tuple[Step, ...]
    outcome: Outcome | None
    callbacks: tuple[CallbackSource, ...] = ()
    cached: CachedPrefix = field(default=CachedPrefix(), compare=False)
    usage: Usage = field(default=Usage(), compare=False)

    @property
    def text(self) -> str:
        return text_of(self.steps)

    @property
    def stop_reason(self) -> str | None:
        return self.outcome.reason if self.outcome else None

    @property
    def valid(self) -> bool | None:
        return self.outcome.valid if self.outcome else None

    @property
    def log_allowed_mass(self) -> float:
        """The log of the product of Z, without the steps that allow only the end."""
        return sum(step.log_allowed_mass for step in self.steps if not step.only_end)


def bytes_of(steps: Iterable[Step]) -> bytes:
    return b"".join(step.chosen.token_bytes for step in steps)


def text_of(steps: Iterable[Step]) -> str:
    """The completion. A character that is not yet whole shows as U+FFFD."""
    return bytes_of(steps).decode(errors="replace")
