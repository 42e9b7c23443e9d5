"""Fixtures and helpers for page tests: a server backed by a fake model, and a real browser."""

import shutil
import threading
from contextlib import contextmanager
from tempfile import gettempdir

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.support.models import wrap_code
from tests.support.script_model import MANUAL, SKILLS, FakeScriptModel
from tests.support.scripted_server import ScriptedServer
from tests.support.server_process import run_server

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
CHROMIUM_ARGUMENTS = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-quic",
]
MARKUP = "<img src=x onerror=alert(1)>"
PHONE_VIEWPORT = {"width": 375, "height": 700}
SALES = "region,price\nNorth,10\nSouth,9\nNorth,90\n=West,20\n"
TOTAL_BY_REGION = (
    "[{'region': r, 'total': sum(row['price'] for row in rows if row['region'] == r)}"
    " for r in sorted({row['region'] for row in rows})]"
)
SCRIPTS_BY_QUESTION = {
    "Total by region?": TOTAL_BY_REGION,
    "Gap of {a} and {b}?": ("a - b", "b - a"),
    "Days from day {a} to day {b}?": ("b - a", "b - a + 1"),
    'Shout "{text}".': ("text.upper() + '!'", "text.upper() + '?'"),
    **SKILLS,
    **MANUAL,
}
requires_browser = pytest.mark.skipif(not CHROMIUM, reason="needs chromium on the PATH")
expect.set_options(timeout=20_000)


@pytest.fixture(scope="module")
def recipe_site(sandbox, tmp_path_factory):
    """Yield a server process with a `recipes` directory and a fake model server, `upstream`."""
    home = tmp_path_factory.mktemp("home")
    recipes = tmp_path_factory.mktemp("recipes")
    with ScriptedServer() as upstream:
        upstream.reply = FakeScriptModel(SCRIPTS_BY_QUESTION)
        options = ["--model", "m", "--base-url", upstream.url, "--max-calls", 4, "--timeout", 2]
        with run_server(*options, TITAN_RECIPES=str(recipes), TITAN_HOME=str(home)) as process:
            process.upstream = upstream
            process.recipes = recipes
            yield process
        upstream.shutdown()


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM, args=CHROMIUM_ARGUMENTS)


@contextmanager
def open_page(browser, url):
    """Yield the page at `url` in a phone viewport, and assert the page invariants on exit.

    There must be no horizontal overflow, script error, external request or injected markup, and
    the text must contain no CLI flag or server path.
    """
    permissions = ["clipboard-read", "clipboard-write"]
    with browser.new_context(viewport=PHONE_VIEWPORT, permissions=permissions) as context:
        page = context.new_page()
        problems = []

        def record_external_request(request):
            if url not in request.url:
                problems.append(request.url)

        page.on("pageerror", lambda error: problems.append(error))
        page.on("request", record_external_request)
        page.goto(url)
        yield page
        assert page.evaluate("document.documentElement.scrollWidth") <= PHONE_VIEWPORT["width"]
        assert (problems, page.locator("img[src=x]").count()) == ([], 0)
        page_text = page.locator("body").inner_text() if "/docs" not in page.url else ""
        assert [
            fragment
            for fragment in (" --", "`", gettempdir(), "table.csv")
            if fragment in page_text
        ] == []


@pytest.fixture
def page(browser, recipe_site):
    with open_page(browser, recipe_site.url) as page:
        yield page


@contextmanager
def override_reply(site, reply):
    """Make the fake model send `reply` within the context. A string is wrapped as a code block."""
    original_reply = site.upstream.reply
    site.upstream.reply = wrap_code(reply) if isinstance(reply, str) else reply
    try:
        yield
    finally:
        site.upstream.reply = original_reply


@contextmanager
def block_replies(site):
    """Make the fake model block its replies until the context exits."""
    release = threading.Event()
    original_reply = site.upstream.reply
    with override_reply(site, lambda request: release.wait(60) and original_reply(request)):
        try:
            yield
        finally:
            release.set()


def submit_question(page, question):
    page.fill("#question", question)
    page.press("#question", "Enter")


def add_file(page, name, content):
    content = content.encode() if isinstance(content, str) else content
    page.set_input_files("#file", {"name": name, "mimeType": "text/plain", "buffer": content})
    card = page.get_by_role("region", name=name, exact=True)
    expect(card.locator("table, .problem:not(:empty)").first).to_be_visible()
    return card


def get_button(container, name):
    return container.get_by_role("button", name=name, exact=True)


def download_file(page, name):
    with page.expect_download() as download:
        get_button(page, name).click()
    return download.value


def expect_result(page, answer, status):
    """Assert that the conversation's last result has `answer` and `status`."""
    expect(page.locator(".turn").last.locator(".headline")).to_have_text(f"{answer} {status}")
