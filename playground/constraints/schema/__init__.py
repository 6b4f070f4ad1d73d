"""JSON Schema: `constraint.py` has the class, and the other modules read and lower a schema."""

from playground.constraints.schema.constraint import WHITESPACE, JsonSchema

__all__ = ["WHITESPACE", "JsonSchema"]
