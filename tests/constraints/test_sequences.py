"""Sequences and unions, held to brute force over small languages and to Python's `re`."""

import itertools
import json
import random
import re

import pytest

import playground as pg
from playground.constraints.explain.check import explain
from playground.constraints.kinds import from_source
from playground.constraints.sequences.joined import Repeat
from playground.core.trace import ConstraintSource
from playground.engines import ENGINES
from tests.oracles import (
    accepts,
    allowed,
    assert_masks_match,
    bytes_and,
    fed,
    texts_over,
    vocabulary_of,
)

ALPHABET = "ab1"
# Every text of up to three characters is a token, so many of them straddle two or three parts.
WORDS = vocabulary_of([text for text in texts_over(ALPHABET, 3) if text])
BYTES = bytes_and(": {", "}<", '"}', "r: 4", "é")
AGE = {
    "type": "object",
    "properties": {"age": {"type": "integer", "maximum": 30}},
    "required": ["age"],
    "additionalProperties": False,
}


class OneOrTwoOnes(pg.CompletionEngine):
    def complete(self, prefix):
        return "1" if len(prefix) < 2 else None

    def is_complete(self, prefix):
        return prefix in ("1", "11")


# Each part with its whole language, which is written out.
REGULAR = [
    ("a", {"a"}),
    ("ab", {"ab"}),
    ("", {""}),
    (pg.Regex("a{0,2}"), {"", "a", "aa"}),
    (pg.Regex("^b?1$"), {"1", "b1"}),
    (pg.Choice(["a", "ab", "b"]), {"a", "ab", "b"}),
    (pg.JsonSchema({"type": "integer", "minimum": 1, "maximum": 1}), {"1"}),
]
GRAMMARS = [(pg.Grammar('start: "a" "b"? | "1"'), {"a", "ab", "1"})]
PROGRAMS = [(OneOrTwoOnes(), {"1", "11"})]
LEAVES = {
    "outlines": REGULAR,
    "llguidance": REGULAR + GRAMMARS,
    "xgrammar": REGULAR + GRAMMARS,
    "csd": REGULAR + GRAMMARS + PROGRAMS,
    "auto": REGULAR + GRAMMARS + PROGRAMS,
}


def joined_languages(languages):
    return {"".join(texts) for texts in itertools.product(*languages)}


def random_join(rng, leaves, depth=2):
    def child():
        is_leaf = depth == 1 or rng.random() < 0.6
        return rng.choice(leaves) if is_leaf else random_join(rng, leaves, depth - 1)

    kind = rng.choice(["sequence", "sequence", "union", "repeat"])
    if kind == "repeat":
        (part, language), least = child(), rng.randint(0, 1)
        repeated = (joined_languages([language] * count) for count in range(least, 3))
        return Repeat(part, least, 2), set().union(*repeated)
    parts, languages = zip(*(child() for _ in range(rng.randint(2, 3))), strict=True)
    if kind == "union":
        return pg.AnyOf(*parts), set().union(*languages)
    return pg.Sequence(*parts), joined_languages(languages)


def small_joins(seed, leaves, count):
    rng = random.Random(seed)
    joins = (random_join(rng, leaves) for _ in itertools.count())
    return itertools.islice((join for join in joins if len(join[1]) <= 24), count)


@pytest.mark.parametrize("engine", ["auto", *ENGINES])
def test_random_joins_have_the_masks_of_brute_force(engine):
    for constraint, language in small_joins(engine, LEAVES[engine], 25):
        assert_masks_match(pg.compile(constraint, WORDS, engine), language)


def test_the_validator_and_the_reasons_of_random_joins_agree_with_brute_force():
    for constraint, language in small_joins(1, REGULAR + PROGRAMS, 25):
        prefixes = {text[:end] for text in language for end in range(len(text) + 1)}
        for text in {*texts_over(ALPHABET, 3), *prefixes}:
            assert (constraint.validation_error(text) is None) == (text in language), constraint
            status = "incomplete" if text in prefixes else "rejected"
            verdict = pg.check(constraint, text)
            assert verdict.status == ("accepted" if text in language else status), constraint
            if status == "rejected":
                assert text[: verdict.position] in prefixes
                assert text[: verdict.position + 1] not in prefixes


