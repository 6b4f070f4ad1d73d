"""All that decides a study's answers, but for the model and the rows."""

from __future__ import annotations

import copy
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

from pydantic import NonNegativeFloat, TypeAdapter, ValidationError

from playground.analysis.importance import positive_int
from playground.analysis.studies.paths import ITEMS
from playground.analysis.studies.rows import Cells, fill
from playground.analysis.studies.spelling import labels_by_path
from playground.constraints.base import Constraint
from playground.constraints.choice import Choice
from playground.constraints.convert import as_constraint
from playground.constraints.instructions import instruction_for
from playground.constraints.sequences.joined import Sequence
from playground.constraints.sequences.text import Text
from playground.core.errors import InputError
from playground.core.trace import AFTER_SHOWN
from playground.core.vocabulary import common_prefix_length
from playground.models.chat.messages import with_system_text

if TYPE_CHECKING:
    from playground.decoding.session import Session
    from playground.models.base import Model

ByLabel = Mapping[str, Mapping[str, float]]
"""For each JSON path that holds a label, a number for each of its labels."""
_PORTABLE_KINDS = "regex", "choice", "json_schema", "lark", "tools"
_FREE_LABEL_TOKENS = 32
_NEED_A_CONSTRAINT = "engine", "show_schema", "callbacks"
_LEAN: TypeAdapter[ByLabel | None] = TypeAdapter(dict[str, dict[str, NonNegativeFloat]] | None)


@dataclass(frozen=True)
class StudySetup:
    """`template` is a raw prompt or messages, and `options` are further keywords of `Session`.

    Answers are given in the terms of `read_as`, and validated by it. That is the user's own
    constraint, where `constraint` is another spelling of it, or None. With `whole_labels` the
    likeliest whole label replaces the one that was written, after a division by its `lean`.
    """

    constraint: Constraint | None
    template: Any
    options: Mapping[str, Any] = field(default_factory=dict)
    max_tokens: int = 256
    read_as: Constraint | None = None
    whole_labels: bool = False
    lean: ByLabel | None = None

    @property
    def is_chat(self) -> bool:
        return not isinstance(self.template, str)

    @property
    def users_constraint(self) -> Constraint | None:
        return self.read_as or self.constraint

    @cached_property
    def answer_part(self) -> Constraint | None:
        """The part of the user's constraint that holds the answer."""
        return split_reasoning(self.users_constraint)[1]

    @cached_property
    def labels(self) -> dict[str, tuple[str, ...]]:
        """The user's own labels at each path that holds just one."""
        found = labels_by_path(self.answer_part)
        return {path: labels for path, labels in found.items() if ITEMS not in path}

    @cached_property
    def own_labels(self) -> dict[str, dict[str, str]]:
        """At each path, the user's label for the one that is written in its place."""
        written = labels_by_path(split_reasoning(self.constraint)[1])
        own = labels_by_path(self.answer_part)
        shared = [path for path in own if len(written.get(path, ())) == len(own[path])]
        return {path: _paired_labels(written[path], own[path]) for path in shared}

    @property
    def has_own_draw(self) -> bool:
        return any(self.options.get(name) for name in ("sampler", "logits_processor"))

    def works_on(self, model: Model) -> str:
        """What the setup needs of the place where it will run."""
        source = self.constraint.describe() if self.constraint else None
        is_ours = source is not None and (
            source.kind not in _PORTABLE_KINDS
            or source.any_order
            or source.whitespace not in (None, "flexible")
        )
        reasons_plainly = self.options.get("thinking") and not model.thinks
        if is_ours or reasons_plainly or self.has_own_draw or self.options.get("callbacks"):
            return "this library"
        return "needs logprobs" if self.whole_labels else "any server"

    def keywords(self) -> dict[str, Any]:
        """The keywords of `Study` that make this setup."""
        names = "constraint", "max_tokens", "read_as", "whole_labels", "lean"
        prompt = {"prompt": None, "messages": None} | self._prompt(self.template)
        return {name: getattr(self, name) for name in names} | prompt | dict(self.options)

    def _prompt(self, value: Any) -> dict[str, Any]:
        return {"messages" if self.is_chat else "prompt": value}

    def with_options(self, **options: Any) -> StudySetup:
        return replace(self, options={**self.options, **options})

    def written_as(self, constraint: Constraint | None) -> StudySetup:
        """The model writes under another constraint, and the answers stay in the user's terms."""
        return replace(self, constraint=constraint, read_as=self.users_constraint)

    def unconstrained(self, reasons: bool) -> StudySetup:
        """The same prompt with no constraint. `reasons` says whether the model reasons first."""
        template, max_tokens = self.template, self.max_tokens
        if self.options.get("show_schema"):  # The prompt must go on showing it.
            shown = instruction_for(self.constraint)
            raw = not self.is_chat
            template = shown + AFTER_SHOWN + template if raw else with_system_text(template, shown)
        if isinstance(self.users_constraint, Choice) and not reasons:  # Nothing would end the text.
            max_tokens = min(max_tokens, _FREE_LABEL_TOKENS)
        options = {k: v for k, v in self.options.items() if k not in _NEED_A_CONSTRAINT}
        return StudySetup(None, template, options, max_tokens, read_as=self.users_constraint)

    def session(self, model: Model, cells: Cells, prefix_stop: int | None = None) -> Session:
        from playground.decoding.session import Session  # It imports torch.

        prompt = self._prompt(fill(self.template, cells))
        options = {"prefix_stop": prefix_stop, **prompt, **self.options}
        return Session(model, self.constraint, **options)

    def shared_prefix(self, model: Model, names: Mapping[str, str]) -> int:
        """How many characters all prompts begin with. Raises if the setup can run no row."""
        self.session(model, dict.fromkeys(names, "a"))
        plain = self.with_options(show_schema=False)  # `prefix_stop` does not count what is shown.
        probes = [plain.session(model, dict.fromkeys(names, cell)).prompt.text for cell in "ab"]
        # A space belongs to the token that follows it, which differs from row to row.
        length = len(probes[0][: common_prefix_length(*probes)].rstrip())
        # What is shown stands before a raw prompt, and the position 0 would leave it out.
        return max(length, bool(self.options.get("show_schema")))


