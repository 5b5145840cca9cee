"""Pages in headless Chromium."""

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


@contextmanager
def open_page(address, **options):
    """A Playwright page on a file or a loopback URL. Script errors and outside requests fail."""
    playwright = pytest.importorskip("playwright.sync_api")
    program = next(filter(None, map(shutil.which, ["chromium", "chromium-browser"])), None)
    if program is None:
        pytest.skip("Chromium is not installed")
    root = hasattr(os, "geteuid") and os.geteuid() == 0
    faults = []

    def watch(request):
        if not request.url.startswith(("file:", "data:", "blob:", "http://127.0.0.1:")):
            faults.append(request.url)

    with playwright.sync_playwright() as driver:
        browser = driver.chromium.launch(
            executable_path=program, args=QUIET, chromium_sandbox=not root
        )
        page = browser.new_page(viewport={"width": 1280, "height": 900}, **options)
        page.on("pageerror", lambda error: faults.append(str(error)))
        page.on("request", watch)
        page.goto(address.as_uri() if isinstance(address, Path) else address)
        yield page
        browser.close()
    assert not faults, faults
