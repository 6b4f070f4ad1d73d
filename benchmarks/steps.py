"""What one step costs: `python -m benchmarks.steps`.

With `--random SIZE` the model has random weights and that many tokens, and nothing is downloaded.
"""

from __future__ import annotations

import argparse
import tempfile
from functools import partial
from pathlib import Path
from statistics import median
from typing import Any

import torch

import playground as pg
from benchmarks.random_model import HALF_A_BILLION, ONE_LAYER, save_model
from benchmarks.ratios import in_turn, report, timed

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
PROMPT = "Here is a list of the world's cities as JSON, each with its country and population:\n"
WORD = {"type": "string", "maxLength": 20}
CITY = {
    "type": "object",
    "properties": {
        "city": WORD,
        "country": WORD,
        "population": {"type": "integer", "maximum": 10**8},
    },
    "required": ["city", "country", "population"],
    "additionalProperties": False,
}
CITIES = {"type": "array", "items": CITY, "minItems": 500}
WINDOW = 30
LARGE = 250_000
WAYS = {
    "greedy": {},
    "sampled": {"temperature": 0.8},
    "top-p": {"temperature": 0.8, "top_p": 0.9},
}
# Neither lets a run end. One allows nearly every token, and the other only digits.
MASKS = {"wide": "[^§]*§§§", "narrow": "[0-9]{9000}"}


class Bare:
    """Plain transformers: one token at a time on its own cache, and nothing else."""

    def __init__(self, network: Any, token_ids: list[int]) -> None:
        self._network, self._cache = network, None
        self.seconds(*token_ids)

    @torch.inference_mode()
    def seconds(self, *token_ids: int) -> float:
        fresh = torch.tensor([token_ids], device=self._network.device)

        def forward() -> None:
            output = self._network(
                input_ids=fresh, cache=self._cache, use_cache=True, logits_to_keep=1
            )
            self._cache = output.cache

        return timed(forward)


def beside_bare(session: pg.Session, rounds: int) -> list[list[float]]:
    """Both read as many tokens, a step each in turn."""
    taken = [step.token_id for step in session.steps]
    bare = Bare(session.model.network, [*session.prompt.token_ids, *taken[:-1]])
    return in_turn(
        rounds, lambda: timed(session.step), lambda: bare.seconds(session.steps[-1].token_id)
    )


def started(model: Any, steps: int = 3, **sampling: Any) -> pg.Session:
    session = pg.Session(model, pg.JsonSchema(CITIES), prompt=PROMPT, **sampling)
    session.run(steps)
    return session


def whole_steps(model: Any, rounds: int, label: str = "") -> None:
    for name, sampling in WAYS.items():
        on_cpu = "≤ 1.03×" if name == "top-p" else "≤ 1.05×"
        target = "≤ 1.10×" if model.device.type == "cuda" else on_cpu
        session = started(model, **sampling)
        report(f"step / bare pass, {name}{label}", *beside_bare(session, rounds), target)
        timings = [step.timing for step in session.steps if not step.timing.warm_up]
        phases = "forward", "mask", "hidden", "apply", "advance", "sample", "statistics"
        medians = (f"{p} {median(getattr(t, p) for t in timings) * 1000:.3f}" for p in phases)
        print(f"    in ms: {', '.join(medians)}")


def our_share(session: pg.Session) -> float:
    """All of a step but its forward pass."""
    return timed(session.step) - session.steps[-1].timing.forward


def plain_statistics(session: pg.Session) -> float:
    """One `log_softmax` and one `topk` of the last step's logits."""
    (logits,) = session.scorer.logits([session.token_ids[:-1]])
    return timed(lambda: (logits.log_softmax(0), logits.topk(10)))


def large_vocabulary(folder: str, rounds: int) -> None:
    save_model(folder, LARGE, ONE_LAYER)
    model = pg.load_model(folder, "cpu")
    constraints = {name: pg.Regex(pattern) for name, pattern in MASKS.items()}
    for mask, constraint in (constraints | {"a schema": pg.JsonSchema(CITIES)}).items():
        for name, sampling in WAYS.items():
            session = pg.Session(model, constraint, prompt=PROMPT, **sampling)
            session.run(3)
            times = in_turn(rounds, partial(our_share, session), partial(plain_statistics, session))
            report(f"our share / log_softmax and topk, {LARGE:,}, {mask}, {name}", *times, "≤ 2×")


def long_run(model: Any, length: int) -> None:
    """Its first `length` steps are a forced text, which one pass reads."""
    pg.set_limits(kept_logits_bytes=8 * length * model.vocabulary.size)
    early, late = (started(model, 0, temperature=0.8) for _ in range(2))
    record = '{"city": "Lima", "country": "Peru", "population": 9752000}, '
    token_ids = model.vocabulary.encode("[" + record * 400)
    for session, count in ((early, 100), (late, length)):
        session.scorer.logits([tuple(token_ids[:end]) for end in range(count + 1)])
        for token_id in token_ids[:count]:
            session.force(token_id)
        session.step()
    shares = in_turn(2 * WINDOW, lambda: our_share(late), lambda: our_share(early))
    report(f"our share at token {length:,} / at token 100", *shares, "≤ 1.2×")
    report(f"step / bare pass, at token {length:,}", *beside_bare(late, WINDOW))
    rewinding(late)


def rewinding(session: pg.Session) -> None:
    """From the end backwards. No logits are kept, so that the step after it takes a pass."""
    pg.set_limits(kept_logits_bytes=0)
    last = len(session.steps) - 1
    places = iter(range(last, 0, -(last // WINDOW)))
    both, alone = [], []
    for keep in places:
        both.append(timed(lambda keep=keep: (session.rewind(keep), session.step())))
        alone.append(timed(session.step))
    report("rewind and step / step", both, alone, "≤ 1.5×")
    print(f"    at worst {max(b / a for b, a in zip(both, alone, strict=True)):.2f}×")


def saved_size(model: Any, folder: Path) -> None:
    session = started(model, 100, temperature=0.8)
    session.save(folder / "run.json")
    size = (folder / "run.json").stat().st_size / len(session.steps) / 1000
    print(f"a saved run: {size:.1f} kB a step, {model.vocabulary.size:,} tokens  target ≤ 15 kB")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--random", type=int, metavar="SIZE")
    parser.add_argument("--device", default="auto")
    parser.add_argument(
        "--rounds", type=int, default=100, help="of a step beside a pass; 0 for none"
    )
    parser.add_argument("--length", type=int, default=2000, help="of the long run; 0 for none")
    parser.add_argument(
        "--large", type=int, default=60, help="rounds at 250,000 tokens; 0 for none"
    )
    options = parser.parse_args()
    if options.large:
        with tempfile.TemporaryDirectory() as folder:
            large_vocabulary(folder, options.large)
    with tempfile.TemporaryDirectory() as folder:
        if options.random:
            save_model(folder, options.random, HALF_A_BILLION)
        name = folder if options.random else MODEL
        model = pg.load_model(name, options.device)
        print(f"{model}, {model.vocabulary.size:,} tokens, {torch.get_num_threads()} threads")
        if options.rounds:
            whole_steps(model, options.rounds)
        if options.rounds and model.device.type == "cuda":
            graphed = pg.load_model(name, options.device, cuda_graphs=True)
            whole_steps(graphed, options.rounds, ", CUDA graphs")
        if options.length:
            saved_size(model, Path(folder))
            long_run(model, options.length)


if __name__ == "__main__":
    main()
