"""Nothing typed is ever lost: the sequences that once lost it, and then random ones."""

import json
import os
import random
import re

import pytest
from playwright.sync_api import expect

import playground as pg
from playground.analysis.findings.finding import Finding, Findings, Fix, Force
from playground.inspector.handlers import run as handlers

ROUNDS = max(1, int(os.environ.get("ROUNDS", "0")) // 50)
STORAGE_KEY = "decoding-playground.2"


def own_work(screen, name):
    """Types a schema and a prompt that no other test has, and returns both."""
    properties = {name: {"type": "integer", "minimum": 1, "maximum": 9}}
    schema = json.dumps({"type": "object", "properties": properties, "required": [name]})
    screen.write("JSON Schema", schema)
    screen.prompt.fill(f"How many {name}?")
    return schema, f"How many {name}?"


def expect_work(screen, schema, prompt):
    expect(screen.editor).to_have_value(schema)
    expect(screen.prompt).to_have_value(prompt)


def reload(screen):
    screen.page.reload()
    screen.settle()


def pick_version(screen, words):
    screen.menu("History")
    screen.page.get_by_label("Versions").get_by_role("button").filter(has_text=words).first.click()
    screen.settle()


@pytest.fixture
def offer(monkeypatch):
    """Makes the server offer one fix for every run, since a tiny model's faults are random."""

    def offer(fix):
        note = Finding("offered", 0, "A note.", "It has a fix.", fix)
        monkeypatch.setattr(handlers, "findings", lambda session: Findings([note]))

    return offer


def test_reset_and_then_an_example_can_be_undone_and_redone(visit_tiny):
    screen = visit_tiny().settle()
    work = own_work(screen, "pears")
    screen.press("Reset")
    screen.example("compact")
    example = screen.editor.input_value(), screen.prompt.input_value()
    screen.press("Undo")
    expect_work(screen, *work)
    screen.page.keyboard.press("Control+Shift+Z")
    expect_work(screen, *example)


def test_an_example_and_then_a_reload_keep_every_part_of_the_work(visit_tiny):
    screen = visit_tiny().settle()
    page = screen.page
    work = own_work(screen, "plums")
    for chip in ("Sampling", "Test texts", "Documents", "Callbacks"):
        screen.unfold(chip)
    page.get_by_label("Documents to add").fill("There are four plums.")
    screen.press("Add pasted text", "Add a callback")
    typed = {"Seed": "17", "Token limit": "33", "Test text 1": "{}", "Callback 1: text": "4"}
    for label, text in typed.items():
        page.get_by_label(label, exact=True).fill(text)
    page.get_by_label("Show the model the constraint").check()
    screen.example("compact")
    reload(screen)
    screen.press("Undo")
    expect_work(screen, *work)
    for label, text in typed.items():
        expect(page.get_by_label(label, exact=True)).to_have_value(text)
    expect(page.get_by_label("Document 1: text")).to_have_value("There are four plums.")
    expect(page.get_by_label("Show the model the constraint")).to_be_checked()


@pytest.mark.parametrize("replaced_by", ["an example", "a branch"])
def test_a_draft_on_another_tab_outlasts_what_replaces_it(visit_tiny, replaced_by):
    screen = visit_tiny().settle()
    screen.press("Step")
    screen.write("Regex", "[a-z]{4}")
    screen.press("Step")
    work = own_work(screen, "figs")
    screen.kind("Regex")
    if replaced_by == "an example":
        screen.example("compact")
    else:
        screen.tab("Branches")
        screen.press("Show branch A")
    expect(screen.editor).not_to_have_value(re.compile("figs|a-z"))
    pick_version(screen, '"figs"')
    expect_work(screen, *work)


def test_typing_after_undo_loses_neither_the_undone_nor_the_overwritten(visit_tiny):
    screen = visit_tiny().settle()
    first = own_work(screen, "dates")
    second = own_work(screen, "limes")
    screen.press("Undo", "Undo")
    expect_work(screen, *first)
    screen.editor.press_sequentially("  ")
    pick_version(screen, "How many limes?")
    expect_work(screen, *second)


@pytest.mark.parametrize("changes", ["constraint", "prompt", "force", "all"])
def test_any_fix_runs_as_in_python_and_one_undo_brings_back_the_run_before(
    visit_tiny, small, offer, changes
):
    def schema(*values):
        return {"type": "array", "items": {"enum": values}, "minItems": 1, "maxItems": 1}

    source, prompt = json.dumps(schema(1, 2)), f"Fix the {changes}: "
    session = pg.Session(small, pg.JsonSchema(source), prompt=prompt)
    session.run(max_tokens=3)
    other = pg.JsonSchema(schema(1, 7), whitespace="compact", any_order=True).describe()
    parts = {
        "constraint": {"constraint": other},
        "prompt": {"prompt": "Another", "show_schema": True},
        "force": {"force": Force(1, small.vocabulary.encode("1")[0])},
    }
    every = parts["constraint"] | parts["prompt"] | parts["force"] | {"max_tokens": 2}
    fix = Fix("Mend it", **parts.get(changes, every))
    offer(fix)
    screen = visit_tiny().settle()
    screen.write("JSON Schema", source)
    screen.prompt.fill(prompt)
    screen.unfold("Sampling")
    screen.page.get_by_label("Token limit").fill("3")
    screen.press("Raw", "Play")
    screen.tab("Notes")
    screen.press("Mend it")
    fixed, expected = screen.saved_run(), pg.apply_fix(session, fix, max_tokens=3).trace
    assert [step.token_id for step in fixed.steps] == [step.token_id for step in expected.steps]
    assert (fixed.constraint, fixed.prompt.text) == (expected.constraint, expected.prompt.text)

    screen.press("Undo")
    expect_work(screen, source, prompt)
    expect(screen.page.get_by_label("Token limit")).to_have_value("3")
    expect(screen.page.locator(".dp-edited:visible")).to_have_count(0)
    assert screen.saved_run().steps == session.trace.steps


def test_what_the_last_release_stored_opens_and_damaged_storage_does_not_stop_the_page(
    visit_tiny, small
):
    def setup(source):
        draft = {"text": source, "source": "", "whitespace": "flexible", "start": "start"}
        sampling = {"temperature": 0, "top_k": 0, "top_p": 1, "seed": 0}
        typed = {"model": small.name, "engine": "auto", "prompt": "Old", "chat": False}
        return typed | {"kind": "regex", "drafts": {"regex": draft}, "sampling": sampling}

    def reload_with(key, text):
        screen.page.evaluate(
            """([key, text]) => addEventListener("unload", () => {
                sessionStorage.clear();
                sessionStorage.setItem(key, text);
            })""",
            [key, text],
        )
        reload(screen)

    screen = visit_tiny().settle()
    first_example = screen.editor.input_value()
    old = {"setup": setup("kept+"), "aside": [setup("aside+")], "maxTokens": 9, "tests": ["k"]}
    old |= {"large": False, "asking": False, "tokens": {"token_ids": [], "forced": []}}
    reload_with("decoding-playground.1", json.dumps(old))
    expect_work(screen, "kept+", "Old")
    screen.press("Undo")
    expect_work(screen, "aside+", "Old")
    reload_with(STORAGE_KEY, '[1, {"history": 0}]')
    expect(screen.editor).to_have_value(first_example)


def test_full_storage_keeps_the_newest_versions_and_asks_before_it_drops_any(visit_tiny):
    screen = visit_tiny().settle()
    page, asked = screen.page, []
    page.on("dialog", lambda dialog: (asked.append(dialog.type), dialog.accept()))
    page.evaluate("sessionStorage.setItem('other', 'x'.repeat(5 * 2 ** 20 - 60_000))")
    screen.press("Reset")
    for letter in "abcdef":
        screen.prompt.fill(letter * 15_000)
    reload(screen)
    assert asked == ["beforeunload"]
    expect(screen.prompt).to_have_value("f" * 15_000)
    screen.press("Undo")
    expect(screen.prompt).to_have_value("e" * 15_000)


# Walks the whole history with its buttons, and reads each tab and the prompt at each version.
READ_ALL_VERSIONS = """() => {
    const button = (name) => document.querySelector(`button[name=${name}]`);
    const field = (label) => document.querySelector(`textarea[aria-label=${label}]`);
    const texts = [];
    while (button("redo").ariaDisabled === "false") button("redo").click();
    for (;;) {
        for (const kind of ["regex", "json_schema", "lark", "choice"]) {
            document.querySelector(`[role=tab][value=${kind}]`).click();
            texts.push(field("Constraint").value, field("Prompt").value);
        }
        if (button("undo").ariaDisabled === "true") return texts;
        button("undo").click();
    }
}"""
SOURCES = {"Regex": "{}[0-9]", "JSON Schema": '{{"enum": ["{}"]}}', "Grammar": 'start: "{}"'}
SOURCES |= {"Choice": "{}\nother"}


@pytest.mark.parametrize("seed", range(2 * ROUNDS))
def test_random_actions_lose_nothing_that_was_typed(visit_tiny, small, offer, tmp_path, seed):
    offer(Fix("Mend it", pg.Regex("fixed").describe(), prompt="Fixed", max_tokens=2))
    chance, typed, done = random.Random(seed), [], []
    saved = pg.Session(small, pg.Regex(" [a-z]{2}"), prompt="Saved")
    saved.run()
    saved.save(tmp_path / "run.json")
    screen = visit_tiny().settle()
    page, link = screen.page, screen.shared_link()

    def click(name):
        page.get_by_role("button", name=name, exact=True).click(force=True)

    def write():
        kind = chance.choice(list(SOURCES))
        typed.append(SOURCES[kind].format(f"w{len(typed)}"))
        screen.write(kind, typed[-1])

    def type_and_erase():
        field = chance.choice([screen.editor, screen.prompt])
        field.press("Control+End")
        field.press_sequentially(f"t{len(typed)}")
        typed.append(field.input_value())
        for _ in range(chance.randrange(4)):
            field.press("Backspace")

    def open_file():
        page.get_by_label("A saved run").set_input_files(tmp_path / "run.json")
        expect(screen.prompt).to_have_value(saved.prompt.text)

    def open_link():
        page.evaluate("link => { location.hash = link }", link)
        expect(screen.editor).to_have_value(re.compile("maximum"))

    def fix():
        screen.tab("Notes")
        screen.press("Mend it")

    def branch():
        screen.tab("Branches")
        buttons = page.get_by_role("button", name="Show branch")
        buttons.nth(chance.randrange(buttons.count())).click()

    actions = {
        "write": write,
        "type and erase": type_and_erase,
        "kind": lambda: screen.kind(chance.choice(list(SOURCES))),
        "example": lambda: screen.example(chance.choice(["compact", "first-mask", "expression"])),
        "branch": branch,
        "fix": fix,
        "link": open_link,
        "file": open_file,
        "reload": lambda: reload(screen),
    }
    actions |= {name: lambda n=name: click(n) for name in ("Reset", "New", "Step", "Undo", "Redo")}
    names = [*actions, *["write", "type and erase"] * 5, "Undo", "Undo"]
    for name in chance.sample(names, len(names)):
        if name in ("branch", "fix") and not screen.tokens.count():
            open_file()  # These two need a run.
        done.append(name)
        screen.settle()
        actions[name]()
        screen.settle()
    reload(screen)
    found = page.evaluate(READ_ALL_VERSIONS)
    lost = [text for text in typed if not any(text in other for other in found)]
    assert len(typed) == 12
    assert lost == [], done
