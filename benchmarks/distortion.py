"""Distortion of ten short choices with the default model: `python -m benchmarks.distortion`.

Each round times every case in turn, from a new session, compiling and reading the prompt included.
"""

from __future__ import annotations

from statistics import median
from time import perf_counter
from typing import Any

import torch

import playground as pg
from playground.inspector.menus import default_model

ROUNDS, TARGET_SECONDS = 5, 10
CITIES = "Paris,London,Berlin,Madrid,Rome,Vienna,Lisbon,Prague,Warsaw,Dublin"
PLACES = (
    "New Zealand,Manhattan,New Jersey,Los Angeles,San Francisco,South Africa,Washington,"
    "Buenos Aires,Hong Kong,Philadelphia"
)
CASES: dict[str, tuple[list[str], dict[str, Any]]] = {
    "raw prompt": (
        [" " + place for place in PLACES.split(",")],
        {"prompt": "The Statue of Liberty is in"},
    ),
    "raw prompt, no leading space": (CITIES.split(","), {"prompt": "The capital of Spain is"}),
    "chat": (
        CITIES.split(","),
        {"messages": [{"role": "user", "content": "What is the capital of Spain?"}]},
    ),
}


def main() -> None:
    model = pg.load_model(default_model(), device="cpu")
    seconds: dict[str, list[float]] = {name: [] for name in CASES}
    unexplored = {}
    for _ in range(ROUNDS):
        for name, (choices, asked) in CASES.items():
            began = perf_counter()
            found = pg.distortion(pg.Session(model, pg.Choice(choices), **asked))
            seconds[name].append(perf_counter() - began)
            unexplored[name] = found.unexplored
    print(f"{torch.get_num_threads()} thread(s), target {TARGET_SECONDS} s")
    for name, times in seconds.items():
        print(
            f"{name:<30} {median(times):.2f} s ({min(times):.2f} to {max(times):.2f}), "
            f"{unexplored[name]:.1e} unexplored"
        )


if __name__ == "__main__":
    main()