def _paired_labels(written: tuple[str, ...], own: tuple[str, ...]) -> dict[str, str]:
    """A label that both have stands for itself. The others are paired in their order."""
    by_name = {label.strip(): label for label in own}
    same = {label: by_name[label.strip()] for label in written if label.strip() in by_name}
    same |= {label: label for label in written if label in own}
    others = [label for label in own if label not in same.values()]
    return same | dict(zip((label for label in written if label not in same), others, strict=False))


def checked_setup(
    model: Model,
    constraint: object,
    prompt: object,
    messages: object,
    options: dict[str, Any],
    max_tokens: object,
    read_as: object,
    whole_labels: bool,
    lean: object,
) -> StudySetup:
    """A setup from the arguments of `Study`. A session checks the `options` themselves."""
    is_raw, is_chat = isinstance(prompt, str), isinstance(messages, list | tuple)
    if not ((is_raw and messages is None) or (is_chat and prompt is None)):
        raise InputError("Give either a prompt, which is a text, or a list of messages.")
    try:
        checked_lean = _LEAN.validate_python(lean)
    except ValidationError:
        raise InputError("lean must be as {path: {label: a probability}}.") from None
    setup = StudySetup(
        None if constraint is None else as_constraint(constraint),
        prompt if is_raw else copy.deepcopy(messages),
        options,
        positive_int("max_tokens", max_tokens),
        None if read_as is None else as_constraint(read_as),
        bool(whole_labels or lean),
        checked_lean,
    )
    if setup.whole_labels and not (setup.labels and setup.constraint):
        raise InputError("whole_labels needs a Choice, or a schema with an enum of texts.")
    return setup


def split_reasoning(constraint: Constraint | None) -> tuple[str, Constraint | None]:
    """For free text and then an answer: the marker between them, and the answer's constraint."""
    match constraint:
        case Sequence(parts=(Text(until=str(marker)), answer)):
            return marker, answer
    return "", constraint
