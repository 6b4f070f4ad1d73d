"""Detectors for a mask that removed a token that the model was confident of.

A text says that Maria is 34, and the schema has `"maximum": 30`. The model writes "3", wants "4"
with 96%, and gets "0". The output is valid, and that masked "4" is the only sign of trouble.
"""

import json
import math
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from typing import Any, NamedTuple

from playground.analysis.findings import edits, wording
from playground.analysis.findings.finding import Evidence, Finding, Fix, Force, masked_argmax
from playground.analysis.findings.wording import code, with_probability
from playground.constraints.explain.reason import Span
from playground.constraints.json_prefix import JsonPrefix, read_prefix
from playground.constraints.tools import ToolCalls
from playground.core import interval
from playground.core.interval import Interval
from playground.core.trace import Candidate, ConstraintSource, Step
from playground.core.vocabulary import common_prefix_length

_TRAP_PRUNED_MASS = 0.9
_TRAP_LOOK_BACK = 4
_TRAP_RATIO = 10  # How many times likelier than the path the other token must be.
_TRAP_LEAST_FORK = 0.1  # Below this, the model was guessing when it took the first token.
_WORD = re.compile(rb"[0-9A-Za-z\x80-\xff]")

_UPPER_BOUNDS = ("maximum", "exclusiveMaximum")
_BOUNDS = (*_UPPER_BOUNDS, "minimum", "exclusiveMinimum")
_KEYWORDS = (*_BOUNDS, "maxLength", "minLength", "maxItems", "minItems", "enum", "const")
_ARRAY_WORDING = {
    "maxItems": ("another item", "closed the array"),
    "minItems": ("to close the array", "kept it open"),
}
_MEMBER = re.compile(r'"(\w+)"\s*:\s*')
# A JSON string, number or literal, which may be unfinished.
_SCALAR = re.compile(
    rb'"(?:[^"\\]|\\.)*(?P<closed>")?|(?=[-\d])-?\d*(?:\.\d*)?(?:[eE][-+]?\d+)?|[a-z]+'
)


def by_rule(run: Evidence) -> Iterator[Finding]:
    """The first time that each rule of the constraint overrules the model."""
    if run.source is None or not edits.FINDING_SUPPORT[run.source.kind].blames_rules:
        return
    seen: set[str | None] = set()
    for step, wanted in _overruled_steps(run, min_probability=0.5):
        # The first and the last step have detectors of their own.
        if step is run.answer_steps[0] or step.only_end or not _is_about_content(run, step, wanted):
            continue
        refusal = run.refusal(step.index, wanted.token_bytes)
        if refusal and (reason := refusal[1]).rule not in seen:
            seen.add(reason.rule)
            text = f"It wanted {with_probability(wanted)} and got {with_probability(step.chosen)}: "
            text += reason.text.replace("`", "ˋ") + "."
            yield Finding("overruled", step.index, "The constraint overruled the model here.", text)


def _is_about_content(run: Evidence, step: Step, wanted: Candidate) -> bool:
    """False if the model wanted only other white space, punctuation, a fence or another key."""
    if run.in_key(step.index):
        return False
    wish, written = wanted.token_bytes, run.text_from(step.index)
    agreed = common_prefix_length(wish, written)
    before = (run.text_before(step.index) + wish[:agreed]).rstrip()
    wish, written = wish[agreed:], written[agreed:]
    if wish[:1] == b"." and before[-1:].isdigit() and written[:1].isdigit():
        return True  # A decimal point was lost.
    if not _WORD.search(wish) or written.lstrip().startswith(wish.strip()):
        return False
    joins_words = wish[:1] in b" _-" and written[:1] in (b"_", b"-")
    # What a model wants before an object is a sentence about it, unless a key stands there.
    is_preamble = written.lstrip()[:1] in (b"{", b"[") and not before.endswith(b'":')
    return not (joins_words or is_preamble)


def _overruled_steps(run: Evidence, min_probability: float) -> Iterator[tuple[Step, Candidate]]:
    """The steps at which one masked token outweighs all the allowed ones, with that token."""
    for step in run.answer_steps:
        wanted = None if step.forced else masked_argmax(step)
        if wanted and wanted.probability >= max(min_probability, step.allowed_mass):
            yield step, wanted


def forced_end(run: Evidence) -> Iterator[Finding]:
    step = run.answer_steps[-1]
    wanted = masked_argmax(step)
    if not step.chosen.is_end or not wanted or step.allowed_mass >= 0.1:
        return
    # A model that wants a line break or punctuation agrees that it is done.
    if (step.forced and not step.only_end) or not _WORD.search(wanted.token_bytes):
        return
    in_a_word = run.output[-1:].isalnum() and wanted.token_bytes[:1].isalnum()
    if wanted.probability < 0.25 and not in_a_word:
        return
    text = "Only the end was allowed, and the model gave it"
    if not step.only_end:
        text = "The model gave the end"
    text += f" {wording.probability(interval.log_prob(step.chosen))}."
    text += f" It wanted to go on with {with_probability(wanted)}"
    text += ", so the text stops inside a word or a number." if in_a_word else "."
    yield Finding("forced_end", step.index, "The end was forced.", text)


