"""Findings about a rule that took away what the model was sure of."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from typing import Any, NamedTuple

from playground.analysis.findings import edits
from playground.analysis.findings.finding import Finding, Fix
from playground.analysis.findings.reading import Reading, denied, squeezed
from playground.analysis.findings.wording import code, percent, token, weighed
from playground.constraints.explain.reason import Span
from playground.constraints.json_prefix import JsonPrefix, read_prefix
from playground.constraints.tools import ToolCalls
from playground.core.trace import Candidate, ConstraintSource, Step

_UPPER, _LOWER = ("maximum", "exclusiveMaximum"), ("minimum", "exclusiveMinimum")
_KEYWORDS = (*_UPPER, *_LOWER, "maxLength", "minLength", "maxItems", "minItems", "enum", "const")
_ARRAYS = {
    "maxItems": ("another item", "closed the array"),
    "minItems": ("to close the array", "kept it open"),
}
_MEMBER = re.compile(r'"(\w+)"\s*:\s*')
_SCALAR = re.compile(
    rb'"(?:[^"\\]|\\.)*(?P<closed>")?|(?=[-\d])-?\d*(?:\.\d*)?(?:[eE][-+]?\d+)?|[a-z]+'
)
_SURE_OF_A_VALUE, _SURE_OF_A_TOKEN = 0.25, 0.5


class _Keyword(NamedTuple):
    name: str
    value: Any
    span: Span
    value_start: int


class _Value(NamedTuple):
    """A scalar as far as it is written. `whole` if what ends it is written too."""

    text: bytes
    whole: bool


def overruled_by_keyword(run: Reading) -> Iterator[Finding]:
    """The first time that each bound, length or enum of a schema overrules the model."""
    if run.source is None or run.source.kind not in ("json_schema", "tools"):
        return
    seen: set[tuple[Span, ...]] = set()
    for step, wanted in _overruled(run, _SURE_OF_A_VALUE):
        refusal = run.refusal(step.index, wanted)
        if refusal is None or refusal[1].spans in seen:
            continue
        byte, reason = refusal
        seen.add(reason.spans)
        cited = [k for span in reason.spans if (k := _keyword(run.source.source, span))]
        if cited and reason.rule:
            yield _keyword_finding(run, step, wanted, byte, reason.rule, cited)


def overruled_by_rule(run: Reading) -> Iterator[Finding]:
    """Outside a schema: the first time that each rule masks a token the model was sure of."""
    if run.source is None or run.source.kind == "json_schema":
        return
    seen: set[str | None] = set()
    for step, wanted in _overruled(run, _SURE_OF_A_TOKEN):
        word = wanted.token_bytes.strip()
        if step.only_end or (word and run.onward(step.index).lstrip().startswith(word)):
            continue  # The model got its word, with other white space around it.
        refusal = run.refusal(step.index, wanted)
        if refusal and refusal[1].rule not in seen:
            seen.add(refusal[1].rule)
            why = refusal[1].text.replace("`", "ˋ")
            text = f"It wanted {weighed(wanted)} and got {weighed(step.chosen)}: {why}."
            yield Finding("overruled", step.index, "The constraint overruled the model here.", text)


def _overruled(run: Reading, least: float) -> Iterator[tuple[Step, Candidate]]:
    for step in run.steps:
        wanted = denied(step)
        if wanted and not step.forced and wanted.probability >= max(least, step.allowed_mass):
            yield step, wanted


def _keyword_finding(
    run: Reading, step: Step, wanted: Candidate, byte: int, rule: str, cited: list[_Keyword]
) -> Finding:
    assert run.source is not None
    attempt = run.before(step.index) + wanted.token_bytes
    accepted = run.offsets[step.index] + byte
    state = _place(run, attempt[:accepted])
    start = accepted - len(state.partial)
    keyword, share = cited[0], percent(wanted.probability)
    value = _scalar(attempt, start) if state.expecting == "value" else None
    same = False
    if keyword.name in _ARRAYS:
        value, (wish, outcome) = None, _ARRAYS[keyword.name]
        text = f"It wanted {wish} ({share}), and {code(rule)} {outcome}."
    elif value and (left := _written(run, min(start, run.offsets[step.index]), state)):
        same = squeezed(left.text).lower().startswith(squeezed(value.text).lower())
        same &= keyword.name in ("enum", "const")
        unfinished = not value.whole and value.text.startswith(b'"')
        text = f"It wanted {code(value.text + '…'.encode() * unfinished)} ({share}), and "
        text += f"{code(rule)} left it {code(left.text)}{'' if left.whole else ' so far'}."
    else:
        text = f"It wanted {weighed(wanted)}, and {code(rule)} left it {token(step.chosen)}."
    if run.session.valid and not same:
        text += " The output is valid, and probably wrong."
    fixes = (fix for keyword in cited for fix in _fixes(run.source, keyword, value))
    attempts = [attempt[: accepted + 1]]
    if value and value.whole and not value.text.startswith(b'"'):
        # What the model put after the number may be refused for a reason of its own.
        attempts = [attempt[: start + len(value.text)] + end for end in (b",", b"}", b"]")]
        attempts += [] if state.containers else [value.text]
    fix = next((fix for fix in fixes if _admits(fix, attempts)), None)
    return Finding("overruled", step.index, "The schema overruled the model here.", text, fix)


def _place(run: Reading, text: bytes) -> JsonPrefix:
    """Where the text stands in its JSON, which among tool calls is the last one's arguments."""
    if isinstance(calls := run.session.constraint, ToolCalls):
        written = text.decode(errors="surrogateescape")
        found = calls.scan(written)
        last = written[found.calls[-1].start : found.calls[-1].end] if found and found.calls else ""
        text = last.encode(errors="surrogateescape")
    return read_prefix(text)


