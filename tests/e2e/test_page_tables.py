"""Files, computed columns and recipes on the page, in a real browser."""
# ruff: noqa: F401, F811  Imported fixtures are redefined as test parameters.

import io

import xlsxwriter
from playwright.sync_api import expect
from python_calamine import CalamineWorkbook

from tests.support.browser import (
    MARKUP,
    SALES,
    add_file,
    block_replies,
    browser,
    download_file,
    expect_result,
    get_button,
    override_reply,
    page,
    recipe_site,
    requires_browser,
    submit_question,
)
from tests.support.script_model import FakeScriptModel
from tests.support.scripted_server import failure
from tests.support.sentinel_table import (
    CHARGES_CSV,
    RAW_DESCRIPTION,
    RAW_TOTAL,
    TOTAL_QUESTION,
    VALID_DESCRIPTION,
    reply_to_charges_question,
)

pytestmark = requires_browser


def build_workbook(**sheets):
    content = io.BytesIO()
    with xlsxwriter.Workbook(content) as workbook:
        for name, rows in sheets.items():
            sheet = workbook.add_worksheet(name)
            for row_index, row in enumerate(rows):
                sheet.write_row(row_index, 0, row)
    return content.getvalue()


def compute_column(card, question, name=""):
    card.get_by_label("Question for each row").fill(question)
    card.get_by_label("Name", exact=True).fill(name)
    get_button(card, "Compute all rows").dblclick()
    column = card.locator(".column", has_text=question)
    expect(column.locator(".summary")).to_contain_text("rows:")
    return column


def test_table_answer_supports_sort_copy_chart_and_download(page):
    add_file(page, "sales.csv", SALES)
    submit_question(page, "Total by region?")
    expect_result(page, "3 rows", "confirmed")
    get_button(page.locator(".turn"), "total").press("Enter")
    expect(page.locator(".turn td.number")).to_have_text(["9", "20", "100"])
    get_button(page, "Copy").click()
    expect(page.locator(".turn")).to_contain_text("Copied 3 rows.")
    copied = page.evaluate("navigator.clipboard.readText()")
    assert copied == "region\ttotal\nSouth\t9\n'=West\t20\nNorth\t100"
    assert "North,100" in download_file(page, "Download").path().read_text()
    get_button(page, "Chart").click()
    page.wait_for_function("() => document.querySelector('.chart img')?.naturalWidth > 0")


def test_follow_up_includes_history_and_file_change_marks_results_stale(page, recipe_site):
    add_file(page, "sales.csv", SALES)
    submit_question(page, "Total price?")
    expect_result(page, 129, "confirmed")
    with override_reply(
        recipe_site, "def solution(rows, k=3):\n    return k * sum(r['price'] for r in rows)"
    ):
        page.fill("#follow-up-question", "And 3 times that?")
        page.press("#follow-up-question", "Enter")
        expect_result(page, 387, "confirmed")
    assert "Total price?\nassistant: 129" in recipe_site.upstream.seen[-1].prompt
    page.reload()
    expect(page.locator(".turn .badge")).to_have_text(["confirmed"] * 2)
    add_file(page, "sales.csv", SALES + "East,1\n")
    expect(page.locator(".turn .badge")).to_have_text(["old"] * 2)
    get_button(page, "Ask again").first.click()
    expect_result(page, 130, "confirmed")


def test_question_can_query_multiple_files(page, recipe_site):
    add_file(page, "sales.csv", SALES)
    add_file(page, "costs.csv", "item,cost\ntea,4\njam,5\n")
    margin = "sum(r['price'] for r in sales) - sum(r['cost'] for r in costs)"
    with override_reply(recipe_site, f"def solution(sales, costs):\n    return {margin}"):
        submit_question(page, "What is the total price less the total cost?")
        expect_result(page, 120, "confirmed")


