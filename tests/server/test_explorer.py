"""The explorer and the report in a browser, at the width of a phone."""

import re
import shutil

import pandas as pd
import pytest
from playwright.sync_api import expect, sync_playwright
from servers import running

import likewise as lw

pytestmark = pytest.mark.skipif(not shutil.which("chromium"), reason="chromium is not on the PATH")
MARKUP = '<img src=x onerror="document.title=1">'
FIRST_WORDS_LINES = """name => {
  const word = new Range();
  word.setStart(name.firstChild, 0);
  word.setEnd(name.firstChild, name.textContent.indexOf(" "));
  return word.getClientRects().length;
}"""
TITLES = {
    0: "Brotherhood of the Witches (2001)",
    1: "Spider-Man (2002)",
    2: "WALL·E (2008)",
    3: "Ocean's Eleven (2001)",
    11: MARKUP,
    19: "Incomprehensibilities Notwithstanding (1999)",
    30: "Heat (1995)",
    190: "Hamlet (1990)",
    191: "Hamlet (1990)",
    197: "Her (2013)",
    198: "It (2017)",
    199: "30 (2007)",
}
FILMS = pd.DataFrame(
    {
        "id": range(200),
        "title": [TITLES.get(at, f"Other Spirit {chr(65 + at % 26)}{chr(97 + at // 26)}") for at in range(200)],
    }
)
FILMS = FILMS.assign(genre=[f"g{at % 3}" for at in range(200)], year=range(1800, 2000))


@pytest.fixture(scope="module")
def model(shop):
    return lw.ItemKNN().fit(shop).with_items(FILMS)


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=shutil.which("chromium"))


@pytest.fixture(scope="module")
def url(model, tmp_path_factory):
    folder = tmp_path_factory.mktemp("explorer")
    model.save(folder / "films.likewise")
    with running(folder / "scratch", folder / "films.likewise", "--api-key", "sesame") as (_, client):
        yield str(client.base_url)


@pytest.fixture
def page(browser, url):
    expect.set_options(timeout=20_000)
    page = browser.new_page(viewport={"width": 360, "height": 740})
    requested, faults = [], []
    page.on("request", lambda request: requested.append(request.url))
    page.on("pageerror", lambda error: faults.append(error))
    page.goto(url)
    enter(page, "#key", "sesame")
    expect(page.locator("#results li")).to_have_count(10)
    yield page
    assert page.evaluate("[document.images.length, document.documentElement.scrollWidth]") == [0, 360]
    assert not faults
    assert all(each.startswith(url) for each in requested)
    page.close()


def enter(page, field, text):
    page.fill(field, text)
    page.press(field, "Enter")


def chips(page):
    return expect(page.locator("#chosen button"))


@pytest.mark.parametrize(
    ("text", "title"),
    [
        ("her", 197),
        ("IT", 198),
        ("30", 199),
        ("wall-e", 2),
        ("spiderman", 1),
        ("ocean\u2019s eleven", 3),
        ("id:30", 30),
    ],
)
def test_search_finds_what_was_meant(model, text, title):
    assert model.search_items(text)[0] == title


def test_every_view_survives_reload_and_back(page):
    enter(page, "#search", "ocean")
    expect(page.locator("#results")).to_contain_text(re.compile(f"{re.escape(MARKUP)}.*Because of Ocean's Eleven"))
    enter(page, "#user", "4")
    expect(page.locator("#note")).to_contain_text(re.compile(r"Likes \d\d: "))
    page.get_by_role("button", name="Show all").click()
    expect(page.locator("#note")).to_contain_text(re.compile("(.* · ){9}"))
    page.locator("#found").get_by_label("Items similar to Ocean").click()
    expect(page.locator("#title")).to_have_text("Similar to Ocean's Eleven (2001)")
    enter(page, "#search", "incompre")
    chips(page).to_have_count(3)
    page.locator("#results .like").first.click()
    chips(page).to_have_count(4)
    page.reload()
    expect(page.locator("#title")).to_have_text("Similar to Ocean's Eleven (2001)")
    chips(page).to_contain_text(["User 4", TITLES[3], TITLES[19]])
    page.fill("#search", "incompre")
    name = page.locator("#found .name", has_text="Incompre")
    assert name.evaluate(FIRST_WORDS_LINES) == 1
    for _ in range(3):
        page.go_back()
    expect(page.locator("#title")).to_have_text("Recommended for user 4")
    chips(page).to_have_count(2)


def test_filters_and_diversity(page, model):
    def shows(**rules):
        names = model.names_of(model.recommend(history=[3], **rules).to_pandas().item)
        expect(page.locator("#results .name")).to_have_text([re.compile(re.escape(name)) for name in names])

    enter(page, "#search", "ocean")
    enter(page, "#value", "g1")
    shows(where={"genre": "g1"})
    page.select_option("#column", "year")
    enter(page, "#value", "1850..")
    page.locator("#diversity").fill("0.8")
    page.reload()
    shows(where={"genre": "g1", "year": (1850, None)}, diversity=0.8)


def test_only_what_was_chosen_is_liked(page):
    page.press("#search", "Enter")
    page.locator("#results .like").first.dblclick(delay=150)
    chips(page).to_have_count(1)
    waiting = []
    page.route("**/items?*", lambda route: waiting.append(route))
    enter(page, "#search", "hamlet")
    expect(page.locator("#found")).to_have_attribute("aria-busy", "true")
    page.fill("#search", "heat")
    page.wait_for_timeout(200)
    for route in reversed(waiting):
        route.continue_()
    expect(page.locator("#found .name")).to_have_text(["Heat (1995)"])
    page.unroute("**/items?*")
    chips(page).to_have_count(1)
    page.fill("#search", "hamlet")
    expect(page.locator("#found .name")).to_have_count(2)
    for at in range(2):
        page.locator("#found .like").nth(at).click()
    chips(page).to_have_count(3)
    assert len(set(page.locator("#chosen button").all_inner_texts())) == 3


def test_a_failure_is_seen_and_leaves_no_stale_list(page):
    page.route("**/recommend", lambda route: route.fulfill(status=502, body="<h1>Bad Gateway</h1>"))
    page.locator("#results .like").last.click()
    expect(page.locator("#problem")).to_have_text("The server could not answer (502).")
    expect(page.locator("#problem")).to_be_in_viewport()
    expect(page.locator("#results li")).to_have_count(0)
    page.unroute("**/recommend")
    page.get_by_role("button", name="Try again").click()
    expect(page.locator("#results li")).to_have_count(10)
    expect(page.locator("#problem")).to_be_hidden()


def test_the_report_shows_its_baseline_and_its_trials(browser, shop, command, tmp_path):
    shop.to_csv(tmp_path / "sales.csv", index=False)
    command("report", tmp_path / "sales.csv", "-o", tmp_path / "report.html")
    page = browser.new_page(viewport={"width": 360, "height": 740})
    page.goto((tmp_path / "report.html").as_uri())
    for table in ("#metrics", "#slices", "#trials"):
        box = page.locator(f"{table} th").last.bounding_box()
        assert box["x"] + box["width"] <= 360
    expect(page.locator("#trials")).to_contain_text("Popular")