def _admits(fix: Fix, texts: list[bytes]) -> bool:
    return any(fix.constraint and edits.begins(fix.constraint, text) for text in texts)


def _scalar(text: bytes, start: int) -> _Value | None:
    match = _SCALAR.match(text, start)
    if match is None:
        return None
    is_string = match[0].startswith(b'"')
    return _Value(match[0], bool(match["closed"]) if is_string else match.end() < len(text))


def _written(run: Reading, offset: int, place: JsonPrefix) -> _Value | None:
    """The scalar that the run has at the same path. It begins at `offset` or soon after."""
    for start in range(offset, min(offset + 48, len(run.output))):
        if value := _scalar(run.output, start):
            state = _place(run, run.output[:start])
            if state.expecting == "value" and not state.partial and state.path() == place.path():
                return value._replace(whole=value.whole or run.finished)
    return None


def _keyword(source: str, span: Span) -> _Keyword | None:
    member = _MEMBER.match(source, span.start)
    if member is None or member[1] not in _KEYWORDS:
        return None
    return _Keyword(member[1], json.loads(source[member.end() : span.end]), span, member.end())


def _fixes(source: ConstraintSource, keyword: _Keyword, wanted: _Value | None) -> Iterator[Fix]:
    """The gentlest first. Each changes the keyword's own characters and no others."""
    text, (start, end), name = source.source, keyword.span, keyword.name

    def edited(label: str, start: int, end: int, new: str) -> Fix:
        return Fix(label, replace(source, source=text[:start] + new + text[end:]))

    if (limit := _new_limit(keyword, wanted)) is not None:
        verb = "Raise" if limit > keyword.value else "Lower"
        yield edited(f"{verb} {name} to {limit}", keyword.value_start, end, str(limit))
    if name == "enum" and wanted and (wanted.whole or not wanted.text.startswith(b'"')):
        item, last = wanted.text.decode(errors="replace"), len(text[: end - 1].rstrip())
        yield edited(f"Add {item} to the enum", last, last, f", {item}")
    if (before := text[:start].rstrip()).endswith(","):
        start = len(before) - 1
    elif comma := re.match(r"\s*,\s*", text[end:]):
        end += comma.end()
    yield edited(f"Remove {name}", start, end, "")


def _new_limit(keyword: _Keyword, wanted: _Value | None) -> int | None:
    """With room to spare, as only the next token of the wanted value is known."""
    if keyword.name in ("maxLength", "maxItems"):
        return max(2 * int(keyword.value), len(wanted.text) if wanted else 1)
    if wanted and keyword.name in (*_UPPER, *_LOWER, "minLength"):
        with suppress(ValueError, OverflowError):
            value = json.loads(wanted.text)
            if isinstance(value, str):
                return len(value)
            sign = 1 if keyword.name in _UPPER else -1
            return 0 if sign * value < 0 else sign * int(10 ** len(str(int(abs(value)))))
    return None
