"""Put off building the parser of IRIs until a value has the format `iri` or `iri-reference`.

jsonschema imports `is_valid_syntax` from the package rfc3987_syntax, which builds some forty Lark
parsers as it is imported. That takes two seconds, ten times as long as the rest of jsonschema.
"""

import sys
from importlib import import_module
from importlib.util import find_spec, module_from_spec
from typing import Any

from playground.core.timeouts.deadline import deadline_paused

_PACKAGE = "rfc3987_syntax"


def defer_import() -> None:
    """Enter the package as imported, without running it. It gets each name at its first use."""
    if _PACKAGE not in sys.modules and (spec := find_spec(_PACKAGE)):
        package = module_from_spec(spec)
        vars(package).update(is_valid_syntax=_is_valid_syntax, __getattr__=_real)
        sys.modules[_PACKAGE] = package


def _is_valid_syntax(term: str, value: str) -> bool:
    return bool(_real("is_valid_syntax")(term, value))


def _real(name: str) -> Any:
    if name.startswith("_"):  # Python's own tools look for such names in every module.
        raise AttributeError(name)
    with deadline_paused():
        return getattr(import_module(f"{_PACKAGE}.syntax_helpers"), name)
