"""What a step is given: where it is taken, what failed there, and what is planned."""

from __future__ import annotations

from typing import NamedTuple

from playground.core.trace import Sampling
from playground.decoding.logit_store import Completion, LogitStore


class Detour(NamedTuple):
    """The tokens that led from a step into dead ends, and how many dead ends lay behind them."""

    struck: tuple[int, ...] = ()
    backtracks: int = 0


class Plan(NamedTuple):
    """The tokens expected next, which share one pass. A `jump` is taken, a draft only tried.

    A server makes its own draft, of `ahead` tokens. With `jump` it is not asked about a token for
    which there is no choice.
    """

    tokens: tuple[int, ...] = ()
    jump: bool = False
    ahead: int = 1


class Place(NamedTuple):
    """Where a step is taken: after the tokens `completion`."""

    store: LogitStore
    sampling: Sampling
    completion: Completion
    detour: Detour
    plan: Plan
