"""The options that several commands share: the constraint, the model, and files of text."""

import argparse
import os
import re
import sys
from contextlib import suppress
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from playground.constraints.base import Constraint
from playground.constraints.explain.judge import judge_for
from playground.constraints.kinds import from_source, kind_of
from playground.constraints.load.constraints import LOADABLE_KINDS, load_file, load_text
from playground.constraints.load.files import decode_text, read_bytes, split_pointer
from playground.constraints.rebuild import rebuilt
from playground.constraints.schema import WHITESPACE
from playground.core.errors import ConstraintError, InputError, UnsupportedConstraint
from playground.core.limits import limits
from playground.hosts.cli.classes import imported_constraint
from playground.hosts.cli.start_up import starting_up

if TYPE_CHECKING:
    from playground.models.base import Model

_FILE_NAME = re.compile(r"[\w~ :\\/.-]*\w\.[A-Za-z]\w*|[\w~.-]*(?:/[\w.-]+)+")


def add_constraint_options(parser: argparse.ArgumentParser, optional: bool = False) -> None:
    add = parser.add_argument_group("the constraint").add_argument
    add(
        "constraint",
        metavar="CONSTRAINT",
        nargs="?" if optional else None,
        help="a file with a regex, a JSON Schema, a Lark or GBNF grammar or choices; "
        "a pydantic class, as in tickets.py:Ticket; or the constraint itself",
    )
    kind_help = "its kind (default: by its extension, or its content)"
    add("--kind", choices=LOADABLE_KINDS, help=kind_help)
    add("--start", metavar="RULE", help="the rule that a grammar starts from")
    add("--whitespace", choices=WHITESPACE, help="between a schema's tokens (default: flexible)")
    add("--any-order", action="store_true", help="allow a schema's properties in any order")


def constraint_from(options: argparse.Namespace, takes_tools: bool = False) -> Constraint:
    """With `takes_tools`, a list of several tools is one constraint, and no error."""
    given = options.constraint
    may_be_class = not (options.kind or os.path.exists(given)) or ".py:" in given
    imported = imported_constraint(given) if may_be_class and len(given) < 1000 else None
    constraint = imported or _loaded(options, takes_tools)
    with suppress(UnsupportedConstraint):  # Its validator can still judge whole texts.
        judge_for(constraint)  # This raises if no text satisfies the constraint.
    kind = kind_of(constraint)
    if options.start and "start" not in kind.options:
        raise ConstraintError(f"--start is for a grammar, and this is a {constraint.noun}.")
    if not (options.whitespace or options.any_order):
        return constraint
    if "whitespace" not in kind.options:
        raise ConstraintError(
            f"--whitespace and --any-order are for a schema, and this is a {constraint.noun}."
        )
    source = constraint.describe()
    source = replace(source, whitespace=options.whitespace, any_order=options.any_order)
    changed = rebuilt(constraint, source)
    changed.notes = constraint.notes
    return changed


def _loaded(options: argparse.Namespace, takes_tools: bool) -> Constraint:
    """What looks like a file's name is never taken for a regex, or a typo in it would go unseen."""
    given = options.constraint
    file = str(split_pointer(given)[0])
    if os.path.exists(file) or (len(file) < 1000 and _FILE_NAME.fullmatch(file)):
        result = load_file(given, options.kind, options.start)
        if result.error and not os.path.exists(os.path.expanduser(file)):
            result.error.hint = "If it is a regex, put it in (?:…)."
        elif result.error and given.endswith(".py"):
            result.error.hint = f"For a class in it, write {given}:Name."
    else:
        notes = ["No file has that name, so the argument is the constraint itself."]
        result = load_text(given, options.kind, "", notes, options.start)
    for offer in result.offers:
        if takes_tools and offer.source.kind == "tools":
            return from_source(offer.source)
    return result.unwrap()


def add_model_options(parser: argparse.ArgumentParser) -> None:
    from playground.inspector.menus import default_model  # `check` does without this import.

    add = parser.add_argument_group("the model").add_argument
    add(
        "--model",
        default=default_model(),
        help="a causal model's Hub name, folder or GGUF file (default: %(default)s)",
    )
    add("--device", default="auto", help="auto (the default), cpu, cuda, cuda:N or mps")
    add(
        "--dtype",
        choices=["auto", "float32", "bfloat16", "float16"],
        help="the weights' precision (default: float32 on a CPU, and half precision on a GPU)",
    )
    add(
        "--base-url",
        metavar="URL",
        help="an OpenAI-compatible server that runs the model; its key is OPENAI_API_KEY",
    )
    add("--tokenizer", help="with --base-url: a Hub name, folder or GGUF file (default: --model)")
    add("--cuda-graphs", action="store_true", help="replay steps of a fixed shape from CUDA graphs")


def loading_options(options: argparse.Namespace) -> dict[str, Any]:
    """The keywords of `load_model`."""
    names = ("dtype", "base_url", "tokenizer", "cuda_graphs")
    return {name: getattr(options, name) for name in names}


def model_from(options: argparse.Namespace) -> "Model":
    hide_bars_unless_terminal()
    with starting_up():
        from playground.models.loading import load_model  # It imports torch.

        return load_model(options.model, options.device, **loading_options(options))


def hide_bars_unless_terminal() -> None:
    """Hugging Face's libraries read this as they are imported."""
    if not sys.stderr.isatty():
        os.environ.setdefault("HF_HUB_DISABLE_PROGRESS_BARS", "1")


def read_text_file(path: str, notes: list[str]) -> str:
    """A file's text, or with `-` standard input's, without the newline that ends it."""
    data = sys.stdin.buffer.read(limits.upload_bytes + 1) if path == "-" else read_bytes(path)
    assumed: list[str] = []
    try:
        text = decode_text(data, assumed)
    except InputError as error:
        raise InputError(f"{path}: {error.message}", hint=error.hint) from None
    notes += (f"{path}: {note}" for note in assumed)
    return text.removesuffix("\n")
