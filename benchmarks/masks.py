"""`auto`'s mask plus advance beside llguidance's own: `python -m benchmarks.masks CASES.jsonl`.

llguidance is used as its manual says, with its own schema reader and tokenizer. Every way takes
each schema's valid texts in turn, from a matcher that has seen no text. A schema counts if both
sides take its texts, whichever engine `auto` chooses. Times are CPU time.
"""

from __future__ import annotations

import argparse
import gc
from collections.abc import Callable
from pathlib import Path
from time import thread_time
from typing import Any

import llguidance
import llguidance.hf
import numpy as np
import transformers
from llguidance.numpy import allocate_token_bitmask, fill_next_token_bitmask

import playground as pg
from benchmarks.schemas import read_cases
from playground.inspector.menus import default_model

PAIRS = [
    ("packed_mask", "fill_next_token_bitmask"),
    ("packed_mask", "compute_bitmask"),
    ("mask", "fill and unpack"),
    ("mask", "fill_next_token_bitmask"),
    ("mask", "compute_bitmask"),
]
Way = Callable[[list[int]], list[float]]


def timed(mask: Callable[..., Any], arguments: Any, advance: Any, tokens: list[int]) -> list[float]:
    seconds = []
    for token in tokens:
        began = thread_time()
        mask(*arguments)
        advance(token)
        seconds.append(thread_time() - began)
    return seconds


def ways_of(own: pg.Matcher, peer: Any) -> dict[str, Way]:
    words = allocate_token_bitmask(1, own.vocabulary.size)
    packed = words.view(np.uint8)[0]

    def unpacked(matcher: Any, words: Any) -> Any:
        fill_next_token_bitmask(matcher, words)
        return np.unpackbits(packed, bitorder="little").view(np.bool_)

    def ours(method: str) -> Way:
        def run(tokens: list[int]) -> list[float]:
            matcher = own.cold_copy()
            matcher.warm_up()
            return timed(getattr(matcher, method), (), matcher.advance, tokens)

        return run

    def theirs(mask: Callable[..., Any], *arguments: Any) -> Way:
        def run(tokens: list[int]) -> list[float]:
            matcher = peer.deep_copy()
            seconds = timed(mask, (matcher, *arguments), matcher.consume_token, tokens)
            if matcher.is_error():
                raise pg.TokenRejected(matcher.get_error())
            return seconds

        return run

    return {
        "packed_mask": ours("packed_mask"),
        "fill_next_token_bitmask": theirs(fill_next_token_bitmask, words),
        "mask": ours("mask"),
        "compute_bitmask": theirs(llguidance.LLMatcher.compute_bitmask),
        "fill and unpack": theirs(unpacked, words),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", type=Path)
    parser.add_argument("--tokenizer", default=default_model())
    parser.add_argument("--rounds", type=int, default=5)
    options = parser.parse_args()
    vocabulary = pg.load_vocabulary(options.tokenizer)
    shipped = transformers.AutoTokenizer.from_pretrained(options.tokenizer)
    tokenizer = llguidance.hf.from_tokenizer(shipped, n_vocab=vocabulary.size)
    gc.freeze()  # Or a collection among the imports' objects falls into some step.
    rounds: list[dict[str, list[float]]] = [{} for _ in range(options.rounds)]
    counted = 0
    for case in read_cases(options.cases):
        try:
            texts = list(map(vocabulary.encode, case["accept"]))
            grammar = llguidance.LLMatcher.grammar_from_json_schema(case["source"])
            peer = llguidance.LLMatcher(tokenizer, grammar, log_level=0)
            ways = list(
                ways_of(pg.compile(pg.JsonSchema(case["source"]), vocabulary), peer).items()
            )
            found = [
                [(name, way(tokens)) for tokens in texts for name, way in ways[n:] + ways[:n]]
                for n in (number % len(ways) for number in range(options.rounds))
            ]
        except (pg.PlaygroundError, ValueError):
            continue
        counted += bool(texts)
        for seconds, runs in zip(rounds, found, strict=True):
            for name, steps in runs:
                seconds.setdefault(name, []).extend(steps)
    print(f"{counted} schemas, {len(rounds[0]['mask']):,} steps, {vocabulary.size:,} tokens")
    for ours, theirs in PAIRS:
        for percentile in (50, 99):
            own, peer = (
                np.array([np.percentile(seconds[name], percentile) * 1e6 for seconds in rounds])
                for name in (ours, theirs)
            )
            ratios = own / peer
            ratio = f"{np.median(ratios):.2f}× ({ratios.min():.2f} to {ratios.max():.2f})"
            times = f"{np.median(own):.1f} µs and {np.median(peer):.1f} µs"
            print(f"{ours} ÷ {theirs}, p{percentile}: {ratio}, {times}")


if __name__ == "__main__":
    main()
