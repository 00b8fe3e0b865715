"""The live page on real Kafka, watched at once in Firefox, in Chromium, and in Chromium as a phone in the dark.

With SCREENSHOTS set to a folder, each step leaves its pictures there.
"""

import json
import os
import threading
import time
from contextlib import closing, contextmanager
from pathlib import Path

import numpy as np
import pytest
from confluent_kafka import Producer

from tests.services import wait_until
from tests.services.browser import Tab, chromium
from tests.services.firefox import firefox
from tests.services.monitor import Service, as_json, settings_file

MODELS = [f"m{number}" for number in range(1, 51)]
OBJECTIVES = [{"metric": "recall", "min": 0.8}, {"metric": "false_positive_rate", "max": 0.05}]
PHONE = {"width": 375, "height": 740, "color_scheme": "dark"}
GREEN = """[...document.querySelectorAll('body *')].filter(each => each.offsetParent && !each.children.length &&
  ['rgb(10, 112, 98)', 'rgb(79, 209, 187)'].includes(getComputedStyle(each).color)).length"""


class Screens:
    def __init__(self, tabs):
        self.tabs = tabs

    def each(self, expression):
        return [tab.evaluate(expression) for tab in self.tabs.values()]

    def texts(self, selector):
        """What all the browsers agree on."""
        expression = f"[...document.querySelectorAll({json.dumps(selector)})].map(each => each.textContent)"

        def agreed():
            first, *others = self.each(expression)
            return all(each == first for each in others) and [first]

        return wait_until(agreed)[0]

    def show(self, selector, words, timeout=60):
        expression = f"document.querySelector({json.dumps(selector)})?.innerText ?? ''"
        for name, tab in self.tabs.items():
            try:
                wait_until(lambda tab=tab: words in tab.evaluate(expression) or time.sleep(0.2), timeout)
            except TimeoutError:
                pytest.fail(f"{name} shows {tab.evaluate(expression)!r} in {selector}, and not {words!r}")

    def click(self, selector):
        self.each(f"document.querySelector({json.dumps(selector)}).click()")

    @property
    def green(self):
        """How many words and signs are, in each browser."""
        return self.each(GREEN)

    def look(self, step):
        assert self.each("document.documentElement.scrollWidth <= innerWidth") == [True] * 3
        for name, tab in self.tabs.items():
            if folder := os.environ.get("SCREENSHOTS"):
                tab.photograph(Path(folder, f"{step}-{name}.png"))
            assert [each for each in tab.problems if "Failed to load resource" not in each] == []


@pytest.fixture(scope="module")
def watching():
    with chromium() as browser, firefox() as fox:

        @contextmanager
        def screens(url):
            with closing(Tab(browser, url)) as wide, closing(Tab(browser, url, **PHONE)) as phone:
                yield Screens({"chromium": wide, "phone": phone, "firefox": fox.open(url)})

        yield screens


@pytest.fixture
def run(broker, tmp_path):
    def service(topic, **kafka):
        kafka |= {"bootstrap_servers": broker.address, "topic": topic}
        own = {"state_dir": str(tmp_path / "state"), "checkpoint_interval": 1, "segments": ["region"]}
        return Service("run", "--config", settings_file(tmp_path, kafka=kafka, objectives=OBJECTIVES, **own))

    return service


def events(random, count, model="default", is_broken=False):
    """A broken model misses the positives of the south."""
    actual, is_south = random.random((2, count)) < [[0.3], [0.6]]
    scores = (random.normal(size=count) + 6 * (actual & ~(is_south & is_broken))).round(3)
    return [
        {"model": model, "actual": int(a), "predicted": int(s >= 3), "score": s, "region": "south" if r else "north"}
        for a, s, r in zip(actual.tolist(), scores.tolist(), is_south.tolist(), strict=True)
    ]


class Feed:
    """Ten events a second for each model, and many more for a broken one."""

    def __init__(self, broker, topic, models):
        self.models, self.broken, self._topic = set(models), set(), topic
        self._producer, self._stop = Producer(broker.client_config(enable_idempotence=True)), threading.Event()
        self._thread = threading.Thread(target=self._flow)

    def __enter__(self):
        self._thread.start()
        return self

    def __exit__(self, *exception):
        self._stop.set()
        self._thread.join()
        self._producer.flush(30)

    def _flow(self):
        random = np.random.default_rng(0)
        while not self._stop.wait(0.5):
            for model in sorted(self.models):
                is_broken = model in self.broken
                for value in as_json(events(random, 150 if is_broken else 5, model, is_broken)):
                    self._producer.produce(self._topic, value)
            self._producer.poll(0)


