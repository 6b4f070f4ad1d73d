"""The changes that tuning tries, each only where the setup or its outputs suggest it.

Nothing here sees a right answer. So no proposal is fitted to the rows that will score it.
"""

from __future__ import annotations

import copy
import json
import math
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Any

from playground.analysis.findings import edits
from playground.analysis.importance import Job
from playground.analysis.labels import find_label
from playground.analysis.studies.answers import Output
from playground.analysis.studies.batches import RowRunner
from playground.analysis.studies.paths import subschemas
from playground.analysis.studies.report import CauseCount
from playground.analysis.studies.rows import Rows, as_text
from playground.analysis.studies.setup import StudySetup
from playground.analysis.studies.spelling import labels_by_path, respelt, with_schema
from playground.analysis.studies.whole_labels import label_paths
from playground.constraints.choice import Choice
from playground.constraints.kinds import kind_of
from playground.constraints.rebuild import rebuilt
from playground.constraints.schema import JsonSchema
from playground.core.errors import Busy, PlaygroundError
from playground.core.trace import ConstraintSource

if TYPE_CHECKING:
    from playground.decoding.session import Session
    from playground.models.base import Model

_LABEL_SPELLING = "leading space", "spelling"
_SPELLING_ROWS = 3
_SPELLING_ODDS = 2  # A label is respelt only if that makes it so many times as likely.
_SHOWN_KINDS = "regex", "json_schema", "lark", "choice"
_OWN_REASONING_TOKENS, _PLAIN_REASONING_TOKENS = 256, 48


@dataclass(frozen=True, eq=False)
class Change:
    """Two changes of one `group` exclude each other. A costly one makes a run much longer."""

    name: str
    group: str
    apply: Callable[[StudySetup], StudySetup]
    is_costly: bool = False


WHOLE_LABELS = Change("The likeliest whole label", "labels", partial(replace, whole_labels=True))
LEAN = Change("The lean corrected", "lean", lambda setup: setup)  # Tuning learns it.


@dataclass(frozen=True)
class Proposals:
    changes: tuple[Change, ...]
    has_labels: bool
    may_lean: bool
    notes: tuple[str, ...]

    def label_base(self, helpful: Sequence[Change]) -> list[Change]:
        """The changes under which whole labels are scored: the model's spelling, and what helps."""
        return [*helpful, *(change for change in self.changes if change.group in _LABEL_SPELLING)]


def propose(
    setup: StudySetup,
    session: Session,
    outputs: Sequence[Output],
    spellings: Mapping[str, str],
    causes: Sequence[CauseCount] | None,
    may_lean: bool,
) -> Proposals:
    """`session` is one of the setup's. `causes` is None unless the constraint may be loosened."""
    changes = [
        *_loosening(setup, causes or ()),
        *_narrowing(setup, outputs),
        *_spelling(setup, spellings),
        *_leading_space(setup),
        *_white_space(setup),
        *_field_order(setup),
        *_showing(setup),
        *_reasoning(setup, session),
    ]
    if any(output.stop_reason == "length" for output in outputs):
        changes.append(Change("Twice as many tokens", "length", _with_more_tokens))
    notes = []
    if causes is None and not isinstance(setup.constraint, Choice):
        notes.append("No rule was loosened. tune(loosen=True) tries the fixes of recurring causes.")
    has_labels = bool(setup.labels) and setup.lean is None
    return Proposals(tuple(changes), has_labels, may_lean, tuple(notes))


def _loosening(setup: StudySetup, causes: Sequence[CauseCount]) -> Iterator[Change]:
    assert setup.constraint is not None
    own = setup.constraint.describe()
    for cause in causes:
        if len(cause.rows) > 1 and cause.fix and (fixed := cause.fix.constraint):
            labels = labels_by_path(rebuilt(setup.constraint, fixed))
            if any(set(mine) - set(labels.get(p, mine)) for p, mine in setup.labels.items()):
                continue  # It respells labels, which `_spelling` does with a way back.
            # Fixes of a schema are merged. Any other constraint takes one fix at a time.
            group = f"{cause.path} {cause.keyword}" if own.kind == "json_schema" else "rule"
            name = f"{cause.fix.label} (at {cause.path}, which loosens it)"
            yield Change(name, group, partial(_with_fix, own, fixed))


