"""An export asks for the reasons of every step, so none may cost more for the text before it."""

import sys

import pytest

import playground as pg
from playground.constraints.explain import judge
from playground.constraints.explain.schema_keywords import _automaton
from playground.inspector.views.reasons import step_reasons

ROWS = {"type": "array", "items": {"properties": {"a": {"type": "integer"}}, "type": "object"}}
LIST = "[" + '{"a": 1234567}, ' * 64
WORDS = "abc defg hij kl " * 64
RUNS = {
    "regex": (pg.Regex("([a-z]{1,9} )+"), WORDS, "auto"),
    "schema": (pg.JsonSchema(ROWS), LIST, "auto"),
    "string": (pg.JsonSchema({"type": "string", "pattern": "^[a-z ]*$"}), f'"{WORDS}', "auto"),
    "grammar": (pg.Grammar('start: (WORD " ")+\nWORD: /[a-z]+/'), WORDS, "auto"),
    "sequence": (pg.Sequence(pg.Text(until=": "), pg.JsonSchema(ROWS)), f"So: {LIST}", "auto"),
    "as shipped": (pg.Regex("([a-z]{1,9} )+"), WORDS, "llguidance as shipped"),
}


def lines_run(work):
    count = 0

    def on_event(frame, event, argument):
        nonlocal count
        count += 1
        return on_event

    before = sys.gettrace()
    sys.settrace(on_event)
    try:
        work()
    finally:
        sys.settrace(before)
    return count


@pytest.mark.parametrize(("constraint", "text", "engine"), RUNS.values(), ids=RUNS)
def test_a_late_step_is_explained_with_the_work_of_an_early_one(small, constraint, text, engine):
    session = pg.Session(small, constraint, prompt="x", engine=engine)
    token_ids = tuple(small.vocabulary.encode(text))
    session.scorer.logits([token_ids[:end] for end in range(len(token_ids))])
    session.force(text)
    trace, last = session.trace, len(token_ids) - 1

    def work_from(first):
        step_reasons(constraint, trace, first - 1)
        steps = range(first, first + 30)
        return lines_run(lambda: [step_reasons(constraint, trace, index) for index in steps])

    early = work_from(100)
    assert work_from(last - 30) < 1.3 * early

    # The reasons do not depend on what was asked before.
    for index in (last, 500, 501, 64, 63):
        after_others = step_reasons(constraint, trace, index)
        judge._cached_judge.cache_clear()
        _automaton.cache_clear()
        assert step_reasons(constraint, trace, index) == after_others
