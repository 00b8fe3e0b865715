"""Headless Chromium, and a tab that remembers what went wrong in it."""

from contextlib import contextmanager
from urllib.parse import parse_qsl, urlsplit

from playwright.sync_api import sync_playwright

from tests.services import require

_QUIET = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]


@contextmanager
def chromium():
    program = require("chromium", "Chromium")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program, args=[*_QUIET, "--disable-sync"])
        yield browser
        browser.close()


class Tab:
    """`problems` holds console errors and warnings, uncaught exceptions, dialogs, and requests outside `url`."""

    def __init__(self, browser, url, width=1400, height=1000, **options):
        self._within = url.partition("?")[0]
        self.problems, self.requests = [], []
        self.context = browser.new_context(viewport={"width": width, "height": height}, **options)
        self.context.route(lambda address: not address.startswith(self._within), self._refuse)
        self.page = page = self.context.new_page()
        page.on("console", lambda line: line.type in ("error", "warning") and self.problems.append(line.text))
        page.on("pageerror", lambda error: self.problems.append(error.stack))
        page.on("dialog", lambda dialog: (self.problems.append(dialog.message), dialog.dismiss()))
        page.on("request", lambda request: self.requests.append(request.url))
        page.goto(url)
        page.wait_for_selector("#source:not(:empty)")

    def _refuse(self, route):
        self.problems.append(f"requested {route.request.url}")
        route.abort()

    @property
    def query(self):
        return dict(parse_qsl(urlsplit(self.page.evaluate("location.href")).query))

    def visit(self, query):
        """Go to another view as the Back button would, without loading the document again."""
        self.page.evaluate(
            "query => { history.pushState(null, '', query); dispatchEvent(new PopStateEvent('popstate')); }", query
        )

    def text(self, selector):
        return self.page.locator(selector).inner_text()

    def texts(self, selector):
        return self.page.locator(selector).all_text_contents()

    def counts(self, selector):
        """The cells of the heat map in this element, row by row."""
        return [
            int(each.replace(",", "") or 0)
            for each in self.page.locator(f"{selector} .matrix td").evaluate_all(
                "cells => cells.map(cell => cell.querySelector('b')?.textContent ?? '')"
            )
        ]

    def plotted(self, figure, part="data"):
        """What Plotly holds for a chart, once it is drawn."""
        self.page.wait_for_selector(f"#{figure} .chart .trace", state="attached")
        return self.page.locator(f"#{figure} .chart").evaluate(f"chart => chart.{part}")

    def evaluate(self, expression):
        return self.page.evaluate(expression)

    def photograph(self, path):
        self.page.screenshot(path=path, full_page=True)

    def close(self):
        self.context.close()
