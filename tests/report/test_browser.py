import os
import re

import pytest

import rlm
from rlm.store import runs
from tests.report.browser import CHROMIUM, chromium
from tests.report.scenes import HOSTILE, crowd, family, page
from tests.scripts import mapping, root

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def browser():
    if not CHROMIUM:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("needs chromium on the PATH")
    with chromium() as launched:
        yield launched


@pytest.fixture
def visit(browser, tmp_path):
    """Opens a page from a file. No visit may make a request, open a dialog or log an error."""
    path, events, tabs = tmp_path / "run.html", [], []

    def opened(markup, **options):
        path.write_text(markup, encoding="utf-8")
        tabs.append(tab := browser.new_page(**options))
        tab.set_default_timeout(10_000)
        for event in ("request", "dialog", "pageerror", "console"):
            tab.on(event, lambda what: events.append(what))
        tab.goto(path.as_uri())
        return tab

    yield opened
    for tab in tabs:
        tab.close()
    assert [what for what in events if not getattr(what, "url", "").startswith((path.as_uri(), "data:"))] == []


@pytest.fixture
def markup(provider, made):
    if not made:
        family(provider, HOSTILE)
        made.append(page())
    return made[0]


@pytest.fixture(scope="module")
def made():
    """The tests share one run's page."""
    return []


def chosen(tab):
    return tab.locator(f"#{tab.get_attribute('#tree', 'aria-activedescendant')} .title").text_content()


@pytest.mark.parametrize("policy", [True, False], ids=["with the policy", "without it"])
def test_hostile_text_stays_text_and_nothing_is_fetched(markup, visit, policy):
    tab = visit(markup if policy else re.sub("<meta http-equiv.*", "", markup))
    tab.evaluate("document.querySelectorAll('details').forEach(each => each.open = true)")
    tab.focus("#tree")
    for _ in range(7):
        tab.keyboard.press("ArrowDown")
        assert tab.locator("img, main link, main script, svg[onload]").count() == 0
    for place in ("h1", ".answer", "#citation-1 mark", "#turn-1 .output", ".faults", "#detail"):
        assert HOSTILE[:150] in tab.text_content(place)
    assert tab.evaluate("window.hacked") is None
    if policy:
        assert tab.get_attribute("meta[http-equiv]", "content").startswith("default-src 'none'; style-src 'sha256-")


def test_a_citation_opens_its_highlighted_passage_without_javascript(markup, visit):
    tab = visit(markup, java_script_enabled=False)
    mark = tab.locator("#citation-1 mark")
    assert tab.inner_text(".answer").startswith("It burst.") and not mark.is_visible()
    tab.click("#citation-1 summary")
    assert mark.is_visible() and mark.text_content() == f"the valve burst {HOSTILE}"
    assert tab.locator("[data-line='2']").text_content() == f"at noon the valve burst {HOSTILE} loudly"


def test_the_keyboard_reaches_and_works_everything(markup, visit):
    tab = visit(markup)

    def reach(selector):
        for _ in range(30):
            tab.keyboard.press("Tab")
            if tab.evaluate("selector => document.activeElement.matches(selector)", selector):
                return
        pytest.fail(f"Tab never reaches {selector}")

    for summary, inside in (("#citation-1 summary", "#citation-1 mark"), ("#turn-1 summary", "#turn-1 .code")):
        reach(summary)
        tab.keyboard.press("Enter")
        assert tab.is_visible(inside)
    reach("#troubled")
    tab.keyboard.press("Space")
    assert (tab.text_content("#matches"), tab.get_by_role("treeitem").count()) == ("2 found", 3)
    tab.keyboard.press("Space")
    reach("#tree")
    steps = [("ArrowDown", "Turn 1", 7), ("ArrowDown", "Turn 2", 7), ("ArrowLeft", "Turn 2", 3), ("Enter", "Turn 2", 7)]
    for key, label, rows in [*steps, ("ArrowRight", "one", 7), ("ArrowLeft", "Turn 2", 7), ("End", "Turn 3", 7)]:
        tab.keyboard.press(key)
        assert chosen(tab).startswith(label) and tab.get_by_role("treeitem").count() == rows
    reach("[data-attempt]")
    tab.keyboard.press("Enter")
    assert chosen(tab).endswith("retried") and "Attempt 2: answered" in tab.text_content("#detail")


def test_it_follows_the_system_theme_can_be_switched_and_fits_a_phone(markup, visit):
    tab = visit(markup, viewport={"width": 360, "height": 700})

    def is_dark():
        colours = tab.evaluate("(style => [style.backgroundColor, style.color])(getComputedStyle(document.body))")
        ground, ink = (sum(map(int, re.findall(r"\d+", colour))) / 3 for colour in colours)
        assert abs(ground - ink) > 150
        return ground < ink

    assert not is_dark()
    tab.emulate_media(color_scheme="dark")
    assert is_dark()
    tab.click("#theme")
    assert not is_dark()
    tab.evaluate("document.querySelectorAll('details').forEach(each => each.open = true)")
    assert tab.evaluate("document.documentElement.scrollWidth") == 360


