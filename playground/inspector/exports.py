"""What the Export menu gives for a run."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

from playground.analysis.export import TARGETS, Run, code_for, steps_csv, trace_of
from playground.core.trace_file import dumps
from playground.inspector.html_file import html_file
from playground.inspector.queries.question import Question


@dataclass(frozen=True)
class SavedFile:
    name: str
    text: str


@dataclass(frozen=True)
class CodeView:
    targets: dict[str, str]
    target: str
    code: str
    warnings: tuple[str, ...]


def _code(run: Run, question: Question) -> CodeView:
    target = question.args.target or next(iter(TARGETS))
    code = code_for(trace_of(run), target, question.max_tokens)
    return CodeView(TARGETS, target, code.text, code.warnings)


EXPORTS: dict[str, Callable[[Run, Question], object]] = {
    "code": _code,
    "save": lambda run, _: SavedFile("run.json", dumps(trace_of(run))),
    "csv": lambda run, _: SavedFile("steps.csv", steps_csv(run)),
    "html": lambda run, _: SavedFile("run.html", html_file(run)),
}
