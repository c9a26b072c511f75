"""The pages, in a real browser."""

import io
import shutil

import numpy as np
import pytest
from PIL import Image

import daskmetrics as dm
from tests.report import samples

pytestmark = pytest.mark.skipif(not shutil.which("chromium"), reason="needs chromium on PATH")
CLUSTERS = "section:has(#clusters\\,-worst-first)"
MARKUP = ["<b>bold</b>", "</script><script>alert(1)</script>", "<img src=x>", "a  b", "a b"]


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder, labels = tmp_path_factory.mktemp("pages"), np.array(MARKUP + list("abcdefghijklmnop"))
    markup = dm.evaluate(labels_true=labels, labels_pred=labels, metrics="ARI")
    results = {"report": samples.report(), "comparison": samples.comparison(), "markup": markup}
    true, pred = samples.images()
    results["objects"] = dm.evaluate(labels_true=true, labels_pred=pred, by=0, metrics="OF1")
    results["night"] = samples.failed_night(folder / "runs")
    for name, result in results.items():
        (folder / f"{name}.html").write_text(result.to_html(), "utf-8")
    return folder


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"))


@pytest.fixture
def visit(browser, files):
    """Whatever is done on a page, it loads nothing and reports no error."""
    pages, events = [], []

    def visit(name, width=1280, **choices):
        pages.append(page := browser.new_page(viewport={"width": width, "height": 700}, **choices))
        address = (files / f"{name}.html").as_uri()
        page.on("request", lambda request: request.url == address or events.append(request))
        for kind in ("console", "pageerror", "dialog"):
            page.on(kind, lambda event: events.append(event))
        page.goto(address)
        return page

    yield visit
    for page in pages:
        page.close()
    assert events == []


def column(section, place=1):
    return section.locator(f"td:nth-child({place})").all_inner_texts()


def test_any_cluster_can_be_found_and_the_table_sorted(visit):
    clusters = visit("report").locator(CLUSTERS)
    assert column(clusters)[0] == samples.FUSED[0]
    assert clusters.locator("output").inner_text() == "Showing 10 of 299"
    assert "purity The share of its rows" in clusters.locator("dl").text_content()
    search = clusters.get_by_role("searchbox")
    search.fill("cd8 regulatory spleen 4)")
    assert column(clusters)[0] == "CD8-positive, alpha-beta regulatory T cell (spleen, donor 4)"
    search.fill("no such cell")
    assert clusters.locator("output").inner_text() == "Nothing matches"
    search.fill("")
    for first in ("14", "49", "43"):  # ascending, descending, and worst first again
        clusters.get_by_role("button", name="size").click()
        assert column(clusters, 2)[0] == first
    clusters.get_by_role("button", name="Show 100 more").click()
    assert len(column(clusters)) == 110


def test_words_are_found_across_columns_and_an_image_by_itself(visit):
    objects = visit("objects").locator("section:has(#objects\\,-worst-first)")
    for query, found in (("1 missed", ["1/2"]), ("12/ invented", ["12/99"]), ("99 inv", 7)):
        objects.get_by_role("searchbox").fill(query)
        assert found in (column(objects), len(column(objects)))


def test_a_phone_shows_each_reason_and_meaning_whole(visit):
    page = visit("night", 390)
    assert page.title().startswith("Failed in SE")
    for scroll in (0, 500):
        for frame in page.locator(".dm-scroll:has(.dm-prose)").all():
            frame.evaluate(f"frame => frame.scrollLeft = {scroll}")
            cells = frame.locator("tbody tr").first.locator("td")
            pinned, prose = cells.first.bounding_box(), cells.last.bounding_box()
            assert 0 <= prose["x"] < prose["x"] + prose["width"] <= 390
            assert prose["y"] >= pinned["y"] + pinned["height"] - 1


def test_plots_follow_the_theme(visit):
    for scheme, is_dark in (("light", False), ("dark", True)):
        picture = visit("night", color_scheme=scheme).locator(".plots img").first.screenshot()
        shades = np.array(Image.open(io.BytesIO(picture)).convert("L"))
        assert (np.median(shades) < 50) == is_dark
        assert (abs(shades - np.median(shades)) > 150).mean() > 0.003  # the text stands out


def test_without_scripts_every_cluster_can_be_read(visit):
    clusters = visit("report", java_script_enabled=False).locator(CLUSTERS)
    assert "Showing 10 of 299" in clusters.inner_text()
    clusters.locator("summary").click()
    assert set(column(clusters)) == set(samples.CELLS) - {samples.FUSED[1]}


def test_labels_stay_text(visit):
    clusters = visit("markup").locator(CLUSTERS)
    clusters.locator(".more").click()
    assert len(set(column(clusters))) == 21
    assert set(MARKUP[:3]) < set(column(clusters))
    assert clusters.locator("b, img, script").count() == 0


@pytest.mark.parametrize("name", ["report", "comparison"])
def test_a_phone_and_a_desktop_in_both_themes(visit, name):
    page = visit(name, 390)
    assert page.evaluate("[...document.images].every(image => image.naturalWidth)")
    frame = page.locator("section:has(h2[id^=scores]) .dm-scroll")
    label, score = frame.locator("td").first, frame.locator("td").nth(1)
    box = score.bounding_box()
    assert float(score.inner_text().split()[0]) > 0.8
    assert box["x"] + box["width"] < 390
    page.locator("section:has(h2[id^=scores]) .scroll-hint").wait_for()
    left = label.bounding_box()["x"]
    frame.evaluate("frame => frame.scrollLeft = 50")
    assert (label.bounding_box()["x"], score.bounding_box()["x"]) == (left, box["x"] - 50)
    for width in (390, 1400):
        page.set_viewport_size({"width": width, "height": 700})
        assert page.evaluate("document.documentElement.scrollWidth") <= width
        for scheme, is_dark in (("light", False), ("dark", True)):
            page.emulate_media(color_scheme=scheme)
            style = label.evaluate("e => (s = getComputedStyle(e), [s.color, s.backgroundColor])")
            assert [colour == "rgb(255, 255, 255)" for colour in style] == [is_dark, not is_dark]
    if name == "comparison":
        assert sorted(column(frame)) == sorted(path.split("/")[2] for path in samples.PATHS)
        assert "results/pbmc_2026/…/cluster_labels.npy" in page.inner_text("body")
        assert column(frame)[0] in page.locator(".dm-summary").first.inner_text()
