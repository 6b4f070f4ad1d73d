"""Each example is played and its story followed, in large type on a projector of 1280×720."""

import pytest
from playwright.sync_api import expect

from playground.examples import load_examples
from playground.inspector.model_registry import NoModels
from tests.hosts.page.screen import Screen
from tests.servers import serving

EXAMPLES = load_examples()
# A part of what each one writes.
OUTPUTS = {
    "answer-at-once": "100",
    "author-books": "978-0-14-143968-6",
    "bound": "30",
    "college": "instructor",
    "compact": '"age":34',
    "engine-costs": "@",
    "expression": "100",
    "first-mask": "Jupiter",
    "forced-call": "get_weather",
    "greedy-trap": "Zealand",
    "json-grammar": "López",
    "leading-space": "Kyoto",
    "quote": "9:30",
    "reason-then-answer": "14",
    "sequence": "negative",
    "sql-engine": "published",
    "sql-grammar": "publication_year",
    "tool-call": "456",
    "trailing-space": "Python",
    "variables-engine": "perimeter",
    "variables-grammar": "width",
}


def projected(context, address):
    screen = Screen.open(context, address)
    screen.page.set_viewport_size({"width": 1280, "height": 720})
    screen.settle().menu("?", "Large type")
    return screen


def in_view_together(screen, panel, button="Step"):
    """The question, the output and the button are on the screen with `panel`."""
    expect(panel).to_be_visible()
    screen.page.evaluate("scrollTo(0, 0)")
    expect(panel).to_be_in_viewport(ratio=0.9)
    expect(screen.prompt).to_be_in_viewport(ratio=0.5)
    expect(screen.page.get_by_role("button", name=button, exact=True)).to_be_in_viewport()
    if button == "Step":
        expect(screen.written).to_be_in_viewport(ratio=0.99)


def play(screen, button="Play"):
    """Returns the output."""
    screen.press(button)
    expect(screen.page.get_by_role("alert")).to_have_count(0)
    expect(screen.banner).to_have_attribute("aria-busy", "false")
    return screen.text()


def press_the_fix(screen):
    in_view_together(screen, screen.rows.first)
    assert '"age":·34' in play(screen, "Raise maximum to 100")


def add_a_space_to_each_choice(screen):
    expect(screen.banner.locator(".dp-fix")).to_be_visible()
    screen.editor.fill(" Tokyo\n Kyoto\n Osaka")
    assert play(screen) == "·Tokyoend"


def move_the_space(screen):
    screen.prompt.fill(screen.prompt.input_value().rstrip())
    screen.editor.fill(" " + screen.editor.input_value())
    assert play(screen).startswith("·")


def choose(screen, option, value):
    screen.options()
    screen.page.locator(f"select[name={option}]").select_option(value)
    screen.options()


def allow_white_space(screen):
    screen.tab("Fields")
    in_view_together(screen, screen.page.locator(".dp-totals"))
    choose(screen, "whitespace", "flexible")
    assert '"age":·34' in play(screen)


def leave_the_call_to_the_model(screen):
    choose(screen, "tool_choice", "auto")
    assert "get_weather" not in play(screen)


def give_the_result(screen):
    result = screen.page.get_by_label("Result of call 1")
    in_view_together(screen, result)
    result.fill("579")
    assert "579" in play(screen, "Go on with the results")


def give_a_budget(screen):
    screen.unfold("Thinking")
    screen.page.locator("input[name=budget]").fill("8")
    assert "700" in play(screen)


def open_distortion(screen):
    screen.tab("Distortion")
    screen.press("Measure distortion")
    measured, particles = screen.page.locator(".dp-job").all()
    in_view_together(screen, measured.locator("tbody tr", has_text="Manhattan"))
    screen.press("Decode with particles")
    expect(particles.locator("tbody")).to_contain_text("Manhattan")


def compare_engines(name):
    def compare(screen):
        screen.tab("Engines")
        screen.press("Compare engines")
        rows = screen.page.get_by_role("table", name="Engines").locator("tbody th")
        expect(rows.filter(has_text=name)).to_be_visible()
        in_view_together(screen, rows.filter(has_text=name))

    return compare


def watch_the_automaton(screen):
    screen.tab("Automaton")
    shown = screen.page.locator("[data-tab=Automaton]")
    screen.page.keyboard.press("Home")
    expect(shown).to_have_attribute("data-step", "0")
    screen.page.keyboard.press("ArrowRight")
    expect(shown).to_have_attribute("data-step", "1")
    in_view_together(screen, shown.locator("h2"))


