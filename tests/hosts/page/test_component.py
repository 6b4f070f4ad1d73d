"""`GradioPlayground` inside someone else's `gr.Blocks`, under a plain `launch()`."""

from contextlib import contextmanager
from string import ascii_lowercase
from typing import Literal

import gradio as gr
import pytest
from playwright.sync_api import expect
from pydantic import BaseModel, field_validator

import playground as pg
from tests.hosts.page.screen import Screen
from tests.servers import free_port


class Picky(BaseModel):
    pick: Literal["a"]

    @field_validator("pick")
    @classmethod
    def refuse(cls, value):
        raise ValueError("the class refuses every value")


@contextmanager
def launched(demo, **options):
    address = demo.launch(server_port=free_port(), prevent_thread_lock=True, quiet=True, **options)
    try:
        yield address[1]
    finally:
        demo.close(verbose=False)


class Component(Screen):
    """One playground of several on a page."""

    def __init__(self, page, name):
        super().__init__(page.locator(f"#{name}"))

    def settle(self):
        self.page.locator(".dp[data-ready] .dp-run[aria-busy=false]").wait_for(state="attached")
        return self


def picked(event: gr.SelectData):
    return f"{event.index} {event.value}"


@pytest.fixture(scope="module")
def address(small):
    with gr.Blocks(analytics_enabled=False) as demo:
        with gr.Row():
            pattern, question = gr.Textbox(label="Pattern"), gr.Textbox(label="Question")
            changed, ended = gr.Textbox(label="Changed"), gr.Textbox(label="Ended")
            shown, other = gr.Textbox(label="Shown"), gr.Textbox(label="Other")
        again, by_class = gr.Button("Again"), gr.Button("By class")
        first = pg.GradioPlayground(small, pg.Regex("[a-z]{4}"), prompt="One:", elem_id="first")
        messages = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": "Two"}]
        second = pg.GradioPlayground(
            small, "[0-9]{3}", messages=messages, temperature=1.0, seed=7, elem_id="second"
        )
        first.change(lambda text: text, first, changed)
        first.stop(lambda text: text, first, ended)
        first.select(picked, None, shown)
        second.change(lambda text: text, second, other)
        pattern.submit(lambda text: gr.update(constraint=text), pattern, first)
        question.submit(lambda text: [gr.update(prompt=text)] * 2, question, [first, second])
        again.click(lambda: pg.GradioPlayground(constraint=pg.Regex("xy"), prompt="3"), None, first)
        by_class.click(lambda: pg.GradioPlayground(constraint=Picky), None, first)
        gr.Button("Free").click(lambda: pg.GradioPlayground(constraint=None), None, first)
    with launched(demo) as address:
        yield address


@pytest.fixture
def visit(context, address):
    def visit():
        page = Screen.open(context, address).page
        first, second = Component(page, "first"), Component(page, "second")
        for component in (first, second):
            expect(component.status).to_have_text("no steps yet")
        return page, first.settle(), second.settle()

    return visit


def submit(page, label, text):
    page.get_by_label(label, exact=True).fill(text)
    page.get_by_label(label, exact=True).press("Enter")


def box(page, label):
    return page.get_by_label(label, exact=True)


def test_two_on_a_page_run_apart_and_tell_the_app(visit, small):
    page, first, second = visit()
    alone = pg.Session(small, pg.Regex("[a-z]{4}"), prompt="One:")
    alone.run()
    first.press("Step")
    expect(box(page, "Changed")).to_have_value(alone.text[0])
    expect(box(page, "Ended")).to_have_value("")
    page.keyboard.press("p")  # The keys go to the one that has the focus.
    expect(box(page, "Ended")).to_have_value(alone.text)
    expect(box(page, "Changed")).to_have_value(alone.text)
    first.pick(1)
    expect(box(page, "Shown")).to_have_value(f"1 {alone.token_ids[1]}")
    first.tab("Timeline")
    expect(first.page.locator(".dp-plot .barlayer").first).to_be_attached()
    expect(second.status).to_have_text("no steps yet")

    submit(page, "Question", "Three")
    expect(first.prompt).to_have_value("Three")
    expect(second.page.locator("textarea").filter(visible=True).last).to_have_value("Three")
    second.settle().press("Play")
    messages = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": "Three"}]
    sampled = pg.Session(small, pg.Regex("[0-9]{3}"), messages=messages, temperature=1.0, seed=7)
    expect(box(page, "Other")).to_have_value(sampled.run())
    expect(box(page, "Changed")).to_have_value(alone.text)