def test_random_joins_are_read_back_from_their_stored_form():
    for constraint, language in small_joins(2, LEAVES["llguidance"], 15):
        again = from_source(constraint.describe())
        assert again == constraint
        assert_masks_match(pg.compile(again, WORDS), language)


@pytest.mark.parametrize("engine", ["auto", *ENGINES])
@pytest.mark.parametrize(
    ("constraint", "pattern"),
    [
        (pg.Sequence(pg.Text(until="ab"), "1"), r"(?:(?!ab).)*ab1"),
        (pg.Sequence(pg.Text(until="aba"), pg.Regex("b+")), r"(?:(?!aba).)*abab+"),
        (pg.Sequence("a", pg.Text(excludes=["1"]), "1", pg.Text()), r"a[^1]*1.*"),
        (pg.Sequence(pg.Regex("a*"), pg.Regex("a*b"), Repeat(pg.Regex("1+"))), r"a*b1*"),
    ],
)
def test_endless_joins_mask_as_a_regex_of_the_same_language(engine, constraint, pattern):
    longer = [text for text in texts_over(ALPHABET, 9) if re.fullmatch(pattern, text)]
    prefixes = {text[:end] for text in longer for end in range(len(text) + 1)}
    start = pg.compile(constraint, WORDS, engine)
    for text in prefixes.intersection(texts_over(ALPHABET, 2)):
        expected = {word for word in WORDS.ids_by_bytes if text + word.decode() in prefixes}
        expected |= {"<end>"} if re.fullmatch(pattern, text) else set()
        assert allowed(fed(start, text)) == expected, text


def test_a_part_that_is_checked_late_is_checked_in_its_own_place():
    twice = pg.Sequence("1", pg.Regex(r"([ab])\1"), "1")
    start = pg.compile(twice, WORDS)
    assert not start.exact
    assert {text for text in texts_over(ALPHABET, 4) if accepts(start, text)} == {"1aa1", "1bb1"}
    after = fed(start, "1a")
    exact = {WORDS.tokens[i] for i in after.exact_mask().nonzero()[0]}
    assert exact == {b"a", b"a1"}
    assert pg.check(twice, "1ab1").position == 2


@pytest.mark.parametrize("engine", ["auto", *ENGINES])
@pytest.mark.parametrize(
    ("written", "due"),
    [(["b", "b"], "aab1"), (["b", "1a"], "ab1"), (["aa", "a"], "b1"), (["a", "ab"], "1")],
)
def test_at_its_budget_a_text_allows_only_what_is_missing_of_its_marker(engine, written, due):
    matcher = pg.compile(pg.Sequence(pg.Text("aab", max_tokens=2), "1"), WORDS, engine)
    for word in written:
        assert not matcher.at_budget
        matcher.advance(WORDS.ids_by_bytes[word.encode()][0])
    assert allowed(matcher) == {due[:end].encode() for end in (1, 2, 3)}
    assert matcher.at_budget == (due != "1")


def test_at_its_budget_a_tag_that_is_an_ordinary_token_cannot_be_spelt_out():
    vocabulary = bytes_and("</t>", "</", "</t>!")
    for budget, written in ((1, "a"), (0, "")):
        matcher = fed(pg.compile(pg.Sequence(pg.Text("</t>", budget), "!"), vocabulary), written)
        assert allowed(matcher) == {b"</t>"}
        assert not matcher.allows(vocabulary.ids_by_bytes[b"</t>!"][0])
        matcher.advance(vocabulary.ids_by_bytes[b"</t>"][0])
        assert allowed(matcher) == {b"!"}


def test_a_budget_with_no_marker_lets_the_next_part_begin_at_any_byte_within_it():
    start = pg.compile(pg.Sequence(pg.Text(max_tokens=1), "ab1"), WORDS)
    matcher = start.fork()
    matcher.advance(WORDS.ids_by_bytes[b"1ab"][0])
    assert allowed(matcher) == {b"1", b"a", b"ab", b"ab1"}
    assert allowed(pg.compile(pg.Sequence(pg.Text("b", 0), "1"), WORDS)) == {b"b", b"b1"}


def test_a_character_that_the_budget_would_cut_is_finished_first():
    matcher = pg.compile(pg.Text("!", max_tokens=1), BYTES)
    for byte in "€".encode():
        matcher.advance(BYTES.ids_by_bytes[bytes([byte])][0])
    assert allowed(matcher) == {b"!"}


