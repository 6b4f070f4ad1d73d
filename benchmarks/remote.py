"""A remote step beside the bare request, and a whole run's requests: `python -m benchmarks.remote`.

It starts llama-server on loopback, as the tests do.
"""

from __future__ import annotations

import sys
from itertools import product
from statistics import median, quantiles
from time import perf_counter
from typing import Any

import httpx

import playground as pg
from tests.models.remote import llama

ROUNDS = 3


def record(**properties: Any) -> dict[str, Any]:
    closed = {"required": list(properties), "additionalProperties": False}
    return {"type": "object", "properties": properties, **closed}


TEXT, NUMBER = {"type": "string", "maxLength": 60}, {"type": "integer"}
RUNS = {
    "person": (
        "Maria López is 34 years old. Give her name and age as JSON.",
        record(name=TEXT, age=NUMBER | {"maximum": 30}),
    ),
    "book": (
        "Describe the novel Emma as JSON, with its title, author, year and three themes.",
        record(
            title=TEXT,
            author=TEXT,
            year=NUMBER,
            themes={"type": "array", "items": TEXT, "maxItems": 3},
        ),
    ),
    "review": (
        "Rate this review as JSON: 'The soup was cold, but the waiter was kind.'",
        record(
            sentiment={"enum": ["positive", "mixed", "negative"]},
            stars=NUMBER | {"minimum": 1, "maximum": 5},
            summary=TEXT,
        ),
    ),
}


def session_for(model: Any, name: str, **sampling: Any) -> Any:
    prompt, schema = RUNS[name]
    messages = [{"role": "user", "content": prompt}]
    return pg.Session(model, pg.JsonSchema(schema), messages=messages, **sampling)


def step_times(session: Any, client: httpx.Client) -> list[tuple[float, float]]:
    """Each step and the bare request at the same place, which take turns to go first."""

    def bare(read: list[int]) -> None:
        body = {"prompt": read, "max_tokens": 1, "logprobs": 20, "temperature": 0}
        client.post("completions", json=body).json()

    pairs = []
    bare(list(session.prompt.token_ids))  # The server reads the prompt for both.
    while not session.stop_reason:
        read = [*session.prompt.token_ids, *(step.token_id for step in session.steps)]
        seconds = {}
        for is_ours in (True, False) if len(read) % 2 else (False, True):
            began = perf_counter()
            session.step() if is_ours else bare(read)
            seconds[is_ours] = perf_counter() - began
        pairs.append((seconds[True], seconds[False]))
    return pairs


def report_steps(pairs: list[tuple[float, float]]) -> None:
    low, middle, high = quantiles(ours / bare for ours, bare in pairs)
    ours, bare = zip(*pairs, strict=True)
    print(
        f"step ÷ bare request, {len(pairs)} pairs: median {middle:.3f} "
        f"(quartiles {low:.3f} to {high:.3f}), in sum {sum(ours) / sum(bare):.3f}; "
        f"the bare request takes {median(bare) * 1e3:.1f} ms"
    )


def main() -> None:
    if llama.program() is None:
        return print(llama.MISSING, file=sys.stderr)
    with (
        llama.serving() as address,
        httpx.Client(base_url=address, trust_env=False, timeout=60) as client,
    ):
        model = pg.load_model(llama.SMOL, base_url=address)
        pairs = [
            p
            for _ in range(ROUNDS)
            for name in RUNS
            for p in step_times(session_for(model, name), client)
        ]
        report_steps(pairs)
        for name, temperature in product(RUNS, (0, 0.7)):
            session = session_for(model, name, temperature=temperature)
            session.run()
            usage, count = session.usage, len(session.steps)
            print(
                f"{name}, temperature {temperature}: {usage.requests} requests for {count} tokens "
                f"({usage.requests / count:.2f}), {usage.completion_tokens} written, "
                f"valid: {session.valid}"
            )


if __name__ == "__main__":
    main()
