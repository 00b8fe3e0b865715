import subprocess
import sys
import threading
import urllib.request
from contextlib import closing, contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from playwright.sync_api import expect

from tests.page import streams
from tests.page.streams import AWKWARD_NAMES, CHARTS, MARKUP, assert_shows, counted, slider_threshold
from tests.services.browser import Tab
from tests.services.monitor import Service, result_in, settings_file


@contextmanager
def behind_a_prefix(service):
    """The URL of a reverse proxy that serves the monitor under /tools/monitor/."""

    class Proxy(BaseHTTPRequestHandler):
        def do_GET(self):
            with urllib.request.urlopen(service.url + self.path.removeprefix("/tools/monitor")) as answer:
                self.send_response_only(answer.status)
                for header in answer.headers.items():
                    self.send_header(*header)
                self.end_headers()
                self.wfile.write(answer.read())

    with ThreadingHTTPServer(("127.0.0.1", 0), Proxy) as proxy:
        threading.Thread(target=proxy.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{proxy.server_port}/tools/monitor/"
        proxy.shutdown()


def await_new_figures(tab):
    expect(tab.page.locator("#subject")).not_to_have_text(tab.page.locator("#subject").text_content())


def test_the_demo_refreshes_without_undoing_what_the_reader_did(browser):
    with Service("demo", "--rate", 200) as demo:
        demo.report_at(500)
        with closing(Tab(browser, f"{demo.url}/?window=5m")) as tab:
            page = tab.page
            assert all(tab.plotted(chart) for chart in CHARTS)
            page.select_option("#window", label="all events")
            expect(page.locator("#subject")).to_contain_text("all events")
            assert tab.query == {"model": "shuttle", "window": "all", "class": "1"}

            page.locator("#roc .chart").scroll_into_view_if_needed()
            box = page.locator("#roc .nsewdrag").bounding_box()
            page.mouse.move(box["x"] + 20, box["y"] + 20)
            page.mouse.down()
            page.mouse.move(box["x"] + 100, box["y"] + 100, steps=3)
            page.mouse.up()
            page.wait_for_function("() => document.querySelector('#roc .chart').layout.xaxis.range[1] < 0.9")
            zoom = tab.plotted("roc", "layout.xaxis.range")

            before = slider_threshold(tab)
            page.press("#slider", "PageDown")
            page.focus("#advice button >> nth=1")
            held, top = slider_threshold(tab), page.locator("#slider").bounding_box()["y"]
            assert held < before
            await_new_figures(tab)
            await_new_figures(tab)
            assert slider_threshold(tab) == held == float(tab.query["threshold"])
            assert tab.plotted("roc", "layout.xaxis.range") == zoom
            assert tab.plotted("pr", "layout.xaxis.range[1]") > 1
            assert abs(page.locator("#slider").bounding_box()["y"] - top) < 2
            expect(page.locator("#advice button >> nth=1")).to_be_focused()

            page.click("#segment")
            await_new_figures(tab)
            assert page.locator("#segment:open").count() == 1
            assert tab.problems == []


def test_from_no_events_through_a_breach_to_a_lost_monitor_and_back(browser):
    events = streams.failing_in_one_region()
    with (
        Service("run", "--input", "-", "--min-recall", 0.9, "--segment", "region") as service,
        closing(Tab(browser, f"{service.url}/")) as tab,
    ):
        page = tab.page
        assert tab.text("#headline") == "No events yet"
        expect(page.locator("#view")).to_be_hidden()

        service.write([{"neither": "a prediction nor a score"}])
        expect(page.locator("#status")).to_contain_text("every one was rejected")
        [reason] = service.report()["rejected"]
        assert reason in tab.text("#health")

        service.write(events)
        expect(page.locator("#subject")).to_contain_text("6,000 labelled")
        expect(page.locator("#headline")).to_contain_text("is breaching its objective")
        assert "Breached since" in tab.text("#since-when")
        assert tab.text("#where .value") == "region = south"
        page.select_option("#window", label="all events")
        expect(page.locator("#subject")).to_contain_text("all events")
        assert_shows(tab, result_in(service.report()), "1")
        page.press("#slider", "PageDown")
        assert tab.counts("#trial") == counted(events, slider_threshold(tab))
        assert tab.problems == []

        expect(page.locator("#lost")).to_be_hidden()
        service.stop()
        expect(page.get_by_role("alert")).to_contain_text("Lost the monitor")
        assert page.title().startswith("Lost the monitor")
        service.kill()
        service.start()
        expect(page.locator("#lost")).to_be_hidden()
        assert tab.text("#headline") == "No events yet"


def test_behind_a_prefix_names_stay_text_and_withheld_rates_are_not_drawn(browser, tmp_path):
    with Service("run", "--input", "-", "--config", settings_file(tmp_path, segments=[MARKUP])) as service:
        service.write(streams.of_classes(AWKWARD_NAMES, 700, model=[MARKUP], **{MARKUP: AWKWARD_NAMES}))
        service.write(streams.of_classes(["cat", "Cat", "dog"], 300, model=["ambiguous"]))
        report = service.report_at(1000)
        with behind_a_prefix(service) as url, closing(Tab(browser, url)) as tab:
            assert tab.texts("#fleet a") == [MARKUP, "ambiguous"]
            tab.page.click("#fleet a")
            assert tab.plotted("roc")
            streams.assert_names_stay_text(tab)

            tab.page.select_option("#model", '{"model":"ambiguous"}')  # Its label changes once the feed has stopped.
            [notice] = [each["notices"]["ambiguous_labels"] for each in report["models"] if each["notices"]]
            expect(tab.page.locator("#notices")).to_have_text(notice)
            assert set(tab.texts("#figures .value")) == {"undefined"}
            assert sum(tab.counts("#confusion")) == 300
            assert "%" not in tab.text("#confusion")
            assert tab.texts("#segments tbody td")[1:4] == ["withheld"] * 3
            for hidden in ["#recall-trend .chart", "#roc", "#slider"]:
                expect(tab.page.locator(hidden)).to_be_hidden()
            assert tab.problems == []


def test_the_page_has_a_strict_policy_and_only_plotly_is_cached():
    with Service("run", "--input", "-") as service:
        with urllib.request.urlopen(f"{service.url}/") as page:
            policy, script = page.headers["Content-Security-Policy"], page.read().decode().rpartition(' src="')[2]
            assert page.headers["Cache-Control"] == "no-cache"
        assert policy.startswith("default-src 'none'")
        assert "unsafe" not in policy
        with urllib.request.urlopen(f"{service.url}/{script.partition(chr(34))[0]}") as plotly:
            assert "immutable" in plotly.headers["Cache-Control"]
        assert service.get("/assets/other.js")[0] == 404


def test_plotly_is_not_imported():
    program = "import sys, monitor.outputs.page.document as d; d.live_document(); sys.exit('plotly' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", program]).returncode == 0