def _with_fix(own: ConstraintSource, fixed: ConstraintSource, setup: StudySetup) -> StudySetup:
    constraint = rebuilt(setup.constraint, fixed)
    if isinstance(constraint, JsonSchema) and isinstance(setup.constraint, JsonSchema):
        schema = _merged(json.loads(own.source), constraint.schema, setup.constraint.schema)
        constraint = with_schema(constraint, schema)
    return replace(setup, constraint=constraint, read_as=None)


def _merged(base: Any, edited: Any, other: Any) -> Any:
    """`other`, with the edit that made `edited` of `base`: a three-way merge."""
    if edited == base:
        return other
    if other == base or not all(isinstance(value, dict) for value in (base, edited, other)):
        return edited
    removed = base.keys() - (edited.keys() & other.keys())
    keys = [key for key in other | edited if key not in removed]
    return {key: _merged(base.get(key), edited.get(key), other.get(key)) for key in keys}


def _narrowing(setup: StudySetup, outputs: Sequence[Output]) -> Iterator[Change]:
    r"""`\d` takes the digits of every script, and `\s*` may go on for ever."""
    assert setup.constraint is not None
    source = setup.constraint.describe()
    for name, edit, symptom in (
        ("Only the digits 0 to 9", edits.with_ascii_digits, r"(?![0-9])\d"),
        ("Bounded white space", edits.with_bounded_white_space, rf"\s{{{2 * edits.MAX_SPACES}}}"),
    ):
        if edit(source) != source and any(re.search(symptom, output.text) for output in outputs):
            yield Change(name, name, partial(_with_source, edit))


def _with_source(edit: Callable[[ConstraintSource], Any], setup: StudySetup) -> StudySetup:
    assert setup.constraint is not None
    return setup.written_as(rebuilt(setup.constraint, edit(setup.constraint.describe())))


def _spelling(setup: StudySetup, spellings: Mapping[str, str]) -> Iterator[Change]:
    def apply(setup: StudySetup) -> StudySetup:
        assert setup.constraint is not None
        return setup.written_as(respelt(setup.constraint, spellings) or setup.constraint)

    is_labelled = isinstance(setup.constraint, Choice | JsonSchema)
    if spellings and is_labelled and apply(setup).constraint != setup.constraint:
        yield Change("Labels spelt as the model would", "spelling", apply)


def _leading_space(setup: StudySetup) -> Iterator[Change]:
    """Most tokenizers join a space to the next word, so it belongs to the answer."""
    if setup.is_chat or setup.constraint is None or setup.template.endswith(("\n", "\t")):
        return
    add_space = edits.FINDING_SUPPORT[kind_of(setup.constraint).name].add_leading_space
    has_space = bool(edits.allows_prefix(setup.constraint.describe(), b" "))
    is_healed = setup.template.endswith(" ")

    def apply(setup: StudySetup) -> StudySetup:
        template = setup.template.rstrip(" ")
        if has_space or add_space is None:
            return replace(setup, template=template if has_space else template + "\n")
        return replace(_with_source(add_space, setup), template=template)

    if has_space:
        name = "No space at the end of the prompt" if is_healed else ""
    elif add_space is None:
        name = "A line break at the end of the prompt"
    else:
        name = "The prompt’s last space moved to the answer" if is_healed else "A leading space"
    if name:
        # A line break is another prompt. Unlike a space, it is not sure to suit the model better.
        yield Change(name, "leading space" if has_space or add_space else "line break", apply)


def _white_space(setup: StudySetup) -> Iterator[Change]:
    if isinstance(setup.constraint, JsonSchema):
        for style in ("flexible", "spaced"):
            if style != setup.constraint.whitespace:
                apply = partial(_with_source, partial(replace, whitespace=style))
                yield Change(f"{style.capitalize()} white space", "white space", apply)


def _field_order(setup: StudySetup) -> Iterator[Change]:
    """A model fills fields best in the order that it was asked for, and after its reasons."""
    if not isinstance(schema := setup.constraint, JsonSchema) or schema.any_order:
        return
    if all(len(node.get("properties", ())) < 2 for _, node in subschemas(schema.schema)):
        return
    prompt = as_text(setup.template).casefold()

    def place_in_prompt(name: str, _: Any) -> int:
        found = re.search(rf"\b{re.escape(name.casefold())}\b", prompt)
        return found.start() if found else len(prompt)

    def is_not_free_text(_: str, member: Any) -> int:
        is_text = isinstance(member, dict) and member.get("type") == "string"
        return not is_text or bool(member.keys() & {"enum", "const", "pattern", "format"})

    def apply(rank: Callable[[str, Any], int], setup: StudySetup) -> StudySetup:
        assert isinstance(setup.constraint, JsonSchema)
        ordered = _reordered(setup.constraint.schema, rank)
        return setup.written_as(with_schema(setup.constraint, ordered))

    seen = {json.dumps(schema.schema)}
    for name, rank in (
        ("Fields in the prompt’s order", place_in_prompt),
        ("Free text first", is_not_free_text),
    ):
        if (ordered := json.dumps(_reordered(schema.schema, rank))) not in seen:
            seen.add(ordered)
            yield Change(name, "order", partial(apply, rank))
    any_order = partial(_with_source, partial(replace, any_order=True))
    yield Change("Fields in the model’s own order", "order", any_order)


