"""What a long run costs: `python -m benchmarks.long_runs [RUN…] [--memory]`.

Each job reads a run of 4,000 steps and one of 400, in CPU time. The runs are forced texts on a
one-layer random model with the default model's vocabulary. With `--memory`, a sampled run of 12,000
steps is weighed instead.
"""

from __future__ import annotations

import argparse
import gc
import json
import random
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import psutil

import playground as pg
from benchmarks.growth import json_grammar, seconds
from benchmarks.served import save_random_model
from benchmarks.steps import CITIES, PROMPT
from playground.inspector.controller import Controller

_rng = random.Random(0)
_WORDS = _rng.choices(["the", "old", "river", "town", "lies", "north", "of", "here"], k=5000)
_PROSE = " ".join(_WORDS)
_ROWS = json.dumps([{"city": w, "country": w, "population": 7 * n} for n, w in enumerate(_WORDS)])
RUNS: dict[str, tuple[Callable[[], Any], str]] = {
    "regex": (lambda: pg.Regex("([a-z]{1,9} )+§"), _PROSE),
    "schema": (lambda: pg.JsonSchema(CITIES), _ROWS),
    "one string": (lambda: pg.JsonSchema({"type": "string", "pattern": "^[a-z ]*$"}), f'"{_PROSE}'),
    "grammar": (json_grammar, _ROWS),
    "sequence": (lambda: pg.Sequence(pg.Text(until=": "), pg.JsonSchema(CITIES)), f"See: {_ROWS}"),
}
JOBS: dict[str, Callable[[pg.Session, Path], object]] = {
    "export_html": pg.export_html,
    "save and load": lambda run, path: (run.save(path), pg.load_trace(path)),
    "steps_csv": lambda run, path: pg.steps_csv(run),
    "steps_frame": lambda run, path: pg.steps_frame(run),
    "fields": lambda run, path: pg.fields(run),
    "findings": lambda run, path: pg.findings(run.trace),
    "the page's view": lambda run, path: Controller.for_session(run).answer('{"action": "open"}'),
}


def reading(model: Any, name: str, length: int, path: Path) -> None:
    constraint, text = RUNS[name]
    token_ids = tuple(model.vocabulary.encode(text)[:length])
    long = pg.Session(model, constraint(), prompt=PROMPT)
    for index, token_id in enumerate(token_ids):
        if index % 200 == 0:  # One pass serves the next steps.
            long.scorer.logits([token_ids[:end] for end in range(index, index + 200)])
        long.force(token_id)
    tiny, short = long.branch(length // 100), long.branch(length // 10)
    for job, work in JOBS.items():
        work(tiny, path)  # This pays for imports, and for what all files share.
        gc.freeze()
        small, large = (seconds(partial(work, run, path)) for run in (short, long))
        line = f"{name}, {job}: {large / small:.1f}×, to {large:.2f} s"
        if job == "export_html":
            line += f" and {path.stat().st_size / 1e6:.0f} MB  target ≤ 12×"
        print(line, flush=True)


def memory(model: Any) -> None:
    schema = pg.JsonSchema(CITIES | {"minItems": 2000})
    session = pg.Session(model, schema, prompt=PROMPT, temperature=0.8)
    for _ in range(6):
        session.run(2000)
        resident = psutil.Process().memory_info().rss
        print(f"after {len(session.steps):,} steps: {resident / 1e9:.2f} GB", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("runs", nargs="*", default=RUNS, help=f"any of {', '.join(RUNS)}")
    parser.add_argument("--length", type=int, default=4000, help="of the long run")
    parser.add_argument("--memory", action="store_true")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        save_random_model(folder)
        model = pg.load_model(folder)
        if options.memory:
            memory(model)
            return
        for name in options.runs:
            reading(model, name, options.length, Path(folder) / "run")


if __name__ == "__main__":
    main()
