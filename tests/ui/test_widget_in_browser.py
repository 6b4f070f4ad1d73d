"""The widget's module in Chromium. `notebook.html` stands where a notebook's front end would."""

import re
from pathlib import Path

from playwright.sync_api import expect

import playground as pg


def test_two_widgets_each_drive_their_own_session(context, smol):
    trap = pg.Choice([" New Zealand", " Manhattan"])
    sessions = {
        "trap": pg.Session(smol, trap, prompt="The Statue of Liberty is in"),
        "free": pg.Session(smol, None, prompt="The capital of Japan is"),
    }
    sessions["free"].step()
    widgets = {name: pg.Playground(session) for name, session in sessions.items()}
    sent = []

    def drain():
        messages, sent[:] = list(sent), []
        return messages

    def to_kernel(name, message):
        widgets[name]._handle_custom_msg(message, [])
        return drain()

    page = context.new_page()
    page.expose_function("toKernel", to_kernel)
    page.goto(Path(__file__).with_name("notebook.html").as_uri())
    for name, widget in widgets.items():
        widget.send = sent.append
        page.evaluate("([name, state]) => showWidget(name, state)", [name, widget.get_state()])
    first, second = page.locator("#trap"), page.locator("#free")

    first.get_by_role("button", name="Step").click()
    expect(first.get_by_role("option")).to_have_text(["·New"])
    page.keyboard.press("p")
    expect(first.locator(".dp-transport")).to_contain_text("finished, valid")
    assert sessions["trap"].text == " New Zealand"
    first.get_by_role("option").nth(1).click()
    expect(first.locator("tbody tr").first).to_have_text(re.compile("^·York99.5%—✕ .*Zealand"))
    expect(first.locator(".dp-timeline")).to_have_attribute("data-steps", "3")
    expect(second.get_by_role("option")).to_have_text(["·Tokyo"])
    expect(page.locator("textarea, .dp-bar select")).to_have_count(0)

    sessions["trap"].rewind(0)
    sessions["trap"].force(" Manhattan")
    widgets["trap"].refresh()
    first.evaluate("(el, messages) => el.deliver(messages)", drain())
    expect(first.get_by_role("option")).to_have_text(["·Manhattan"])
    first.get_by_role("button", name="Reset").click()
    expect(first.locator(".dp-transport")).to_contain_text("no steps yet")
    assert sessions["trap"].steps == []

    second.get_by_role("button", name="Branch from").first.click()
    expect(second.locator(".dp-lineage")).to_contain_text("forced at step 0. A wrote Tokyo")
    assert widgets["free"].session.steps[0].forced
    assert sessions["free"].text == " Tokyo"
