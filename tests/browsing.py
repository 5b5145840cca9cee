"""Pages in headless Chromium or, with PARTGRAPH_TEST_BROWSER=firefox, in Firefox.

Playwright 1.58 drives Firefox ESR 153; 1.66 sends it a command that it lacks.
"""

import os
import shutil
from contextlib import contextmanager
from pathlib import Path

import pytest

QUIET = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-gpu",
    "--disable-quic",
    "--disable-sync",
    "--no-first-run",
]
PROGRAMS = {"chromium": ["chromium", "chromium-browser"], "firefox": ["firefox-esr", "firefox"]}


@contextmanager
def open_browser():
    """The system's own browser, driven by Playwright."""
    playwright = pytest.importorskip("playwright.sync_api")
    name = os.environ.get("PARTGRAPH_TEST_BROWSER", "chromium")
    program = next(filter(None, map(shutil.which, PROGRAMS[name])), None)
    if program is None:
        pytest.skip(f"{name} is not installed")
    root = hasattr(os, "geteuid") and os.geteuid() == 0
    with playwright.sync_playwright() as driver:
        if name == "firefox":
            browser = driver.firefox.launch(executable_path=program, channel="moz-firefox")
        else:
            browser = driver.chromium.launch(
                executable_path=program, args=QUIET, chromium_sandbox=not root
            )
        yield browser
        browser.close()


@contextmanager
def open_window(browser, **options):
    """Tabs that share their storage. Script errors and outside requests fail."""
    faults = []

    def watch(request):
        if not request.url.startswith(("file:", "data:", "blob:", "http://127.0.0.1:")):
            faults.append(request.url)

    window = browser.new_context(viewport={"width": 1280, "height": 900}, **options)
    window.on("weberror", lambda fault: faults.append(str(fault.error)))
    window.on("request", watch)
    try:
        yield window
    finally:
        window.close()
    assert not faults, faults


@contextmanager
def open_page(address, **options):
    """A page on a file or a loopback URL."""
    with open_browser() as browser, open_window(browser, **options) as window:
        page = window.new_page()
        page.goto(address.as_uri() if isinstance(address, Path) else address)
        yield page
