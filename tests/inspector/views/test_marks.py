import playground as pg
from playground.constraints.explain.reason import Span
from playground.inspector.views.reasons import Mark, marks_of
from playground.inspector.views.verdicts import Place, verdict_view


def test_a_span_is_cut_into_lines_without_their_indent():
    grammar = pg.Grammar('start: "😀" a\na: "x"\n   | "y"')
    assert marks_of(grammar, [Span(11, 28)]) == (Mark(0, 11, 12), Mark(1, 0, 6), Mark(2, 3, 8))


def test_a_choice_is_marked_by_its_place_in_the_list():
    verdict = verdict_view(pg.Choice(['a"\n', "Kyoto", "Osaka"]), "Kyz")
    assert [mark.line for mark in verdict.marks] == [1]


def test_a_rejected_text_is_marked_in_characters():
    verdict = verdict_view(pg.Regex("😀\n😀[0-9]"), "😀\n😀x")
    assert (verdict.status, verdict.place) == ("rejected", Place(2, 2))


def test_a_text_that_is_no_text_gets_a_message_of_its_own():
    assert "surrogate" in verdict_view(pg.Regex("a"), "\ud83d").sentence
