"""Read a request's JSON. A field is used, known to change nothing, or refused by name."""

from __future__ import annotations

import json
from collections.abc import Mapping
from typing import Any, ClassVar, TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError, model_validator
from pydantic_core import ErrorDetails, PydanticCustomError

from playground.hosts.server.refusals import Json, Refusal

T = TypeVar("T", bound="Fields")


class Fields(BaseModel):
    """A JSON object in which null stands for a field that is left out.

    `IGNORED` fields cannot change the result. A `NEUTRAL` one cannot with the values listed.
    """

    model_config = ConfigDict(extra="forbid", strict=True, allow_inf_nan=False)
    IGNORED: ClassVar[frozenset[str]] = frozenset()
    NEUTRAL: ClassVar[Mapping[str, tuple[object, ...]]] = {}

    @model_validator(mode="before")
    @classmethod
    def _without_the_harmless(cls, data: Any) -> Any:
        if not isinstance(data, dict):
            return data
        given = {name: value for name, value in data.items() if value is not None}
        for name in given.keys() & cls.NEUTRAL.keys():
            if given.pop(name) not in cls.NEUTRAL[name]:
                context = {"field": name, "neutral": json.dumps(cls.NEUTRAL[name][0])}
                message = "Only {neutral} is supported, and another value would change the result"
                raise PydanticCustomError("unsupported", message, context)
        return {name: value for name, value in given.items() if name not in cls.IGNORED}


def read_object(text: str | bytes) -> Json:
    try:
        data = json.loads(text)
    except RecursionError:
        raise Refusal("The request's JSON nests too deeply.") from None
    except ValueError as error:
        raise Refusal(f"The request is not JSON: {error}.", code="invalid_json") from None
    if not isinstance(data, dict):
        raise Refusal("The request must be a JSON object.")
    return data


def read_fields(shape: type[T], data: Json) -> T:
    try:
        return shape.model_validate(data)
    except ValidationError as error:
        # Where a field has several forms, the one that was read furthest is the one that was meant.
        places = [(_place(fault, data), fault) for fault in error.errors()]
        first = places[0][0][:1]
        place, fault = max((p for p in places if p[0][:1] == first), key=lambda p: len(p[0]))
        raise _refusal("".join(place).removeprefix("."), fault) from None


def _place(fault: ErrorDetails, data: Any) -> list[str]:
    """The path in the request, without the names that pydantic gives to a union's members."""
    place = []
    for part in fault["loc"]:
        if (isinstance(data, dict) and part in data) or (
            isinstance(data, list) and isinstance(part, int)
        ):
            place.append(f"[{part}]" if isinstance(part, int) else f".{part}")
            data = data[part]  # type: ignore[index]
    if fault["type"] == "missing" and place[-1:] != [f".{fault['loc'][-1]}"]:
        place.append(f".{fault['loc'][-1]}")
    if fault["type"] == "unsupported":
        place.append(f".{fault['ctx']['field']}")
    return place


def _refusal(param: str, fault: ErrorDetails) -> Refusal:
    match fault["type"]:
        case "missing":
            return Refusal("This field is required.", param, code="missing_required_parameter")
        case "extra_forbidden":
            message = "This field is not supported, and ignoring it could change the result."
            return Refusal(message, param, code="unsupported_parameter")
        case "unsupported":
            return Refusal(f"{fault['msg']}.", param, code="unsupported_value")
        case "model_type":
            return Refusal("Input should be an object.", param, code="invalid_value")
    return Refusal(f"{fault['msg']}.", param, code="invalid_value")