def see_the_effect(screen):
    in_view_together(screen, screen.page.locator(".dp-effect [role=status]"))


def run_all_and_tune(screen):
    result = screen.page.get_by_label("Result", exact=True)
    expect(screen.page.get_by_text("48 rows, not yet run")).to_be_visible()
    screen.press("Run all")
    expect(result).to_contain_text("15 of 48")
    screen.tab("Confusion")
    table = screen.page.get_by_role("tabpanel", name="Results").locator("thead")
    expect(table).to_contain_text("delivery")
    in_view_together(screen, table, "Run all")
    screen.press("Find a better setup")
    expect(result).to_contain_text("40 of 48")


# What a story asks for after Play. The others point to the candidates.
STORIES = {
    "bound": press_the_fix,
    "compact": allow_white_space,
    "engine-costs": compare_engines("llguidance"),
    "forced-call": leave_the_call_to_the_model,
    "greedy-trap": open_distortion,
    "json-grammar": watch_the_automaton,
    "leading-space": add_a_space_to_each_choice,
    "quote": see_the_effect,
    "reason-then-answer": give_a_budget,
    "sql-engine": compare_engines("grammar alone"),
    "tool-call": give_the_result,
    "trailing-space": move_the_space,
}


def follow_story(screen, name):
    screen.example(name)
    if EXAMPLES[name].inputs:
        return run_all_and_tune(screen)
    screen.tab("Candidates")
    assert OUTPUTS[name] in play(screen)
    if name in STORIES:
        return STORIES[name](screen)
    return in_view_together(screen, screen.rows.first)


@pytest.fixture(scope="module")
def replay_server():
    with serving(NoModels()) as address:
        yield address


@pytest.fixture(params=["replay_server", "real_server"])
def address(request):
    return request.getfixturevalue(request.param)


def test_every_story_can_be_followed(context, address, subtests):
    """One page serves them all, as in a class, which also saves opening it for each."""
    screen = projected(context, address)
    for name in EXAMPLES:
        with subtests.test(name):
            follow_story(screen, name)


def test_arrows_step_after_a_click_and_move_between_tabs_after_the_tab_key(context, replay_server):
    screen = projected(context, replay_server)
    page, keys = screen.page, screen.page.keyboard
    selected = page.locator(".dp-dock [role=tab][aria-selected=true]")
    screen.tab("Fields")
    keys.press("ArrowRight")
    expect(screen.tokens).to_have_count(2)
    expect(selected).to_have_text("Fields")
    for key in ("Shift+Tab", "Tab", "ArrowRight"):
        keys.press(key)
    expect(selected).to_have_text("Timeline")
    expect(screen.tokens).to_have_count(2)

    page.get_by_label("Example", exact=True).dispatch_event("pointerdown")
    screen.example("first-mask")
    keys.press("ArrowRight")
    expect(screen.tokens).to_have_text(["·Jupiter", "end"])

    screen.tab("Candidates")
    keys.press("l")
    expect(selected).to_have_text("Fields")
    expect(page.get_by_role("tab", name="Candidates")).to_be_hidden()


def test_large_type_cuts_off_no_menu_and_breaks_no_word(context):
    with serving(NoModels()) as address:
        screen = projected(context, address)
        page = screen.page
        screen.example("greedy-trap")
        play(screen)
        values = screen.banner.locator("[data-part=text] p > code")
        assert values.evaluate_all("all => all.map((e) => e.getClientRects().length)") == [1, 1]
        expect(page.get_by_role("tab", name="Fields")).to_have_css(
            "background-color", "rgba(0, 0, 0, 0)"
        )
        screen.options()
        assert page.locator(".dp-menu[open] > div").bounding_box()["x"] >= 0
        screen.options()

        screen.example("sql-engine")
        play(screen)
        chips = screen.rows.locator("td:first-child .dp-token")
        expect(chips.first).to_have_text("·publication")
        assert chips.first.bounding_box()["height"] == chips.nth(1).bounding_box()["height"]

        screen.example("engine-costs")
        play(screen)
        screen.tab("Engines")
        screen.press("Compare engines")
        in_view_together(screen, page.locator(".dp-model-step"))
        page.close()