def test_ten_thousand_calls_keep_the_document_small(visit):
    markup = page(crowd(10_000, failing=[7777]))
    tab = visit(markup)
    tab.fill("#filter", "item")
    assert tab.text_content("#matches") == "10,000 found"
    tab.focus("#tree")
    tab.keyboard.press("End")
    assert chosen(tab).startswith("item 9999;") and "reply 9999" in tab.text_content("#detail")
    assert tab.locator("*").count() < 600 and len(markup) < 8_000_000
    tab.click("[data-attempt]")
    assert chosen(tab).startswith("item 7777;")


def test_a_call_whose_process_died_is_given_no_duration(visit, world):
    run_id = crowd(2)
    runs.update_call(world.store, runs.call_ids(world.store, run_id)[1], state="sent", ended_at=None)
    tab = visit(page(run_id))
    assert tab.locator("#rows .track + .number").all_text_contents() == ["1 s", "unknown"]


def test_on_a_phone_a_tapped_calls_detail_is_on_the_screen(visit):
    tab = visit(page(crowd(60)), viewport={"width": 390, "height": 700}, has_touch=True)
    tab.evaluate("scrollBy(0, document.getElementById('tree').getBoundingClientRect().top - 560)")
    tab.get_by_role("treeitem").nth(1).tap()
    row, detail = (tab.locator(place).bounding_box() for place in ("[aria-selected=true]", "#detail .code"))
    assert row["y"] > 44 and detail["y"] < 650 and tab.text_content("#detail .code").startswith("item 1;")


CHART = """
hours = sorted(grep(r'T(\\d\\d):.*ERROR', count_by=1).items())
save('errors.csv', [{'hour': hour, 'errors': count} for hour, count in hours])
bars = ''.join(f'<rect x="{80 * at}" width="70" height="{count * 9}"/>' for at, (_, count) in enumerate(hours))
evil = '<script>top.hacked = window.hacked = 1</script><image href="https://example.com/x.png"/>'
open('out/chart.svg', 'w').write(f'<svg width="900" height="200" onload="alert(1)">{bars}{evil}</svg>')
open('out/page.html', 'w').write(evil)
wide = '| a | b |\\n|---|--:|\\n| ' + 'x' * 200 + ' | y |'
FINAL(f"## Errors\\n\\nThe first {cite(grep('ERROR')[0])} of 7,123.\\n\\n{wide}")
"""


@pytest.mark.parametrize("width", [1280, 390])
def test_a_csv_and_a_chart_are_on_disk_and_in_the_report(provider, visit, width):
    provider.script = root(CHART)
    log = rlm.Text("".join(f"2024-03-01T{n % 7:02}:00:00 ERROR down\n" for n in range(40)), "app.log")
    result = rlm.run("Give me a CSV of errors per hour and a chart", log)
    assert [os.path.getsize(file.path) for file in result.files] == [file.bytes for file in result.files]
    assert [file.name for file in result.files] == ["chart.svg", "errors.csv", "page.html"]

    tab = visit(page(), viewport={"width": width, "height": 800})
    assert tab.evaluate("document.querySelector('.file img').naturalWidth") == 900
    assert tab.locator(".file img").bounding_box()["width"] < width
    assert tab.locator(".file tbody tr").first.inner_text().split() == ["00", "6"]
    assert (tab.text_content(".answer h2"), tab.text_content(".answer mark.unchecked")) == ("Errors", "7,123")
    with tab.expect_download() as download:
        tab.click("a[download='errors.csv']")
    assert download.value.path().read_bytes().startswith(b"hour,errors\r\n00,6")
    tab.click(".answer a.marker")
    assert tab.is_visible("#citation-1 mark") and 0 < tab.locator("#citation-1 mark").bounding_box()["y"] < 800
    assert tab.evaluate("[document.documentElement.scrollWidth, window.hacked]") == [width, None]


@pytest.mark.parametrize("width", [1200, 390])
def test_a_maps_rows_can_be_picked_and_searched_though_they_went_to_a_file_from_the_cache(
    visit, provider, tmp_path, width
):
    labels = {2500: HOSTILE, 2600: "nonsense"}
    provider.script = mapping(lambda text: labels.get(int(text.split()[1]), "usual"))
    for _ in range(2):
        items = (f"ticket {n} {'x' * 200 if n < 2 else ''}" for n in range(3000))
        rlm.map("Which?", items=items, labels=["usual", HOSTILE], out=tmp_path / "o.parquet", pack=200)
    tab = visit(page(), viewport={"width": width, "height": 800})

    def shown():
        return [" ".join(text.split()) for text in tab.locator("#answer .records tbody tr:visible").all_inner_texts()]

    tab.select_option("#record-label", index=2)
    assert shown() == [f"items:2501 ticket 2500 {HOSTILE}"]
    tab.select_option("#record-label", "failed")
    assert [row[:29] for row in shown()] == ["items:2601 ticket 2600 failed"]
    tab.select_option("#record-label", index=1)
    assert tab.inner_text("#record-count") == "2,000 of 2,998 rows are on this page"
    tab.fill("#record-search", "TICKET 1999 usual")
    assert shown() == ["items:1999 ticket 1998 usual", "items:2000 ticket 1999 usual"]
    tab.fill("#record-search", "")
    assert tab.evaluate("document.documentElement.scrollWidth") <= width
    assert tab.evaluate("(box => box.scrollWidth <= box.clientWidth)(document.querySelector('#answer .scroll'))")
