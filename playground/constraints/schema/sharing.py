"""Find the subschemas that say the same thing, so that it is lowered once.

>>> from playground.constraints.schema.document import SchemaDocument
>>> items = [{"minimum": 0, "title": "Age"}, {"minimum": 0}, {"$ref": "#/prefixItems/1"}]
>>> root = SchemaDocument({"prefixItems": items}, source="").root
>>> [representative(item).pointer() for item in root.children("prefixItems")]
['#/prefixItems/0', '#/prefixItems/0', '#/prefixItems/0']
"""

from collections.abc import Hashable

from playground.constraints.schema.document import Subschema
from playground.constraints.schema.keywords import (
    APPLICATORS,
    APPLICATORS_BY_NAME,
    DYNAMIC_REFERENCES,
)


def representative(subschema: Subschema) -> Subschema:
    """One of the subschemas of its document that have the same keywords, in the same order."""
    while len(subschema.keywords) == 1 and "$ref" in subschema.keywords:
        subschema = subschema.target
    return _first_like(subschema)


def _first_like(subschema: Subschema) -> Subschema:
    if subschema.origin:  # Synthetic subschemas are shared already.
        return subschema
    known = subschema.document.representatives
    if subschema not in known:
        content = tuple((name, _content(subschema, name)) for name in subschema.keywords)
        known[subschema] = known.setdefault((subschema.draft, content), subschema)
    return known[subschema]


def _content(subschema: Subschema, name: str) -> Hashable:
    value = subschema.keywords[name]
    if name == "$ref":
        return subschema.target  # It is not looked into, as it may lead back here.
    if name in DYNAMIC_REFERENCES:
        return subschema  # What it means depends on its place.
    if name not in APPLICATORS:
        return repr(value)  # Unlike ==, it tells 1 from true.
    inner = tuple(map(_first_like, subschema.applied(frozenset([name]))))
    if name not in APPLICATORS_BY_NAME:
        return isinstance(value, list), inner
    # Under `dependencies`, a name may have a list of names in place of a schema.
    names = {key: member if isinstance(member, list) else None for key, member in value.items()}
    return repr(names), inner
