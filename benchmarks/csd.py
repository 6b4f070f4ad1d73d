"""csd beside llguidance, on four grammars: `python -m benchmarks.csd`.

llguidance is called directly, on the grammar's own text, and returns packed bits. csd is called
through `pg.compile`, and returns a bool array. The two take each token in turn.
"""

from __future__ import annotations

import gc
import random
import tracemalloc
from collections.abc import Callable
from pathlib import Path
from statistics import median, quantiles
from time import perf_counter, thread_time
from typing import Any

import llguidance

import playground as pg
from benchmarks.texts import TEXTS, long_text
from playground.automata.regex import parse, partition
from playground.engines.llguidance import tokenizer_for
from playground.examples.sql import GRAMMARS

TOKENIZER = "HuggingFaceTB/SmolLM2-135M-Instruct"
FILES = {name: GRAMMARS / f"{name}.lark" for name in ("json", "sql", "expression")}
FILES["config"] = Path(__file__).with_name("config.lark")
WARM_TEXTS, NEW_TEXTS, COLD_ROUNDS, LONG_ROUNDS, MEMORY_TEXTS = 10, 20, 5, 9, 300


def own(source: str, vocabulary: pg.Vocabulary) -> Any:
    return pg.compile(pg.Grammar(source), vocabulary, "csd")


def peer(source: str, vocabulary: pg.Vocabulary) -> Any:
    grammar = '%llguidance {"no_forcing": true}\n' + source
    return llguidance.LLMatcher(tokenizer_for(vocabulary), grammar)


def time_steps(
    mask: Callable[[], object], advance: Callable[[int], object], tokens: list[int]
) -> list[float]:
    """The CPU clock is too slow to time a short step, but it shows when a step was kept waiting."""
    seconds = []
    for token in tokens:
        cpu_began, began = thread_time(), perf_counter()
        mask()
        advance(token)
        seconds.append(min(perf_counter() - began, thread_time() - cpu_began))
    return seconds


def own_steps(start: Any, tokens: list[int]) -> list[float]:
    matcher = start.fork()
    return time_steps(matcher.mask, matcher.advance, tokens)


def peer_steps(matcher: Any, tokens: list[int]) -> list[float]:
    matcher.reset()  # It keeps the lexer's tables, as a fork of csd does.
    seconds = time_steps(matcher.compute_bitmask, matcher.consume_token, tokens)
    if matcher.is_error():
        raise RuntimeError(matcher.get_error())
    return seconds


def timed(work: Callable[[], object]) -> float:
    gc.collect()
    began = perf_counter()
    work()
    return perf_counter() - began


def measure(name: str, vocabulary: pg.Vocabulary) -> None:
    source, rng = FILES[name].read_text("utf-8"), random.Random(0)

    def text() -> list[int]:
        return vocabulary.encode(TEXTS[name](rng))

    cold = []
    for _ in range(COLD_ROUNDS):
        tokens = text()
        parse.parse.cache_clear()
        partition.partition.cache_clear()
        ours = timed(lambda: own_steps(own(source, vocabulary), tokens))  # noqa: B023
        cold.append((ours, timed(lambda: peer_steps(peer(source, vocabulary), tokens))))  # noqa: B023

    start, other = own(source, vocabulary), peer(source, vocabulary)
    pairs = [
        (own_steps(start, t), peer_steps(other, t))
        for t in (text() for _ in range(WARM_TEXTS + NEW_TEXTS))
    ]
    ours_warm, theirs_warm = (
        [s for pair in pairs[WARM_TEXTS:] for s in pair[side]] for side in (0, 1)
    )

    early, late = [], []
    for _ in range(LONG_ROUNDS):
        seconds = own_steps(start, vocabulary.encode(long_text(name, rng, 200))[:1050])
        early += seconds[50:150]
        late += seconds[950:1050]

    tracemalloc.start()
    start, counted = own(source, vocabulary), 0
    for _ in range(MEMORY_TEXTS):
        counted += len(own_steps(start, text()))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()

    ratios = sorted(a / b for a, b in cold)
    print(f"{name}:")
    for label, pick in (
        ("median", median),
        ("p99", lambda s: quantiles(s, n=100)[-1]),
        ("mean", lambda s: sum(s) / len(s)),
    ):
        a, b = pick(ours_warm), pick(theirs_warm)
        print(f"  warm step, {label:<6} {a * 1e6:7.1f} µs beside {b * 1e6:6.1f} µs: {a / b:.2f}×")
    print(
        f"  compile + first text {median(a for a, _ in cold) * 1e3:5.0f} ms beside "
        f"{median(b for _, b in cold) * 1e3:.1f} ms: {median(ratios):.1f}× "
        f"({ratios[0]:.1f} to {ratios[-1]:.1f})"
    )
    print(f"  median step near token 1,000 beside token 100: {median(late) / median(early):.2f}×")
    print(f"  peak memory over {counted:,} steps: {peak / 1e6:.0f} MB")


def main() -> None:
    vocabulary = pg.load_vocabulary(TOKENIZER)
    for make in (own, peer):  # Each engine's tables of the vocabulary are made once.
        make('start: "a"', vocabulary)
    for name in FILES:
        measure(name, vocabulary)


if __name__ == "__main__":
    main()
