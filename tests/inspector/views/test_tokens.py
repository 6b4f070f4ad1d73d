import pytest

from playground.inspector.views.tokens import token_category, token_view


@pytest.mark.parametrize(
    ("data", "label"),
    [
        (b" Tokyo", "·Tokyo"),
        (b"\r\n\t", "\\r↵⇥"),
        (b"\n" + b" " * 19, "↵·×19"),
        ("ó".encode(), "ó"),
        (b" \xe6\x97", "·‹E6›‹97›"),
        ("\u00a0\u202e".encode(), "‹U+00A0›‹U+202E›"),
        ("\u0301".encode(), "◌\u0301"),
    ],
)
def test_what_cannot_be_seen_is_drawn(data, label):
    assert token_view(7, data, None, False).label == label


def test_a_mark_is_told_apart_from_text_that_looks_like_it():
    assert [p.mark for p in token_view(7, "· ".encode(), None, False).pieces] == [False, True]
    end, word = token_view(2, b"", "<|im_end|>", True), token_view(7, b"end", None, False)
    assert end.label == word.label
    assert end.pieces != word.pieces
    assert "<|im_end|>" in end.description


@pytest.mark.parametrize(
    ("token", "kind"),
    [
        (b"", "special"),
        (b"\n ", "space"),
        (b" 42", "digits"),
        (b'":', "punctuation"),
        (" López".encode(), "words"),
        (b"pez", "word pieces"),
        (" мир".encode(), "other scripts"),
        (b"\xe6", "other scripts"),
    ],
)
def test_tokens_are_grouped_by_kind(token, kind):
    assert token_category(token) == kind
