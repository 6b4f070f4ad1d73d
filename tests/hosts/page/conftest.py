"""Each test has a browser window of its own, and opens tabs in it by one of three fixtures.

`visit` has the real models, for a story that depends on what a model writes. `visit_tiny` has a
tiny one, for the page's mechanics. `visit_own` starts a server over the test's own `registry`.
"""

import shutil
from contextlib import contextmanager

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.hosts.page.screen import Screen
from tests.servers import Stocked, serving

PATIENCE_MS = 60_000
# The headless shell opens a page in two thirds of the time that the whole browser takes.
PROGRAMS = ["chromium-headless-shell", "chromium", "chromium-browser"]
CHROMIUM = next(filter(None, map(shutil.which, PROGRAMS)), None)


def launch(playwright):
    return playwright.chromium.launch(executable_path=CHROMIUM, args=["--disable-gpu"])


@pytest.fixture(scope="package")
def browser():
    if CHROMIUM is None:
        pytest.skip("The browser tests need Chromium on PATH, and there is none.")
    expect.set_options(timeout=PATIENCE_MS)
    with sync_playwright() as playwright:
        yield launch(playwright)


@pytest.fixture
def context_options():
    return {}


@contextmanager
def window(browser, **options):
    """A browser window in which a script's error or an outside request fails the test."""
    context = browser.new_context(viewport={"width": 1440, "height": 900}, **options)
    context.set_default_timeout(PATIENCE_MS)
    errors, addresses = [], []
    context.on("weberror", lambda error: errors.append(str(error.error)))
    context.on("request", lambda request: addresses.append(request.url))
    yield context
    context.close()
    assert errors == []
    here = ("http://127.0.0.1:", "blob:", "data:", "file:")
    assert [address for address in addresses if not address.startswith(here)] == []


@pytest.fixture
def context(browser, context_options):
    with window(browser, **context_options) as context:
        yield context


@pytest.fixture(scope="package")
def real_server(smol, gpt2):
    with serving(Stocked(smol, gpt2)) as address:
        yield address


@pytest.fixture(scope="package")
def tiny_server(small):
    with serving(Stocked(small)) as address:
        yield address


@pytest.fixture
def visit(context, real_server):
    return lambda query="": Screen.open(context, f"{real_server}/{query}")


@pytest.fixture
def visit_tiny(context, tiny_server):
    return lambda query="": Screen.open(context, f"{tiny_server}/{query}")


@pytest.fixture
def visit_own(context, registry):
    with serving(registry) as address:
        yield lambda query="": Screen.open(context, f"{address}/{query}")
        for page in context.pages:
            page.close()
