"""Take 10,000 steps through the page's transport and the API, and watch the app's memory.

    python -m benchmarks.soak [--steps 10000] [--model NAME]

Visitors come, step, branch, ask and send a request, each with their own prompt. As a class, they
share ten constraints and close their tabs, under the default limits. With --abandon each brings new
constraints and leaves the tab open, and lower limits make each store fill early.
It exits with 1 if memory grows after three tenths of the steps.
"""

from __future__ import annotations

import argparse
import json
import sys
import tempfile
from collections.abc import Iterator
from itertools import count
from urllib.request import ProxyHandler, build_opener

from benchmarks.served import Tab, running_app, save_random_model

TOLERANCE = 0.03
_LOW_LIMITS = {
    "open_steps": 1_500,
    "linked_bytes": 500_000,
    "compiled_bytes": 10_000_000,
    "idle_seconds": 0,
    "kept_logits_bytes": 64_000_000,
    "kv_cache_bytes": 100_000,
    "prefix_cache_bytes": 50_000,
}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=10_000)
    parser.add_argument("--model", help="by default a random one-layer model")
    parser.add_argument("--abandon", action="store_true")
    options = parser.parse_args()
    flags = [f"--limit={name}={value}" for name, value in _LOW_LIMITS.items() if options.abandon]
    taken, tenths = 0, []
    with tempfile.TemporaryDirectory() as folder:
        if options.model is None:
            save_random_model(folder)
        with running_app(options.model or folder, *flags) as (address, sizes):
            visits = _visits(address, options.model or folder, options.abandon)
            for tenth in range(1, 11):
                while taken < options.steps * tenth / 10:
                    taken += next(visits)
                tenths.append(sizes[-1])
                print(f"After {taken:6,} steps: {tenths[-1] / 1e6:,.0f} MB", flush=True)
    growth = max(tenths[2:]) / tenths[2] - 1
    print(f"Growth after the third tenth: {growth:.1%} (at most {TOLERANCE:.0%})")
    return int(growth > TOLERANCE)


def _visits(address: str, model: str, abandon: bool) -> Iterator[int]:
    """Yields the steps that each visitor took."""
    for number in count():
        prompt, variant = f"Visitor {number} writes:\n", number if abandon else number % 10
        tab = Tab(address, model, prompt, number)
        tab.setup["constraint"] = {"kind": "regex", "source": f"([a-z]{{1,9}} )+§{variant}"}
        for _ in range(50):
            tab.ask("step")
        steps = len(tab.tokens)  # A run may end sooner.
        tab.ask("query", name="why", args={"step": steps // 2})
        tab.ask("query", name="findings")
        tab.ask("branch", args={"step": 0, "text": "a"})
        for _ in range(19):
            tab.ask("step")
        if not abandon:
            tab.close()
        schema = {"type": "string", "minLength": 500 + variant}
        body = {"prompt": prompt, "schema": schema, "n": 3, "max_tokens": 10, "seed": number}
        opener = build_opener(ProxyHandler({}))
        with opener.open(f"{address}/v1/completions", json.dumps(body).encode()) as response:
            yield steps + len(tab.tokens) + json.load(response)["usage"]["completion_tokens"]


if __name__ == "__main__":
    sys.exit(main())
