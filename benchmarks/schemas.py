"""Compile time over files of schemas, and how often the default model finishes an inexact one.

`python -m benchmarks.schemas CASES.jsonl …`. Each line has an `id`, a `source` and texts to
`accept`. With `--max-tokens 0` it only compiles.
"""

from __future__ import annotations

import argparse
import gc
import json
from collections import Counter
from pathlib import Path
from statistics import median, quantiles
from time import process_time
from typing import Any

import playground as pg
from playground.inspector.menus import default_model

REQUEST = "Write a short example of JSON for this schema:\n"


def read_cases(path: Path) -> list[dict[str, Any]]:
    return [json.loads(line) for line in path.read_text("utf-8").split("\n") if line]


def repeated_enums() -> dict[str, Any]:
    """Schemas that use one large enum many times."""
    enum = {"type": "string", "enum": [f"Region{n % 9}/City_{n * 7919}" for n in range(2400)]}
    reference = {"$ref": "#/$defs/zone"}
    uses = [reference, {"items": reference}, {"oneOf": [reference, {"type": "null"}]}]
    by_reference = {f"p{n}": uses[n % 3] | {"title": str(n)} for n in range(40)}
    inline = {f"p{n}": enum | {"title": str(n)} for n in range(20)}
    return {
        "an enum of 2,400 values, by 40 $refs": {
            "$defs": {"zone": enum},
            "properties": by_reference,
        },
        "the same, written out 20 times": {"properties": inline},
    }


def first_mask(schema: Any, vocabulary: pg.Vocabulary) -> tuple[float, bool]:
    """The CPU seconds from the schema as a dict to its first mask, and whether that is exact."""
    began = process_time()
    matcher = pg.compile(pg.JsonSchema(schema), vocabulary)
    matcher.mask()
    return process_time() - began, matcher.exact


def compile_times(cases: list[dict[str, Any]], vocabulary: pg.Vocabulary) -> list[dict[str, Any]]:
    """Prints the times. Returns the inexact cases."""
    first_mask({"pattern": r"\w"}, vocabulary)  # Imports, and the vocabulary's tables.
    gc.freeze()  # Or a collection among the imports' objects falls into some compile.
    seconds, inexact = {}, []
    for case in cases:
        try:
            seconds[case["id"]], is_exact = first_mask(case["source"], vocabulary)
        except pg.ConstraintError:
            continue
        inexact += [] if is_exact else [case]
    middle, p99 = median(seconds.values()), quantiles(seconds.values(), n=100)[-1]
    print(
        f"{len(seconds)} of {len(cases)} compile, {len(inexact)} of them inexactly: "
        f"median {middle * 1e3:.1f} ms, p99 {p99 * 1e3:.0f} ms"
    )
    slowest = sorted(seconds.items(), key=lambda pair: -pair[1])[:3]
    enums = [(name, first_mask(each, vocabulary)[0]) for name, each in repeated_enums().items()]
    for name, taken in slowest + enums:
        print(f"  {name}: {taken * 1e3:.0f} ms, {taken / middle:.0f}× the median")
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
    parser.add_argument("cases", type=Path, nargs="+")
    parser.add_argument("--max-tokens", type=int, default=200)
    options = parser.parse_args()
    cases = [case for path in options.cases for case in read_cases(path)]
    inexact = compile_times(cases, pg.load_vocabulary(default_model()))
    if options.max_tokens:
        finish(inexact, pg.load_model(default_model()), options.max_tokens)


if __name__ == "__main__":
    main()
