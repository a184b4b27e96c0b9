"""The study's page, used as a person uses it, in the Chromium that is on the PATH."""

import csv
import json
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright
from studies import LEVELS, make_study, run_study

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
PROMPT = "</script><img src=x onerror=document.title=1> {{ 7 * 7 }} 犬"
PLAYING = "[...document.querySelectorAll('video')].every(video => video.readyState >= 2 && !video.paused)"

pytestmark = pytest.mark.skipif(not CHROMIUM, reason="needs Chromium")


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM, args=["--disable-gpu", "--disable-quic"])


@pytest.fixture
def visit(browser):
    """Opens a study in a tab of one person's browser."""
    errors, context = [], browser.new_context(viewport={"width": 640, "height": 480})
    context.set_default_timeout(60_000), expect.set_options(timeout=60_000)
    context.on("weberror", lambda error: errors.append(error.error))

    def open_page(out):
        page = context.new_page()
        page.goto((out / "page/index.html").as_uri())
        return page

    yield open_page
    context.close()
    assert not errors


def letters(page, out):
    """Each method's letter, by the file that plays under it."""
    questions = json.loads((out / "key.json").read_text())["questions"].values()
    methods = {f"media/{name}.mp4": method for question in questions for name, method in question["videos"].items()}
    shown = page.eval_on_selector_all(
        "#videos figure", "all => all.map(f => [f.querySelector('video').getAttribute('src'), f.textContent])"
    )
    return {methods[file]: letter for file, letter in shown}


def click(page, criterion, *picks):
    for letter in picks:
        page.get_by_role("group", name=criterion).get_by_role("button").nth(ord(letter) - ord("A")).click()


def choices(page):
    return page.locator(".choices button").all_text_contents()


def save_and_tally(page, out):
    with page.expect_download() as download:
        page.locator("#save").click()
    download.value.save_as(out / "returned" / download.value.suggested_filename)
    run_study(f"out={out}", f"answers={out / 'returned'}")
    with (out / "answers.csv").open() as file:
        return [(row["criterion"], row["method"], row["place"]) for row in csv.DictReader(file)]


def test_a_ranking_survives_a_reload_and_reaches_the_tally(tmp_path, visit):
    out = make_study(tmp_path, "per_person=2", scenes=3, prompt=PROMPT)
    page, (bright, middle, dark) = visit(out), LEVELS
    page.wait_for_function(PLAYING)
    page.evaluate("window.loops = 0; document.querySelector('video').addEventListener('ended', () => loops++)")
    page.wait_for_function("loops >= 2")
    assert page.locator("#prompt").text_content()[:-2] == PROMPT and page.title() == "Video comparison"
    assert page.locator("#progress").text_content() == "Comparison 1 of 2. Answered: 0"
    letter = letters(page, out)
    click(page, "Subject consistency", letter[bright], letter[bright], letter[dark], letter[bright])  # one is undone
    click(page, "Video quality", "B")
    before = choices(page)
    assert before[:6] == ["A", "B1st", "C", "A", "B", "C"]

    page.reload()
    assert (choices(page), letters(page, out)) == (before, letter)
    page.locator("#next").click(), page.reload()
    assert page.locator("#progress").text_content() == "Comparison 2 of 2. Answered: 0"
    assert save_and_tally(page, out) == [("subject", dark, "1"), ("subject", bright, "2"), ("subject", middle, "3")]

    orders = page.evaluate("new Set(Array.from({length: 300}, () => JSON.stringify(newPerson().plan[0]))).size")
    assert orders == 3 * 6  # any scene may come first, with its videos in any order


def test_picks_in_two_tabs_are_all_kept(tmp_path, visit):
    out = make_study(tmp_path, "task=best", scenes=1)
    first, second, (bright, middle, dark) = visit(out), visit(out), LEVELS
    letter = letters(first, out)
    click(first, "Video quality", letter[middle], letter[dark])
    expect(second.locator("[aria-pressed=true]")).to_have_text(f"{letter[dark]}best")
    click(second, "Subject consistency", letter[bright])
    assert save_and_tally(second, out) == [("quality", dark, "1"), ("subject", bright, "1")]


def test_a_video_that_does_not_load_cannot_be_judged(tmp_path, visit):
    out = make_study(tmp_path, scenes=1)
    next(out.rglob("*.mp4")).unlink()
    page = visit(out)
    expect(page.locator("#broken")).to_be_visible()
    assert page.locator(".choices button:disabled").count() == 9
