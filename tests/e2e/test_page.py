"""Questions on the page, in a real browser."""
# ruff: noqa: F401, F811  Imported fixtures are redefined as test parameters.

import re

from playwright.sync_api import expect

from tests.support.browser import (
    MARKUP,
    block_replies,
    browser,
    expect_result,
    get_button,
    open_page,
    override_reply,
    page,
    recipe_site,
    requires_browser,
    submit_question,
)
from tests.support.scripted_server import failure
from tests.support.server_process import run_server

pytestmark = requires_browser


def test_edited_input_recomputes_without_model_call_and_survives_reload(page, recipe_site):
    submit_question(page, "What is 22 times 8?")
    expect_result(page, 176, "confirmed")
    call_count = len(recipe_site.upstream.seen)
    input_field = page.get_by_label("a", exact=True)
    for input_value, answer in [(10**20 + 1, 8 * 10**20 + 8), ("$20", 160), ("1,200.50", 9604)]:
        input_field.fill(str(input_value))
        expect_result(page, answer, "answered")
    page.reload()
    expect_result(page, 9604, "answered")
    expect(page.locator("#question")).to_have_value("What is 22 times 8?")
    input_field.fill("abc")
    expect(page.locator(".remark")).to_have_text("a must be a number; write it like 22.")
    input_field.fill("22")
    expect_result(page, 176, "confirmed")
    assert len(recipe_site.upstream.seen) == call_count


def test_result_is_stale_after_question_or_input_changes(page):
    submit_question(page, "What is 21 plus 8?")
    expect_result(page, 29, "confirmed")
    intercepted_routes = []
    page.route("**/v1/recompute", lambda route: intercepted_routes.append(route))
    with page.expect_request("**/v1/recompute"):
        page.get_by_label("b", exact=True).fill("9")
    expect_result(page, 29, "old")
    expect(get_button(page, "Copy")).to_be_hidden()
    intercepted_routes[0].continue_()
    expect_result(page, 30, "answered")
    page.select_option("#type", "text")
    expect_result(page, 30, "old")
    page.select_option("#type", "")
    page.fill("#question", "What is 21 plus 80?")
    expect_result(page, 30, "old")


def test_reused_script_shows_only_current_values(page, recipe_site):
    script = "def solution(scores=[61, 73, 85]):\n    # Add up 61, 73 and 85.\n"
    with override_reply(recipe_site, f"{script}    return sum(scores) / len(scores)"):
        submit_question(page, "Ann scored [61, 73, 85]. What is her mean?")
        expect_result(page, 73, "confirmed")
    submit_question(page, "Ann scored [50, 60, 94]. What is her mean?")
    expect_result(page, 68, "confirmed")
    expect(page.locator(".work pre")).to_contain_text("[50, 60, 94]")
    assert "61" not in page.locator(".work").inner_text()
    page.get_by_label("scores").fill("[1,000, 2,000]")
    expect_result(page, 1500, "answered")


def test_rejected_script_has_no_editable_inputs(page, recipe_site):
    with override_reply(recipe_site, "def solution(a=6, b=7):\n    return 42"):
        submit_question(page, "What do 6 rows of 7 make?")
        expect_result(page, "No answer", "failed")
    expect(page.locator(".fields input")).to_have_count(0)


def test_candidate_differences_are_highlighted_and_selectable(page):
    words = "a long text that runs far past thirty-two characters"
    submit_question(page, f'Shout "{words}".')
    expect_result(page, "No answer", "unsure")
    marks = page.locator(".candidate .value mark")
    assert sorted(marks.all_inner_texts()) == ["!", "?"]
    selected_suffix = marks.last.inner_text()
    get_button(page, "This one is right").last.click()
    expect_result(page, words.upper() + selected_suffix, "answered")


def test_rate_limit_is_reported_to_active_and_queued_questions(page, browser, recipe_site):
    with override_reply(recipe_site, failure(429, "Slow down", {"retry-after": "0.5"})):
        submit_question(page, "What is 9 minus 4?")
        expect(page.locator(".turn .cause")).to_contain_text("rate limit")
        expect(page.locator(".turn .waiting")).to_contain_text(re.compile(r"\d s so far"))
        with open_page(browser, recipe_site.url) as second_page:
            submit_question(second_page, "What is 19 minus 4?")
            expect(second_page.locator(".turn .waiting")).to_contain_text("an earlier question")
            expect(second_page.locator(".turn .cause")).to_contain_text("rate limit")
        get_button(page, "Stop").click()
        expect(page.locator(".turn")).to_contain_text("This question was stopped.")
    get_button(page, "Ask again").click()
    expect_result(page, 5, "confirmed")


