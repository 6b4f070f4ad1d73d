import shutil

import pytest
import torch
from playwright.sync_api import expect, sync_playwright

from tests.servers import serving

PATIENCE_MS = 60_000


@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    if chromium is None:
        pytest.skip("The browser tests need Chromium on PATH, and there is none.")
    expect.set_options(timeout=PATIENCE_MS)
    threads = torch.get_num_threads()
    torch.set_num_threads(1)  # As in the app, the model leaves room for the browser.
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)
    torch.set_num_threads(threads)


@pytest.fixture
def context(browser):
    """A browser window in which a script's error or an outside request fails the test."""
    context = browser.new_context(viewport={"width": 1440, "height": 900})
    context.set_default_timeout(PATIENCE_MS)
    errors, addresses = [], []
    context.on("weberror", lambda error: errors.append(str(error.error)))
    context.on("request", lambda request: addresses.append(request.url))
    yield context
    context.close()
    assert errors == []
    here = ("http://127.0.0.1:", "blob:", "data:", "file:")
    assert [address for address in addresses if not address.startswith(here)] == []


class Screen:
    def __init__(self, page):
        self.page = page
        self.tokens = page.locator(".dp-ribbon .dp-token")
        self.editor = page.get_by_role("textbox", name="Constraint", exact=True)
        self.prompt = page.get_by_role("textbox", name="Prompt")
        self.status = page.locator(".dp-transport [role=status]")
        self.notices = page.locator(".dp-notices")
        self.rows = page.locator(".dp-candidates tbody tr")
        self.banner = page.locator(".dp-summary")
        self.offers = page.locator(".dp-offer")

    def settle(self):
        self.page.wait_for_selector(".dp-run[aria-busy=false]")
        return self

    def press(self, *names):
        for name in names:
            self.page.get_by_role("button", name=name, exact=True).click()
            self.settle()

    def write(self, kind, text):
        self.page.get_by_role("tab", name=kind).click()
        self.editor.fill(text)

    def example(self, name):
        self.page.get_by_label("Example", exact=True).select_option(name)
        self.settle()

    def text(self):
        return "".join(self.tokens.all_inner_texts())

    def download(self, name):
        self.page.get_by_text("Export", exact=True).click()
        with self.page.expect_download() as download:
            self.press(name)
        return download.value.path()

    def figure(self, name):
        return self.page.locator(f"[data-figure={name}] .dp-value")


@pytest.fixture
def visit(context, registry):
    def visit(query=""):
        page = context.new_page()
        page.goto(f"{address}/{query}")
        return Screen(page)

    with serving(registry) as address:
        yield visit
        for page in context.pages:
            page.close()
