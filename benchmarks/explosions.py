"""The longest wait and the most memory that constraints which explode can cause.

`python -m benchmarks.explosions [WORD…]` does each job on each case of `explosive.py` whose name
holds one of the words, in a process of its own. Linux only. It exits with 1 past 10 s or 1 GB.
"""

from __future__ import annotations

import argparse
import multiprocessing
import resource
import sys
from contextlib import suppress
from itertools import pairwise
from multiprocessing.connection import Connection
from time import perf_counter
from typing import NamedTuple

import psutil

import playground as pg
from benchmarks.explosive import CASES
from playground.engines import ENGINES
from playground.inspector.menus import default_model

JOBS = ["auto", *ENGINES, "check", "validate", "samples"]
STEPS = 20


class Result(NamedTuple):
    """`seconds` is that of the longest call, with reading the constraint counted into the first."""

    seconds: float
    megabytes: float
    ending: str


def work(name: str, job: str, vocabulary: pg.Vocabulary, results: Connection) -> None:
    resource.setrlimit(resource.RLIMIT_DATA, (4 * 10**9, 4 * 10**9))  # Should a limit fail.
    (make, text), ending = CASES[name], "done"
    marks = [perf_counter()]
    try:
        constraint = make()
        if job == "check":
            pg.check(constraint, text)
        elif job == "validate":
            constraint.validation_error(text)
        elif job == "samples":
            pg.sample_texts(constraint)
        else:
            matcher = pg.compile(constraint, vocabulary, job)
            for token_id in vocabulary.encode(text)[:STEPS]:
                marks.append(perf_counter())
                if not (matcher.mask()[token_id] and matcher.try_advance(token_id)):
                    break
    except pg.PlaygroundError as error:
        ending = f"{'in mid-text: ' * (len(marks) > 1)}{error.message[:110]}"
    except Exception as error:
        ending = f"CRASH {error!r:.110}"
    marks.append(perf_counter())
    results.send((max(b - a for a, b in pairwise(marks)), ending))


def own_memory(process: psutil.Process) -> int:
    """Without the pages of files, which a forked process has not touched yet."""
    memory = process.memory_info()
    return int(memory.rss - memory.shared)


def measure(name: str, job: str, vocabulary: pg.Vocabulary, patience: float) -> Result:
    results, sender = multiprocessing.Pipe(duplex=False)
    child = multiprocessing.get_context("fork").Process(
        target=work, args=(name, job, vocabulary, sender)
    )
    before, began = own_memory(psutil.Process()), perf_counter()
    child.start()
    sender.close()
    process, peak = psutil.Process(child.pid), before
    while not results.poll(0.05) and perf_counter() - began < patience:
        with suppress(psutil.Error):
            peak = max(peak, sum(map(own_memory, [process, *process.children()])))
    try:
        seconds, ending = results.recv() if results.poll() else (patience, "CRASH: no answer")
    except EOFError:
        seconds, ending = perf_counter() - began, "CRASH: the process died"
    child.kill()
    child.join()
    return Result(seconds, (peak - before) / 1e6, ending)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("words", nargs="*", default=[""])
    parser.add_argument("--jobs", nargs="+", default=JOBS, choices=JOBS)
    parser.add_argument("--patience", type=float, default=60, help="seconds for a whole job")
    options = parser.parse_args()
    vocabulary = pg.load_vocabulary(default_model())
    for engine in set(options.jobs) & {"auto", *ENGINES}:  # Imports, and the vocabulary's tables.
        pg.compile(pg.JsonSchema({"type": "null"}), vocabulary, engine)
    found = []
    for name in (name for name in CASES if any(word in name for word in options.words)):
        for job in options.jobs:
            found.append(result := measure(name, job, vocabulary, options.patience))
            figures = f"{result.seconds:5.1f} s {result.megabytes:5.0f} MB"
            print(f"{name:<26}{job:<11}{figures}  {result.ending}", flush=True)
    seconds, megabytes = max(r.seconds for r in found), max(r.megabytes for r in found)
    crashes = sum(r.ending.startswith("CRASH") for r in found)
    print(f"{len(found)} jobs: at most {seconds:.1f} s and {megabytes:.0f} MB, {crashes} crashes")
    sys.exit(seconds > 10 or megabytes > 1000 or crashes > 0)


if __name__ == "__main__":
    main()
