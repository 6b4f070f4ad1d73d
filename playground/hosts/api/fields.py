"""Validate a request's JSON. Each field is used, known to change nothing, or refused by name."""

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

    `IGNORED` lists fields that cannot change the result, such as `user`. `NEUTRAL` lists features
    that are not supported, each with the values that turn it off, such as `presence_penalty: 0`.
    """

    model_config = ConfigDict(extra="forbid", strict=True, allow_inf_nan=False)
    IGNORED: ClassVar[frozenset[str]] = frozenset()
    NEUTRAL: ClassVar[Mapping[str, tuple[object, ...]]] = {}

    @model_validator(mode="before")
    @classmethod
    def _drop_harmless_fields(cls, data: Any) -> Any:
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
    except ValidationError as failure:
        # A union gives an error for each of its forms. Of the first bad field's errors, the one
        # with the longest path is from the form that was meant.
        errors = [(_path(error, data), error) for error in failure.errors()]
        first_field = errors[0][0][:1]
        errors = [(path, error) for path, error in errors if path[:1] == first_field]
        path, error = max(errors, key=lambda pair: len(pair[0]))
        raise _refusal("".join(path).removeprefix("."), error) from None


def _path(error: ErrorDetails, data: Any) -> list[str]:
    """The path in the request, without the names that pydantic gives to a union's members."""
    path = []
    for part in error["loc"]:
        is_key = isinstance(data, dict) and part in data
        if is_key or (isinstance(data, list) and isinstance(part, int)):
            path.append(f".{part}" if is_key else f"[{part}]")
            data = data[part]
    if error["type"] == "missing" and path[-1:] != [f".{error['loc'][-1]}"]:
        path.append(f".{error['loc'][-1]}")
    if error["type"] == "unsupported":
        path.append(f".{error['ctx']['field']}")
    return path


def _refusal(param: str, error: ErrorDetails) -> Refusal:
    match error["type"]:
        case "missing":
            return Refusal("This field is required.", param, code="missing_required_parameter")
        case "extra_forbidden":
            message = "This field is not supported, and ignoring it could change the result."
            return Refusal(message, param, code="unsupported_parameter")
        case "unsupported":
            return Refusal(f"{error['msg']}.", param, code="unsupported_value")
        case "model_type":
            return Refusal("Input should be an object.", param, code="invalid_value")
    return Refusal(f"{error['msg']}.", param, code="invalid_value")
