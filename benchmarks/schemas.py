"""Compile time over a file of schemas, and how often the default model finishes an inexact one.

`python -m benchmarks.schemas CASES.jsonl`. Each line has an `id`, a `source` and texts to `accept`.
"""

from __future__ import annotations

import argparse
import json
from collections import Counter
from pathlib import Path
from statistics import median, quantiles
from time import perf_counter
from typing import Any

import playground as pg
from playground.inspector.menus import default_model

REQUEST = "Write a short example of JSON for this schema:\n"


def read_cases(path: Path) -> list[dict[str, Any]]:
    return [json.loads(line) for line in path.read_text("utf-8").split("\n") if line]


def compile_times(cases: list[dict[str, Any]], vocabulary: pg.Vocabulary) -> list[dict[str, Any]]:
    """Prints the times, from the schema as a dict to the first mask. Returns the inexact cases."""
    pg.compile(
        pg.JsonSchema({"pattern": r"\w"}), vocabulary
    )  # Imports, and the vocabulary's tables.
    seconds, inexact = [], []
    for case in cases:
        began = perf_counter()
        try:
            matcher = pg.compile(pg.JsonSchema(case["source"]), vocabulary)
        except pg.ConstraintError:
            continue
        matcher.mask()
        seconds.append(perf_counter() - began)
        inexact += [] if matcher.exact else [case]
    print(
        f"{len(seconds)} of {len(cases)} compile, {len(inexact)} of them inexactly: "
        f"median {median(seconds) * 1e3:.1f} ms, p99 {quantiles(seconds, n=100)[-1] * 1e3:.0f} ms, "
        f"most {max(seconds) * 1e3:.0f} ms"
    )
    return inexact


def finish(cases: list[dict[str, Any]], model: Any, max_tokens: int) -> None:
    """One greedy run each. The prompt holds the start of the schema."""
    endings: Counter[str] = Counter()
    for case in cases:
        content = REQUEST + json.dumps(case["source"])[:400]
        messages = [{"role": "user", "content": content}]
        session = pg.Session(model, pg.JsonSchema(case["source"]), messages=messages)
        session.run(max_tokens)
        ending = "valid" if session.valid else str(session.stop_reason)
        endings[ending] += 1
        struck = sum(len(step.struck) for step in session.steps)
        backtracks = sum(step.backtracks for step in session.steps)
        figures = f"{len(session.steps)} tokens, {struck} struck, {backtracks} backtracks"
        print(f"  {case['id']}: {ending}, {figures}")
    print(f"Of {len(cases)} runs of up to {max_tokens} tokens: {dict(endings)}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", type=Path)
    parser.add_argument("--max-tokens", type=int, default=200)
    options = parser.parse_args()
    cases = read_cases(options.cases)
    model = pg.load_model(default_model())
    finish(compile_times(cases, model.vocabulary), model, options.max_tokens)


if __name__ == "__main__":
    main()
