"""The `decoding-playground` command, which serves the page, or runs one of `_COMMANDS`.

Each command is a module with `configure(parser)`, and `execute(options)` that returns an exit code.
Only the one in use is imported, so that `check` waits for neither a model nor a page.
They share `options`, which reads the constraint and the model's settings, and `terminal`.
"""

import argparse
import re
import sys
import textwrap
from collections.abc import Sequence
from dataclasses import fields
from importlib import import_module
from typing import TYPE_CHECKING

from playground.core.errors import PlaygroundError
from playground.hosts.cli.terminal import (
    ExitCode,
    exit_at_once,
    exit_with_error,
    on_ctrl_c,
    replace_closed_streams,
)

if TYPE_CHECKING:
    from playground.hosts.page.app import PlaygroundApp

_PROGRAM = "decoding-playground"
_COMMANDS = {
    "check": "judge texts by a constraint, with no model",
    "lint": "find where an engine or a provider differs from a constraint, with no model",
    "run": "have a model write one text under a constraint",
    "study": "measure a constraint over a file of inputs, and find a better setup",
    "audit": "find the violations in a log of requests and responses",
}


def main(arguments: Sequence[str] | None = None) -> None:
    """Run a command, or with none serve the page. Exits with its code."""
    replace_closed_streams()
    words = list(sys.argv[1:] if arguments is None else arguments)
    name = words.pop(0) if words and words[0] in _COMMANDS else "serve"
    code_if_interrupted = ExitCode.OK if name == "serve" else ExitCode.INTERRUPTED
    with on_ctrl_c(lambda *_: exit_at_once(code_if_interrupted)):
        try:  # Importing the limits reads them from the environment.
            import_module("playground.core.limits")
        except PlaygroundError as error:
            exit_with_error(error, as_json="--json" in words)
        command = import_module(f"{__package__}.{name}")
        parser = _parser(name)
        command.configure(parser)
        options = _parse(parser, words)
        try:
            _set_limits(options)
            sys.exit(command.execute(options))
        except PlaygroundError as error:
            exit_with_error(error, as_json=getattr(options, "json", False))


def build_demo(arguments: Sequence[str] = ()) -> "PlaygroundApp":
    """The page as a `gr.Blocks` that has not been launched, with the options of `serve`."""
    serve = import_module(f"{__package__}.serve")
    parser = _parser("serve")
    serve.configure(parser)
    options = parser.parse_args(arguments)
    _set_limits(options)
    demo: PlaygroundApp = serve.demo_for(options)
    return demo


def _set_limits(options: argparse.Namespace) -> None:
    from playground.core.limits import set_limits

    set_limits(**dict(setting.partition("=")[::2] for setting in options.limit))


def _parser(name: str) -> argparse.ArgumentParser:
    from playground.core.limits import VARIABLE_PREFIX

    # An abbreviation in a user's script would break when a later option shares it.
    parser = argparse.ArgumentParser(
        _PROGRAM, formatter_class=argparse.RawDescriptionHelpFormatter, allow_abbrev=False
    )
    parser.add_argument(
        "--version", action=_VersionAction, nargs=0, help="show the version and exit"
    )
    parser.add_argument(
        "--limit",
        action="append",
        default=[],
        metavar="NAME=VALUE",
        help=f"change a limit; may be repeated; or set {VARIABLE_PREFIX}<NAME>",
    )
    if name in _COMMANDS:
        parser.prog += f" {name}"
    else:
        commands = (f"  {name:<8}{job}" for name, job in _COMMANDS.items())
        parser.usage = f"%(prog)s [options]\n       %(prog)s {{{','.join(_COMMANDS)}}} ..."
        parser.epilog = "\n".join(
            ["commands, each with its own --help:", *commands, "", _limits_help()]
        )
    return parser


def _parse(parser: argparse.ArgumentParser, words: list[str]) -> argparse.Namespace:
    # Before Python 3.12, parse_intermixed_args forgets that what follows -- is no option.
    if "--" in words:
        return parser.parse_args(words)
    options, unknown = parser.parse_known_intermixed_args(words)
    if unknown:
        message = f"unrecognized arguments: {' '.join(unknown)}"
        if "constraint" in options and re.match("-[^-]", unknown[0]):
            message += "\nPut -- before a constraint or a text that begins with a hyphen."
        parser.error(message)
    return options


def _limits_help() -> str:
    from playground.core.limits import Limits, limits

    lines = (
        f"  {f'{limit.name}={getattr(limits, limit.name)}':<31} {limit.metadata['meaning']}"
        for limit in fields(Limits)
    )
    wrapped = (textwrap.fill(line, 80, subsequent_indent=" " * 34) for line in lines)
    return "\n".join(["limits:", *wrapped])


class _VersionAction(argparse.Action):
    def __call__(self, parser: argparse.ArgumentParser, *_: object, **__: object) -> None:
        from importlib.metadata import PackageNotFoundError, version

        try:
            print(_PROGRAM, version(_PROGRAM))
        except PackageNotFoundError:
            print(_PROGRAM, "from a checkout that is not installed")
        parser.exit()
