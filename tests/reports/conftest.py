import shutil
from itertools import count

import pytest
from playwright.sync_api import sync_playwright


@pytest.fixture(scope="session")
def hostile():
    """Text that would run, load something or break the layout if a page took it for markup."""
    return (
        "</script></div><script>alert(1)</script><img src=x onerror=alert(2)> \"'><!-- {{ 7*7 }} &amp; 😷 " + "W" * 200
    )


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"))


@pytest.fixture
def open_page(browser, tmp_path):
    """Opens HTML, or a file, in a tab. A request, a dialog, a script error or sideways scrolling fails the test.

    Tabs on different `computer`s share no storage.
    """
    contexts, faults, numbers = {}, [], count()

    def check_width(tab):
        assert tab.evaluate("document.documentElement.scrollWidth <= innerWidth"), "the page scrolls sideways"

    def open_tab(source, width=1280, computer=1):
        if isinstance(source, str):
            html, source = source, tmp_path / f"page-{next(numbers)}.html"
            source.write_text(html, encoding="utf-8")
        if computer not in contexts:
            contexts[computer] = browser.new_context(offline=True)
        tab = contexts[computer].new_page()
        tab.set_default_timeout(15_000)
        tab.set_viewport_size({"width": width, "height": 800})
        tab.on("request", lambda request: request.url == source.as_uri() or faults.append(request.url))
        tab.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
        tab.on("pageerror", faults.append)
        tab.on("console", lambda message: message.type == "error" and faults.append(message.text))
        tab.goto(source.as_uri())
        check_width(tab)
        return tab

    yield open_tab
    for context in contexts.values():
        for tab in context.pages:
            check_width(tab)
        context.close()
    assert not faults