def test_sheet_selection_is_required_and_changing_it_marks_result_stale(page, recipe_site):
    sheets = {"May": [["item", "price"], ["a", 1], ["b", 2]], "June": [["item", "price"], ["a", 7]]}
    sheet = add_file(page, "book.xlsx", build_workbook(**sheets)).get_by_role(
        "combobox", name="Sheet"
    )
    call_count = len(recipe_site.upstream.seen)
    submit_question(page, "Total price?")
    expect(page.locator("#problem")).to_contain_text("book.xlsx has several sheets; choose one")
    expect(sheet).to_be_focused()
    assert len(recipe_site.upstream.seen) == call_count
    sheet.select_option("May")
    page.click("#ask-button")
    expect_result(page, 3, "confirmed")
    page.reload()
    sheet.select_option("June")
    expect_result(page, 3, "old")
    page.click("#ask-button")
    expect_result(page, 7, "confirmed")


def test_parsing_evidence_is_displayed_and_options_are_editable(page):
    content = f"{MARKUP}\nitem,price,day\ntea,1,01/02/2024\njam,4,03/04/2024\nTotal,5,\n"
    card = add_file(page, "März 'final'.csv", content)
    expect(card).to_contain_text("“Keep totals” keeps totals as records")
    submit_question(page, "Total price?")
    expect(page.locator("#problem")).to_contain_text("of März 'final'.csv could have its day")
    expect(page.locator("#problem")).to_contain_text("say which with “Dates”")
    card.get_by_label("Dates").select_option("day first")
    card.get_by_label("Keep totals").check()
    expect(card.locator("h2")).to_have_text("März 'final'.csv, 3 rows")
    expect(card.locator(".unclear")).to_be_empty()


def test_unsupported_file_blocks_the_question(page, recipe_site):
    add_file(page, "notes.pdf", "%PDF")
    call_count = len(recipe_site.upstream.seen)
    submit_question(page, "How many rows?")
    expect(page.locator("#problem")).to_contain_text("must end in one of .csv")
    assert len(recipe_site.upstream.seen) == call_count


def test_deleted_upload_is_reported_by_file_name(page, recipe_site):
    with page.expect_response("**/v1/tables?*") as upload:
        card = add_file(page, "sales.csv", SALES)
    compute_column(card, "What is {price} plus 5?")
    page.request.delete(f"{recipe_site.url}/v1/tables/{upload.value.json()['id']}")
    submit_question(page, "How many rows?")
    expect(page.locator(".turn")).to_contain_text("sales.csv is no longer on the server")
    add_file(page, "sales.csv", SALES)
    get_button(card, "Compute again").click()
    expect(card.locator("td.added")).to_have_text(["15", "14", "95", "25"])


def test_computed_columns_download_in_the_selected_format(page):
    card = add_file(page, "t.csv", f"word,price\n{MARKUP[::-1]},1\n" + "pear,2\n" * 20)
    page.select_option("#type", "date")
    card.get_by_label("Question for each row").fill('Reverse "{word}".')
    card.get_by_label("Question for each row").press("Enter")
    expect(card.locator("td.added").first).to_have_text(MARKUP)
    compute_column(card, 'Reverse "{word}".')
    compute_column(card, "What is {price} times 3?", "triple")
    compute_column(card, "What is {triple} plus 10?", "more")
    page.reload()
    text = download_file(page, "Download with columns").path().read_text()
    assert text.count("pear,2,raep,confirmed,,6,confirmed,,16,confirmed,") == 20
    card.get_by_label("Format").select_option("xlsx")
    download = download_file(page, "Download with columns")
    with download.path().open("rb") as file:
        rows = (
            CalamineWorkbook.from_filelike(file)
            .get_sheet_by_index(0, load_merged_cells=False)
            .to_python()
        )
    assert (download.suggested_filename, rows[2][8]) == ("t-answers.xlsx", 16)
    get_button(card.locator(".column", has_text="times 3"), "Remove column").click()
    expect(card.locator(".column", has_text="plus 10").locator(".badge")).to_have_text("old")