def test_other_components_set_the_constraint_and_prompt_of_one_visitor(visit):
    page, first, second = visit()
    submit(page, "Pattern", "(")
    expect(first.offers).to_contain_text("The app sent a constraint that was not taken.")
    expect(first.offers).to_contain_text("line 1")
    expect(first.editor).to_have_value("[a-z]{4}")
    submit(page, "Pattern", "<b>")
    expect(first.editor).to_have_value("<b>")
    expect(second.editor).to_have_value("[0-9]{3}")
    first.settle().press("Play")
    expect(box(page, "Ended")).to_have_value("<b>")

    for _ in range(2):  # The second time, it replaces an edit with the value that it set before.
        first.editor.fill("mine")
        page.get_by_role("button", name="Again").click()
        expect(first.editor).to_have_value("xy")
    expect(first.prompt).to_have_value("3")
    first.press("Undo")
    expect(first.editor).to_have_value("mine")

    page.get_by_role("button", name="By class").click()
    expect(first.page.get_by_role("tab", name="JSON Schema")).to_have_attribute(
        "aria-selected", "true"
    )
    first.settle().force('{"pick":"a"}')
    first.press("Play")
    expect(first.page).to_contain_text("the class refuses every value")

    _, another_visitors, _ = visit()
    expect(another_visitors.editor).to_have_value("[a-z]{4}")
    expect(another_visitors.prompt).to_have_value("One:")


def test_a_handlers_none_takes_the_constraint_away_and_a_prompt_alone_does_not(visit):
    page, first, _ = visit()
    submit(page, "Question", "Three")
    expect(first.prompt).to_have_value("Three")
    expect(first.editor).to_have_value("[a-z]{4}")
    page.get_by_role("button", name="Free").click()
    expect(first.page.get_by_role("tab", name="None")).to_have_attribute("aria-selected", "true")
    first.settle().press("Step")
    expect(first.tokens).to_have_count(1)
    assert int(first.figure("allowed").inner_text()) > len(ascii_lowercase)


def test_an_edit_before_any_step_marks_nothing_as_from_before(visit):
    _, first, _ = visit()
    first.editor.fill("(")
    expect(first.page.locator(".dp[data-stale]")).to_be_attached()
    expect(first.page.locator(".dp-edited:visible")).to_have_count(0)


def test_a_narrow_header_has_share_in_the_models_row(visit):
    page, first, _ = visit()
    page.set_viewport_size({"width": 800, "height": 900})
    share, guide = (first.page.locator(f".dp-bar > .dp-{name}") for name in ("share", "guide"))
    assert share.bounding_box()["y"] == guide.bounding_box()["y"]


def test_one_that_is_set_before_it_is_shown_opens_with_that(context, small):
    with gr.Blocks(analytics_enabled=False) as demo:
        with gr.Tab("Start"):
            loaded = gr.Textbox(label="Loaded")
        with gr.Tab("Debug"):
            playground = pg.GradioPlayground(small, elem_id="late")
            shown = gr.Checkbox(True, label="Shown")
        shown.input(lambda is_shown: gr.update(visible=is_shown), shown, playground)
        set_up = demo.load(lambda: gr.update(constraint=pg.Choice(["no"])), None, playground)
        set_up.then(lambda: (gr.update(prompt="Late"), "yes"), None, [playground, loaded])
    with launched(demo) as address:
        page = Screen.open(context, address).page
        expect(box(page, "Loaded")).to_have_value("yes")
        page.get_by_role("tab", name="Debug").click()
        late = Component(page, "late")
        expect(late.editor).to_have_value("no")
        expect(late.prompt).to_have_value("Late")
        box(page, "Shown").uncheck()
        expect(late.editor).to_be_hidden()
        box(page, "Shown").check()
        expect(late.editor).to_have_value("no")
        late.settle().press("Play")
        expect(late.tokens).to_contain_text(["n", "o"])
        page.close()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"model": "gpt2"}, "A str is not a model"),
        ({"constraint": 3}, "int is not a constraint"),
        ({"prompt": [1, 2]}, "prompt must be a str"),
        ({"max_tokens": 0}, "max_tokens"),
        ({"max_tokens": "5"}, "max_tokens"),
        ({"max_tokens": 10**9}, "the limit `tokens`"),
        ({"temperature": -1}, "(?i)temperature"),
        ({"sampler": max}, "cannot hold a sampler"),
    ],
    ids=str,
)
def test_a_wrong_argument_is_named_when_the_app_is_built(small, arguments, message):
    with pytest.raises(pg.PlaygroundError, match=message):
        pg.GradioPlayground(**{"model": small, "constraint": pg.Regex("a")} | arguments)


def test_a_session_in_the_models_place_is_named(small):
    with pytest.raises(pg.InputError, match="A Session is not a model"):
        pg.GradioPlayground(pg.Session(small, pg.Regex("a"), prompt="x"))
