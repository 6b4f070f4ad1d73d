"""Values as a cell's output, and a run as a data frame and as figures."""

from html.parser import HTMLParser

import pytest

import playground as pg

MARKUP = "<img src=x>"


class Shown(HTMLParser):
    """The tags and the words of what a notebook would show for a value."""

    def __init__(self, value):
        super().__init__()
        self.tags, self._pieces = [], []
        self.feed(value._repr_html_())
        self.text = " ".join("".join(self._pieces).split())

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)

    def handle_data(self, data):
        if self.tags[-1] != "style":
            self._pieces.append(data)


@pytest.fixture(scope="module")
def session(tiny):
    session = pg.Session(tiny, pg.Regex(f"{MARKUP}[0-9]"), prompt="x")
    session.run()
    return session


def test_a_session_and_its_trace_show_their_tokens_and_verdict(session):
    shown = Shown(session)
    assert shown.text == Shown(session.trace).text
    ribbon = shown.tags[: shown.tags.index("b")]
    assert ribbon.count("bdi") == ribbon.count("kbd") == len(session.steps)
    assert "✓ finished, valid by re" in shown.text
    assert "No steps yet" in Shown(session.branch(0)).text


def test_a_run_says_in_words_where_the_model_was_overruled(smol):
    cities = ["Tokyo", "Kyoto", "Osaka"]
    bare = pg.Session(smol, pg.Choice(cities), prompt="The capital of Japan is")
    bare.run()
    assert "Step 0, 99.99907% pruned. It wanted ·Tokyo (61.6%) and got K" in Shown(bare).text
    spaced = bare.under(pg.Choice([" " + city for city in cities]))
    spaced.run()
    assert "overruled" not in Shown(spaced).text


def test_a_step_shows_its_figures_and_candidates(session):
    shown = Shown(session.steps[-2]).text
    assert f"Step {len(MARKUP)}." in shown
    assert "10 allowed of 264" in shown
    assert "✓ chosen" in shown
    assert "✕ masked" in shown


def test_a_verdict_marks_the_character_at_fault():
    verdict = pg.check(pg.Regex("[a-z]+"), "x" * 1000 + MARKUP)
    assert "<mark>&lt;</mark>" in verdict._repr_html_()
    assert f"✕ rejected at position 1000: {verdict.reason}" in Shown(verdict).text
    assert Shown(verdict).text.startswith("…x")
    assert "✓ accepted" in Shown(pg.check(pg.Regex("a"), "a")).text


def test_comparisons_show_a_row_for_each_engine_or_branch(session):
    comparison = pg.compare(session)
    assert all(name in Shown(comparison).text for name in comparison.engines)
    other = session.branch(len(MARKUP))
    other.force("1" if session.text.endswith("0") else "0")
    assert f"after {len(MARKUP)} shared tokens" in Shown(pg.compare_branches(session, other)).text


def test_text_stays_text(session):
    choice = pg.Choice([MARKUP])
    values = [pg.check(choice, MARKUP), pg.check(choice, "x"), session.explain("x", 0)]
    for value in [*values, session, *session.steps]:
        assert not {"img", "script"} & set(Shown(value).tags)
    assert MARKUP.replace(" ", "·") in Shown(values[0]).text


def test_the_frame_and_the_figures_hold_the_steps_own_numbers(session):
    frame, steps = pg.steps_frame(session), session.steps
    assert list(frame["pruned_mass"]) == pytest.approx([step.pruned_mass for step in steps])
    lines = {line.meta: line.y for line in pg.timeline_figure(session.trace).data}
    assert list(lines["allowed"]) == [step.allowed_count for step in steps]
    assert lines["pruned"][:-1] == pytest.approx([s.pruned_mass for s in steps[:-1]], abs=1e-4)

    step = steps[-2]
    bars = {bar.name: bar.x for bar in pg.candidates_figure(step).data}
    assert bars["model, masked"][0] == pytest.approx(step.top_masked[0].probability, abs=1e-4)
    share = step.probability_after_mask(step.chosen)
    assert bars["after the mask"][0] == pytest.approx(share, abs=1e-4)


def test_a_run_with_no_steps_gives_an_empty_frame_and_figure(session):
    empty = session.branch(0)
    assert list(pg.steps_frame(empty).columns) == list(pg.steps_frame(session).columns)
    assert not any(line.x for line in pg.timeline_figure(empty).data)
