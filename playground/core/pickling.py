"""What constraints and vocabularies share in being pickled, as for another process."""

import pickle
from functools import cached_property
from typing import Any

from playground.core.errors import Unpicklable


def without_caches(value: object, *others: str) -> dict[str, Any]:
    """An object's attributes, less its cached properties and the `others`."""
    return {
        name: attribute
        for name, attribute in vars(value).items()
        if name not in others and not isinstance(getattr(type(value), name, None), cached_property)
    }


def check_picklable(code: object, what: str) -> None:
    """Say which of the user's functions or classes stands in the way, before pickle stumbles."""
    try:
        pickle.dumps(code)
    except (pickle.PicklingError, AttributeError, TypeError) as error:
        hint = "pickle stores code by its name, so define it at the top level of a module."
        raise Unpicklable(f"{what} cannot be pickled: {error}.", hint=hint) from None
