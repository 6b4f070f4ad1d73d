"""Lint a constraint by running a target's real library on it."""

from contextlib import suppress
from dataclasses import replace
from itertools import islice

from playground.analysis.lint.evidence import Evidence
from playground.analysis.lint.result import Problem, Report, Rewrite
from playground.analysis.lint.rewrites import proposals
from playground.analysis.lint.schema.blame import refused_keywords
from playground.analysis.lint.search import search
from playground.analysis.lint.subject import RunningEngine
from playground.constraints.base import Constraint
from playground.constraints.grammar import Grammar
from playground.constraints.kinds import kind_of
from playground.constraints.schema import JsonSchema
from playground.constraints.tools import ToolCalls
from playground.core.errors import EngineError, EngineFailed, UnsupportedConstraint
from playground.core.limits import limits
from playground.core.timeouts.deadline import cpu_clock
from playground.engines.shipped.libraries import MissingLibrary, Source
from playground.engines.shipped.llama_server import ConstraintDropped
from playground.engines.shipped.routes import ROUTES, source_of
from playground.engines.shipped.trial import LibraryTrial

_MAX_REFUSALS = 5
_NAMES_TOKENS = "It names special tokens, which only a model's vocabulary has."
_TOOLS = "Each tool's parameters were sent as a schema. The call syntax around them was not tested."


def lint_engine(target: str, constraint: Constraint) -> Report:
    if isinstance(constraint, ToolCalls):
        return _lint_tools(target, constraint)
    if _names_tokens(constraint):
        return Report(target, "not run", notes=(_NAMES_TOKENS,))
    constraint = constraint.without_classes()
    try:
        source = source_of(constraint)
    except UnsupportedConstraint as error:
        return Report(target, "run", (_refusal(target, error),))
    try:
        report, has_failed = _run(target, source, constraint)
    except MissingLibrary as error:
        return Report(target, "missing", notes=(f"{error.message} {error.hint}",))
    if has_failed or not report.problems:
        return report

    # What follows only adds to the report, so a failure there must not take the report away.
    try:
        was_refused = report.problems[0].kind == "refuses"
        if isinstance(constraint, JsonSchema) and was_refused:
            report = replace(report, problems=_by_keyword(target, constraint) or report.problems)
        report = replace(report, rewrite=_confirmed_rewrite(constraint, report))
    except (MissingLibrary, EngineError) as error:
        report = replace(report, notes=(*report.notes, f"No rewrite was tried. {error.message}"))
    return report


def _names_tokens(constraint: Constraint) -> bool:
    if isinstance(constraint, Grammar):
        return bool(constraint.dialect and constraint.dialect.special_names)
    return constraint.gbnf is not None and kind_of(constraint).name == "sequence"


def _run(target: str, source: Source, meaning: Constraint) -> tuple[Report, bool]:
    """Hold what the target makes of a source to `meaning`. The flag tells of a crash or a hang."""
    trial = LibraryTrial(target, source)
    evidence = Evidence(RunningEngine(trial), ROUTES[target].label)
    refusal = None
    try:
        with trial:
            evidence.start_clock()
            search(meaning, evidence)
    except UnsupportedConstraint as error:
        refusal = error
    report = Report(
        target,
        "run",
        ((_refusal(target, refusal),) if refusal else ()) + evidence.problems,
        engine=trial.library or None,
        version=trial.version or None,
        notes=(*trial.notes, *evidence.gaps),
        texts_tried=evidence.texts_tried,
        is_unfinished=bool(evidence.gaps),
    )
    return report, isinstance(refusal, EngineFailed)


def _refusal(target: str, error: UnsupportedConstraint) -> Problem:
    verb = "fails on" if isinstance(error, EngineFailed) else "refuses"
    message = f"{ROUTES[target].label} {verb} it: {_sentence(error.message)}"
    return Problem("refuses", message, runs_unconstrained=isinstance(error, ConstraintDropped))


def _sentence(text: str) -> str:
    return text if text.endswith((".", "…")) else f"{text}."


def _by_keyword(target: str, schema: JsonSchema) -> tuple[Problem, ...]:
    """A refused schema's problems, with the keyword of each. Empty if none is to blame alone."""
    silent_refusals = set()

    def refusal_of(text: str) -> str | None:
        try:
            with LibraryTrial(target, Source("json_schema", text)):
                return None
        except EngineFailed:
            raise
        except UnsupportedConstraint as error:
            if isinstance(error, ConstraintDropped):
                silent_refusals.add(_sentence(error.message))
            return _sentence(error.message)

    problems, began = [], cpu_clock()
    blames = islice(refused_keywords(schema.document, refusal_of), _MAX_REFUSALS)
    with suppress(EngineFailed):  # It failed on a schema of our making, which is no finding.
        for (path, keyword, pointer), words in blames:
            message = f"{ROUTES[target].label} refuses {keyword} at {path}: {words}"
            problem = Problem("refuses", message, path, keyword, pointer=pointer)
            problems.append(replace(problem, runs_unconstrained=words in silent_refusals))
            if cpu_clock() - began > limits.compile_seconds:
                break
    return tuple(problems)


def _confirmed_rewrite(constraint: Constraint, report: Report) -> Rewrite | None:
    """The first proposal that the target takes with no invalid text, and with fewer problems."""
    only_loses = all(problem.kind == "loses" for problem in report.problems)
    for proposal in proposals(constraint, report):
        meaning = constraint if proposal.same_meaning else proposal.constraint
        after, _ = _run(report.target, Source(proposal.notation, proposal.text), meaning)
        is_sound = all(problem.kind == "loses" for problem in after.problems)
        is_better = not only_loses or len(after.problems) < len(report.problems)
        if is_sound and is_better and not after.is_unfinished:
            verdict = [f"After it, {p.message}" for p in after.problems]
            verdict = verdict or [f"On {after.engine} {after.version}: {after.summary}."]
            return replace(proposal, changes=(*proposal.changes, *verdict))
    return None


def _lint_tools(target: str, calls: ToolCalls) -> Report:
    whole = Report(target, "run", notes=(_TOOLS,))
    for name, tool in calls.callable_tools.items():
        part = lint_engine(target, JsonSchema(tool.definition["function"].get("parameters", {})))
        if part.status == "missing":
            return part
        named = (replace(p, message=f"{name}: {p.message}", pointer=None) for p in part.problems)
        whole = replace(
            whole,
            problems=(*whole.problems, *named),
            engine=whole.engine or part.engine,
            version=whole.version or part.version,
            notes=tuple(dict.fromkeys([*whole.notes, *part.notes])),
            texts_tried=whole.texts_tried + part.texts_tried,
            is_unfinished=whole.is_unfinished or part.is_unfinished,
        )
    return whole
