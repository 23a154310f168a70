"""A real Chromium. Import both fixtures into a folder's conftest.py."""

import shutil

import pytest
from playwright.sync_api import sync_playwright

from tests.support.programs import missing

# Without these, Chromium calls home as it starts.
FLAGS = [
    *("--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"),
    *("--disable-background-networking", "--disable-component-update"),
]


@pytest.fixture(scope="module")
def browser():
    """One for each module: while Playwright runs, it holds the thread's event loop, which async tests need."""
    program = next(filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None)
    if program is None:
        missing("Chromium is not on PATH.")
    with sync_playwright() as playwright, playwright.chromium.launch(executable_path=program, args=FLAGS) as browser:
        yield browser


@pytest.fixture
def page(browser):
    """It fails the test on a script error, a dialog, a breach of the content security policy or another host."""
    troubles = []
    with browser.new_context(permissions=["clipboard-read", "clipboard-write"]) as context:
        page = context.new_page()
        page.set_default_timeout(20_000)
        page.on("pageerror", lambda error: troubles.append(str(error)))
        page.on("dialog", lambda dialog: (troubles.append(dialog.message), dialog.dismiss()))
        page.on(
            "request", lambda sent: sent.url.startswith(("http://127.0.0.1:", "data:")) or troubles.append(sent.url)
        )
        page.on(
            "console",
            lambda said: said.type != "error" or "Failed to load resource" in said.text or troubles.append(said.text),
        )
        yield page
    assert troubles == []
