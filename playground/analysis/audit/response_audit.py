"""Audit one response: each choice's answer, and each of its tool calls."""

import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from playground.analysis.audit.exchanges import chunks_in, request_in
from playground.analysis.audit.loose_json import Json, as_plain_data, at, text_at
from playground.analysis.audit.measure import Instruments, measured
from playground.analysis.audit.requests import Request, echoed_request, read_request
from playground.analysis.audit.responses import Call, LoggedReply, read_replies
from playground.analysis.audit.result import Audit, Output, Status
from playground.analysis.audit.violations import UNFINISHED, Inspection, Violation, inspect_text
from playground.analysis.findings.loops import loop_in
from playground.constraints.explain.reason import listing
from playground.constraints.json_prefix import path_of
from playground.constraints.schema import JsonSchema
from playground.core.errors import ConstraintError, EngineError, InputError, TokenRejected

# Without a reasoning parser, a server leaves the thinking block in the content. The prompt may
# have opened it.
_THINKING = re.compile(r"\s*<think>(.*?)(?:</think>\s*|\Z)|(?!\s*[{\[])(.*?)</think>\s*", re.DOTALL)
# How the model families open a call. Some write only its JSON.
_CALL_OPENING = re.compile(
    r"<\|?(?:tool_call|python_tag)|<｜tool▁call|<function[=_]|\[TOOL_CALLS]|to=functions\."
    r'|\{\s*"name"\s*:\s*"[^"]*"\s*,\s*"(?:arguments|parameters)"\s*:'
)
_UNPARSED = "a call is left in the content, so the server's tool-call parser did not read it"
_ENDLESS_SPACES = 12
_LONE_SURROGATE = re.compile("[\ud800-\udfff]")


def audit(request: Any, response: Any, model: Any = None, tokenizer: Any = None) -> Audit:
    """Check a logged response against the constraint in its request, and find every violation.

    The two are dicts as a log holds them, and a streamed response is the list of its chunks.
    Logged top logprobs give each step's pruned mass as an interval. A `tokenizer` adds the masks,
    and a `model` gives every figure exactly. Either may be a name.
    """
    request, response = as_plain_data(request), as_plain_data(response)
    chunks = chunks_in(response) or chunks_in({"response": response})
    body = request_in(request) or (request if isinstance(request, dict) else None)
    return audit_exchange(body, chunks, Instruments.of(model, tokenizer))


def audit_exchange(body: Json | None, chunks: list[Json], given: Instruments) -> Audit:
    replies = read_replies(chunks)
    body = body or echoed_request(chunks)
    if body is None:
        hint = "A Batch API keeps the requests in a file of their own: give both files."
        raise InputError("The response has no request, which would hold its constraint.", hint=hint)
    try:
        request = read_request(body)
        by_choice = (_outputs(request, reply, given) for reply in replies)
        outputs = [_placed(each, choice) for choice, own in enumerate(by_choice) for each in own]
    except RecursionError:
        raise InputError("The request or its answer nests too deeply to be read.") from None
    return Audit(tuple(outputs))


def _outputs(request: Request, reply: LoggedReply, given: Instruments) -> Iterator[Output]:
    """Text beside a call is the model's remark on it, which no constraint governs."""
    calls = list(reply.calls.values())
    if reply.refusal:
        yield Output(reply.refusal, "refused", notes=("The model refused to answer.",))
    elif reply.is_malformed:
        reason = f"the server could not use what the model wrote ({reply.finish})"
        yield Output(reply.text, "invalid", (_of_reply(reason, "tools"),))
    elif not calls and reply.calls_hosted_tool and not reply.text:
        yield Output("", "unconstrained", notes=("It only calls a tool of the provider's own.",))
    elif not calls:
        yield _answer(request, reply, given)
    for number, call in enumerate(calls):
        is_last = number == len(calls) - 1
        yield _call(request, call, number, reply.interruption if is_last else None)


def _answer(request: Request, reply: LoggedReply, given: Instruments) -> Output:
    text, reasoning, notes = _LONE_SURROGATE.sub("\ufffd", reply.text), reply.reasoning, []
    if at(request.body, "echo") is True:
        text = text.removeprefix(text_at(request.body, "prompt"))
    lacks_call = request.needs_call and not reply.calls_hosted_tool
    constraint = None if lacks_call else request.constraint
    start = 0
    thinking = _THINKING.match(text) if "think>" in text else None
    if thinking and (constraint is None or constraint.validation_error(text)):
        start, reasoning = thinking.end(), (thinking[1] or thinking[2] or "").strip()
        notes.append("Its content begins with the reasoning, and what follows that was judged.")
    if reply.interruption and reasoning and not text[start:].strip():
        notes.append("It had not finished its reasoning.")
    if reply.stop_string:
        notes.append(f"It stopped at the stop string {reply.stop_string!r}.")

    inspection = inspect_text(constraint, text[start:]) if constraint else None
    violations = list(inspection.violations) if inspection else []
    if lacks_call:
        reason = "the request requires a call, and the reply makes none"
        violations.append(_of_reply(reason, UNFINISHED if reply.interruption else "tool_choice"))
    is_valid_answer = inspection and not violations
    if not is_valid_answer and (call := _unparsed_call(request, text[start:])):
        keyword = UNFINISHED if reply.interruption else "tools"
        violations.append(Violation("$", call.start(), _UNPARSED, keyword, call.end(), "$"))
    output = _judged(text[start:], inspection, violations, reply.interruption)
    output = replace(output, reasoning=reasoning, notes=(*output.notes, *notes))
    if inspection:
        try:
            output = measured(output, inspection, request, reply, given)
        except (InputError, ConstraintError, EngineError, TokenRejected) as error:
            output = replace(output, notes=(*output.notes, f"It has no steps: {error.message}"))
    return _after(output, text[:start])


