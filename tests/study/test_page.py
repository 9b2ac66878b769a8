"""`report --html`, opened from disk in a real browser."""

import shlex
import shutil
import stat

import pytest

from tests.storage.rig import report
from tests.study.rig import Scripted, rows, say, talk, together

BOTH = ("self", "ambient")
SCRIPT = together(talk(9), talk(70, rounds=2))
MARKUP = "<img src=x onerror=\"document.title='run'\"></script> & Straße"


@pytest.fixture(scope="module")
def browser():
    playwright = pytest.importorskip("playwright.sync_api")
    if not (chromium := shutil.which("chromium")):
        pytest.skip("needs chromium")
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=chromium, args=["--mute-audio"])


@pytest.fixture
def opened(browser):
    """Opens a file on a screen of some width. The page may log no error, and load nothing but files."""
    context, faults = browser.new_context(offline=True, permissions=["clipboard-read", "clipboard-write"]), []

    def open_page(path, width=1200):
        page = context.new_page()
        page.set_default_timeout(120_000)
        page.set_viewport_size({"width": width, "height": 800})
        page.on("pageerror", lambda error: faults.append(error))
        page.on("console", lambda message: message.type == "error" and faults.append(message.text))
        page.on("request", lambda request: request.url.startswith(("file:", "data:")) or faults.append(request.url))
        page.goto(path.as_uri())
        return page

    yield open_page
    context.close()
    assert not faults


def test_a_day_shows_its_timeline_and_plays_its_conversations_on_a_phone(cli, store, out, opened):
    Scripted(store, SCRIPT, tracks=BOTH).record(90).gap(20).record(30, "mono").close()
    say(store, 2, (2.5, 6, "other", "See you at lunch."))
    assert cli("report", "--store", store, "--html", out, "--audio").code == 0
    page = opened(out / "index.html", width=340)
    for kind in ("path.wearer", "path.others", "path.ambient", "path.unknown", "rect.gap", "rect.audio"):
        assert page.locator(f".timeline {kind}").first.bounding_box()["width"] > 5
    assert "For 30s it is not known who spoke" in page.inner_text(".day")
    assert page.evaluate("document.documentElement.scrollWidth") == 340
    page.locator(".timeline a").nth(1).click()
    assert "12:01:10" in page.inner_text("article:target")
    page.click(".lines button")
    while not page.evaluate("document.querySelector('audio').currentTime > 4.6"):
        page.wait_for_timeout(50)
    assert page.evaluate(
        "[document.querySelector('audio').duration, document.querySelector('audio').played.start(0)]"
    ) == [
        25.5,
        pytest.approx(4.5, abs=0.1),
    ]


def test_words_stay_text_and_are_searched_in_any_case(cli, store, out, opened):
    Scripted(store, SCRIPT, tracks=BOTH).record(90).close()
    say(store, 2, (2.5, 6, "other", MARKUP))
    say(store, 6, (1, 2, "wearer", "Where is the café?"))
    say(store, 8, (0, 3, "wearer", "Good night."))
    cli("report", "--store", store, "--html", out)
    page = opened(out / "index.html")
    assert (page.locator("img, audio").count(), page.title()[:3] != "run") == (0, True)
    for typed, line in ("STRASSE img", MARKUP), ("cafe", "Where is the café?"):
        page.fill("#search", typed)
        assert page.locator(".lines span:visible").all_text_contents() == [line]
    page.fill("#search", "")
    assert page.locator("article:visible").count() == 2


@pytest.mark.parametrize(("key", "sure"), [("plain", True), ("encrypted", False)], indirect=["key"])
def test_the_copied_command_deletes_that_conversation_and_a_new_page_forgets_it(cli, tmp_path, out, opened, key, sure):
    store = tmp_path / "Ana's <store>"
    Scripted(store, SCRIPT, sure=sure, tracks=BOTH, **key[0]).record(90).close()
    make = "report", "--store", store, "--html", out, "--audio", *key[1]
    cli(*make)
    page = opened(out / "index.html")
    page.locator("article .copy").first.click()
    page.get_by_role("button", name="Copied").wait_for()
    report(cli, *shlex.split(page.evaluate("navigator.clipboard.readText()"))[1:], "--yes")
    (day,) = rows(cli, store, *key[1])
    assert (day["wearer_s"], day["others_s"], day["recorded_s"]) == (6, 8, pytest.approx(64.5, abs=0.5))
    cli(*make)
    assert len(list(out.rglob("*.flac"))) == 1


def test_a_study_has_a_page_for_each_band_that_only_the_owner_can_read(cli, tmp_path, out, opened):
    (study := tmp_path / "study").mkdir()
    Scripted(study / "a", talk(1), name="ana", tracks=BOTH).record(30).close()
    Scripted(study / "b", talk(1), name="ben").record(30).close()
    cli("report", "--store", study, "--html", out, "--audio")
    assert {stat.S_IMODE(path.stat().st_mode) for path in (out, *out.rglob("*"))} == {0o600, 0o700}
    page = opened(out / "index.html")
    page.click("text=ben")
    assert "No audio of this conversation was kept" in page.text_content("article")
    page.go_back()
    page.click("text=ana")
    assert (out / "report-files" / page.get_attribute("audio", "src")).is_file()


def test_a_report_replaces_nothing_but_a_report(cli, store, out):
    Scripted(store).record(1).close()
    out.mkdir()
    (out / "index.html").write_text("mine")
    assert "not from an earlier report" in cli("report", "--store", store, "--html", out).err
    assert "is in a store" in cli("report", "--store", store, "--html", store / "page").err
    assert [path.read_text() for path in out.iterdir()] == ["mine"]
