"""A step in free text beside one in a JSON string: `python -m benchmarks.sequences`.

Each matcher is led into its string or its free text, and then all take the same words in turn.
"""

import argparse
from collections.abc import Callable
from time import perf_counter

import playground as pg
from benchmarks.ratios import in_turn, report
from playground.constraints.tools import ToolCalls
from playground.inspector.menus import default_model

SCHEMA = pg.JsonSchema({"type": "object", "properties": {"a": {"type": "string"}}})
WORDS = " So the train leaves at nine, and after three stops it must be near the coast again" * 20
SPECIAL = "<|im_start|>"  # The default model has no </think>, so another special token stands in.
# Each constraint with the text that leads into its free part.
CASES = {
    "a JSON string": (SCHEMA, '{"a": "'),
    "free text, then a schema": (pg.Sequence(pg.Text(until="Answer: "), SCHEMA), ""),
    "thinking with a budget": (pg.Sequence(pg.Text(SPECIAL, 9000), "\n\n", SCHEMA), ""),
    "free text, then calls": (ToolCalls([{"name": "f", "parameters": SCHEMA.schema}]), ""),
    "a JSON string, then a tag": (pg.Sequence(SCHEMA, "\n</call>"), '{"a": "'),
}


def stepper(
    constraint: pg.Constraint, opening: str, vocabulary: pg.Vocabulary, with_advance: bool
) -> Callable[[], float]:
    matcher = pg.compile(constraint, vocabulary)
    for token_id in vocabulary.encode(opening):
        matcher.advance(token_id)
    token_ids = iter(vocabulary.encode(WORDS))

    def step() -> float:
        token_id, began = next(token_ids), perf_counter()
        matcher.mask()
        masked = perf_counter()
        matcher.advance(token_id)
        return (perf_counter() if with_advance else masked) - began

    return step


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tokenizer", default=default_model())
    vocabulary = pg.load_vocabulary(parser.parse_args().tokenizer)
    for what, with_advance in (("mask", False), ("mask and advance", True)):
        steppers = [stepper(*case, vocabulary, with_advance) for case in CASES.values()]
        in_string, *others = in_turn(300, *steppers)
        for name, seconds in zip(list(CASES)[1:], others, strict=True):
            report(f"{what}: {name} / a JSON string", seconds, in_string)


if __name__ == "__main__":
    main()
