"""Thirty visitors press Play at once. Each must get the tokens that it gets alone.

    python -m benchmarks.classroom [--visitors 30] [--steps 16] [--model NAME] [--browser]
    python -m benchmarks.classroom --mixed [--schema FILE]

It exits with 1 if a token differs or the target is missed. Browsers on the same machine take its
cores, so with --browser only the tokens count. With --mixed the clients are of every sort, and two
send a constraint that explodes. docs/performance.md has the method.
"""

from __future__ import annotations

import argparse
import shutil
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
from playwright.sync_api import expect, sync_playwright

from benchmarks.mixed_clients import Refused, at_once, large_schema, thirty_clients
from benchmarks.served import ENDLESS, Tab, running_app
from playground.core.share_link import SharedRun, read_link, write_link
from playground.core.trace import ConstraintSource, Sampling
from playground.inspector.menus import default_model

TARGET = 3
ROUNDS = 3
_PLAY_AT = """at => {
    setTimeout(() => document.querySelector("[name=play]").click(), at - Date.now());
}"""


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--visitors", type=int, default=30)
    parser.add_argument("--steps", type=int, default=16, help="timed steps of each visitor")
    parser.add_argument("--model", default=default_model())
    parser.add_argument("--browser", action="store_true", help="use real pages in one Chromium")
    parser.add_argument("--mixed", action="store_true", help="use clients of every sort")
    parser.add_argument("--schema", type=Path, help="a large one, which four mixed clients send")
    options = parser.parse_args()
    if options.mixed:
        return _mixed(options.model, options.schema)
    seeds, steps = range(options.visitors), options.steps
    rounds = 1 if options.browser else ROUNDS
    alone, crowds, ratios = {}, [], []
    with running_app(options.model) as (address, sizes):

        def visitor(seed: int) -> Tab:
            tab = Tab(address, options.model, _prompt(seed), seed)
            tab.ask("step")  # The page takes a first step unasked. It reads the prompt.
            return tab

        for number in range(rounds):
            seconds = []
            for seed in seeds[number::rounds]:
                seconds += _play(tab := visitor(seed), steps)
                alone[seed] = tab.tokens
                tab.close()
            if options.browser:
                tokens, elapsed = _in_pages(address, options.model, seeds, steps)
            else:
                tokens, elapsed = _in_threads(list(map(visitor, seeds)), steps)
            one, rate = len(seconds) / sum(seconds), len(seeds) * steps / elapsed
            print(f"Tokens a second: {one:.1f} for one, {rate:.1f} for {len(seeds)}", flush=True)
            crowds.append(tokens)
            ratios.append(rate / one)

    same = sum(all(crowd[seed] == alone[seed] for crowd in crowds) for seed in seeds)
    ratio = np.median(ratios)
    print(f"All ÷ one: {ratio:.2f}× ({min(ratios):.2f} to {max(ratios):.2f}; target {TARGET}×)")
    print(f"{same} of {len(seeds)} got the tokens that they get alone")
    print(f"Peak resident memory of the app: {max(sizes) / 1e9:.2f} GB")
    return int(same < len(seeds) or (ratio < TARGET and not options.browser))


def _mixed(model: str, schema_file: Path | None) -> int:
    schema = schema_file.read_text("utf-8") if schema_file else large_schema(400)
    with running_app(model) as (address, _), thirty_clients(address, model, schema) as clients:
        Tab(address, model, _prompt(0), 0).ask("step")  # It waits for the model.
        began = time.perf_counter()
        together = at_once(clients)
        print(f"Together they took {time.perf_counter() - began:.0f} s", flush=True)
        alone = {name: client() for name, client in clients.items()}
    differing = [name for name in clients if together[name] != alone[name]]
    refused = [name for name in clients if isinstance(together[name], Refused)]
    for name in differing:
        print(f"{name} got {together[name]}, and alone {alone[name]}")
    print(f"{len(clients) - len(differing)} of {len(clients)} got what they get alone")
    print(f"Refused: {', '.join(refused)}")
    return int(bool(differing) or not all(name.startswith("explosive") for name in refused))


def _prompt(seed: int) -> str:
    """Of several lengths, and with no beginning in common."""
    return f"Seat {seed} writes a {'very ' * (seed % 7)}short story in small letters:\n"


def _play(tab: Tab, steps: int) -> list[float]:
    """The seconds that each step took."""
    times = [time.perf_counter()]
    for _ in range(steps):
        tab.ask("step")
        times.append(time.perf_counter())
    return list(np.diff(times))


def _in_threads(tabs: list[Tab], steps: int) -> tuple[list[list[int]], float]:
    start = threading.Barrier(len(tabs))

    def play(tab: Tab) -> list[float]:
        start.wait()
        return _play(tab, steps)

    with ThreadPoolExecutor(len(tabs)) as pool:
        waits = np.array(list(pool.map(play, tabs)))
    totals = waits.sum(1)
    print(f"A step's wait: median {np.median(waits):.2f} s, longest {waits.max():.2f} s")
    print(f"The first visitor finished after {totals.min():.1f} s, the last {totals.max():.1f} s")
    for tab in tabs:
        tab.close()
    return [tab.tokens for tab in tabs], totals.max()


def _in_pages(address: str, model: str, seeds: range, steps: int) -> tuple[list[list[int]], float]:
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    expect.set_options(timeout=600_000)
    with sync_playwright() as playwright:
        browser, pages = playwright.chromium.launch(executable_path=chromium), []
        for seed in seeds:
            source, sampling = ConstraintSource("regex", ENDLESS), Sampling(0.8, seed=seed)
            run = SharedRun(
                model, source, prompt=_prompt(seed), sampling=sampling, max_tokens=steps + 1
            )
            pages.append(page := browser.new_page())
            page.goto(f"{address}/#{write_link(run)}")
            expect(page.locator(".dp-ribbon .dp-token")).to_have_count(1)
        began = time.time() + 3
        for page in pages:
            page.evaluate(_PLAY_AT, began * 1000)
        expect(pages[0].locator(".dp-waiting")).to_contain_text("Waiting")
        print("The first page says:", pages[0].locator(".dp-waiting").inner_text())
        for page in pages:
            expect(page.locator(".dp-ribbon .dp-token")).to_have_count(steps + 1)
        elapsed, tokens = time.time() - began, []
        for page in pages:
            page.get_by_role("button", name="Share link").click()
            expect(link := page.locator(".dp-share dialog pre")).to_contain_text("#run=")
            tokens.append(list(read_link(link.inner_text()).token_ids))
    return tokens, elapsed


if __name__ == "__main__":
    sys.exit(main())
