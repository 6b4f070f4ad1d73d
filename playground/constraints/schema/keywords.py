"""The names of JSON Schema's keywords, by what they do, and a guess at a misspelt one."""

from difflib import get_close_matches
from functools import lru_cache

import jsonschema

# Applicators are the keywords that hold subschemas. The in-place ones apply them to the instance
# itself, and the others to its items or properties.
IN_PLACE_APPLICATORS = frozenset(
    {"allOf", "anyOf", "oneOf", "not", "if", "then", "else", "dependentSchemas", "dependencies"}
)
APPLICATORS = IN_PLACE_APPLICATORS.union(
    ["items", "prefixItems", "additionalItems", "contains", "unevaluatedItems"],
    ["additionalProperties", "propertyNames", "unevaluatedProperties"],
    ["properties", "patternProperties"],
)
APPLICATORS_BY_NAME = frozenset(
    {"properties", "patternProperties", "dependentSchemas", "dependencies"}
)
BRANCHING_APPLICATORS = IN_PLACE_APPLICATORS - {"allOf"}
DEPENDENCIES = frozenset({"dependentRequired", "dependentSchemas", "dependencies"})
DYNAMIC_REFERENCES = frozenset({"$dynamicRef", "$recursiveRef"})
# What `dnf.py` takes apart. The other keywords are the plain ones.
LOGIC = IN_PLACE_APPLICATORS.union(
    DYNAMIC_REFERENCES, ["$ref", "$not", "unevaluatedProperties", "unevaluatedItems"]
)

# The keywords that can make an instance invalid, and those that never do.
ASSERTIONS = frozenset(jsonschema.Draft202012Validator.VALIDATORS).union(
    jsonschema.Draft7Validator.VALIDATORS, ["then", "else", "minContains", "maxContains"]
)
ANNOTATIONS = frozenset().union(
    ["$schema", "$id", "id", "$anchor", "$dynamicAnchor", "$recursiveAnchor", "$vocabulary"],
    ["$comment", "$defs", "definitions", "title", "description", "default", "examples", "example"],
    ["deprecated", "readOnly", "writeOnly", "discriminator", "propertyOrdering"],
    ["contentEncoding", "contentMediaType", "contentSchema"],
)
KEYWORDS = ASSERTIONS | ANNOTATIONS | DYNAMIC_REFERENCES
COUNTS = [side + what for side in ("min", "max") for what in ("Items", "Length", "Properties")]
TYPES = ("object", "array", "string", "number", "integer", "boolean", "null")

_BY_LOWER_CASE = {keyword.lower(): keyword for keyword in KEYWORDS}
_SYNONYMS = {"min": "minimum", "max": "maximum", "regex": "pattern", "choices": "enum"}


@lru_cache(maxsize=1024)
def intended_keyword(name: str) -> str | None:
    """The keyword that an unknown name is probably a misspelling of.

    A name that begins with `_` or `x-` is unknown on purpose.

    >>> intended_keyword("max_length"), intended_keyword("tpye"), intended_keyword("_type")
    ('maxLength', 'type', None)
    """
    if name in KEYWORDS or len(name) > 30 or name.startswith(("_", "x-")):
        return None
    letters = name.lower().replace("_", "").replace("-", "")
    similar = get_close_matches(letters, _BY_LOWER_CASE, 1, cutoff=0.82)
    similar += (keyword for keyword in _BY_LOWER_CASE if sorted(keyword) == sorted(letters))
    return _BY_LOWER_CASE[similar[0]] if similar else _SYNONYMS.get(letters)
