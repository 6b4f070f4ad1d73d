"""Time a click on the page until it is painted, and weigh the app.

    python -m benchmarks.page [--clicks 60] [--long 1000] [--model NAME]

It needs Chromium on PATH, and exits with 1 if a target is missed. docs/page.md has the method.
"""

from __future__ import annotations

import argparse
import os
import shutil
import subprocess
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import psutil
from playwright.sync_api import Page, sync_playwright

import playground as pg

PAINT_TARGET_MS = 100
MEMORY_TARGET_GB = 2
_HERE = Path(__file__).parent
_ENDLESS = r"([a-z]{1,9} ){3000}"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--clicks", type=int, default=60, help="clicks timed for each row")
    parser.add_argument("--long", type=int, default=0, help="measure again after this many steps")
    parser.add_argument("--model", help="another model than the default one")
    options = parser.parse_args()
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    if chromium is None:
        parser.exit(1, "This benchmark needs Chromium on PATH.\n")
    print(f"{os.cpu_count()} cores, load {psutil.getloadavg()[0]:.2f} at the start")

    with _app(options.model) as (address, sizes), sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium)
        page = browser.new_page(viewport={"width": 1440, "height": 900})
        page.set_default_timeout(30 * 60_000)
        page.add_init_script(path=_HERE / "time_click.js")
        page.goto(address)
        _settle(page)
        page.get_by_role("tab", name="Regex").click()
        page.get_by_role("textbox", name="Constraint").fill(_ENDLESS)
        page.get_by_text("Sampling", exact=True).click()
        lengths = [length for length in (3, options.long) if length]
        slowest = max(_measure(page, length, options.clicks) for length in lengths)

    peak = max(sizes) / 1e9
    print(f"\nStep to paint, less the forward pass: {slowest:.0f} ms (target {PAINT_TARGET_MS})")
    print(f"Peak resident memory of the app: {peak:.2f} GB (target {MEMORY_TARGET_GB})")
    return int(slowest > PAINT_TARGET_MS or peak > MEMORY_TARGET_GB)


def _measure(page: Page, length: int, clicks: int) -> float:
    """Print the times after `length` steps. Returns the median that the target is about."""
    page.get_by_label("Token limit").fill(str(length))
    page.get_by_role("button", name="Play").click()
    _settle(page)
    page.get_by_label("Token limit").fill(str(length + clicks + 1))
    steps = [page.evaluate("n => timeStep(n)", length + i + 1) for i in range(clicks)]
    with page.expect_download() as download:
        page.get_by_role("button", name="Save run").click()
    timed = pg.load_trace(download.value.path()).steps[length:]
    forward = np.array([step.timing.forward * 1000 for step in timed])
    figures, timeline = np.array(steps).T
    spread = np.linspace(0, length + clicks - 1, clicks).astype(int).tolist()
    rows = {
        "forward pass": forward,
        "Step to figures painted, less the forward pass": figures - forward,
        "Step to timeline painted too, less the forward pass": timeline - forward,
        "pick a past step to painted": [page.evaluate("i => timePick(i)", i) for i in spread],
    }
    print(f"\n{f'After {length:,} steps, in ms':54} median    p95")
    for name, times in rows.items():
        print(f"{name:54} {np.median(times):6.0f} {np.percentile(times, 95):6.0f}")
    return float(np.median(timeline - forward))


def _settle(page: Page) -> None:
    page.wait_for_selector(".dp-run[aria-busy=false]")
    page.wait_for_selector(".dp-timeline[data-steps]")


@contextmanager
def _app(model: str | None) -> Iterator[tuple[str, list[int]]]:
    """The app's address, and a growing list of its resident sizes, child processes included."""
    command = [sys.executable, str(_HERE.parent / "app.py"), "--port", "0"]
    command += ["--model", model] if model else []
    sizes: list[int] = []
    done = threading.Event()
    with psutil.Popen(command, stdout=subprocess.PIPE, text=True) as app:

        def weigh() -> None:
            while not done.wait(0.2):
                sizes.append(sum(p.memory_info().rss for p in [app, *app.children(True)]))

        scale = threading.Thread(target=weigh)
        scale.start()
        try:
            yield app.stdout.readline().split()[-1], sizes
        finally:
            done.set()
            scale.join()
            app.terminate()


if __name__ == "__main__":
    sys.exit(main())
