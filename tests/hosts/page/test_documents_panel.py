"""Documents, and a run of a model that the server lacks, in Chromium with a tiny model."""

import json
import re

import pytest
from playwright.sync_api import expect

from playground.core.share_link import read_link


def titles(screen):
    return screen.page.locator(".dp-documents li summary > span:first-child")


def paste(screen, text):
    box = screen.page.get_by_label("Documents to add")
    box.fill(text)
    screen.press("Add pasted text")
    expect(box).to_have_value("")


def test_each_file_is_read_or_refused_and_a_table_offers_its_columns(visit_tiny, tmp_path):
    screen = visit_tiny().settle()
    page = screen.page
    screen.unfold("Documents")
    files = {"bad.json": "{", "faq.csv": "question,answer\nWhen?,At 9.", "note.txt": "Hello."}
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    page.get_by_label("Files of documents").set_input_files([tmp_path / name for name in files])
    expect(titles(screen)).to_have_text(["When?", "note"])
    expect(page.locator(".dp-documents .dp-problem")).to_contain_text("bad.json, line 1")

    columns = page.get_by_role("group", name="Columns of faq.csv")
    columns.get_by_label("question").uncheck()
    expect(page.get_by_label("Document 1: text")).to_have_value("At 9.")
    columns.get_by_role("combobox").select_option("answer")
    expect(titles(screen)).to_have_text(["At 9.", "note"])
    page.get_by_label("Remove Document 1").click()
    expect(columns).to_be_hidden()

    paste(screen, "One.")
    paste(screen, "Two.")
    expect(titles(screen)).to_have_text(["note", "Document 2", "Document 3"])


def test_quotes_follow_the_documents_until_they_are_edited(visit_tiny):
    screen = visit_tiny().settle()
    page = screen.page
    screen.example("quote")
    page.get_by_label("Remove Document 1").click()
    link = read_link(screen.shared_link().removeprefix("#"))
    assert "Harbour" not in repr(link)
    assert [d["title"] for d in json.loads(link.constraint.source)] == ["Loans", "Rooms"]
    screen.press("Undo")
    expect(screen.editor).to_have_value(re.compile("Harbour"))
    expect(titles(screen)).to_have_count(3)

    page.get_by_label("Give the model the top").fill("1")
    screen.prompt.fill("Which floor is the reading room on?")
    screen.press("Step")
    trace = screen.saved_run()
    assert [d["title"] for d in trace.prompt.documents] == ["Rooms"]
    assert json.loads(trace.constraint.source) == list(trace.prompt.documents)

    screen.editor.fill('["My own text."]')
    screen.prompt.fill("What does a late book cost?")
    expect(page.locator("[data-picked=true] summary")).to_contain_text(["Loans"])
    expect(screen.editor).to_have_value('["My own text."]')
    expect(page.locator("[data-part=stale]")).to_be_visible()

    screen.press("Cite titles")
    expect(screen.editor).to_have_value(re.compile("Loans"))
    screen.prompt.fill("Which floor is the reading room on?")
    expect(screen.editor).to_have_value(re.compile("Rooms"))
    screen.press("Remove all")
    expect(screen.editor).to_have_value("")


@pytest.mark.parametrize("constraint", ["Cite titles", "an edit of that"])
def test_a_links_constraint_follows_its_documents_if_it_was_made_of_them(visit_tiny, constraint):
    screen = visit_tiny().settle()
    screen.example("quote")
    screen.press("Cite titles")
    expect(screen.editor).to_have_value(re.compile(r"Loans\|Rooms"))
    is_edited = constraint != "Cite titles"
    if is_edited:
        screen.editor.fill(screen.editor.input_value() + "!")
    opened = visit_tiny(screen.shared_link()).settle()
    opened.page.get_by_label("Remove Document 2").click()
    link = read_link(opened.shared_link().removeprefix("#"))
    assert [document["title"] for document in link.documents] == ["Opening hours", "Rooms"]
    assert "Rooms" in link.constraint.source
    assert ("Loans" in link.constraint.source) is is_edited


def test_a_regex_that_is_opened_in_the_place_of_citations_is_left_alone(visit_tiny, tmp_path):
    screen = visit_tiny().settle()
    screen.example("quote")
    screen.press("Cite titles")
    expect(screen.editor).to_have_value(re.compile("Loans"))
    (tmp_path / "own.regex").write_text("mine")
    screen.page.get_by_label("A constraint’s file").set_input_files(tmp_path / "own.regex")
    expect(screen.editor).to_have_value("mine")
    screen.page.get_by_label("Remove Document 2").click()
    assert read_link(screen.shared_link().removeprefix("#")).constraint.source == "mine"


def test_a_server_that_keeps_to_its_models_offers_one_of_those(visit_tiny, small, tmp_path):
    screen = visit_tiny().settle()
    run = json.loads(screen.download("Save run").read_text())
    run["model"]["name"] = "another/model"
    (tmp_path / "run.json").write_text(json.dumps(run))
    screen.page.get_by_label("A saved run").set_input_files(tmp_path / "run.json")
    expect(screen.offers).to_contain_text("another/model, which is not offered here")
    screen.page.get_by_role("button", name="Run it anew on").click()
    screen.settle()
    screen.press("Step")
    trace = screen.saved_run()
    assert (trace.model.name, len(trace.steps)) == (small.name, 2)
