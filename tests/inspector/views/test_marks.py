import playground as pg
from playground.constraints.explain.reason import Span
from playground.inspector.views.reasons import EditorMark, marks_of, verdict_view


def test_a_span_is_cut_into_lines_without_their_indent():
    grammar = pg.Grammar('start: "😀" a\na: "x"\n   | "y"')
    marks = EditorMark(0, 11, 12), EditorMark(1, 0, 6), EditorMark(2, 3, 8)
    assert marks_of(grammar, [Span(11, 28)]) == marks


def test_a_choice_is_marked_by_its_place_in_the_list():
    verdict = verdict_view(pg.Choice(['a"\n', "Kyoto", "Osaka"]), "Kyz")
    assert [mark.line for mark in verdict.marks] == [1]


def test_a_rejected_text_is_marked_in_characters():
    verdict = verdict_view(pg.Regex("😀\n😀[0-9]"), "😀\n😀x")
    assert (verdict.status, verdict.line, verdict.column) == ("rejected", 2, 2)


def test_a_text_that_is_no_text_gets_a_message_of_its_own():
    assert "surrogate" in verdict_view(pg.Regex("a"), "\ud83d").sentence
