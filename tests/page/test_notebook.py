"""A report as a notebook shows it."""

from contextlib import closing

from playwright.sync_api import expect

from monitor import evaluate
from tests.page.streams import MARKUP
from tests.services.browser import Tab

STYLE = "body => JSON.stringify([getComputedStyle(body), getComputedStyle(body.querySelector('h1'))])"


def test_the_page_works_in_its_frame_and_leaves_the_notebook_alone(browser, tmp_path):
    events = {"actual": [1, 1, 0, 0, 1], "score": [0.9, 0.4, 0.1, 0.45, "</code>" + MARKUP], "region": [*"aabbb"]}
    events["region"][0] = events["region"][1] = name = "&quot;" + MARKUP
    report = evaluate(events, threshold=0.5, segment="region")
    (path := tmp_path / "notebook.html").write_text('<body style="height: 2000px"><h1 id="source">Notebook</h1><div>')
    with closing(Tab(browser, path.as_uri())) as tab:
        before = tab.page.locator("body").evaluate(STYLE)
        tab.page.locator("div").evaluate("(cell, html) => cell.innerHTML = html", report._repr_html_())
        frame = tab.page.frame_locator("iframe")
        expect(frame.locator("#roc .chart .trace").first).to_be_attached(timeout=30_000)
        frame.locator("#segment").select_option(label=f"region = {name}")
        expect(frame.locator("#subject")).to_contain_text(name)
        assert "Rejected 1 as invalid_score" in tab.text("p") and "</code>" in tab.text("p")
        assert tab.page.locator("body").evaluate(STYLE) == before
        assert tab.page.evaluate("[typeof Plotly, typeof savedData, location.search]") == ["undefined", "undefined", ""]
        assert tab.problems == []