def _unparsed_call(request: Request, text: str) -> re.Match[str] | None:
    """The opening of a call, if the name of one of the request's tools follows it."""
    opening = _CALL_OPENING.search(text)
    names = (rf"\b{re.escape(name)}\b" for name in request.callable_tools)
    is_call = opening and any(re.search(name, text[opening.start() :]) for name in names)
    return opening if is_call else None


def _call(request: Request, call: Call, number: int, interruption: str | None) -> Output:
    constraint = request.tool_constraint(call.name)
    text = _LONE_SURROGATE.sub("\ufffd", call.arguments)
    if not text and not interruption and isinstance(constraint, JsonSchema):
        text = "{}"  # Most servers give a call with no arguments so.
    inspection = inspect_text(constraint, text) if constraint else None
    violations = []
    if call.name not in request.tools:
        known = f"it must be {listing(request.tools)}" if request.tools else "the request has none"
        violations.append(_of_reply(f"there is no tool {call.name!r}: {known}", "tools"))
    elif call.name not in request.callable_tools:
        allowed = listing(request.callable_tools) or "no tool"
        violations.append(_of_reply(f"tool_choice allows {allowed}", "tool_choice"))
    if number and not request.allows_parallel:
        violations.append(_of_reply("the request allows only one call", "parallel_tool_calls"))
    violations += inspection.violations if inspection else ()
    return replace(_judged(text, inspection, violations, interruption), tool=call.name)


def _judged(
    text: str,
    inspection: Inspection | None,
    violations: list[Violation],
    interruption: str | None,
) -> Output:
    """The output, with what is said of its ending: whether it was cut off, and whether it loops."""
    constraint = inspection.constraint if inspection else None
    document = inspection.document if inspection else None
    repeated = document.repeated_keys if document else []
    notes = [f"{path_of(path)} is written twice, and the last counts." for path in repeated]
    if constraint:
        notes += [f"Of its {constraint.noun}: {warning}" for warning in constraint.warnings]
    is_unfinished = any(violation.keyword == UNFINISHED for violation in violations)
    loop = _loop(text) if interruption or is_unfinished else None
    if interruption:
        notes.append(f"It was cut off {interruption}.")
    if loop:
        notes.append(f"It ends in a loop: it {loop[1]}.")
    ending = f", cut off {interruption}" * bool(interruption)
    ending += f", in a loop: it {loop[1]}" if loop else ""
    violations = [
        replace(each, reason=each.reason + ending) if each.keyword == UNFINISHED else each
        for each in violations
    ]
    status: Status = "valid" if constraint else "unconstrained"
    if any(violation.keyword != UNFINISHED for violation in violations):
        status = "invalid"
    elif violations:
        status = "cut off" if interruption else "invalid"
    paths = ["$"] if constraint else []
    if document:
        parents = {path[:-1] for path in document.values if path}
        paths = [path_of(path) for path in document.values if path not in parents]
    return Output(
        text,
        status,
        tuple(violations),
        constraint=constraint,
        cut_off=bool(interruption),
        loop=loop[0] if loop else None,
        paths=tuple(paths),
        notes=tuple(notes),
    )


def _loop(text: str) -> tuple[int, str] | None:
    """The position from which the text loops, and what it does there."""
    if len(text) - len(text.rstrip()) >= _ENDLESS_SPACES:
        return len(text.rstrip()), "writes white space without end"
    data = text.encode()
    loop = loop_in(data)
    return loop and (len(data[: loop.offset].decode(errors="ignore")), loop.symptom)


def _of_reply(reason: str, keyword: str) -> Violation:
    """A violation that has no place in the text."""
    return Violation("$", 0, reason, keyword, 0, "$")


def _after(output: Output, before: str) -> Output:
    """Positions count from the start of the logged content, with any reasoning in it."""
    shift = len(before)
    violations = (
        replace(v, position=v.position + shift, end=v.end + shift) for v in output.violations
    )
    loop = None if output.loop is None else output.loop + shift
    return replace(output, text=before + output.text, violations=tuple(violations), loop=loop)


def _placed(output: Output, choice: int) -> Output:
    violations = (replace(each, choice=choice, tool=output.tool) for each in output.violations)
    return replace(output, choice=choice, violations=tuple(violations))