def greedy_traps(run: Evidence) -> Iterator[Finding]:
    """A likely token led to a big prune: " New", meant for " York", must go on with " Zealand"."""
    for position, step in enumerate(run.answer_steps):
        wanted = masked_argmax(step)
        if not wanted or wanted.probability < 0.3 or step.pruned_mass < _TRAP_PRUNED_MASS:
            continue
        # Both must go on with a word. A value that is whole, and must now close, is no trap.
        goes_on = all(_WORD.match(each.token_bytes.strip()) for each in (wanted, step.chosen))
        after_number = step.chosen.token_bytes.isdigit() and wanted.token_bytes[:1].isspace()
        if after_number or not (goes_on and _is_about_content(run, step, wanted)):
            continue
        # Walk back. `path` bounds the logprob, from `fork` on, of any text that comes this way.
        path = interval.log_allowed_mass(step)
        for fork in reversed(run.answer_steps[max(0, position - _TRAP_LOOK_BACK) : position]):
            if fork.forced or run.in_key(fork.index):
                break
            taken = interval.log_prob(fork.chosen)
            path = Interval(path.low + taken.low, path.high + taken.high)
            other = _alternative(run, fork, _TRAP_RATIO * math.exp(path.high))
            if other and fork.chosen.probability >= _TRAP_LEAST_FORK:
                text = (
                    f"At step {fork.index} it took {with_probability(fork.chosen)}, and here it "
                    f"wants {with_probability(wanted)}, which is masked. That leaves this path "
                    f"{wording.probability(path)} in all, where {with_probability(other)} was "
                    "allowed. Only whole texts can confirm a trap, and `diagnose` compares them."
                )
                label = f"Take {wording.visible(other.token_bytes)} at step {fork.index}"
                fix = Fix(label, force=Force(fork.index, other.token_id))
                title = "This looks like a greedy trap."
                yield Finding("greedy_trap", step.index, title, text, fix)
                break
            if fork.pruned_mass >= _TRAP_PRUNED_MASS:  # That is a trap of its own.
                break


def _alternative(run: Evidence, step: Step, min_probability: float) -> Candidate | None:
    """The likeliest allowed token that leads to another text, not to another tokenization."""
    taken = _without_spaces(run.text_from(step.index))
    for other in step.top_allowed:
        if other.probability < max(min_probability, 0.001):
            break
        text = _without_spaces(other.token_bytes)
        differs = not taken.startswith(text) and not text.startswith(taken)
        if differs and _WORD.search(text) and run.allows(step.index, other.token_bytes):
            return other
    return None


def _without_spaces(data: bytes) -> bytes:
    return b"".join(data.split())


class _CitedKeyword(NamedTuple):
    """A keyword that a reason points at. The offsets are into the schema's source."""

    name: str
    value: Any
    span: Span
    value_start: int


class _Scalar(NamedTuple):
    """A JSON scalar as far as it is written. It is `complete` if what ends it is written too."""

    text: bytes
    complete: bool

    @property
    def is_string(self) -> bool:
        return self.text.startswith(b'"')


def by_schema_keyword(run: Evidence) -> Iterator[Finding]:
    """The first time that each bound, length or enum of a schema overrules the model."""
    if run.source is None or not edits.FINDING_SUPPORT[run.source.kind].blames_keywords:
        return
    seen: set[tuple[Span, ...]] = set()
    for step, wanted in _overruled_steps(run, min_probability=0.25):
        refusal = run.refusal(step.index, wanted.token_bytes)
        if refusal is None or refusal[1].spans in seen:
            continue
        byte, reason = refusal
        cited = [k for span in reason.spans if (k := _keyword_at(run.source.source, span))]
        if (
            cited
            and cited[0].name in ("enum", "const")
            and not _wants_other_label(run, step, wanted)
        ):
            continue
        seen.add(reason.spans)
        if cited and reason.rule:
            yield _keyword_finding(run, step, wanted, byte, reason.rule, cited)


def _wants_other_label(run: Evidence, step: Step, wanted: Candidate) -> bool:
    """Whether the model was sure of a value, which the run does not have in another spelling."""
    wish = _without_spaces(wanted.token_bytes).lower()
    is_respelt = _without_spaces(run.text_from(step.index)).lower().startswith(wish)
    # A closing quote asks for a shorter label, which is content too.
    closes = wish[:1] == b'"' and _WORD.match(run.text_from(step.index))
    is_content = bool(closes) or _is_about_content(run, step, wanted)
    return wanted.probability >= 0.5 and is_content and not is_respelt


