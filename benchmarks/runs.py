"""What whole runs cost: `python -m benchmarks.runs [outlines jumps drafts prefix batch]`."""

from __future__ import annotations

import json
import sys
from collections.abc import Callable
from itertools import count
from time import perf_counter
from typing import Any

import numpy as np
import torch

import playground as pg
from benchmarks.ratios import in_turn, report, timed
from benchmarks.steps import MODEL
from playground.decoding.batch import copies, prefetch

ROUNDS = 5
_fresh = count()


def record(**properties: object) -> dict[str, Any]:
    return {
        "type": "object",
        "properties": properties,
        "required": list(properties),
        "additionalProperties": False,
    }


def text(longest: int) -> dict[str, Any]:
    return {"type": "string", "maxLength": longest}


FLAG, SMALL = {"type": "boolean"}, {"enum": [0, 1, 2, 3, 4, 5]}
KEY_HEAVY = {
    "Fill in a customer's notification settings as JSON.": record(
        email_notifications_enabled=FLAG,
        text_message_alerts_enabled=FLAG,
        weekly_summary_report_enabled=FLAG,
        maximum_reminders_per_day=SMALL,
        preferred_contact_method={"enum": ["email", "phone", "post"]},
    ),
    "The flat has two bedrooms, one bathroom and a balcony. Describe it as JSON.": record(
        number_of_bedrooms=SMALL,
        number_of_bathrooms=SMALL,
        has_balcony_or_terrace=FLAG,
        has_private_parking_space=FLAG,
        energy_efficiency_rating={"enum": list("ABCDEFG")},
    ),
}
PASSAGE = (
    "The harbour ferry leaves the north pier every twenty minutes from six in the morning until "
    "midnight, and bicycles travel free of charge on the lower deck except during the rush hours. "
    "Tickets are sold on board and at the kiosk beside the old customs house."
)


def chat(content: str) -> list[dict[str, str]]:
    return [{"role": "user", "content": content}]


def beside_outlines(model: Any) -> None:
    """Each round has a schema that neither has seen. Both write the same compact JSON."""
    import outlines

    wrapped = outlines.from_transformers(model.network, model.tokenizer)
    question = "Maria López is 34 and lives in Madrid. Give her name, city and age as JSON."
    texts, compiles = set(), {"ours": [], "theirs": []}

    def schema(name: str) -> dict[str, Any]:
        return record(name=text(20 + len(compiles[name])), city=text(20), age={"type": "integer"})

    def ours() -> float:
        began = perf_counter()
        constraint = pg.JsonSchema(schema("ours"), whitespace="compact")
        session = pg.Session(model, constraint, messages=chat(question), prefix_stop=0)
        compiles["ours"].append(perf_counter() - began)
        return timed(lambda: texts.add(session.run()))

    def theirs() -> float:
        began = perf_counter()
        constraint = outlines.types.JsonSchema(json.dumps(schema("theirs")), whitespace_pattern="")
        generator = outlines.Generator(wrapped, constraint)
        compiles["theirs"].append(perf_counter() - began)
        return timed(lambda: texts.add(generator(question, max_new_tokens=100, do_sample=False)))

    runs = np.array(in_turn(2 * ROUNDS, theirs, ours))[:, 1:]  # The first round warms both up.
    report("outlines' run / ours, compile apart", *runs, "> 1×")
    totals = runs + np.array([compiles["theirs"], compiles["ours"]])[:, 1:]
    report("outlines' run / ours, compile included", *totals, "> 1×")
    print(f"    {'the same text' if len(texts) == 1 else 'DIFFERENT TEXTS'}: {texts}")


def jumps(model: Any) -> None:
    for whitespace in ("flexible", "spaced", "compact"):
        free, jumping, shares = [], [], []
        for question, schema in [*KEY_HEAVY.items()] * 2:
            constraint = pg.JsonSchema(schema, whitespace=whitespace)
            session = pg.Session(model, constraint, messages=chat(question), prefix_stop=0)
            jumping.append(timed(lambda s=session: s.run(jump_forward=True)))
            free.append(unconstrained(model, question, len(session.steps)))
            shares.append(sum(step.jumped for step in session.steps) / len(session.steps))
        report(f"unconstrained / jump-forward, {whitespace} white space", free, jumping, "≥ 1.5×")
        print(f"    {min(shares):.0%} to {max(shares):.0%} of the tokens jumped")


def unconstrained(model: Any, question: str, tokens: int) -> float:
    """Plain transformers, greedily."""
    inputs = model.tokenizer.apply_chat_template(
        chat(question), add_generation_prompt=True, return_tensors="pt"
    ).to(model.device)
    lengths = {"min_new_tokens": tokens, "max_new_tokens": tokens}
    return timed(lambda: model.network.generate(**inputs, **lengths, do_sample=False))


def drafts(model: Any) -> None:
    documents = [{"title": "Ferry", "text": PASSAGE}]
    question = "Quote what the document says about when the ferry leaves, word for word."
    texts = set()

    def run(drafted: bool) -> float:
        session = pg.Session(
            model, pg.Quotes(documents), messages=chat(question), documents=documents, prefix_stop=0
        )
        seconds = timed(lambda: session.run(drafts=drafted))
        texts.add((session.text, len(session.steps)))
        return seconds

    report(
        "without / with drafts", *in_turn(ROUNDS, lambda: run(False), lambda: run(True)), "≥ 1.5×"
    )
    print(f"    {'the same text' if len(texts) == 1 else 'DIFFERENT TEXTS'}: {texts}")


def prefix(model: Any) -> None:
    rules = model.tokenizer.decode(model.vocabulary.encode(f"{PASSAGE}\n" * 40)[:990])
    cold, warm, answers = [], [], pg.Choice(["Yes", "No"])
    for _ in range(ROUNDS):
        system = {"role": "system", "content": f"Notice {next(_fresh)}. {rules}"}
        for seconds, question in ((cold, "Do bicycles travel free?"), (warm, "Is there a kiosk?")):
            began = perf_counter()
            session = pg.Session(model, answers, messages=[system, *chat(question)])
            session.step()
            seconds.append(perf_counter() - began)
    report(f"first token, uncached / {session.cached.tokens:,} tokens cached", cold, warm, "≥ 5×")


def batch(model: Any) -> None:
    def run(n: int) -> None:
        constraint, prompt = pg.Regex("([a-z]{1,9} ){200}"), "A story about the sea: "
        sessions = copies(pg.Session(model, constraint, prompt=prompt, temperature=1.0), n)
        for _ in range(32):
            prefetch(sessions)
            for session in sessions:
                session.step()

    seconds = in_turn(ROUNDS, lambda: timed(lambda: run(8)), lambda: timed(lambda: run(1)))
    report("32 tokens, n = 8 / n = 1", *seconds, "≤ 3×")


PARTS: dict[str, Callable[[Any], None]] = {
    "outlines": beside_outlines,
    "jumps": jumps,
    "drafts": drafts,
    "prefix": prefix,
    "batch": batch,
}

if __name__ == "__main__":
    loaded = pg.load_model(MODEL)
    print(f"{loaded}, {torch.get_num_threads()} threads")
    for part in sys.argv[1:] or PARTS:
        PARTS[part](loaded)
