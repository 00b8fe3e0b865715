"""The series of /metrics, for a registry that belongs to another program."""

from collections.abc import Callable, Mapping
from threading import Lock

from prometheus_client.core import Metric
from prometheus_client.parser import text_string_to_metric_families
from prometheus_client.registry import Collector

from monitor.outputs.prometheus.exposition import Exposition
from monitor.outputs.prometheus.families import PREFIX
from monitor.snapshot import Snapshot


class SnapshotCollector(Collector):
    def __init__(self, origin: Snapshot, latest: Callable[[], Snapshot]) -> None:
        self._exposition, self._latest, self._lock = Exposition(origin), latest, Lock()

    @property
    def notices(self) -> Mapping[str, Mapping[str, str]]:
        return self._exposition.notices

    def collect(self) -> list[Metric]:
        """Without the process's own series, which are the program's to export."""
        with self._lock:
            text = self._exposition.render(self._latest()).decode()
        return [each for each in text_string_to_metric_families(text) if each.name.startswith(PREFIX)]

    def describe(self) -> list[Metric]:
        """So any registry refuses a second monitor, whose series would be the same."""
        return self.collect()
