"""The parser of a sequence's own JSON, or of a structural tag, which may come inside a request."""

import json
import re
from contextlib import suppress

from playground.constraints.base import Constraint
from playground.constraints.json_text import loads
from playground.constraints.kinds import KINDS, from_source
from playground.constraints.load.parsers import LoadResult
from playground.constraints.load.structural_tag import is_structural_tag, read_structural_tag
from playground.constraints.load.values import read_value
from playground.constraints.sequences.source import OWN_KINDS
from playground.core.errors import ConstraintError
from playground.core.trace import ConstraintSource

_ENVELOPES = ("response_format", "structured_outputs", "structural_tag", "extra_body")
_MAY_BE_ONE = re.compile(r"\A\s*\[|structural_tag|triggers")


def parse_sequence(text: str, result: LoadResult) -> Constraint:
    value, source = read_value(text, "sequence", result.notes, result.language in ("yaml", "yml"))
    tag = _structural_tag_in(value)
    result.rewritten = source is None or tag is not None
    if tag is not None:
        result.notes.append("The structural tag was read as a sequence.")
        return read_structural_tag(tag)
    return from_source(ConstraintSource("sequence", source or json.dumps(value, indent=2)))


def looks_like_sequence(text: str) -> bool:
    """A structural tag, or a list of parts that is no list of choices or of tools."""
    if not _MAY_BE_ONE.search(text):  # This spares a large schema a second parse.
        return False
    with suppress(ConstraintError):
        value = read_value(text, "sequence", []).value
        if not isinstance(value, list):
            return _structural_tag_in(value) is not None
        objects = [item for item in value if isinstance(item, dict)]
        names_a_kind = (not item.keys().isdisjoint([*KINDS, *OWN_KINDS]) for item in objects)
        return len(value) > 1 and bool(objects) and all(names_a_kind)
    return False


def _structural_tag_in(value: object) -> object:
    if not isinstance(value, dict):
        return None
    if is_structural_tag(value):
        return value
    for inner in map(value.get, _ENVELOPES):
        with suppress(ValueError):  # vLLM takes it as a text of JSON.
            if found := _structural_tag_in(loads(inner) if isinstance(inner, str) else inner):
                return found
    return None