def _reordered(schema: Any, rank: Callable[[str, Any], int]) -> Any:
    schema = copy.deepcopy(schema)
    for _, node in list(subschemas(schema)):
        if "properties" in node:
            node["properties"] = dict(sorted(node["properties"].items(), key=lambda p: rank(*p)))
    return schema


def _showing(setup: StudySetup) -> Iterator[Change]:
    """The model never sees the constraint, so it knows only the names that the prompt holds."""
    constraint = setup.constraint
    assert constraint is not None
    if setup.options.get("show_schema") or kind_of(constraint).name not in _SHOWN_KINDS:
        return
    names = [
        label for labels in labels_by_path(setup.users_constraint).values() for label in labels
    ]
    if isinstance(constraint, JsonSchema):
        names += (key for _, n in subschemas(constraint.schema) for key in n.get("properties", ()))
    prompt = as_text(setup.template).casefold()
    if not names or any(name.strip().casefold() not in prompt for name in names):
        shown = "labels" if isinstance(constraint, Choice) else constraint.noun
        yield Change(
            f"The {shown} shown in the prompt", "shown", lambda s: s.with_options(show_schema=True)
        )


def _reasoning(setup: StudySetup, session: Session) -> Iterator[Change]:
    """Only a chat can ask for reasoning."""
    thinks = session.model.thinks
    budget = _OWN_REASONING_TOKENS if thinks else _PLAIN_REASONING_TOKENS

    def apply(setup: StudySetup) -> StudySetup:
        return replace(setup.with_options(thinking=budget), max_tokens=setup.max_tokens + budget)

    if setup.is_chat and not session.prompt.reply.closing:
        yield Change("Reasoning first", "reasoning", apply, is_costly=True)


def _with_more_tokens(setup: StudySetup) -> StudySetup:
    return replace(setup, max_tokens=2 * setup.max_tokens)


def likeliest_spellings(
    model: Model, setup: StudySetup, rows: Rows, sample: Sequence[int]
) -> Job[dict[str, str]]:
    """The labels that the model would spell in another way, by their logprobs on a few rows."""
    for change in _leading_space(setup):
        setup = change.apply(setup) if change.group in _LABEL_SPELLING else setup
    runner = RowRunner(model, setup, rows)
    log_probs: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for row in sample[:_SPELLING_ROWS] if setup.labels else ():
        yield "Measuring how the model spells the labels", 0.0
        try:
            session = runner.start(row)
            session.run(setup.max_tokens)
            for path in label_paths(setup, session):
                pairs = [
                    (label, form) for label in setup.own_labels[path] for form in _forms(label)
                ]
                scores = find_label(session, path).score([form for _, form in pairs])
                for (label, form), score in zip(pairs, scores, strict=True):
                    log_probs[label.strip()].update({form.strip(): score})
        except Busy:  # Other spellings would be tried than on a quiet machine.
            raise
        except PlaygroundError:
            continue
    best = {label: max(forms, key=forms.__getitem__) for label, forms in log_probs.items()}
    gains = {
        label: log_probs[label][form] - log_probs[label][label] for label, form in best.items()
    }
    least_gain = _SPELLING_ROWS * math.log(_SPELLING_ODDS)
    return {label: form for label, form in best.items() if gains[label] > least_gain}


def _forms(label: str) -> list[str]:
    """The label as it stands, in plain words, and capitalised.

    >>> _forms(" findPhone")
    [' findPhone', ' find phone', ' Find phone']
    """
    name = label.strip()
    words = re.sub(r"(?<=\w)[_-](?=[^\W\d])|(?<=[a-z])(?=[A-Z])", " ", name).lower()
    return [label.replace(name, form) for form in dict.fromkeys([name, words, words.capitalize()])]
