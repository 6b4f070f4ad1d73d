"""Sixty kinds of fault seen in other engines, on a real vocabulary."""

import pytest

import playground as pg
from playground.core.limits import limits
from playground.engines import ENGINES
from tests.oracles import CASES, accepts, constraint_of, finished_walks, oracle_of

REFUSED = {
    "auto": set(),
    "csd": set(),
    "xgrammar": {"keyword-or-name", "backing-up", "comments"},
    "llguidance": {"backing-up"},
    "outlines": {"long-repeat", "recursive", "any-value", "many-optional"}
    | {c["id"] for c in CASES if c["kind"] == "lark"},
}
# These texts cannot end without a byte that a walk over a real vocabulary hardly ever draws.
ENDINGS = {"lazy": b">", "pattern-dot": b"z", "pattern-unanchored": b"2"}


def accepts_in_usual_tokens(start, text):
    matcher = start.fork()
    for token_id in [*start.vocabulary.encode(text), *start.vocabulary.eos_ids]:
        if not matcher.mask()[token_id]:
            return False
        try:
            matcher.advance(token_id)
        except pg.TokenRejected:
            assert not matcher.exact
            return False
    return True


@pytest.mark.parametrize("engine", ["auto", *ENGINES])
@pytest.mark.parametrize("case", CASES, ids=lambda case: case["id"])
def test_a_case_is_masked_rightly_or_refused(case, engine, smol_vocabulary, monkeypatch):
    monkeypatch.setattr(limits, "compile_seconds", 60)  # A busy machine must not change a verdict.
    try:
        start = pg.compile(constraint_of(case), smol_vocabulary, engine)
    except pg.UnsupportedConstraint:
        assert (case.get("may_refuse") and engine != "auto") or case["id"] in REFUSED[engine]
        return
    for text in case["accept"] + case["reject"]:
        assert accepts_in_usual_tokens(start, text) == (text in case["accept"]), text
        assert accepts(start, text) == (text in case["accept"]), text
    oracle = oracle_of(case)
    for text in finished_walks(start, 3, ending=ENDINGS.get(case["id"], b"")):
        assert oracle(text), text


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["id"])
def test_check_agrees_with_the_cases(case):
    constraint = constraint_of(case)
    for text in case["accept"] + case["reject"]:
        assert pg.check(constraint, text).ok == (text in case["accept"]), text
