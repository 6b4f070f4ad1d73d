"""Audit every exchange of a log, and add them up by field, as a study does."""

from __future__ import annotations

import math
import os
import re
from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

from playground.analysis.audit.exchanges import read_exchanges
from playground.analysis.audit.measure import Instruments
from playground.analysis.audit.pairing import Exchange
from playground.analysis.audit.response_audit import audit_exchange
from playground.analysis.audit.result import Audit, Output
from playground.analysis.fields import field_rows
from playground.analysis.importance import Job, run_to_completion
from playground.analysis.studies.report import general_path
from playground.constraints.load.files import decode_text, read_bytes
from playground.core.arguments import check_types
from playground.core.display import NotebookDisplay
from playground.core.errors import ConstraintError, EngineError, InputError
from playground.core.interval import Interval

if TYPE_CHECKING:
    import pandas

UNREAD = "not audited"
_OVERLAP = "Several requests were waiting, and no id tells which of them the response answers."


@dataclass(frozen=True)
class Entry:
    """One exchange of the log. It has an `audit`, or else a `problem` that says why not."""

    file: str
    line: int
    id: str | None
    audit: Audit | None
    problem: str | None
    exchange: Exchange = field(repr=False)

    @property
    def status(self) -> str:
        return self.audit.status if self.audit else UNREAD


@dataclass(frozen=True)
class FieldTotal:
    """One path over all outputs. The items of an array count as one path, with `[*]`.

    `outputs` have the field or lack it against the rules, and `invalid` of them break a rule there.
    `log_allowed_mass` is the mean over the outputs that have steps, of the field's sum of log Z.
    """

    tool: str | None
    path: str
    outputs: int
    invalid: int
    keywords: dict[str, int]
    log_allowed_mass: Interval | None

    @property
    def pruned_bits(self) -> tuple[float, float] | None:
        """The least and the most that an output has pruned there, on average."""
        if (mass := self.log_allowed_mass) is None:
            return None
        return 0.0 - mass.high / math.log(2), 0.0 - mass.low / math.log(2)


@dataclass(frozen=True)
class LogAudit(NotebookDisplay):
    entries: tuple[Entry, ...]

    @property
    def counts(self) -> dict[str, int]:
        """How many entries have each status, the most frequent first."""
        return dict(Counter(entry.status for entry in self.entries).most_common())

    @property
    def is_unconstrained(self) -> bool:
        """Whether no output was held to any constraint, so that the audit could find nothing."""
        return self.counts.keys() - {"refused"} == {"unconstrained"}

    @property
    def summary(self) -> str:
        count = len(self.entries)
        parts = [f"{number:,} {status}" for status, number in self.counts.items()]
        text = f"{count:,} request{'s' * (count != 1)}: {', '.join(parts)}."
        if loops := sum(entry.audit.loops for entry in self.entries if entry.audit):
            text += f" {loops:,} ended in a loop."
        return text

    @cached_property
    def field_totals(self) -> list[FieldTotal]:
        """The fields that break a rule most often come first."""
        totals: defaultdict[tuple[str | None, str], _Total] = defaultdict(_Total)
        outputs = [output for e in self.entries if e.audit for output in e.audit.outputs]
        ever_broken = {(o.tool, general_path(v.field)) for o in outputs for v in o.violations}
        for output in outputs:
            broken: defaultdict[str, set[str]] = defaultdict(set)
            for violation in output.violations:
                broken[general_path(violation.field)].add(violation.keyword)
            masses = _log_masses(output)
            # An object or an array has a row only if some output breaks a rule there.
            outer = (path for path in _outer_paths(output) if (output.tool, path) in ever_broken)
            for path in dict.fromkeys([*map(general_path, output.paths), *broken, *masses, *outer]):
                totals[output.tool, path].add(broken.get(path, set()), masses.get(path))
        found = [total.finished(*key) for key, total in totals.items()]
        return sorted(found, key=lambda total: -total.invalid)

    @property
    def fields(self) -> pandas.DataFrame:
        """`field_totals` as a data frame."""
        import pandas

        columns = ["tool", "path", "outputs", "invalid", "keywords"]
        rows = [
            [*(getattr(total, name) for name in columns), *(total.pruned_bits or [None, None])]
            for total in self.field_totals
        ]
        return pandas.DataFrame(rows, columns=[*columns, "pruned_bits", "pruned_bits_upper"])

    def __str__(self) -> str:
        return self.summary


