"""JSON Schema, from its text to a grammar.

constraint.py   `JsonSchema`; document.py reads and checks its text
spellings.py    older drafts, OpenAPI and Gemini; patterns.py reads Python's and ECMAScript's
dnf.py          multiplies out anyOf, allOf, not and if, into terms (conjunction.py)
lowering.py     writes the terms as rules, with objects.py, arrays.py, strings.py and numbers.py
partial.py      validates what no rule can say, as each value closes
"""

from playground.constraints.schema import iri_parser
from playground.constraints.schema.constraint import WHITESPACE, JsonSchema

__all__ = ["WHITESPACE", "JsonSchema"]

iri_parser.defer_import()  # This comes before any of our modules imports jsonschema.
