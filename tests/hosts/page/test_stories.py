"""Three faults, each found and mended in Chromium with a real model."""

from playwright.sync_api import expect


def test_bound_find_the_step_read_the_reason_raise_the_maximum_and_get_34(visit):
    screen = visit().settle()
    page = screen.page
    screen.press("Play")
    assert '"age":·30' in screen.text()
    expect(screen.banner).to_contain_text("maximum: 30")
    for step in (0, 17):
        screen.press("Next big prune")
        expect(screen.status).to_contain_text(f"step {step} ·")
    expect(screen.rows.first).to_have_text("496.3%—✕ 34 is over maximum: 30 at $.age")
    expect(page.locator("[data-marked=refusing]")).to_have_text('"maximum": 30')
    expect(page.locator("[data-marked=active]").first).to_contain_text('"age"')

    schema, replay = screen.editor.input_value(), page.locator(".dp-replay")
    screen.editor.fill(schema.replace("30", "20"))
    expect(replay).to_contain_text("refuses 0 at step 17")
    expect(page.locator(".dp-constraint [data-marked]")).to_have_count(0)
    verdict = replay.locator("[data-part=verdict]")
    page.route("**/component_server/", lambda route: None)
    screen.editor.fill(schema.replace("30", "120"))
    expect(verdict).to_have_css("opacity", "0.45")  # It is still about the edit before.
    page.unroute("**/component_server/")  # This lets the held requests go on.
    expect(replay).to_contain_text("At step 17 the model would now write 4 in place of 0")
    expect(verdict).to_have_css("opacity", "1")
    expect(replay.locator(".dp-fork small").first).to_have_text("99.2%")
    screen.press("Run with this edit")
    assert '"age":·34' in screen.text()
    expect(screen.status).to_contain_text("✓ valid")

    screen.press("Compare")
    expect(page.locator(".dp-comparison .dp-fork .dp-token")).to_have_text(["0", "4"])
    screen.press("Show branch A")
    assert '"age":·30' in screen.text()
    expect(screen.editor).to_have_value(schema)


def test_leading_space_the_causes_fix_gives_tokyo(visit):
    screen = visit().settle()
    screen.example("leading-space")
    screen.press("Play")
    assert screen.text() == "Kyotoend"
    expect(screen.rows.first).to_contain_text("·Tokyo61.6%")
    screen.banner.locator(".dp-fix").click()
    expect(screen.editor).to_have_value(" Tokyo\n Kyoto\n Osaka")
    expect(screen.tokens).to_have_text(["·Tokyo", "end"])
    expect(screen.page.locator(".dp-lineage")).to_contain_text("A wroteKyoto")


def test_college_by_keyboard_force_dep_and_see_why_artment_is_masked(visit):
    screen = visit().settle()
    page, keys = screen.page, screen.page.keyboard
    screen.example("college")
    page.get_by_label("Find any token").focus()
    keys.type("department")
    keys.press("Enter")
    expect(page.locator(".dp-candidates [role=alert]")).to_contain_text("masked")
    for _ in "artment":
        keys.press("Backspace")
    keys.press("Enter")
    expect(screen.tokens).to_have_text(["dep"])
    keys.press("Control+Enter")
    expect(screen.tokens).to_have_count(2)
    expect(screen.rows.first).to_contain_text("artment72.")
    expect(screen.rows.first).to_contain_text("deptcode")
    expect(page.locator("[data-marked=refusing]")).to_contain_text('"deptcode"')

    page.get_by_role("button", name="Without the constraint").focus()
    keys.press("Enter")
    expect(page.locator(".dp-what-if .dp-token").first).to_have_text("artment")
    keys.press("/")
    keys.type("ter")
    expect(screen.rows.first).to_contain_text("at byte 1")
    expect(screen.rows.first.locator("s")).to_have_text("er")
