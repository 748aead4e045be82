"""Opening generated pages in a browser."""

import os
from pathlib import Path

import pytest


def open_page(browser, path):
    """Return the opened page, asserting no external requests, scripts or horizontal overflow."""
    page = browser.new_page()
    requests = []
    page.on("request", lambda request: requests.append(request.url))
    page.on("dialog", lambda dialog: pytest.fail("users' text ran as a script"))
    page.goto(path.as_uri())
    screenshot_directory = os.environ.get("ILIAD_CLS_SCREENSHOTS")
    if screenshot_directory:
        page.screenshot(path=Path(screenshot_directory, f"{path.stem}.png"), full_page=True)
    assert [url for url in requests if not url.startswith("data:")] == [path.as_uri()]
    assert page.locator("script").count() == 0
    assert page.evaluate("document.documentElement.scrollWidth <= window.innerWidth")
    return page