def test_fifty_models_through_a_stopped_feed_a_breach_a_restart_and_an_outage(broker, run, watching):
    topic, random = broker.create_topic(3), np.random.default_rng(1)
    broker.produce(topic, as_json([each for model in MODELS for each in events(random, 600, model)]))
    with Feed(broker, topic, MODELS) as feed, run(topic) as service:
        service.report_at(600 * len(MODELS))
        with watching(f"{service.url}/") as screens:
            screens.show("#headline", "✓ No model is breaching an objective")
            assert screens.texts("#fleet a") == MODELS and min(screens.green) > 50
            assert screens.each("document.querySelectorAll('#fleet svg').length") == [50] * 3
            screens.look("fifty-healthy")

            feed.models.remove("m31")
            feed.broken.add("m17")
            screens.show("#headline", "✕ 1 of 50 models is breaching an objective")
            screens.show("#fleet tbody tr:nth-child(2)", "m31 cannot be judged: no event has come for")
            assert screens.texts("#fleet a")[:4] == ["m17", "m31", "m1", "m2"]
            screens.look("fifty-breach")

            screens.click("#fleet a")
            screens.show("#where", "region = south")
            screens.show("title", "✕ 1 of 50 models is breaching an objective · classifier-monitor")
            [started] = screens.texts("#breaches tbody td:nth-child(2)")
            screens.show("#examples tbody", f"{topic}[")
            screens.look("breach")

            service.kill()
            screens.show("#lost", "Lost the monitor")
            screens.look("lost")
            service.start()
            wait_until(lambda: all(screens.each("document.querySelector('#source').innerText.startsWith('live')")), 60)
            screens.show("#since-when", f"Breached since {started}")
            assert screens.texts("#breaches tbody td:nth-child(3)") == ["not ended"]
            assert screens.each("new URLSearchParams(location.search).get('model')") == ["m17"] * 3

            with broker.frozen():
                screens.show("#headline", "is breaching 1 of 2 objectives; the monitor cannot read its input", 90)
                screens.click("#to-fleet")
                screens.show("#fleet tbody tr:last-child", "cannot be judged: the monitor cannot read its input")
                screens.show("#source", "not reading, as of")
                assert screens.green == [0] * 3
                screens.look("outage")

            feed.broken.clear()
            feed.models.add("m31")
            broker.produce(topic, as_json(events(random, 6000, "m17")))
            screens.show("#headline", "✓ No model is breaching an objective", 120)
            screens.show("#fleet tbody tr:first-child", "m17 is breaching no objective. Recovered at")
            screens.click("#fleet a")
            screens.show("#objectives .earlier", f"There was a breach of recall of class 1, from {started}")
            screens.show("#recall-trend .legend", "in breach")
            screens.look("recovered")


def test_a_backlog_is_not_green_and_is_dated_until_it_is_read_and_then_the_feed_has_stopped(broker, run, watching):
    topic, began = broker.create_topic(), time.time() - 3000
    backlog = as_json(events(np.random.default_rng(2), 9000))
    slowly = {"max.partition.fetch.bytes": 1, "fetch.max.wait.ms": 500}  # One batch at a time.
    with run(topic, properties=slowly) as service, watching(f"{service.url}/") as screens:
        screens.show("#headline", "No events yet")
        broker.produce(topic, backlog, timestamps=began + np.arange(9000) * 0.3, batch_num_messages=150)
        screens.show("#headline", "Model default cannot be judged: the monitor is catching up, with")
        screens.show("#source", "catching up, as of")
        assert screens.green == [0] * 3
        assert began < json.loads(service.get("/api/page")[1])["as_of"] < began + 2700
        screens.look("catching-up")
        screens.show("#headline", "✓ Model default is breaching no objective")
        assert min(screens.green) > 0

        screens.show("#headline", "! Model default cannot be judged: no event has come for")
        assert screens.green == [0] * 3 and screens.texts("#objectives .state") == ["… Unconfirmed"] * 2
        assert "no event has come" in screens.each("document.title")[-1]
        screens.look("stopped")


def test_late_labels_bring_a_breach_and_their_correction_takes_it_back(broker, run, watching):
    topic, labels = broker.create_topic(), broker.create_topic()
    rows = [each | {"id": number} for number, each in enumerate(events(np.random.default_rng(3), 3000))]
    rows[-2:] = [each | {"actual": 1, "predicted": 0} for each in rows[-2:]]
    broker.produce(topic, as_json([each | {"actual": None} for each in rows]))
    wrong = [each["id"] for each in rows if not each["predicted"]][:900]
    with run(topic, labels_topic=labels) as service:
        service.report_at(len(rows))
        with watching(f"{service.url}/?window=all") as screens:
            screens.show("#subject", "3,000 predictions, 0 labelled")
            assert screens.green == [0] * 3
            screens.look("no-labels-yet")

            broker.produce(
                labels,
                as_json([{"id": each["id"], "actual": each["actual"] or int(each["id"] in wrong)} for each in rows]),
            )
            screens.show("#headline", "is breaching 1 of 2 objectives")
            assert screens.texts("#examples tbody td:first-child")[0].startswith(f"{topic}[0] offset")
            screens.look("late-labels")

            broker.produce(labels, as_json([{"id": key, "actual": rows[key]["actual"]} for key in wrong]))
            screens.show("#objectives .earlier", "There was a breach of recall")
            drawn = "document.querySelector('#recall-trend .chart').data.find(each => each.name === 'points').y"
            wait_until(lambda: min(map(min, screens.each(drawn))) > 0.95)
            missed = [f"{topic}[0] offset {each['id']}" for each in rows if each["actual"] and not each["predicted"]]
            wait_until(lambda: screens.texts("#examples tbody td:first-child") == missed[::-1])
            screens.look("corrected")
