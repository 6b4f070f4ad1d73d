"""The saved form of a run. `docs/formats.md` describes it.

The records here are the format. They mirror the classes of `trace.py` on purpose: those may
change, and a file of any version must still open.
"""

from __future__ import annotations

import base64
import binascii
import json
import math
import os
import zlib
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BaseModel, Field, NonNegativeInt, PositiveInt, ValidationError

from playground.core import trace as live
from playground.core.errors import InputError, TraceError
from playground.core.vocabulary import unpack

FORMAT = "decoding-playground-run"
VERSION = 1
_MARKS = ("backtracks", "callback", "inserted", "replaced", "jumped", "draft")
_PARTIAL_LOGS = ("least_log_allowed_mass", "log_ceiling_allowed", "log_ceiling_masked")
# Some times are differences of two readings, and may fall just below zero.
_Duration = Annotated[float, Field(gt=-1, allow_inf_nan=False)]


class _Candidate(BaseModel):
    id: int = Field(ge=0)
    hex: str
    log_prob: float | None = Field(le=0)
    special: str | None = None
    end: bool = False
    bound: bool = False


class _Seconds(BaseModel):
    forward: _Duration
    mask: _Duration
    apply: _Duration
    advance: _Duration
    sample: _Duration
    statistics: _Duration
    hidden: _Duration = 0.0
    shared_by: PositiveInt = 1
    warm_up: bool = False
    network: _Duration = 0.0


class _Usage(BaseModel):
    requests: int = Field(default=0, ge=0)
    prompt_tokens: int = Field(default=0, ge=0)
    completion_tokens: int = Field(default=0, ge=0)


class _Partial(BaseModel):
    listed: int = Field(ge=0)
    unlisted_mass: float = Field(ge=0, le=1)
    least_log_allowed_mass: float | None = Field(le=0)
    log_ceiling_allowed: float | None = Field(le=0)
    log_ceiling_masked: float | None = Field(le=0)
    approximate: bool = False
    usage: _Usage = _Usage()


class _Step(BaseModel):
    chosen: _Candidate
    forced: bool
    mask: int = Field(ge=0)
    log_allowed_mass: float | None = Field(le=0)
    only_end: bool
    exact: bool
    struck: list[NonNegativeInt]
    seconds: _Seconds
    top_allowed: list[_Candidate]
    top_masked: list[_Candidate]
    backtracks: NonNegativeInt = 0
    callback: str | None = None
    inserted: bool = False
    replaced: tuple[NonNegativeInt, ...] = ()
    jumped: bool = False
    draft: int | None = Field(default=None, ge=0)
    partial: _Partial | None = None


class _Model(BaseModel):
    name: str
    device: str
    dtype: str
    vocabulary_size: int = Field(gt=0, le=1 << 24)
    vocabulary_fingerprint: str
    tokenizer: str | None = None
    notes: tuple[str, ...] = ()


class _Constraint(BaseModel):
    kind: str
    source: str
    whitespace: str | None
    start: str | None
    any_order: bool = False
    style: str | None = None
    tool_choice: str | None = None
    tool_name: str | None = None
    parallel: bool | None = None
    answer: _Constraint | None = None


class _Callback(BaseModel):
    path: str
    kind: str
    text: str


class _Engine(BaseModel):
    name: str
    exact: bool
    compile_seconds: _Duration
    notes: tuple[str, ...]


class _Prompt(BaseModel):
    text: str
    token_ids: tuple[NonNegativeInt, ...]
    messages: tuple[dict[str, Any], ...] | None
    prefix_length: int = Field(default=0, ge=0)
    tools: tuple[dict[str, Any], ...] = ()
    documents: tuple[dict[str, str], ...] = ()
    notes: tuple[str, ...] = ()


class _Cached(BaseModel):
    tokens: NonNegativeInt = 0
    seconds_saved: _Duration = 0.0


class _Sampling(BaseModel):
    temperature: float
    top_k: int
    top_p: float
    seed: int


class _Outcome(BaseModel):
    reason: str
    message: str
    valid: bool | None
    validator: str | None


class _Run(BaseModel):
    format: Literal["decoding-playground-run"]
    version: Literal[1]
    text: str
    model: _Model
    constraint: _Constraint | None
    engine: _Engine
    prompt: _Prompt
    sampling: _Sampling
    outcome: _Outcome | None
    steps: list[_Step]
    masks: list[str]
    callbacks: list[_Callback] = []
    cached: _Cached = _Cached()
    usage: _Usage = _Usage()


def save_trace(trace: live.Trace, path: str | os.PathLike[str]) -> None:
    """Write the run. A file already there is replaced only once the new one is whole."""
    text, target = dumps(trace), Path(path)
    draft = target.parent / f".{target.name}.{os.getpid()}.part"
    try:
        try:
            draft.write_text(text, encoding="ascii")
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise TraceError(f"The run cannot be saved to {target}: {error.strerror}.") from None


def load_trace(path: str | os.PathLike[str]) -> live.Trace:
    """Read a saved run of any version. It needs no model and no tokenizer."""
    try:
        return loads(Path(path).read_bytes())
    except OSError as error:
        raise TraceError(f"The run {os.fspath(path)} cannot be read: {error.strerror}.") from None


def dumps(trace: live.Trace) -> str:
    masks = {bits: i for i, bits in enumerate(dict.fromkeys(s.packed_mask for s in trace.steps))}
    parts = "model", "constraint", "engine", "prompt", "sampling", "outcome", "callbacks", "cached"
    record = {
        "format": FORMAT,
        "version": VERSION,
        "text": trace.text,
        "usage": trace.usage,
        **{part: getattr(trace, part) for part in parts},
        "steps": [_step_record(step, masks[step.packed_mask]) for step in trace.steps],
        "masks": [base64.b64encode(zlib.compress(bits)).decode() for bits in masks],
    }
    data = _Run.model_validate(record, from_attributes=True).model_dump(exclude_defaults=True)
    return json.dumps(data, separators=(",", ":"), allow_nan=False) + "\n"


