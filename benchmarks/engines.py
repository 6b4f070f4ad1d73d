"""The table of engines over a file of schemas: `python -m benchmarks.engines CASES.jsonl`.

A schema passes if each valid text gets through the masks and no invalid one does. Times are
CPU time, so that an engine's threads and workers count and other programs do not.
"""

from __future__ import annotations

import argparse
import gc
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path
from time import process_time
from typing import Any

import numpy as np
import psutil

import playground as pg
from benchmarks.schemas import read_cases
from playground.engines import ENGINES, compile_anew
from playground.inspector.menus import default_model

VERDICTS = (
    "pass",
    "refused",
    "narrows, and says so",
    "loses a valid text",
    "takes an invalid text",
    "gives up in mid-text",
)


@dataclass
class Row:
    engine: str
    verdicts: Counter[str] = field(default_factory=Counter)
    compiles: list[float] = field(default_factory=list)
    steps: list[float] = field(default_factory=list)

    def judge(self, case: dict[str, Any], vocabulary: pg.Vocabulary) -> str:
        workers, began = workers_time(), process_time()
        try:
            start = compile_anew(pg.JsonSchema(case["source"]), vocabulary, self.engine)
        except pg.ConstraintError:
            return "refused"
        self.compiles.append(process_time() - began + workers_time() - workers)
        try:
            valid = [takes(start.cold_copy(), text, self.steps) for text in case["accept"]]
            if any(takes(start.fork(), text, []) for text in case["reject"]):
                return "takes an invalid text"
        except pg.EngineError:
            return "gives up in mid-text"
        if all(valid):
            return "pass"
        return "narrows, and says so" if start.narrows else "loses a valid text"

    def __str__(self) -> str:
        cells = [self.engine, *(str(self.verdicts[verdict]) for verdict in VERDICTS)]
        for seconds, scale in ((self.compiles, 1e3), (self.steps, 1e6)):
            cells.append("{:,.0f} ({:,.0f})".format(*np.percentile(seconds, [50, 99]) * scale))
        return f"| {' | '.join(cells)} |"


def workers_time() -> float:
    """The CPU time of the processes that this one has started, living or not."""
    own = psutil.Process()
    workers = sum(sum(child.cpu_times()[:2]) for child in own.children())
    seconds: float = workers + sum(own.cpu_times()[2:4])
    return seconds


def takes(matcher: pg.Matcher, text: str, seconds: list[float]) -> bool:
    vocabulary = matcher.vocabulary
    matcher.warm_up()
    for token in (*vocabulary.encode(text), min(vocabulary.eos_ids)):
        began = process_time()
        taken = matcher.mask()[token] and matcher.try_advance(token)
        seconds.append(process_time() - began)
        if not taken:
            return False
    return True


def can_spell(case: dict[str, Any], vocabulary: pg.Vocabulary) -> bool:
    try:
        vocabulary.encode("".join(case["accept"] + case["reject"]))
    except pg.InputError:
        return False
    return True


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", type=Path)
    parser.add_argument("--tokenizer", default=default_model())
    parser.add_argument("--engines", nargs="+", default=["auto", *ENGINES])
    options = parser.parse_args()
    vocabulary = pg.load_vocabulary(options.tokenizer)
    cases = [case for case in read_cases(options.cases) if can_spell(case, vocabulary)]
    print(f"{len(cases)} schemas whose texts the {vocabulary.size:,} tokens can spell")
    print(f"| engine | {' | '.join(VERDICTS)} | compile, ms | mask and advance, µs |")
    print("|---" * (len(VERDICTS) + 3) + "|")
    for engine in options.engines:
        began = process_time()
        pg.compile(pg.JsonSchema({"type": "string", "pattern": r"^\d$"}), vocabulary, engine)
        first, row = process_time() - began, Row(engine)
        gc.freeze()
        for case in cases:
            row.verdicts[row.judge(case, vocabulary)] += 1
        print(f"{row} imports and tables of the vocabulary: {first:.1f} s", flush=True)


if __name__ == "__main__":
    main()