def _keyword_finding(
    run: Evidence, step: Step, wanted: Candidate, byte: int, rule: str, cited: list[_CitedKeyword]
) -> Finding:
    """`byte` is the first byte of the wanted token that the `rule` refuses."""
    assert run.source is not None
    attempt = run.text_before(step.index) + wanted.token_bytes
    refused_at = run.offsets[step.index] + byte
    state = _json_state(run, attempt[:refused_at])
    start = refused_at - len(state.partial)
    keyword = cited[0].name
    calls = run.constraint
    is_json = not (isinstance(calls, ToolCalls) and calls.style.parameters)
    is_scalar = is_json and state.expecting == "value" and keyword not in _ARRAY_WORDING
    value = _scalar_at(attempt, start) if is_scalar else None

    share = wording.percent(wanted.probability)
    if keyword in _ARRAY_WORDING:
        wish, outcome = _ARRAY_WORDING[keyword]
        text = f"It wanted {wish} ({share}), and {code(rule)} {outcome}."
    elif value and (got := _scalar_written(run, min(start, run.offsets[step.index]), state)):
        dots = "…" if value.is_string and not value.complete else ""
        text = f"It wanted {code(value.text + dots.encode())} ({share}), and "
        text += f"{code(rule)} left it {code(got.text)}{'' if got.complete else ' so far'}."
    else:
        text = f"It wanted {with_probability(wanted)}, and "
        text += f"{code(rule)} left it {wording.token(step.chosen)}."

    # A fix is offered only if it lets through what the model wanted.
    prefixes = [attempt[: refused_at + 1]]
    if value and value.complete and not value.is_string:
        # What the model put after the number may be refused for a reason of its own.
        prefixes = [attempt[: start + len(value.text)] + end for end in (b",", b"}", b"]")]
        prefixes += [] if state.containers else [value.text]
    changes = (change for each in cited for change in _changes(run.source, each, value))
    fixes = (
        Fix(label, edited)
        for label, edited in changes
        if any(run.edit_allows(edited, prefix) for prefix in prefixes)
    )
    title = "The schema overruled the model here."
    return Finding("overruled", step.index, title, text, next(fixes, None))


def _json_state(run: Evidence, prefix: bytes) -> JsonPrefix:
    """Where a prefix stands in its JSON. Among tool calls, that is the last call's arguments."""
    if isinstance(calls := run.constraint, ToolCalls):
        text = prefix.decode(errors="surrogateescape")
        found = calls.scan(text)
        prefix = found.calls[-1].so_far if found and found.calls else b""
    return read_prefix(prefix)


def _scalar_at(text: bytes, start: int) -> _Scalar | None:
    match = _SCALAR.match(text, start)
    if match is None:
        return None
    is_string = match[0].startswith(b'"')
    return _Scalar(match[0], bool(match["closed"]) if is_string else match.end() < len(text))


def _scalar_written(run: Evidence, offset: int, wanted: JsonPrefix) -> _Scalar | None:
    """The scalar that the run has at the wanted path. It begins at `offset` or soon after."""
    for start in range(offset, min(offset + 48, len(run.output))):
        if value := _scalar_at(run.output, start):
            state = _json_state(run, run.output[:start])
            if state.expecting == "value" and not state.partial and state.path() == wanted.path():
                return _Scalar(value.text, value.complete or run.finished)
    return None


def _keyword_at(source: str, span: Span) -> _CitedKeyword | None:
    member = _MEMBER.match(source, span.start)
    if member is None or member[1] not in _KEYWORDS:
        return None
    return _CitedKeyword(member[1], json.loads(source[member.end() : span.end]), span, member.end())


def _changes(
    source: ConstraintSource, keyword: _CitedKeyword, wanted: _Scalar | None
) -> Iterator[tuple[str, ConstraintSource]]:
    """Labelled edits of the keyword, the smallest first: move it, add to it, remove it."""
    text = source.source
    start, end = keyword.span

    def spliced(start: int, end: int, new: str) -> ConstraintSource:
        return replace(source, source=text[:start] + new + text[end:])

    if (limit := _looser_limit(keyword, wanted)) is not None:
        verb = "Raise" if limit > keyword.value else "Lower"
        yield f"{verb} {keyword.name} to {limit}", spliced(keyword.value_start, end, str(limit))
    if keyword.name == "enum" and wanted and (wanted.complete or not wanted.is_string):
        item = wanted.text.decode(errors="replace")
        after_last_item = len(text[: end - 1].rstrip())
        yield f"Add {item} to the enum", spliced(after_last_item, after_last_item, f", {item}")
    # A member goes together with the comma before it, or else with the one after it.
    if (before := text[:start].rstrip()).endswith(","):
        start = len(before) - 1
    elif comma := re.match(r"\s*,\s*", text[end:]):
        end += comma.end()
    yield f"Remove {keyword.name}", spliced(start, end, "")


def _looser_limit(keyword: _CitedKeyword, wanted: _Scalar | None) -> int | None:
    """It leaves room to spare, since only the next token of the wanted value is known."""
    if keyword.name in ("maxLength", "maxItems"):
        return max(2 * int(keyword.value), len(wanted.text) if wanted else 1)
    if wanted and keyword.name in (*_BOUNDS, "minLength"):
        with suppress(ValueError, OverflowError):
            value = json.loads(wanted.text)
            if isinstance(value, str):
                return len(value)
            sign = 1 if keyword.name in _UPPER_BOUNDS else -1
            next_power_of_ten = int(10 ** len(str(int(abs(value)))))
            return 0 if sign * value < 0 else sign * next_power_of_ten
    return None