def loads(text: str | bytes) -> live.Trace:
    try:
        data = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise TraceError(f"This is not a saved run, or it is cut short: {error}.") from None
    if not isinstance(data, dict) or data.get("format") != FORMAT:
        raise TraceError(f'This is not a saved run: it lacks "format": "{FORMAT}".')
    if isinstance(data.get("version"), int) and data["version"] > VERSION:
        raise TraceError(
            f"This run has format version {data['version']}, and {VERSION} is the newest known.",
            hint="Upgrade decoding-playground.",
        )
    try:
        return _trace(_Run.model_validate(data))
    except ValidationError as error:
        first = error.errors()[0]
        place = ".".join(map(str, first["loc"]))
        raise TraceError(f"The saved run is damaged at {place}: {first['msg']}.") from None
    except (ValueError, InputError, zlib.error, binascii.Error) as error:
        raise TraceError(f"The saved run is damaged: {error}") from None


def _step_record(step: live.Step, mask: int) -> _Step:
    return _Step(
        chosen=_candidate_record(step.chosen),
        forced=step.forced,
        mask=mask,
        log_allowed_mass=_finite(step.log_allowed_mass),
        only_end=step.only_end,
        exact=step.exact,
        struck=list(step.struck),
        seconds=_Seconds(**vars(step.timing)),
        top_allowed=list(map(_candidate_record, step.top_allowed)),
        top_masked=list(map(_candidate_record, step.top_masked)),
        partial=_partial_record(step.partial) if step.partial else None,
        **{name: getattr(step, name) for name in _MARKS},
    )


def _candidate_record(candidate: live.Candidate) -> _Candidate:
    return _Candidate(
        id=candidate.token_id,
        hex=candidate.token_bytes.hex(),
        log_prob=_finite(candidate.log_prob),
        special=candidate.special_name,
        end=candidate.is_end,
        bound=candidate.is_bound,
    )


def _partial_record(partial: live.Partial) -> _Partial:
    logs = {name: _finite(getattr(partial, name)) for name in _PARTIAL_LOGS}
    return _Partial.model_validate(vars(partial) | logs, from_attributes=True)


def _partial(record: _Partial, log_allowed_mass: float) -> live.Partial:
    logs: dict[str, Any] = {name: _log(getattr(record, name)) for name in _PARTIAL_LOGS}
    partial = replace(live.Partial(**dict(record) | logs), usage=live.Usage(**dict(record.usage)))
    if partial.least_log_allowed_mass > log_allowed_mass:
        raise ValueError("an interval ends before it begins.")
    return partial


def _finite(log: float) -> float | None:
    return None if log == -math.inf else log


def _log(stored: float | None) -> float:
    return -math.inf if stored is None else stored


def _trace(run: _Run) -> live.Trace:
    size = run.model.vocabulary_size
    masks = [_mask_bits(stored, size) for stored in run.masks]
    return live.Trace(
        live.ModelInfo(**dict(run.model)),
        _source(run.constraint),
        live.EngineInfo(**dict(run.engine)),
        live.Prompt(**dict(run.prompt)),
        live.Sampling(**dict(run.sampling)),
        tuple(_step(index, step, masks, size) for index, step in enumerate(run.steps)),
        live.Outcome(**dict(run.outcome)) if run.outcome else None,
        tuple(live.CallbackSource(**dict(callback)) for callback in run.callbacks),
        live.CachedPrefix(**dict(run.cached)),
        live.Usage(**dict(run.usage)),
    )


def _source(record: _Constraint | None) -> live.ConstraintSource | None:
    if record is None:
        return None
    return replace(live.ConstraintSource(**dict(record)), answer=_source(record.answer))


def _mask_bits(stored: str, size: int) -> bytes:
    length, inflater = (size + 7) // 8, zlib.decompressobj()
    bits = inflater.decompress(base64.b64decode(stored, validate=True), length + 1)
    if len(bits) != length or not inflater.eof:
        raise ValueError("a mask is not as wide as the vocabulary.")
    return bits


def _step(index: int, step: _Step, masks: list[bytes], size: int) -> live.Step:
    if step.mask >= len(masks):
        raise ValueError(f"the mask of step {index} is missing.")
    if max([*step.struck, *step.replaced, step.draft or 0]) >= size:
        raise ValueError(f"step {index} names a token that the vocabulary lacks.")
    mask = unpack(masks[step.mask], size)

    def candidate(record: _Candidate, allowed: bool) -> live.Candidate:
        if record.id >= size or mask[record.id] != allowed:
            raise ValueError(f"token {record.id} of step {index} does not agree with its mask.")
        text, log_prob = bytes.fromhex(record.hex), _log(record.log_prob)
        return live.Candidate(
            record.id, text, log_prob, allowed, record.special, record.end, record.bound
        )

    return live.Step(
        index=index,
        chosen=candidate(step.chosen, True),
        forced=step.forced,
        allowed_count=int(mask.sum()),
        log_allowed_mass=_log(step.log_allowed_mass),
        only_end=step.only_end,
        exact=step.exact,
        timing=live.Timing(**dict(step.seconds)),
        top_allowed=tuple(candidate(record, True) for record in step.top_allowed),
        top_masked=tuple(candidate(record, False) for record in step.top_masked),
        struck=tuple(step.struck),
        vocabulary_size=size,
        packed_mask=masks[step.mask],
        partial=_partial(step.partial, _log(step.log_allowed_mass)) if step.partial else None,
        **{name: getattr(step, name) for name in _MARKS},
    )
