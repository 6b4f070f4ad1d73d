"""Ratios of times from one interleaved run, with their spread."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from statistics import median, quantiles
from time import perf_counter

import torch


def timed(work: Callable[[], object]) -> float:
    """Seconds, until a GPU has finished too."""
    _wait()
    began = perf_counter()
    work()
    _wait()
    return perf_counter() - began


def in_turn(rounds: int, *contenders: Callable[[], float]) -> list[list[float]]:
    """Each contender's seconds in each round. They take turns at going first."""
    seconds: list[list[float]] = [[] for _ in contenders]
    for first in range(rounds):
        for offset in range(len(contenders)):
            index = (first + offset) % len(contenders)
            seconds[index].append(contenders[index]())
    return seconds


def report(what: str, above: Sequence[float], below: Sequence[float], target: str = "") -> None:
    """The median of the rounds' ratios, its quartiles, and both median times."""
    ratios = [a / b for a, b in zip(above, below, strict=True)]
    low, middle, high = quantiles(ratios, n=4, method="inclusive")
    times = f"{median(above) * 1000:,.3f} ms / {median(below) * 1000:,.3f} ms"
    line = f"{what:62} {middle:7.3f}× ({low:.3f} to {high:.3f}, n={len(ratios)})  {times}"
    print(f"{line}  target {target}" if target else line, flush=True)


def _wait() -> None:
    if torch.cuda.is_initialized():
        torch.cuda.synchronize()
