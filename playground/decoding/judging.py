"""The verdict on a finished text, by a validator that shares nothing with the masks."""

from __future__ import annotations

from playground.constraints.base import Constraint
from playground.core.errors import EngineError
from playground.core.trace import Outcome


def judged(constraint: Constraint | None, text: str) -> Outcome:
    if constraint is None:
        return Outcome("eos", "The model ended the text.", None)
    validator = constraint.validator
    try:
        fault = constraint.fault(text)
    except EngineError as error:
        fault = str(error)
    verdict = f"but {validator} rejects it: {fault}" if fault else f"and {validator} accepts it."
    return Outcome("eos", f"The text is finished, {verdict}", not fault, validator)
