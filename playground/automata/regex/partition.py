"""Split the characters into blocks that some sets cannot tell apart, and spell them in UTF-8."""

from __future__ import annotations

from bisect import bisect_right
from dataclasses import dataclass
from functools import lru_cache

from playground.automata.regex import tree
from playground.automata.regex.tree import Chars
from playground.core.timeouts.cached import cached_property
from playground.core.timeouts.deadline import tick

INVALID = -1
"""The block of whatever is not a character: surrogates, overlong forms, stray bytes."""


@dataclass(frozen=True, eq=False)
class Unfinished:
    """Part of a character. `steps[i]` is where the byte 0x80 + i leads: a block, or further on."""

    steps: tuple[int | Unfinished, ...]
    blocks: tuple[int, ...]


class Partition:
    """`samples[b]` is one character of block `b`; it behaves as all the others do."""

    def __init__(self, sets: frozenset[Chars]) -> None:
        flips: dict[int, int] = {}
        for bit, members in enumerate([tree.ANY, *(sets - {tree.ANY})]):
            tick()
            for low, high in members.ranges:
                flips[low] = flips.get(low, 0) ^ 1 << bit
                flips[high + 1] = flips.get(high + 1, 0) ^ 1 << bit
        self.samples: list[int] = []
        self._starts = sorted(flips)
        self._blocks: list[int] = []
        numbers, membership = {0: INVALID}, 0
        for start in self._starts:
            membership ^= flips[start]
            if membership not in numbers:
                numbers[membership] = len(self.samples)
                self.samples.append(start)
            self._blocks.append(numbers[membership])

    def block_of(self, code: int) -> int:
        return self._blocks[bisect_right(self._starts, code) - 1]

    @cached_property
    def members(self) -> list[Chars]:
        ranges: list[list[tuple[int, int]]] = [[] for _ in self.samples]
        for start, end, block in zip(self._starts, self._starts[1:], self._blocks, strict=False):
            if block != INVALID:
                ranges[block].append((start, end - 1))
        return [tree.chars(block) for block in ranges]

    @cached_property
    def first_bytes(self) -> tuple[int | Unfinished, ...]:
        """Where each of the 256 bytes leads from the start of a character."""
        return (
            *map(self.block_of, range(0x80)),
            *[INVALID] * 0x42,
            *(self._span(lead << 6, 1, 0x80) for lead in range(2, 32)),
            *(self._span(lead << 12, 2, 0x800) for lead in range(16)),
            *(self._span(lead << 18, 3, 0x10000) for lead in range(5)),
            *[INVALID] * 11,
        )

    def _span(self, low: int, missing: int, shortest: int) -> int | Unfinished:
        """The characters from `low` that `missing` more bytes choose among."""
        high = low + (1 << 6 * missing) - 1
        if high < shortest:
            return INVALID
        if low >= shortest and bisect_right(self._starts, low) == bisect_right(self._starts, high):
            return _uniform(self.block_of(low), missing)
        width = 1 << 6 * (missing - 1)
        return _unfinished(
            tuple(self._span(low + i * width, missing - 1, shortest) for i in range(64))
        )


@lru_cache(maxsize=4096)
def _uniform(block: int, missing: int) -> int | Unfinished:
    if missing == 0 or block == INVALID:
        return block
    return _unfinished((_uniform(block, missing - 1),) * 64)


@lru_cache(maxsize=8192)
def _unfinished(steps: tuple[int | Unfinished, ...]) -> Unfinished:
    blocks = {b for step in set(steps) for b in ((step,) if isinstance(step, int) else step.blocks)}
    return Unfinished(steps, tuple(sorted(blocks - {INVALID})))


@lru_cache(maxsize=2048)
def partition(sets: frozenset[Chars]) -> Partition:
    return Partition(sets)
