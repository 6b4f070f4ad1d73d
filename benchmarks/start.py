"""Start-up: `python -m benchmarks.start`. With `--all`, also `--no-model` and 250,000 tokens."""

from __future__ import annotations

import argparse
import json
import subprocess
import sys
import tempfile
from pathlib import Path
from statistics import median
from time import perf_counter
from urllib.request import urlopen

import psutil

import playground as pg
from benchmarks.random_model import ONE_LAYER, save_model
from benchmarks.ratios import in_turn, timed
from benchmarks.served import Tab, running_app
from benchmarks.steps import CITY, LARGE, MODEL, started
from playground.examples import FIRST, load_examples
from playground.inspector.menus import setup_of_example

ROUNDS = 7
ROOT = Path(__file__).parents[1]
PROMPT = "Once upon a time"


def importing() -> None:
    def run(code: str) -> float:
        return timed(lambda: subprocess.run([sys.executable, "-c", code], check=True))

    ours, empty = zip(*((run("import playground"), run("")) for _ in range(ROUNDS)), strict=True)
    print(f"Python with `import playground` {median(ours):.3f} s, without {median(empty):.3f} s")


def cpu_of_children() -> float:
    times = (child.cpu_times() for child in psutil.Process().children(recursive=True))
    return sum(sum(each[:4]) for each in times)


def until_output(*arguments: object) -> tuple[float, float]:
    """The seconds until a script prints its first line, by the clock and of CPU time."""
    command, began = [sys.executable, *map(str, arguments)], perf_counter()
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
        if not process.stdout.readline():
            raise RuntimeError(f"{command} printed nothing.")
        spent = perf_counter() - began, cpu_of_children()
        process.terminate()
    return spent


def until_first_step() -> tuple[float, float]:
    began = perf_counter()
    with running_app(MODEL) as (address, _):
        urlopen(address).read()
        Tab(address, MODEL, PROMPT, seed=0).ask("step")
        return perf_counter() - began, cpu_of_children()


def beside_bare(rounds: int) -> None:
    run = "run", json.dumps(CITY), "--model", MODEL, "--prompt", PROMPT, "--max-tokens", 1
    contenders = {
        "a bare script": lambda: until_output(ROOT / "benchmarks" / "bare_start.py", MODEL),
        "`run`, one token": lambda: until_output(ROOT / "app.py", *run),
        "the app, a page's first step": until_first_step,
    }
    bare, *ours = results = in_turn(rounds, *contenders.values())
    for name, own in zip(contenders, results, strict=True):
        line = f"{name}: {median(clock for clock, _ in own):.1f} s"
        for index, measure in enumerate(("by the clock", "in CPU time") if own in ours else ()):
            ratios = [a[index] / b[index] for a, b in zip(own, bare, strict=True)]
            line += f", {median(ratios):.2f}× ({min(ratios):.2f} to {max(ratios):.2f}) {measure}"
        print(line + "  target ≤ 1.5×" * (own in ours), flush=True)


def serving(model: str, label: str) -> None:
    began = perf_counter()
    with running_app(model) as (address, sizes):
        urlopen(address).read()
        page, tab = perf_counter() - began, Tab(address, model, PROMPT, seed=0)
        tab.ask("step")
        first = perf_counter() - began
        later = median(timed(lambda: tab.ask("step")) for _ in range(30))
    print(
        f"{label}: the page is up after {page:.1f} s, the first step done after {first:.1f} s, "
        f"a later one takes {later * 1000:.0f} ms, {max(sizes) / 1e9:.2f} GB"
    )


def replaying() -> None:
    def first_step() -> float:
        example, began = load_examples()[FIRST], perf_counter()
        with running_app(None, "--no-model") as (address, _):
            tab = Tab(address, example.model, example.prompt, seed=0)
            tab.setup = setup_of_example(example, example.model).model_dump(mode="json")
            tab.ask("step")
            return perf_counter() - began

    low, middle, high = sorted(first_step() for _ in range(3))
    print(f"--no-model: the first step is done after {middle:.1f} s ({low:.1f} to {high:.1f})")


def large_vocabulary(folder: str) -> None:
    began = perf_counter()
    model = pg.load_model(folder)
    print(f"{LARGE:,} tokens: loading {perf_counter() - began:.2f} s", end="")
    for label in ("the first session and step", "another"):
        print(f", {label} {timed(lambda: started(model, 1)):.3f} s", end="")
    print()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--all", action="store_true")
    options = parser.parse_args()
    importing()
    beside_bare(options.rounds)
    if options.all:
        serving(MODEL, "the default model")
        replaying()
        with tempfile.TemporaryDirectory() as saved:
            save_model(saved, LARGE, ONE_LAYER)
            large_vocabulary(saved)
            serving(saved, f"{LARGE:,} tokens")


if __name__ == "__main__":
    main()
