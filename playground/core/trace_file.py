"""Saving and loading a run as JSON. `docs/reference/formats.md` describes the format.

The pydantic records here are version 1 of the format, with the checks on a file's values. They are
apart from the classes of `trace.py` so that a change to those cannot alter the format unnoticed.
"""

from __future__ import annotations

import base64
import json
import math
import os
import zlib
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import (
    BaseModel,
    BeforeValidator,
    Field,
    PlainSerializer,
    TypeAdapter,
    ValidationError,
)

from playground.core import trace as live
from playground.core.arguments import check_types
from playground.core.errors import TraceError
from playground.core.files import write_file
from playground.core.vocabulary import unpack_mask

FORMAT = "decoding-playground-run"
VERSION = 1
_TRACE = TypeAdapter(live.Trace)
_Natural = Annotated[int, Field(ge=0)]
# Some durations are differences of two measurements, and may fall just below zero.
_Duration = Annotated[float, Field(gt=-1, allow_inf_nan=False)]
# JSON has no infinity, so the logarithm of 0 is stored as null.
_LogProb = Annotated[
    float,
    Field(le=0),
    BeforeValidator(lambda stored: -math.inf if stored is None else stored),
    PlainSerializer(lambda log: None if log == -math.inf else log),
]


class _Candidate(BaseModel):
    id: _Natural
    hex: str
    log_prob: _LogProb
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
    shared_by: int = Field(default=1, gt=0)
    warm_up: bool = False
    network: _Duration = 0.0


class _Usage(BaseModel):
    requests: _Natural = 0
    prompt_tokens: _Natural = 0
    completion_tokens: _Natural = 0


class _Partial(BaseModel):
    listed: _Natural
    unlisted_mass: float = Field(ge=0, le=1)
    least_log_allowed_mass: _LogProb
    log_ceiling_allowed: _LogProb
    log_ceiling_masked: _LogProb
    approximate: bool = False
    usage: _Usage = _Usage()


class _Step(BaseModel):
    chosen: _Candidate
    forced: bool
    mask: _Natural  # An index into `_Run.masks`.
    log_allowed_mass: _LogProb
    only_end: bool
    exact: bool
    struck: tuple[_Natural, ...]
    seconds: _Seconds
    top_allowed: list[_Candidate]
    top_masked: list[_Candidate]
    backtracks: _Natural = 0
    callback: str | None = None
    inserted: bool = False
    replaced: tuple[_Natural, ...] = ()
    jumped: bool = False
    draft: _Natural | None = None
    at_budget: bool = False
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


class _Unsaved(BaseModel):
    role: str
    name: str


class _Engine(BaseModel):
    name: str
    exact: bool
    compile_seconds: _Duration
    notes: tuple[str, ...]


class _Reply(BaseModel):
    opening: str = ""
    closing: str = ""
    gap: str = ""
    answer_opening: str = ""
    answer_closing: str = ""
    budget: _Natural | None = None


class _Prompt(BaseModel):
    text: str
    token_ids: tuple[_Natural, ...]
    messages: tuple[dict[str, Any], ...] | None
    prefix_length: _Natural = 0
    tools: tuple[dict[str, Any], ...] = ()
    documents: tuple[dict[str, str], ...] = ()
    notes: tuple[str, ...] = ()
    thinking: bool | _Natural | None = None
    template_kwargs: dict[str, Any] = {}
    reply: _Reply = _Reply()
    prefix_stop: _Natural | str | None = None
    shown: str = ""


class _Cached(BaseModel):
    tokens: _Natural = 0
    seconds_saved: _Duration = 0.0


class _Sampling(BaseModel):
    temperature: float
    top_k: int
    top_p: float
    seed: int
    min_p: float = 0.0
    repetition_penalty: float = 1.0
    frequency_penalty: float = 0.0
    presence_penalty: float = 0.0
    logit_bias: tuple[tuple[_Natural, Annotated[float, Field(ge=-100, le=100)]], ...] = ()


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
    masks: list[str]  # Each distinct mask once, as base64 of zlib of its bits.
    callbacks: list[_Callback] = []
    unsaved: list[_Unsaved] = []
    cached: _Cached = _Cached()
    usage: _Usage = _Usage()


def save_trace(trace: live.Trace, path: str | os.PathLike[str]) -> None:
    data = dumps(trace).encode("ascii")
    try:
        write_file(path, data)
    except OSError as error:
        raise TraceError(f"The run cannot be saved to {Path(path)}: {error.strerror}.") from None


