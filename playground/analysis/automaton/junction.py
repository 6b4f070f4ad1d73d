"""What is known of one place in a constraint, and what each kind must say about it."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass, field
from typing import Any, Protocol

from playground.core.trace import Candidate


@dataclass(frozen=True)
class Frame:
    """Something that is open: a rule, a JSON container, or the value that is being written."""

    name: str
    note: str = ""


@dataclass(frozen=True)
class Way:
    """The allowed tokens that leave by one edge, terminal or piece of JSON.

    `probability` is their sum under the raw model. `rule` is the rule that the terminal is in.
    `taken` marks the way of the step's own token. On a server it may have up to `unsure` more.
    """

    label: str
    rule: str | None
    probability: float
    taken: bool
    likeliest: tuple[Candidate, ...] = field(repr=False)
    token_ids: tuple[int, ...] = field(repr=False)
    unsure: float = 0.0


@dataclass(frozen=True)
class Node:
    """A state. `left_out` counts its edges that the graph does not hold."""

    number: int
    accepting: bool
    left_out: int


@dataclass(frozen=True)
class Edge:
    """One character out of a set, or a text with no choice in it. `way` indexes `Outlook.ways`."""

    source: int
    target: int
    label: str
    way: int | None = None


@dataclass(frozen=True)
class Graph:
    """All of an automaton from its start if `whole`, else what lies just past the current state.

    The first node is where the graph begins, and each edge's source is a node reached earlier.
    `read` is the text that led to the current state.
    """

    nodes: tuple[Node, ...]
    edges: tuple[Edge, ...]
    current: int
    whole: bool
    read: str


@dataclass(frozen=True)
class Outlook:
    """`frames` go from the outermost in, and `ways` from the likeliest down.

    `graph` is set for a regex or a choice. If the mask is not `exact`, the ways are upper bounds.
    """

    kind: str
    step: int
    exact: bool
    frames: tuple[Frame, ...]
    ways: tuple[Way, ...]
    graph: Graph | None


class Junction(Protocol):
    """One kind of constraint, after some text."""

    frames: tuple[Frame, ...]

    def way_of(self, token: bytes) -> Hashable:
        """Equal for the allowed tokens that leave the same way."""

    def describe(self, way: Any) -> tuple[str, str | None]:
        """The way's label, and its rule if it has one."""
