"""Hold the arguments of a public function to their annotations, so that an error names them.

>>> @check_types()
... def repeat(text: str, times: int = 2) -> str:
...     return text * times
>>> repeat("ab", "3")
Traceback (most recent call last):
playground.core.errors.WrongType: times must be a whole number, not '3'.

An annotation is read as widely as Python reads it. A whole number is whatever can be an index,
such as a numpy integer or a tensor of one element, and a list may be a tuple or an array.
"""

import inspect
import operator
import os
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from functools import cache, wraps
from itertools import chain, repeat
from types import NoneType, UnionType
from typing import (
    Any,
    Literal,
    NamedTuple,
    SupportsFloat,
    TypeVar,
    Union,
    cast,
    get_args,
    get_origin,
)

import numpy as np

from playground.core.errors import WrongType

_Function = TypeVar("_Function", bound=Callable[..., Any])


class _Expected(NamedTuple):
    description: str
    fits: Callable[[Any], bool]


def check_types(*only: str) -> Callable[[_Function], _Function]:
    """Check all arguments, or `only` these, where the others have checks that say more."""

    def decorate(function: _Function) -> _Function:
        # The annotations are read at the first call, which keeps imports quick.
        read_signature = cache(lambda: _read_signature(function, only))

        @wraps(function)
        def checked(*args: Any, **kwargs: Any) -> Any:
            signature, expected = read_signature()
            for name in () if signature.varkw else kwargs:  # It may come through `**options`.
                if name not in signature.args and name not in signature.kwonlyargs:
                    caller = function.__qualname__.removesuffix(".__init__")
                    raise WrongType(f"{caller} has no argument called {name!r}.")
            names = chain(signature.args, repeat(signature.varargs or ""))
            for name, value in chain(zip(names, args, strict=False), kwargs.items()):
                if name in expected and not expected[name].fits(value):
                    raise _wrong_type(name, expected[name], value)
            return function(*args, **kwargs)

        return cast(_Function, checked)

    return decorate


def as_token_id(value: Any) -> int:
    """The check for methods that are called for every token, which cannot afford `check_types`."""
    try:
        return operator.index(value)
    except TypeError:
        raise _wrong_type("token_id", _PLAIN[int], value) from None


def _wrong_type(name: str, expected: _Expected, value: object) -> WrongType:
    is_plain = isinstance(value, NoneType | int | float | str | bytes | list | tuple)
    given = repr(value) if is_plain else ""
    if not 0 < len(given) <= 40:
        given = f"a value of type {type(value).__name__}"
    return WrongType(f"{name} must be {expected.description}, not {given}.")


def _read_signature(
    function: Callable[..., Any], only: Collection[str]
) -> tuple[inspect.FullArgSpec, dict[str, _Expected]]:
    """The signature, and what each argument must be."""
    signature = inspect.getfullargspec(function)
    expected = {}
    for name, annotation in signature.annotations.items():
        if name in ("return", signature.varkw) or name.startswith("_"):
            continue
        if only and name not in only:
            continue
        if isinstance(annotation, str):
            annotation = eval(annotation, _NEED_TORCH | function.__globals__)
        if annotation not in (Any, object):
            expected[name] = _expected(annotation)
    return signature, expected


def _expected(annotation: Any) -> _Expected:
    kind, inner = get_origin(annotation) or annotation, get_args(annotation)
    if kind in (Union, UnionType):
        options = [_expected(option) for option in inner if option is not NoneType]
        description = " or ".join(option.description for option in options)
        options += [_PLAIN[NoneType]] if NoneType in inner else []
        return _Expected(description, lambda value: any(each.fits(value) for each in options))
    if kind in (Sequence, Iterable):
        return _list_of(_expected(inner[0]), Iterable if kind is Iterable else Collection)
    if kind is Literal:
        return _Expected(" or ".join(map(repr, inner)), lambda v: any(v is each for each in inner))
    if kind in _PLAIN:
        return _PLAIN[kind]
    name = kind.__name__
    return _Expected(
        "a model from load_model" if name == "Model" else f"a {name}",
        lambda value: any(base.__name__ == name for base in type(value).__mro__),
    )


def _list_of(item: _Expected, container: type) -> _Expected:
    def fits(value: Any) -> bool:
        if not isinstance(value, container) or isinstance(value, str | bytes):
            return False
        if isinstance(value, Mapping) and container is not Iterable:  # It gives only its keys.
            return False
        if not isinstance(value, Collection):  # To look inside an iterator would use it up.
            return True
        if getattr(value, "ndim", 1) != 1:
            return False
        # One item of each type is enough, and a vocabulary has 250,000.
        return all(map(item.fits, dict(zip(map(type, value), value, strict=True)).values()))

    return _Expected(f"a list in which each is {item.description}", fits)


def _is_whole_number(value: Any) -> bool:
    with suppress(TypeError):
        operator.index(value)
        return True
    return False


def _is_flag(value: Any) -> bool:
    """A text is none, since "false" would count as true."""
    return isinstance(value, bool | np.bool_ | NoneType) or _is_whole_number(value)


def _is_dict(value: Any) -> bool:
    """An empty list says as well as an empty dict that there is nothing."""
    return isinstance(value, Mapping) or (isinstance(value, list | tuple) and not value)


def _instance_of(description: str, kind: Any) -> _Expected:
    return _Expected(description, lambda value: isinstance(value, kind))


_PLAIN: dict[object, _Expected] = {
    NoneType: _instance_of("None", NoneType),
    bool: _Expected("True or False", _is_flag),
    int: _Expected("a whole number", _is_whole_number),
    float: _instance_of("a number", SupportsFloat),
    str: _instance_of("a str", str),
    bytes: _instance_of("bytes", bytes),
    os.PathLike: _instance_of("a path", os.PathLike),
    Mapping: _Expected("a dict", _is_dict),
    Callable: _Expected("a function", callable),
}
# A module that works without torch imports these for type checkers alone. So classes go by name.
_NEED_TORCH = {name: type(name, (), {}) for name in ("Session", "Model")}
