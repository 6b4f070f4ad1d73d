"""Every limit that can be set, with its meaning. `docs/reference/limits.md` lists them.

An operator changes one with `DECODING_PLAYGROUND_LIMIT_<NAME>=value`, `--limit name=value` or
`pg.set_limits(name=value)`. Code reads `limits.name` where it needs it, never at import, so that a
change takes effect.
"""

import math
import os
from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from typing import Any, Literal, TypeVar

from playground.core.errors import InputError, PlaygroundError

VARIABLE_PREFIX = "DECODING_PLAYGROUND_LIMIT_"
_Error = TypeVar("_Error", bound=PlaygroundError)


def _limit(default: float | str, meaning: str) -> Any:
    return field(default=default, metadata={"meaning": meaning})


@dataclass(slots=True)
class Limits:
    # Constraints. The seconds are a job's own CPU time. Only `wait_seconds` goes by the clock.
    constraint_characters: int = _limit(2_000_000, "The length of a constraint's source.")
    nesting: int = _limit(100, "How deep a regex's groups, or a constraint's JSON, may nest.")
    compile_seconds: float = _limit(7.0, "Reading a constraint, and compiling or checking by it.")
    step_seconds: float = _limit(7.0, "One mask in mid-text, or the validation of a finished one.")
    match_seconds: float = _limit(2.0, "One match by a regex that backtracks.")
    working_bytes: int = _limit(500_000_000, "The memory that one of those jobs may add.")
    workers: int = _limit(8, "The processes that run lark, `re` and outlines. Lint has as many.")
    wait_seconds: float = _limit(60.0, "How long a job waits for a worker, a CPU or an upload.")

    # Runs
    prompt_characters: int = _limit(2_000_000, "The length of a prompt, as the model reads it.")
    tokens: int = _limit(32_768, "The tokens that one request, run or command may ask for.")
    n: int = _limit(128, "The completions, samples or particles that one request may ask for.")
    searched_nodes: int = _limit(2_000, "The prefixes after which a distortion search stops.")

    # The server
    upload_bytes: int = _limit(64_000_000, "The size of a file, an upload or a request's body.")
    open_runs: int = _limit(500, "The tabs whose runs the server keeps open.")
    idle_seconds: float = _limit(60.0, "How long a tab must be idle before it makes room.")
    queue_length: int = _limit(256, "The requests that may wait for a model.")
    running_sequences: int = _limit(32, "The API's completions that step at once. Others wait.")
    stop_strings: int = _limit(64, "The stop strings of one request.")
    branches: int = _limit(200, "The branches of one tab.")
    study_rows: int = _limit(1_000, "The rows of a visitor's study. The library has no limit.")

    # A model on a server
    remote_concurrency: int = _limit(8, "The rows of a study that a server works on at once.")
    remote_top_logprobs: int = _limit(20, "The logprobs that a step asks a server for.")
    remote_wide_logprobs: int = _limit(1000, "The logprobs asked for next, if those are too few.")
    remote_searches: int = _limit(48, "The biased requests of one search for an allowed token.")
    remote_draft_tokens: int = _limit(16, "The tokens that a whole run asks a server for at once.")
    remote_timeout_seconds: float = _limit(30.0, "The time for one request to a server.")
    remote_retries: int = _limit(3, "How often a request that failed is sent again.")
    remote_backoff_seconds: float = _limit(0.25, "The pause before the first retry. It doubles.")
    remote_patience_seconds: float = _limit(45.0, "The time after which no retry begins.")

    # Memory: past these the oldest entry is dropped, and nothing is refused.
    kv_cache_bytes: int | Literal["auto"] = _limit(
        "auto", "The KV caches of all runs on one model. `auto` is half the device's free memory."
    )
    prefix_cache_bytes: int = _limit(500_000_000, "The prompts that one model keeps computed.")
    compiled_bytes: int = _limit(200_000_000, "The compiled constraints kept for a vocabulary.")
    kept_logits_bytes: int = _limit(256_000_000, "The logits that all runs keep of past steps.")
    linked_bytes: int = _limit(32_000_000, "The API's runs that are kept, gzipped, for links.")
    open_steps: int = _limit(50_000, "The steps of all open tabs. A dropped tab recovers its run.")

    def check(
        self, name: str, amount: float, what: str, error: type[PlaygroundError] = InputError
    ) -> None:
        """Raise `error` if `amount` is over the limit called `name`."""
        if amount > getattr(self, name):
            raise self.refusal(name, what, error)

    def refusal(self, name: str, what: str, error: type[_Error]) -> _Error:
        """The error for a limit. `what` begins its message: "The file has 70,000,000 bytes"."""
        return error(
            f"{what}: the limit `{name}` is {getattr(self, name):,}.",
            hint=f"Whoever runs the playground can raise it with --limit {name}=…, "
            f"{VARIABLE_PREFIX}{name.upper()} or pg.set_limits({name}=…).",
        )


limits = Limits()


def set_limits(**values: float | str) -> None:
    """Change limits for the whole process. If one name or value is wrong, none is changed."""
    parsed = {name: _parse_limit(name, value) for name, value in values.items()}
    for name, value in parsed.items():
        setattr(limits, name, value)


def set_limits_from(environment: Mapping[str, str]) -> None:
    keys = [key for key in environment if key.startswith(VARIABLE_PREFIX)]
    set_limits(**{key.removeprefix(VARIABLE_PREFIX).lower(): environment[key] for key in keys})


def _parse_limit(name: str, value: float | str) -> float | str:
    known = {limit.name: limit for limit in fields(Limits)}
    if name not in known:
        raise InputError(f"No limit is called {name!r}.", hint=f"There are {', '.join(known)}.")
    if known[name].default == "auto" and value == "auto":
        return value
    is_int = known[name].type is not float
    try:
        number = math.nan if isinstance(value, bool) else float(value)
    except (TypeError, ValueError, OverflowError):
        number = math.nan
    if not 0 <= number < math.inf or (is_int and not number.is_integer()):
        kind = "a whole number" if is_int else "a number"
        raise InputError(f"The limit `{name}` must be {kind}, 0 or more, and {value!r} is not.")
    return int(number) if is_int else number


set_limits_from(os.environ)


def check_max_tokens(max_tokens: object) -> None:
    """Raise `InputError` unless it is a count of tokens that a server would run."""
    if isinstance(max_tokens, bool) or not isinstance(max_tokens, int) or max_tokens < 1:
        raise InputError(f"max_tokens must be a whole number, 1 or more, not {max_tokens!r}.")
    limits.check("tokens", max_tokens, f"max_tokens is {max_tokens:,}")
