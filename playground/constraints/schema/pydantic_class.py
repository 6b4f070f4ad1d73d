"""The pydantic class behind a schema. It checks what its schema cannot say, such as a validator.

>>> from decimal import Decimal
>>> from pydantic import create_model
>>> Item = create_model("Item", price=Decimal)
>>> PydanticClass.of(Item).validation_error('{"price": "$39.90"}')
'Input should be a valid decimal (decimal_parsing at $.price, in the class Item).'
"""

from __future__ import annotations

import json
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING, Any

from playground.constraints.json_prefix import Container, JsonPrefix
from playground.core.errors import ConstraintError, EngineError
from playground.core.pickling import check_picklable

if TYPE_CHECKING:
    from pydantic_core import ErrorDetails

_MAX_ERRORS = 3


@dataclass(frozen=True)
class PydanticClass:
    name: str
    json_schema: Callable[[], dict[str, Any]]
    validate_json: Callable[[str], object]
    make: Callable[[], PydanticClass | None] = field(compare=False, repr=False)
    """Makes it again from what the user gave. A pickle holds only this."""

    @staticmethod
    def of(value: Any) -> PydanticClass | None:
        """Takes a pydantic model, a pydantic dataclass or a `TypeAdapter`. Else it gives None."""
        make = partial(PydanticClass.of, value)
        if hasattr(value, "model_json_schema") and hasattr(value, "model_validate_json"):
            name = getattr(value, "__name__", type(value).__name__)
            return PydanticClass(name, value.model_json_schema, value.model_validate_json, make)
        if isinstance(value, type) and hasattr(value, "__pydantic_validator__"):
            from pydantic import TypeAdapter

            adapter: TypeAdapter[Any] = TypeAdapter(value)
            return PydanticClass(value.__name__, adapter.json_schema, adapter.validate_json, make)
        if hasattr(value, "json_schema") and hasattr(value, "validate_json"):
            name = getattr(value.validator, "title", "TypeAdapter")
            return PydanticClass(name, value.json_schema, value.validate_json, make)
        return None

    def __reduce__(self) -> tuple[Any, ...]:
        check_picklable(self.make, f"The constraint holds the code of {self.name}, which")
        return self.make, ()

    def __deepcopy__(self, _memo: object) -> PydanticClass:
        return self

    def schema(self) -> dict[str, Any]:
        try:
            return self.json_schema()
        except Exception as error:  # A class may compute its schema with code of its own.
            reason = str(error).partition("\n")[0]
            raise ConstraintError(f"The class {self.name} has no JSON Schema: {reason}") from error

    def validation_error(self, text: str) -> str | None:
        """The text must be JSON. Raises `EngineError` if a validator fails instead of judging."""
        from pydantic import ValidationError

        try:
            self.validate_json(text)
        except ValidationError as error:
            value = json.loads(text)
            faults = list(dict.fromkeys(self._worded(each, value) for each in error.errors()))
            more = f"; and {len(faults) - _MAX_ERRORS:,} more" * (len(faults) > _MAX_ERRORS)
            return "; ".join(faults[:_MAX_ERRORS]) + more + "."
        except Exception as error:
            raise EngineError(
                f"A validator of the class {self.name} raised {type(error).__name__}: {error}",
                hint="To reject a value, a validator raises ValueError.",
            ) from error
        return None

    def _worded(self, error: ErrorDetails, value: Any) -> str:
        path = _path(error, value)
        return f"{error['msg']} ({error['type']} at {path}, in the class {self.name})"


def _path(error: ErrorDetails, value: Any) -> str:
    """The JSONPath of an error. pydantic's own location also names the members of unions."""
    containers = []
    for count, step in enumerate(error["loc"], 1):
        is_missing = error["type"] == "missing" and count == len(error["loc"])
        if isinstance(value, dict) and (step in value or is_missing):
            containers.append(Container({}, str(step)))
            value = value.get(step)
        elif isinstance(value, list) and isinstance(step, int) and step < len(value):
            containers.append(Container(value[:step]))
            value = value[step]
    return JsonPrefix(containers).path()
