import pytest

import playground as pg
from playground.inspector.queries.tab import TAB_QUERIES


@pytest.mark.parametrize(
    ("name", "args", "message"),
    [
        ("automaton", {"step": 99}, "no step 99"),
        ("automaton", {"step": "0"}, "whole number"),
        ("next_big_prune", {}, "whole number"),
        ("disagreements", {"engine": "csd", "step": 0, "page": 0}, "compared"),
    ],
)
def test_a_bad_question_gets_a_plain_message(tiny, name, args, message):
    session = pg.Session(tiny, pg.Regex("[ab]{3}"), prompt="a")
    session.run()
    with pytest.raises(pg.InputError, match=message):
        TAB_QUERIES[name](session, args)
