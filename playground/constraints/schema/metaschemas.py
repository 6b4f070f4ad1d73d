"""Each draft's metaschema, with its references resolved once.

Since 2019 a metaschema is an `allOf` of references to seven vocabularies. jsonschema looks those up
again at every subschema that it checks, which takes ten times as long as the checks themselves.

>>> import jsonschema
>>> metaschema = inlined_metaschema(jsonschema.Draft202012Validator)
>>> metaschema["properties"]["not"] is metaschema
True
"""

from functools import cache
from typing import Any

from jsonschema.validators import SPECIFICATIONS  # type: ignore[attr-defined]

from playground.constraints.schema.keywords import ANNOTATIONS, DYNAMIC_REFERENCES


@cache
def inlined_metaschema(draft: Any) -> dict[str, Any]:
    """It holds itself wherever a keyword's value is a schema."""
    root: dict[str, Any] = {}

    def inline(schema: Any, resolver: Any) -> Any:
        if isinstance(schema, list):
            return [inline(member, resolver) for member in schema]
        if not isinstance(schema, dict):
            return schema
        if schema.keys() & DYNAMIC_REFERENCES or schema.get("$ref") == "#":
            return root
        inlined: dict[str, Any] = {}
        for name, value in schema.items():
            if name == "$ref":
                target = resolver.lookup(value)
                inlined |= inline(target.contents, target.resolver)
            elif name == "properties":
                inlined[name] = {key: inline(member, resolver) for key, member in value.items()}
            elif name not in ANNOTATIONS:
                inlined[name] = inline(value, resolver)
        return inlined

    whole = SPECIFICATIONS.resolver().lookup(draft.ID_OF(draft.META_SCHEMA))
    root |= inline(whole.contents, whole.resolver)
    # A vocabulary has only `properties`, and the same `type` as the whole.
    for vocabulary in root.pop("allOf", ()):
        root["properties"] |= vocabulary["properties"]
    return root