@check_types()
def load_trace(path: str | os.PathLike[str]) -> live.Trace:
    """Read a saved run of any version. It needs no model and no tokenizer."""
    try:
        return loads(Path(path).read_bytes())
    except OSError as error:
        raise TraceError(f"The run {os.fspath(path)} cannot be read: {error.strerror}.") from None


def dumps(trace: live.Trace) -> str:
    distinct_masks = dict.fromkeys(step.packed_mask for step in trace.steps)
    mask_indices = {bits: index for index, bits in enumerate(distinct_masks)}
    run = _record(
        _Run,
        trace,
        format=FORMAT,
        version=VERSION,
        steps=[_step_record(step, mask_indices[step.packed_mask]) for step in trace.steps],
        masks=[base64.b64encode(zlib.compress(bits)).decode() for bits in distinct_masks],
    )
    data = run.model_dump(exclude_defaults=True)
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
        location = ".".join(map(str, first["loc"]))
        raise TraceError(f"The saved run is damaged at {location}: {first['msg']}.") from None
    except (ValueError, zlib.error) as error:
        raise TraceError(f"The saved run is damaged: {error}") from None


def _record(kind: type[BaseModel], source: object, **given: object) -> BaseModel:
    """A record of the `given` fields. The rest are the source's attributes of the same names."""
    copied = {name: getattr(source, name) for name in kind.model_fields if name not in given}
    return kind.model_validate(copied | given, from_attributes=True)


def _step_record(step: live.Step, mask_index: int) -> BaseModel:
    return _record(
        _Step,
        step,
        chosen=_candidate_record(step.chosen),
        mask=mask_index,
        seconds=step.timing,
        top_allowed=list(map(_candidate_record, step.top_allowed)),
        top_masked=list(map(_candidate_record, step.top_masked)),
    )


def _candidate_record(candidate: live.Candidate) -> _Candidate:
    return _Candidate(
        id=candidate.token_id,
        hex=candidate.token_bytes.hex(),
        log_prob=candidate.log_prob,
        special=candidate.special_name,
        end=candidate.is_end,
        bound=candidate.is_bound,
    )


def _trace(run: _Run) -> live.Trace:
    size = run.model.vocabulary_size
    masks = [_mask_bits(stored, size) for stored in run.masks]
    fields = run.model_dump(exclude={"steps", "masks"})
    fields["sampling"] = live.Sampling(**fields["sampling"])  # It words its own errors.
    fields["steps"] = [_step(index, step, masks, size) for index, step in enumerate(run.steps)]
    return _TRACE.validate_python(fields)


def _mask_bits(stored: str, size: int) -> bytes:
    length = (size + 7) // 8
    inflater = zlib.decompressobj()  # Unlike `zlib.decompress`, it can stop at a length.
    bits = inflater.decompress(base64.b64decode(stored, validate=True), length + 1)
    if len(bits) != length or not inflater.eof:
        raise ValueError("a mask is not as wide as the vocabulary.")
    return bits


def _step(index: int, step: _Step, masks: list[bytes], size: int) -> live.Step:
    if step.mask >= len(masks):
        raise ValueError(f"the mask of step {index} is missing.")
    if max([*step.struck, *step.replaced, step.draft or 0]) >= size:
        raise ValueError(f"step {index} names a token that the vocabulary lacks.")
    mask = unpack_mask(masks[step.mask], size)

    def candidate(record: _Candidate, allowed: bool) -> live.Candidate:
        if record.id >= size or mask[record.id] != allowed:
            raise ValueError(f"token {record.id} of step {index} does not agree with its mask.")
        text = bytes.fromhex(record.hex)
        return live.Candidate(
            record.id, text, record.log_prob, allowed, record.special, record.end, record.bound
        )

    fields: dict[str, Any] = dict(
        step,
        chosen=candidate(step.chosen, True),
        top_allowed=tuple(candidate(record, True) for record in step.top_allowed),
        top_masked=tuple(candidate(record, False) for record in step.top_masked),
    )
    fields["timing"] = live.Timing(**dict(fields.pop("seconds")))
    fields["packed_mask"] = masks[fields.pop("mask")]
    if step.partial:
        if step.partial.least_log_allowed_mass > step.log_allowed_mass:
            raise ValueError("an interval ends before it begins.")
        usage = live.Usage(**dict(step.partial.usage))
        fields["partial"] = replace(live.LogprobBounds(**dict(step.partial)), usage=usage)
    return live.Step(index=index, allowed_count=int(mask.sum()), vocabulary_size=size, **fields)
