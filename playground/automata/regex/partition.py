"""A small alphabet for a DFA state: the blocks of characters that it cannot tell apart.

Unicode has a million characters, but a state needs only one derivative for each block (Owens,
Reppy and Turon, "Regular-expression derivatives re-examined", 2009). Two sets make four blocks:

>>> blocks = partition(frozenset([tree.one_of("abc"), tree.one_of("cd")]))
>>> [blocks.block_of(ord(character)) for character in "abcdxé"]
[1, 1, 2, 3, 0, 0]

Tokens are bytes, so a partition also has a trie that decodes UTF-8 straight to a block.
"""

from __future__ import annotations

from bisect import bisect_right
from dataclasses import dataclass
from functools import lru_cache

from playground.automata.regex import tree
from playground.automata.regex.tree import Chars
from playground.core.timeouts.deadline import cached_property, check_deadline

INVALID = -1  # The block of what is not a character: surrogates, overlong forms, stray bytes.


@dataclass(frozen=True, eq=False)
class PartialChar:
    """A node of the UTF-8 trie: some of the bytes of a character have been read."""

    children: tuple[int | PartialChar, ...]  # For each byte from 0x80 to 0xBF: a block, or a node.
    blocks: tuple[int, ...]  # The blocks that the character can still fall in.


class Partition:
    def __init__(self, sets: frozenset[Chars]) -> None:
        # Sweep over the code points, with one bit for each set. It flips at each end of a range.
        flips: dict[int, int] = {}
        for index, members in enumerate([tree.ANY, *(sets - {tree.ANY})]):
            check_deadline()
            bit = 1 << index
            for low, high in members.ranges:
                flips[low] = flips.get(low, 0) ^ bit
                flips[high + 1] = flips.get(high + 1, 0) ^ bit
        self.representatives: list[int] = []  # The first character of each block.
        self._starts = sorted(flips)
        self._blocks: list[int] = []  # The block of the characters from each start to the next.
        block_by_bits = {0: INVALID}
        bits = 0
        for start in self._starts:
            bits ^= flips[start]
            if bits not in block_by_bits:
                block_by_bits[bits] = len(self.representatives)
                self.representatives.append(start)
            self._blocks.append(block_by_bits[bits])

    def block_of(self, code: int) -> int:
        return self._blocks[bisect_right(self._starts, code) - 1]

    @cached_property
    def members(self) -> list[Chars]:
        """The characters of each block."""
        ranges: list[list[tuple[int, int]]] = [[] for _ in self.representatives]
        for start, end, block in zip(self._starts, self._starts[1:], self._blocks, strict=False):
            if block != INVALID:
                ranges[block].append((start, end - 1))
        return [tree.chars(block) for block in ranges]

    @cached_property
    def utf8_trie(self) -> tuple[int | PartialChar, ...]:
        """Where each of the 256 bytes leads as the first byte of a character."""
        first = bisect_right(self._starts, 0x80)
        starts = (0, *self._starts[first:])
        return (
            *map(self.block_of, range(0x80)),  # 00-7F: ASCII
            *[INVALID] * 0x42,  # 80-C1
            *_multibyte_tries(starts, tuple(self._blocks[first - 1 :])),  # C2-F4
            *[INVALID] * 11,  # F5-FF
        )


@lru_cache(maxsize=256)
def _multibyte_tries(
    starts: tuple[int, ...], blocks: tuple[int, ...]
) -> tuple[int | PartialChar, ...]:
    r"""The node for each lead byte, given the block from each start to the next.

    It is slow to build for `\w`, and most partitions differ only within ASCII, so it is shared.
    """

    def subtrie(low: int, missing: int, lowest_valid: int) -> int | PartialChar:
        """The node for the code points from `low` that `missing` more bytes choose among."""
        high = low + 64**missing - 1
        if high < lowest_valid:  # An overlong form.
            return INVALID
        after = bisect_right(starts, low)
        if after == bisect_right(starts, high) and low >= lowest_valid:
            return _uniform_subtrie(blocks[after - 1], missing)
        lows = range(low, high + 1, 64 ** (missing - 1))
        return _trie_node(tuple(subtrie(each, missing - 1, lowest_valid) for each in lows))

    return (
        *(subtrie(lead << 6, 1, 0x80) for lead in range(2, 32)),  # C2-DF: two bytes
        *(subtrie(lead << 12, 2, 0x800) for lead in range(16)),  # E0-EF: three
        *(subtrie(lead << 18, 3, 0x10000) for lead in range(5)),  # F0-F4: four
    )


@lru_cache(maxsize=4096)
def _uniform_subtrie(block: int, missing: int) -> int | PartialChar:
    if missing == 0 or block == INVALID:
        return block
    return _trie_node((_uniform_subtrie(block, missing - 1),) * 64)


@lru_cache(maxsize=8192)
def _trie_node(children: tuple[int | PartialChar, ...]) -> PartialChar:
    blocks: set[int] = set()
    for child in set(children):
        blocks.update([child] if isinstance(child, int) else child.blocks)
    return PartialChar(children, tuple(sorted(blocks - {INVALID})))


@lru_cache(maxsize=2048)
def partition(sets: frozenset[Chars]) -> Partition:
    return Partition(sets)
