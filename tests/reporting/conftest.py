import contextlib

import pytest
from support import studies
from support.pictures import rendering
from support.runner import need

from morphstore.api import reports


@pytest.fixture(scope="session")
def everything(tmp_path_factory):
    return studies.write_everything(tmp_path_factory.mktemp("everything"))


@pytest.fixture(scope="session")
def analysed(everything):
    """Once for both the page and the tables, since it takes seconds."""
    tasks, flags = everything
    return reports.contents(tasks, dict(flags))


@pytest.fixture(scope="session")
def full_report(analysed, tmp_path_factory):
    with rendering():
        return reports.write(analysed, tmp_path_factory.mktemp("report"))


@pytest.fixture(scope="session")
def tables(analysed):
    return {table.name: table.frame for table in analysed.tables}


@pytest.fixture(scope="module")
def chromium():
    from playwright.sync_api import sync_playwright

    program = need("chromium", "opening the page")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


@pytest.fixture
def visit(chromium):
    """Open a page. Anything in its console, any dialog and any other request fails the test."""
    events = []

    def visit(path, width=1280, state=""):
        page = context.new_page()
        page.set_viewport_size({"width": width, "height": 900})
        for kind in ("console", "pageerror", "dialog"):
            page.on(kind, events.append)
        address = path.absolute().as_uri()
        page.on("request", lambda r: r.url.startswith(("data:", address)) or events.append(r.url))
        page.goto(address + state)
        return page

    with contextlib.closing(chromium.new_context()) as context:
        yield visit
    assert events == []
