"""Names in a schema that are probably a keyword, misspelt. A validator ignores them."""

from __future__ import annotations

from difflib import get_close_matches
from functools import lru_cache
from itertools import islice
from typing import TYPE_CHECKING

import jsonschema

if TYPE_CHECKING:
    from playground.constraints.schema.document import Document, Part

ASSERTIONS = frozenset(jsonschema.Draft202012Validator.VALIDATORS).union(
    jsonschema.Draft7Validator.VALIDATORS, ("then", "else", "minContains", "maxContains")
)
ANNOTATIONS = frozenset(
    {
        *("$schema", "$id", "id", "$anchor", "$dynamicAnchor"),
        *("$recursiveAnchor", "$vocabulary", "$comment", "$defs", "definitions"),
        *("title", "description", "default", "examples", "example"),
        *("deprecated", "readOnly", "writeOnly", "discriminator", "contentEncoding"),
        *("contentMediaType", "contentSchema"),
    }
)
KEYWORDS = ASSERTIONS | ANNOTATIONS | {"$recursiveRef"}
_FOLDED = {keyword.lower(): keyword for keyword in KEYWORDS}
_SHORT = {"min": "minimum", "max": "maximum", "regex": "pattern", "choices": "enum"}
_MOST_COMPARED = 1000  # Each takes a tenth of a millisecond.


@lru_cache(maxsize=1024)
def meant(name: str) -> str | None:
    """The keyword that a name is nearly. An underscore before one switches it off on purpose."""
    if name in KEYWORDS or len(name) > 30 or name.startswith(("_", "x-")):
        return None
    folded = name.lower().replace("_", "").replace("-", "")
    swapped = (keyword for keyword in _FOLDED if sorted(keyword) == sorted(folded))
    near = [*get_close_matches(folded, _FOLDED, 1, cutoff=0.82), *swapped]
    return _FOLDED[near[0]] if near else _SHORT.get(folded)


def misspellings(document: Document) -> list[tuple[Part, str, str]]:
    """Each with its part, and the keyword that it would constrain as."""
    unknown = (
        (part, name)
        for part in document.parts
        for name in (part.schema if isinstance(part.schema, dict) else ())
        if name not in KEYWORDS
    )
    return [
        (part, name, keyword)
        for part, name in islice(unknown, _MOST_COMPARED)
        if (keyword := meant(name)) and keyword in ASSERTIONS and keyword not in part.schema
    ]
