"""Start-up: `python -m benchmarks.start`."""

from __future__ import annotations

import subprocess
import sys
import tempfile
from statistics import median
from time import perf_counter
from urllib.request import urlopen

import playground as pg
from benchmarks.random_model import save_model
from benchmarks.ratios import timed
from benchmarks.served import Tab, running_app
from benchmarks.steps import MODEL, started
from playground.examples import FIRST, load_examples
from playground.inspector.menus import setup_of_example

ROUNDS = 7
ONE_LAYER = {"hidden_size": 64, "intermediate_size": 64, "num_hidden_layers": 1}
LARGE = 250_000


def importing() -> None:
    def run(code: str) -> float:
        return timed(lambda: subprocess.run([sys.executable, "-c", code], check=True))

    ours, empty = zip(*((run("import playground"), run("")) for _ in range(ROUNDS)), strict=True)
    print(f"Python with `import playground` {median(ours):.3f} s, without {median(empty):.3f} s")


def serving(model: str, label: str) -> None:
    began = perf_counter()
    with running_app(model) as (address, sizes):
        urlopen(address).read()
        page, tab = perf_counter() - began, Tab(address, model, "Once upon a time", seed=0)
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
    session = started(model, temperature=0.8)
    shares = [timed(session.step) - session.steps[-1].timing.forward for _ in range(100)]
    print(f", our share of a step {median(shares) * 1000:.1f} ms")


if __name__ == "__main__":
    importing()
    serving(MODEL, "the default model")
    replaying()
    with tempfile.TemporaryDirectory() as saved:
        save_model(saved, LARGE, ONE_LAYER | {"num_attention_heads": 2})
        large_vocabulary(saved)
        serving(saved, f"{LARGE:,} tokens")