def test_unresponsive_model_is_reported_and_duplicate_submit_is_ignored(page, recipe_site):
    request_urls = []
    page.on("request", lambda request: request_urls.append(request.url))
    page.clock.install()
    with block_replies(recipe_site):
        page.fill("#question", "What is 9 over 4?")
        page.dblclick("#ask-button")
        expect(page.locator(".turn .waiting")).to_contain_text("Writing scripts")
        page.press("#question", "Enter")
        page.clock.fast_forward(90_000)
        expect(page.locator(".turn .waiting")).to_contain_text("1 min 3")
        expect(page.locator(".turn .cause")).to_have_text("The model has not replied yet.")
    expect_result(page, 2.25, "confirmed")
    assert sum("/v1/solve" in url for url in request_urls) == 1


def test_script_group_is_searchable_and_deleted_as_a_unit(page, recipe_site):
    for items, total in [("[3, 4]", 7), ("[3, -9, 3]", -3)]:
        with override_reply(
            recipe_site, f"def solution(items={items}):\n    return sum(items) + 0 * {total}"
        ):
            submit_question(page, f"{MARKUP} Sum {items}.")
            expect_result(page, total, "confirmed")
    page.click("text=Stored scripts")
    page.fill("#search", "ONERROR sum")
    expect(page.locator("#stored summary")).to_have_count(1)
    expect(page.locator("#stored summary")).to_contain_text("2 scripts")
    page.locator("#stored summary").press("Enter")
    get_button(page, "Forget").dblclick()
    expect(page.locator("#scripts-note")).to_contain_text("Forgot")
    expect(page.locator("#scripts-problem")).to_be_empty()
    page.get_by_role("link", name="Ask").click()
    submit_question(page, f"{MARKUP} Sum [3, 4].")
    expect_result(page, "No answer", "failed")


def test_pagination_lists_each_script_group_once(page):
    groups = [{"id": str(n), "pattern": f"Shape {n}", "scripts": []} for n in range(120)]

    def serve_groups(route):
        offset = int(route.request.url.rpartition("offset=")[2])
        route.fulfill(json={"count": len(groups), "shapes": groups[offset : offset + 50]})

    page.route("**/v1/shapes?*", serve_groups)
    page.click("text=Stored scripts")
    page.dblclick("#more")
    expect(page.locator("#stored summary")).to_have_text([f"Shape {n}" for n in range(100)])


def test_invalid_api_key_and_connection_loss_are_reported(browser, recipe_site):
    options = ["--model", "m", "--base-url", recipe_site.upstream.url]
    with (
        run_server(*options, TITAN_SERVER_KEY="ключ") as process,
        open_page(browser, process.url) as page,
    ):
        submit_question(page, "What is 2 plus 8?")
        for key in ("wrong", "鍵"):
            page.fill("#key", key)
            with page.expect_response("**/v1/solve"):
                page.press("#key", "Enter")
            expect(page.locator("#key-problem")).to_contain_text("did not accept that key")
        page.fill("#key", "ключ")
        page.press("#key", "Enter")
        expect_result(page, 10, "confirmed")
        with block_replies(recipe_site):
            submit_question(page, 'Reverse "stop".')
            expect(page.locator(".turn .waiting")).to_contain_text("Writing scripts")
            process.kill()
            expect(page.locator(".turn")).to_contain_text("connection to the server was lost")
        get_button(page, "Ask again").click()
        expect(page.locator(".turn")).to_contain_text("The server can't be reached")


def test_api_page_shows_authorization_and_example_response(page, recipe_site):
    page.goto(recipe_site.url + "/docs")
    route = page.get_by_role("heading", name="POST /v1/tables", exact=True)
    card = page.locator("section", has=route)
    expect(card.locator("pre").first).to_contain_text("Authorization: Bearer")
    expect(card.locator("pre").last).to_contain_text('"id":')
