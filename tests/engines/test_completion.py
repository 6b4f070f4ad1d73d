"""Completion engines written in Python."""

import re

import pytest
import regex

import playground as pg
from tests.oracles import (
    accepts,
    allowed,
    assert_masks_match,
    bytes_and,
    fed,
    lark_oracle,
    texts_over,
    vocabulary_of,
)


class Counted(pg.CompletionEngine):
    """A digit, a colon, that many letters and a full stop: nothing a regex of fixed size states."""

    def complete(self, prefix):
        if not prefix:
            return "[0-3]"
        if len(prefix) == 1:
            return re.compile(f":[aé]{{{prefix}}}")
        return None if self.is_complete(prefix) else regex.compile(r"\.")

    def is_complete(self, prefix):
        return prefix.endswith(".")


COUNTED = [f"{len(text)}:{text}." for text in texts_over("aé", 3)]


def test_a_token_may_straddle_any_completion_points():
    data = [text.encode() for text in COUNTED]
    pieces = {t[i:j] for t in data for j in range(len(t) + 1) for i in range(j)}
    matcher = pg.compile(Counted(), vocabulary_of([*sorted(pieces), "2:a.", "..", "a"]))
    assert (matcher.engine, matcher.exact) == ("csd", True)
    assert_masks_match(matcher, COUNTED)


def test_a_shorter_match_is_a_completion_point_too():
    class Overlapping:  # It need not be a subclass.
        def complete(self, prefix):
            return {"": "a|ab", "a": "bc", "ab": "d"}.get(prefix, "")

        def is_complete(self, prefix):
            return len(prefix) == 3

    vocabulary = vocabulary_of([text for text in texts_over("abcd", 3) if text])
    assert_masks_match(pg.compile(Overlapping(), vocabulary), ["abc", "abd"])


def test_check_and_explain_take_an_engine(tiny):
    assert pg.check(Counted(), "2:aé.").ok
    verdict = pg.check(Counted(), "1:aa.")
    assert (verdict.position, verdict.reason) == (3, "Counted offers '.', not 'a'")
    session = pg.Session(tiny, Counted(), prompt="go", temperature=1)
    assert "Counted offers '0', '1', '2' or '3'" in str(session.explain("7"))
    assert session.run() in COUNTED
    assert session.valid


def test_only_csd_takes_an_engine():
    with pytest.raises(pg.ConstraintError, match="llguidance cannot take a completion engine"):
        pg.compile(Counted(), bytes_and(), "llguidance")


@pytest.mark.parametrize(
    ("answer", "words"),
    [
        (lambda: {}["table"], "complete raised KeyError: 'table'"),
        (lambda: "(", "malformed"),
        (lambda: 7, "must be a str"),
        (lambda: r"(a)\1", "backreference"),
    ],
)
def test_a_fault_in_the_engine_stops_the_run_and_keeps_its_steps(tiny, answer, words):
    class Faulty(pg.CompletionEngine):
        def complete(self, prefix):
            return answer() if prefix else "[0-9]{3}"

        def is_complete(self, prefix):
            return False

    session = pg.Session(tiny, Faulty(), prompt="go")
    session.run()
    assert (len(session.steps), session.stop_reason, session.valid) == (3, "error", False)
    assert words in session.outcome.message
    session.rewind(1)
    assert session.step().index == 1


LIST = 'list: NAME ("," NAME)* ";"\nNAME: /[ab]+/'


class Wrapped(pg.LarkCompletionEngine):
    def complete(self, prefix):
        return super().complete(prefix)


class Unchanged(pg.LarkCompletionEngine):
    def narrow(self, terminal, parsed):
        return None


@pytest.mark.parametrize("kind", [pg.LarkCompletionEngine, Wrapped, Unchanged])
@pytest.mark.parametrize("allow_ws", [False, True])
def test_a_lark_engine_takes_the_texts_of_its_grammar(kind, allow_ws):
    matcher = pg.compile(kind(LIST, "list", allow_ws), bytes_and("a,", ", b", "b;", " ;"))
    oracle = lark_oracle(LIST + '\n%ignore " "' * allow_ws, start="list")
    for text in texts_over("ab,; ", 4):
        assert accepts(matcher, text) == oracle(text), text
    spaced = {b" ", b", b", b" ;"} if allow_ws else set()
    mask = {t for t in allowed(fed(matcher, "a")) if t[0] in b"ab,; "}
    assert mask == {b"a", b"b", b",", b";", b"a,", b"b;"} | spaced


def test_a_lark_engine_answers_as_synchromesh_does():
    engine = pg.LarkCompletionEngine(LIST, "list", False)
    assert [bool(engine.complete("ab").fullmatch(t)) for t in (",", ";", "a")] == [
        True,
        True,
        False,
    ]
    assert engine.complete("ab,").fullmatch("ba")
    assert [engine.is_complete(text) for text in ("a;", "a", "x")] == [True, False, False]


def test_a_subclass_narrows_a_terminal_by_what_was_parsed():
    class Doubled(pg.LarkCompletionEngine):
        def narrow(self, terminal, parsed):
            if terminal == "NAME":
                return [parsed[-2] * 2] if parsed else "a|ab|c"
            return [] if terminal == "COMMA" and len(parsed) > 1 else None

    language = ["a;", "ab;", "a,aa;", "ab,abab;"]
    vocabulary = vocabulary_of([text for text in texts_over("abc,;", 3) if text])
    assert_masks_match(pg.compile(Doubled(LIST, "list"), vocabulary), language)
    verdict = pg.check(Doubled(LIST, "list"), "a,b;")
    assert verdict.reason == "the grammar allows it, but Doubled offers 'aa', not 'b'"


def test_a_subclass_narrows_by_overriding_complete():
    class OnlyB(pg.LarkCompletionEngine):
        def complete(self, prefix):
            return "b" if prefix.endswith(",") else super().complete(prefix)

    matcher = pg.compile(OnlyB(LIST, "list"), bytes_and())
    assert [accepts(matcher, text) for text in ("aa,b;", "aa,a;", "a,bb;")] == [True, False, False]


def test_masks_on_a_real_vocabulary_equal_those_of_the_grammar(smol_vocabulary):
    source = 'start: "let " NAME " = " (NAME | /[0-9]/) ";"\nNAME: /[a-z]{1,9}/'
    own, plain = (pg.compile(c, smol_vocabulary) for c in (Unchanged(source), pg.Grammar(source)))
    for token_id in smol_vocabulary.encode("let total = count;"):
        assert allowed(own) == allowed(plain)
        own.advance(token_id)
        plain.advance(token_id)