def test_failed_rows_are_listed_with_row_level_hints(page):
    rows = [f"{n + 20},{n % 7 + 2}" for n in range(30)]
    card = add_file(page, "t.csv", "\n".join(["a,b", *rows, "5,0", "oops,2", "8,4"]))
    column = compute_column(card, "What is {a} over {b}?")
    expect(column.locator(".summary")).to_contain_text("31 answered, 2 failed")
    column.get_by_text("Rows with no answer").click()
    expect(column.locator("tbody tr")).to_contain_text(["check this row's values", "no number"])
    expect(column.locator("td.number")).to_have_text(["32", "33"])


def test_selecting_a_candidate_recomputes_the_column(page, recipe_site):
    card = add_file(page, "t.csv", "start,end\n3,10\n4,20\n2,31\n")
    column = compute_column(card, "Days from day {start} to day {end}?", "days")
    expect(column.locator(".summary")).to_contain_text("3 unsure")
    original_reply = recipe_site.upstream.reply
    corrected_model = FakeScriptModel({"Days from day {a} to day {b}?": "1 + b - a"})

    def select_reply(request):
        return corrected_model(request) if "is right" in request.prompt else original_reply(request)

    with override_reply(recipe_site, select_reply):
        get_button(column.locator(".candidate", has_text="+ 1"), "This one is right").click()
        expect(card.locator("td.added")).to_have_text(["8", "17", "30"])


def test_stop_cancels_a_rate_limited_or_blocked_column(page, recipe_site):
    card = add_file(page, "t.csv", "a,b\n9,4\n8,5\n")
    card.get_by_label("Question for each row").fill("What is {a} minus {b}?")
    with override_reply(recipe_site, failure(429, "Slow down", {"retry-after": "0.2"})):
        get_button(card, "Preview").click()
        expect(card.locator(".cause")).to_contain_text("rate limit")
        get_button(card, "Stop").click()
    with block_replies(recipe_site):
        get_button(card, "Compute all rows").click()
        expect(card.locator(".waiting")).to_contain_text("0 of 2 rows done")
        get_button(card, "Stop").click()
        expect(card.locator(".waiting")).to_be_hidden()
        with override_reply(recipe_site, "def solution(a=9, b=4):\n    return a - b"):
            compute_column(card, "What is {a} minus {b}?")
    expect(card.locator("td.added")).to_have_text(["5", "3"])


def test_answer_is_saved_as_recipe_and_run_on_another_file(page, recipe_site):
    add_file(page, "may.csv", SALES)
    submit_question(page, "How many prices are above 15?")
    expect_result(page, 2, "confirmed")
    get_button(page, "Save as recipe").click()
    page.fill("#recipe-name", "dear items")
    page.press("#recipe-name", "Enter")
    expect(page.locator(".turn")).to_contain_text("Saved as dear_items.")
    get_button(page, "Remove").click()
    add_file(page, "june.csv", "region,price\nNorth,50\nSouth,60\nEast,70\nWest,1\n")
    call_count = len(recipe_site.upstream.seen)
    page.get_by_role("link", name="Recipes").click()
    page.click("summary:has-text('dear_items')")
    page.locator(".recipe").get_by_label("limit").fill("40")
    get_button(page, "Run").click()
    expect(page.locator(".recipe .headline")).to_have_text("3 confirmed")
    page.locator(".recipe").get_by_label("limit").fill("55")
    expect(page.locator(".recipe .headline")).to_have_text("3 old")
    assert len(recipe_site.upstream.seen) == call_count


def test_candidates_are_described_and_can_be_accepted(page, recipe_site):
    add_file(page, "charges.csv", CHARGES_CSV)
    with override_reply(recipe_site, reply_to_charges_question):
        submit_question(page, TOTAL_QUESTION)
        descriptions = page.locator(".candidate .description")
        expect(descriptions).to_have_text([VALID_DESCRIPTION, RAW_DESCRIPTION])
    get_button(page, "This one is right").last.click()
    expect_result(page, RAW_TOTAL, "confirmed")
    expect(descriptions).to_have_count(0)
