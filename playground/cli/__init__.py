"""The `decoding-playground` command.

Each command is a module with `configure(parser)`, and `execute(options)` that returns an exit code.
Only the one in use is imported, so that `check` waits for neither a model nor a page.
"""

from __future__ import annotations

import argparse
import sys
from collections.abc import Sequence
from importlib import import_module

from playground.errors import PlaygroundError
from playground.limits import set_limits

_PROGRAM = "decoding-playground"
_COMMANDS: dict[str, str] = {}


def main(arguments: Sequence[str] | None = None) -> None:
    """Run a command, or with none serve the page. Exits with its code."""
    words = list(sys.argv[1:] if arguments is None else arguments)
    name = words.pop(0) if words and words[0] in _COMMANDS else "serve"
    command = import_module(f"{__name__}.{name}")
    parser = _parser(name)
    command.configure(parser)
    parser.add_argument(
        "--limit",
        action="append",
        default=[],
        metavar="NAME=VALUE",
        help="change a limit, as docs/limits.md lists them; may be repeated",
    )
    options = parser.parse_intermixed_args(words)
    try:
        set_limits(**dict(setting.partition("=")[::2] for setting in options.limit))
        sys.exit(command.execute(options))
    except PlaygroundError as error:
        parser.exit(2, f"{error}\n")


def _parser(name: str) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(_PROGRAM, formatter_class=argparse.RawDescriptionHelpFormatter)
    if name in _COMMANDS:
        parser.prog += f" {name}"
    return parser
