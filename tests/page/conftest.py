import shutil
from pathlib import Path

import pytest
from harness import gputally


@pytest.fixture(scope="module")
def browser():
    playwright_api = pytest.importorskip("playwright.sync_api")
    chromium = shutil.which("chromium") or pytest.skip("chromium is not installed")
    with playwright_api.sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def show(browser):
    """Runs gputally with --html and opens the page, which must raise no error and load nothing."""
    from page.browsing import Viewer  # only once Playwright is known to be there

    viewers = []

    def run(*words, status=0, width=1200, scheme="light", edit=None):
        path = Path(f"page{len(viewers)}.html").resolve()
        gputally(*words, "--html", path, status=status)
        text = path.read_text("utf-8")  # which fails on bytes that are not UTF-8
        if edit:
            path.write_text(edit(text), "utf-8")
        size = {"width": width, "height": 1400}
        page = browser.new_page(viewport=size, color_scheme=scheme, offline=True)
        viewers.append(Viewer(page, path))
        return viewers[-1]

    yield run
    for viewer in viewers:
        viewer.page.context.close()
        assert viewer.faults == []
        assert viewer.requests == [viewer.path.as_uri()]
