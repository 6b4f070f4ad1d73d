import random
import re

import numpy as np
import pytest

import playground as pg
from tests.oracles import accepts, assert_masks_match, bytes_and, vocabulary_of

DOCUMENTS = [{"title": "A [1]", "text": 'abab é"b'}, {"title": "b", "text": "ba🦩"}]
PASSAGES = {
    text[start:end]
    for text in (document["text"] for document in DOCUMENTS)
    for start in range(len(text))
    for end in range(start + 1, len(text) + 1)
}


def pieces_of(*texts):
    data = [text.encode() for text in texts]
    return sorted({t[i : i + n] for t in data for n in (1, 2, 3) for i in range(len(t))})


def test_a_quote_has_the_masks_of_all_passages():
    vocabulary = vocabulary_of([*pieces_of('abab é"bba🦩x'), b"b\xff", b"b\xffb", "a"])
    assert_masks_match(pg.compile(pg.Quotes(DOCUMENTS), vocabulary), PASSAGES)


def test_quotes_in_prose_have_the_masks_of_the_regex_that_lists_all_passages():
    quoted = "|".join(re.escape(passage) for passage in PASSAGES if '"' not in passage)
    listed = pg.Regex(rf'(?:[^"\[\]“”]|\[(?:A \[1\]|b)\]|"(?:{quoted})")*')
    quotes = pg.Quotes(DOCUMENTS, prose=True)
    vocabulary = vocabulary_of([*pieces_of('x"abab é""ba🦩"[b][A [1]]“x"b"'), '"a"x"b', '"'])
    starts, rng = [pg.compile(c, vocabulary) for c in (quotes, listed)], random.Random(0)
    for _ in range(40):
        (ours, theirs), text = [start.fork() for start in starts], b""
        for _ in range(14):
            mask = ours.mask()
            assert (mask == theirs.mask()).all(), text
            assert (quotes.validation_error(text.decode(errors="replace")) is None) >= mask[0], text
            token_id = rng.choice(np.flatnonzero(mask[1:]) + 1)
            ours.advance(token_id)
            theirs.advance(token_id)
            text += vocabulary.tokens[token_id]


@pytest.mark.parametrize(
    ("prose", "text", "position", "words"),
    [
        (False, "abb", 2, "the passage is in A [1], and 'b' never follows it"),
        (False, "abaa", 3, "A [1] goes on 'b é\"b', not 'a'"),
        (False, "a🦩a", 2, "b ends here"),
        (False, "x", 0, "no document holds 'x'"),
        (True, 'It says "ba', 11, "the quotation is not closed"),
        (True, 'It says ""', 9, "at least one character"),
        (True, "It says “x”", 8, "straight marks"),
        (True, "See [c]", 5, "only a title: [A [1]] or [b]"),
    ],
)
def test_a_reason_says_how_the_documents_go_on(prose, text, position, words):
    quotes = pg.Quotes(DOCUMENTS, prose=prose)
    verdict = pg.check(quotes, text)
    assert quotes.validation_error(text)
    assert (verdict.ok, verdict.position) == (False, position)
    assert words in verdict.reason


def test_citations_are_only_the_titles():
    free, required = (
        pg.compile(pg.Citations(DOCUMENTS, required=flag), bytes_and()) for flag in (False, True)
    )
    texts = ["So.", "So [b], and\n[A [1]].", "So [c].", "So [A 1].", "So [b"]
    texts += ["It is 9.30. [b]", "So. And so [b]."]
    assert [accepts(free, text) for text in texts] == [1, 1, 0, 0, 0, 1, 1]
    assert [accepts(required, text) for text in texts] == [0, 1, 0, 0, 0, 1, 0]


def test_only_csd_quotes_and_nothing_is_quoted_from_nothing():
    with pytest.raises(pg.UnsupportedConstraint, match="quotes from documents"):
        pg.compile(pg.Quotes(DOCUMENTS), bytes_and(), "llguidance")
    for documents, words in [([], "at least one"), ([""], "no text"), ([{"title": "a"}], "text")]:
        with pytest.raises(pg.ConstraintError, match=words):
            pg.Quotes(documents)
    assert set(pg.sample_texts(pg.Quotes(DOCUMENTS))) <= PASSAGES


def test_bm25_puts_the_rare_word_first_and_keeps_ties_in_order():
    texts = ["The cat sat.", "The dog sat.", "A zebra stood.", "The cow sat.", "東京の天気", ""]

    def picked(question, k):
        return [texts.index(d["text"]) for d in pg.pick_documents(texts, question, k)]

    assert picked("Where sat the ZEBRA?", 3) == [2, 0, 1]
    assert picked("天気は?", 1) == [4]
    assert picked("the", 9) == picked("unheard", 9) == list(range(6))
    assert pg.pick_documents([], "a") == []
    with pytest.raises(pg.InputError, match="1 or more"):
        pg.pick_documents(texts, "a", 0)
