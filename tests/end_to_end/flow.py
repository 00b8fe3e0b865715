"""200,000 events that flow into six partitions while a test breaks things."""

import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache

import numpy as np
from sklearn.metrics import average_precision_score, roc_auc_score

from tests.end_to_end.streams import REGIONS, confusion_of, stream
from tests.services.monitor import as_json, result_in

EVENTS, BAD_EVERY = 200_000, 1000
WINDOWS = ["1h", "24h"]
# Far from every window's edge, so that what a window holds does not depend on how long the test takes.
AGES = (0, 20 * 60, 5 * 3600, 50 * 3600)
AGES_HELD = {"1h": 2, "24h": 3, "all": 4}


@cache
def events_and_values():
    events = stream(EVENTS)
    values = as_json(events)
    for place in range(EVENTS, 0, -BAD_EVERY):
        values.insert(place - 1, b"{broken")
    return events, values


@cache
def exact_figures():
    """By window and region: the counts, and scikit-learn's areas. They take seconds, and are the same for each flow."""
    found = {}
    for window, ages in AGES_HELD.items():
        held = [each for each in events_and_values()[0] if each["id"] % len(AGES) < ages]
        for region in (None, *REGIONS):
            own = [each for each in held if region in (None, each["region"])]
            actual, score = (np.array([each[name] for each in own]) for name in ("actual", "score"))
            areas = {"roc_auc": roc_auc_score(actual, score), "pr_auc": average_precision_score(actual, score)}
            found[window, region] = confusion_of(own), areas
    return found


class Flow:
    def __init__(self, broker):
        self._broker, self._began, self._sent = broker, time.time(), 0
        self._events, self._values = events_and_values()
        self.topic = broker.create_topic(6)
        self._times = [self._began - AGES[each["id"] % len(AGES)] for each in self._events]
        for place in range(EVENTS, 0, -BAD_EVERY):
            self._times.insert(place - 1, self._began)

    @contextmanager
    def sending(self, share, seconds):
        """Sends the next share of the records, spread over about `seconds`, in the background."""
        part = slice(self._sent, self._sent + round(share * len(self._values)))
        self._sent = part.stop
        values = self._values[part]

        def paced():
            for row, value in enumerate(values):
                if row % 500 == 0:
                    time.sleep(seconds * 500 / len(values))
                yield value

        with ThreadPoolExecutor(1) as pool:
            sent = pool.submit(self._broker.produce, self.topic, paced(), timestamps=self._times[part])
            yield
            sent.result()

    def ends(self):
        return {(self.topic, partition): end for partition, end in self._broker.end_offsets(self.topic).items()}

    def await_all(self, service):
        def is_done(report):
            lag = [each["events"] for each in report["monitor"]["lag"]]
            return report["events"] + sum(report["rejected"].values()) >= len(self._values) and lag and not any(lag)

        return service.report_when(is_done, 90)

    def assert_counted_once(self, report):
        assert (report["events"], report["rejected"]) == (EVENTS, {"malformed": EVENTS // BAD_EVERY})
        for (window, region), (confusion, areas) in exact_figures().items():
            result = result_in(report, window, segment=region and {"region": region})
            assert result["confusion"] == confusion
            figures = result["classes"]["1"]
            for name, exact in areas.items():
                assert abs(figures[name] - exact) <= figures[f"{name}_max_error"] + 1e-12
                assert figures[f"{name}_max_error"] < 0.05