def test_a_marker_that_names_a_special_token_is_written_as_that_token():
    start = pg.compile(pg.Sequence(pg.Text("<special>"), pg.Text()), BYTES)
    assert start.vocabulary.tokens[1] == b"<special>"
    assert fed(start, "so <special>") is None
    after = fed(start, "so")
    after.advance(1)
    assert not after.mask()[1]
    assert accepts(after, "\x04 anything")
    closing = pg.compile(pg.Text("<special>x", 1), BYTES)
    assert allowed(fed(closing, "a")) == {b"<special>"}


def test_a_reason_names_the_part_and_points_into_the_stored_form():
    source = f'[{{"text": {{"until": "Answer: "}}}},\n {{"json_schema": {json.dumps(AGE)}}}]'
    constraint = from_source(ConstraintSource("sequence", source))
    verdict = pg.check(constraint, 'She is 34. Answer: {"age": 34}')
    assert verdict.position == 28
    assert verdict.reason.startswith("in part 2, 34 is over maximum: 30")
    assert [source[start:end] for start, end in verdict.spans] == ['"maximum": 30']
    assert str(pg.check(constraint, "She is")).endswith("has not reached 'Answer: '")
    across = BYTES.token(BYTES.ids_by_bytes[b"r: 4"][0])
    assert explain(constraint, b"Answe", across, False).byte == 3


def test_a_reason_points_into_the_stored_form_of_a_sequence_that_python_made():
    constraint = pg.Sequence("e", pg.AnyOf(pg.Regex("e+x"), pg.JsonSchema(AGE)))
    source = constraint.describe().source
    for text, marked in (('e{"age": 34', ['"maximum": 30']), ("ee!", ["e+", "x"])):
        assert [source[start:end] for start, end in pg.check(constraint, text).spans] == marked


def test_a_reason_speaks_for_every_part_that_could_have_gone_on():
    constraint = pg.Sequence("x", pg.AnyOf("yes", "no"))
    assert pg.check(constraint, "x?").reason == (
        "in part 2.1, the text must go on with 'yes', not '?'; "
        "in part 2.2, the text must go on with 'no', not '?'"
    )


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: pg.Sequence(pg.Text(), "a"), "Parts 1 and 2 cannot be told apart"),
        (lambda: pg.Sequence(pg.AnyOf("a", pg.Text()), "a"), "cannot be told apart"),
        (lambda: pg.Sequence("a", pg.Regex("a^b")), "In part 2: No text satisfies"),
        (lambda: pg.Text("ab", excludes=["a"]), "No text satisfies this free text"),
        (lambda: pg.Sequence(), "needs at least one part"),
        (lambda: pg.AnyOf("a", 5), "In alternative 2: A value of type int"),
        (lambda: pg.Text(""), "until is empty"),
        (lambda: pg.Text("a", -1), "max_tokens must be a whole number, 0 or more, not -1"),
        (lambda: pg.Text(excludes="ab"), "excludes must be a list"),
    ],
)
def test_a_bad_join_is_refused_with_its_cause(make, message):
    with pytest.raises(pg.ConstraintError, match=message):
        pg.compile(make(), BYTES)


@pytest.mark.parametrize(
    ("source", "message", "line"),
    [
        ('["a",\n 5]', "5 is not a part", 2),
        ('["a",\n\n {"regex": "("}]', "missing", 3),
        ('[{"regexp": "a"}]', "kind 'regexp'", 1),
        ('[\n{"text": {"untl": "a"}}]', "text has no option 'untl'", 2),
        ('{"any_of": ["a",\n{"regex": "a", "lark": "b"}]}', "names 'regex', 'lark'", 2),
        ('[{"json_schema": {}, "whitespace": 3}]', "whitespace cannot be 3", 1),
        ('[{"regex": ["ab"]}]', "regex takes a text in quotes", 1),
        ('[{"regex": "a", "start": "b"}]', "regex has no option 'start'", 1),
        ('["a",]', "not JSON", 1),
    ],
)
def test_an_error_in_the_stored_form_has_its_line(source, message, line):
    with pytest.raises(pg.ConstraintError, match=message) as caught:
        from_source(ConstraintSource("sequence", source))
    assert caught.value.line == line
