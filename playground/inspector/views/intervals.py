# OLD: views/numbers.py
from playground.core import interval
from playground.core.trace import Step
from playground.inspector.views import numbers

UNKNOWN = numbers.UNKNOWN


def pruned(step: Step) -> str:
    return numbers.pruned(interval.log_allowed_mass(step))
