"""The monitors under test: real processes with default settings, seen only through what they serve."""

import time
from collections import Counter

from tests.services.monitor import Service, settings_file

OUTCOMES = {"tp": (1, 1), "fn": (1, 0), "fp": (0, 1), "tn": (0, 0)}


class Subject:
    """`monitor run` alone, or merging the summaries of some workers."""

    def __init__(self, cluster, traffic, folder, client, workers):
        self.name = f"{'workers' if workers else 'run'}, {client}"
        self.has_workers = bool(workers)
        group = f"{client}-{workers}"
        self._topics = [traffic.steady, traffic.fragile]
        kafka = {"bootstrap_servers": cluster.address, "client": client, "group": group, "topic": self._topics}
        if workers:
            kafka["summary_topic"] = cluster.create_topic(name=f"summaries-{group}", replicas=3)
        config = settings_file(folder, kafka=kafka, windows=["1h"], segments=["region"])
        self.monitor = Service("run", "--config", config, "--state-dir", folder / group)
        self.readers = [Service("worker", "--config", config) for _ in range(workers)] or [self.monitor]
        self.services = list(dict.fromkeys([self.monitor, *self.readers]))

    def tally(self):
        found = Counter()
        for each in self.monitor.series():
            labels = each.labels
            is_wanted = each.name == "classifier_segment_outcomes" and (labels["window"], labels["class"]) == (
                "all",
                "1",
            )
            if is_wanted:
                found[labels["segment"], *OUTCOMES[labels["outcome"]]] = each.value
        return +found

    def is_ready(self):
        return all(each.get("/readyz")[0] == 200 for each in self.services)

    def is_at_rest(self):
        """Whether all are ready, and between them the readers have each of the seven partitions, to its end."""
        lags = [each.report()["monitor"]["lag"] for each in self.readers]
        return self.is_ready() and all(lags) and sum(map(len, lags)) == 7 and not self._total("lag_events")

    def losses(self):
        """What the running processes report: resets, missed events and unreadable events."""
        return tuple(self._total(f"{name}_total") for name in ("topic_resets", "missed_events", "unreadable_events"))

    def _total(self, name):
        series = [each for service in self.services for each in service.series()]
        return sum(each.value for each in series if each.name == f"classifier_monitor_{name}")


def seconds_to_agree(subjects, tally, limit):
    """For each, how long it took to come to rest with exactly these counts. Raises after `limit` seconds."""
    began, seconds = time.monotonic(), {}
    while waiting := [each for each in subjects if each not in seconds]:
        for each in waiting:
            if (counted := each.tally()) == tally and each.is_at_rest():
                seconds[each] = time.monotonic() - began
            elif time.monotonic() - began > limit:
                raise AssertionError(
                    f"{each.name} has {counted.total():.0f} of {tally.total()} events after {limit} s; "
                    f"ready: {each.is_ready()}, at rest: {each.is_at_rest()}"
                )
        time.sleep(0.25)
    return seconds
