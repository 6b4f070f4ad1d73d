"""Time and memory at ten times the usual size: `python -m benchmarks.growth [WORD…]`.

Time is CPU time, the workers' included. Memory is this process's peak by `tracemalloc`, which sees
Python and numpy. Each round has other words, so that no cache answers.
"""

from __future__ import annotations

import gc
import json
import random
import sys
import tracemalloc
from collections.abc import Callable
from functools import cache, partial
from statistics import median
from time import process_time
from typing import Any

import playground as pg
from benchmarks.engines import workers_time
from playground.constraints.load.constraints import read_constraint
from playground.constraints.tools import ToolCalls
from playground.core.reply import ReplyFormat
from playground.decoding.callbacks.matcher import CallbackMatcher
from playground.examples.sql import GRAMMARS
from playground.inspector.menus import default_model

ROUNDS = 3
Words = list[str]
vocabulary = cache(lambda: pg.load_vocabulary(default_model()))
_ROW = {"type": "object", "properties": {"id": {"type": "integer"}, "name": {"type": "string"}}}
_ROWS = {"type": "array", "items": _ROW}


def compiled(constraint: Any, engine: str = "auto") -> None:
    pg.compile(constraint, vocabulary(), engine).mask()


def record(words: Words) -> Any:
    return {"type": "object", "properties": {word: {"type": "string"} for word in words}}


def rules(words: Words, sign: str, root: str) -> str:
    lines = [f'r{word} {sign} "{word}" ("," r{word})?' for word in words]
    return "\n".join([f"{root} {sign} " + " | ".join(f"r{word}" for word in words), *lines])


def rows(words: Words) -> str:
    return json.dumps([{"id": n, "name": word} for n, word in enumerate(words)])


def json_grammar() -> pg.Constraint:
    return pg.Grammar((GRAMMARS / "json.lark").read_text("utf-8"))


def stepped(constraint: Any, words: Words, callbacks: Any = None) -> None:
    matcher = pg.compile(constraint, vocabulary())
    matcher = (
        CallbackMatcher(matcher, constraint, callbacks, {}, ReplyFormat()) if callbacks else matcher
    )
    for token_id in vocabulary().encode(rows(words)):
        matcher.mask()
        matcher.advance(token_id)


JOBS: dict[str, tuple[int, Callable[[Words], object]]] = {
    "compile: a regex's alternatives": (200, lambda w: compiled(pg.Regex("|".join(w)))),
    "compile: choices": (500, lambda w: compiled(pg.Choice(w))),
    "compile: an enum": (300, lambda w: compiled(pg.JsonSchema({"enum": w}))),
    "compile: properties": (40, lambda w: compiled(pg.JsonSchema(record(w)))),
    "compile: Lark rules": (30, lambda w: compiled(pg.Grammar(rules(w, ":", "start")))),
    "compile: GBNF rules": (30, lambda w: compiled(read_constraint(rules(w, "::=", "root")))),
    "compile: tools": (
        10,
        lambda w: compiled(ToolCalls([{"name": n, "parameters": record([n])} for n in w])),
    ),
    "compile: quoted words": (5000, lambda w: compiled(pg.Quotes([" ".join(w)]))),
    "check: words, by a regex": (500, lambda w: pg.check(pg.Regex("[a-z ]*"), " ".join(w))),
    "check: rows, by a schema": (50, lambda w: pg.check(pg.JsonSchema(_ROWS), rows(w))),
    "check: rows, by a grammar": (20, lambda w: pg.check(json_grammar(), rows(w))),
    "steps: rows, by a schema": (50, lambda w: stepped(pg.JsonSchema(_ROWS), w)),
    "steps: rows, by a grammar": (50, lambda w: stepped(json_grammar(), w)),
    "steps: unique rows": (20, lambda w: stepped(pg.JsonSchema(_ROWS | {"uniqueItems": True}), w)),
    "steps: rows, with a callback": (
        50,
        lambda w: stepped(pg.JsonSchema(_ROWS), w, {"$[0].id": lambda state: pg.DECLINE}),
    ),
}


def seconds(job: Callable[[], object]) -> float:
    gc.collect()
    workers, began = workers_time(), process_time()
    job()
    return process_time() - began + workers_time() - workers


def peak(job: Callable[[], object]) -> int:
    tracemalloc.start()
    job()
    most = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return most


def main() -> None:
    pg.set_limits(compile_seconds=120)  # `tracemalloc` slows everything.
    rng = random.Random(0)

    def fresh(job: Callable[[Words], object], count: int) -> Callable[[], object]:
        return partial(job, ["".join(rng.choices("abcdefghilmnorst", k=8)) for _ in range(count)])

    for name, (usual, job) in JOBS.items():
        if not any(word in name for word in sys.argv[1:] or [""]):
            continue
        fresh(job, 3)()
        gc.freeze()
        sizes = usual, 10 * usual
        times = [[seconds(fresh(job, size)) for size in sizes] for _ in range(ROUNDS)]
        ratios = [large / small for small, large in times]
        small, large = (peak(fresh(job, size)) for size in sizes)
        print(
            f"{name}, {usual:,}: time {median(ratios):.1f}× ({min(ratios):.1f} to "
            f"{max(ratios):.1f}) to {median(pair[1] for pair in times):.2f} s, "
            f"memory {large / small:.1f}× to {large / 1e6:.0f} MB",
            flush=True,
        )


if __name__ == "__main__":
    main()
