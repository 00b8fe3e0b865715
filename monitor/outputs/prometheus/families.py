"""Collects series by name. It is built afresh for each snapshot, so what has vanished is gone."""

from collections.abc import Iterable

from prometheus_client import ProcessCollector
from prometheus_client.core import Metric, Sample
from prometheus_client.registry import Collector

PREFIX = "classifier_"

Labels = dict[str, str]


class Families(Collector):
    def __init__(self) -> None:
        self._families: dict[str, Metric] = {}

    def gauge(self, name: str, help: str, labels: Labels, value: float | None) -> None:
        """An undefined value gives no series."""
        if value is not None:
            family = self._family(name, help, "gauge")
            family.samples.append(Sample(family.name, labels, value))

    def counter(self, name: str, help: str, labels: Labels, value: float) -> None:
        family = self._family(name, help, "counter")
        family.samples.append(Sample(f"{family.name}_total", labels, value))

    def add(self, family: Metric) -> None:
        self._families[family.name] = family

    def collect(self) -> Iterable[Metric]:
        return [*self._families.values(), *ProcessCollector(registry=None).collect()]

    def _family(self, name: str, help: str, kind: str) -> Metric:
        if name not in self._families:
            self._families[name] = Metric(PREFIX + name, help, kind)
        return self._families[name]