@check_types()
def audit_log(*paths: str | os.PathLike[str], model: Any = None, tokenizer: Any = None) -> LogAudit:
    """Audit a file of logged requests and responses, as `audit` does one pair.

    Several files are read as one log, so a Batch API's input and output find each other.
    A line that cannot be audited becomes an entry with a `problem`, and the others go on.
    """
    files = {os.fspath(path): decode_text(read_bytes(path), []) for path in paths}
    exchanges = exchanges_of(files)
    return run_to_completion(audit_job(exchanges, Instruments.of(model, tokenizer)), None)


def exchanges_of(files: Mapping[str, str]) -> list[Exchange]:
    """Raises `InputError` if the texts are no log at all."""
    exchanges = read_exchanges(files)
    if any(exchange.chunks for exchange in exchanges):
        return exchanges
    hint = 'Write a line for each pair, as in {"request": {…}, "response": {…}}.'
    if any(exchange.request for exchange in exchanges):
        hint = "A Batch API keeps them in a file of their own: give both files."
        raise InputError("The log has requests, and no response.", hint=hint)
    cause = f"line {exchanges[0].line}: {exchanges[0].problem}" if exchanges else "it is empty."
    raise InputError(f"The log has no request and no response: {cause}", hint=hint)


def audit_job(exchanges: list[Exchange], given: Instruments) -> Job[LogAudit]:
    entries = []
    for number, exchange in enumerate(exchanges):
        yield f"Request {number + 1:,} of {len(exchanges):,}", number / len(exchanges)
        entries.append(audit_entry(exchange, given))
    return LogAudit(tuple(entries))


def audit_entry(exchange: Exchange, given: Instruments) -> Entry:
    audit, problem = None, exchange.problem
    if not problem and not exchange.chunks:
        problem = "The request has no response."
    if not problem:
        try:
            audit = _audit_of(exchange, given)
        except ConstraintError as error:
            problem = f"Its constraint cannot be used: {error.message}"
        except (InputError, EngineError) as error:
            problem = " ".join(filter(None, [error.message, error.hint]))
    return Entry(exchange.file, exchange.line, exchange.id, audit, problem, exchange)


def _audit_of(exchange: Exchange, given: Instruments) -> Audit:
    """A response with several possible requests is judged only if all would give one verdict."""
    if exchange.rivals is None:
        return audit_exchange(exchange.request, exchange.chunks, given)
    may_be_mixed = len(exchange.chunks) > 1 and not exchange.chunks[0].get("id")
    if may_be_mixed or not exchange.rivals.ask_the_same:
        raise InputError(_OVERLAP, hint="Log each request and its response with one request_id.")
    audit = audit_exchange(exchange.request, exchange.chunks, Instruments(None, given.vocabulary))
    note = f"{_OVERLAP} They have one constraint, so the verdict holds, but the prompt is unknown."
    return Audit(tuple(replace(each, notes=(*each.notes, note)) for each in audit.outputs))


@dataclass
class _Total:
    outputs: int = 0
    invalid: int = 0
    keywords: Counter[str] = field(default_factory=Counter)
    masses: list[Interval] = field(default_factory=list)

    def add(self, keywords: set[str], mass: Interval | None) -> None:
        self.outputs += 1
        self.invalid += bool(keywords)
        self.keywords.update(sorted(keywords))
        self.masses += [mass] if mass else []

    def finished(self, tool: str | None, path: str) -> FieldTotal:
        mean = None
        if count := len(self.masses):
            total = _sum(self.masses)
            mean = Interval(total.low / count, total.high / count)
        keywords = dict(self.keywords.most_common())
        return FieldTotal(tool, path, self.outputs, self.invalid, keywords, mean)


def _outer_paths(output: Output) -> set[str]:
    """The paths of the objects and arrays around its scalars. Any answer is also a `$`."""
    paths = set(map(general_path, output.paths))
    outer = {path[: step.start()] for path in paths for step in re.finditer(r"[.\[]", path)}
    return outer if output.status == "refused" else outer | {"$"}


def _log_masses(output: Output) -> dict[str, Interval]:
    """The sum of log Z in each field of an output, with its keys and punctuation."""
    if output.trace is None or not any(step.tells_pruned_mass for step in output.trace.steps):
        return {}
    parts: defaultdict[str, list[Interval]] = defaultdict(list)
    for row in field_rows(output.trace):
        if row.path.startswith("$") and row.steps:
            parts[general_path(row.path)] += [row.value_log_mass, row.structure_log_mass]
    return {path: _sum(masses) for path, masses in parts.items()}


def _sum(intervals: list[Interval]) -> Interval:
    return Interval(sum(each.low for each in intervals), sum(each.high for each in intervals))
