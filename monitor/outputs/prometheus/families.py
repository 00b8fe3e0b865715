"""Collects series by name. It is built afresh each time, so what has vanished is gone."""

from collections.abc import Iterable
from functools import lru_cache

from prometheus_client.core import Metric, Sample
from prometheus_client.registry import Collector
from prometheus_client.utils import floatToGoString

PREFIX = "classifier_"
_ESCAPES = str.maketrans({"\\": r"\\", "\n": r"\n", '"': r"\""})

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
        return self._families.values()

    def __len__(self) -> int:
        return sum(len(family.samples) for family in self._families.values())

    def rendered(self) -> dict[bytes, bytes]:
        """The lines of each family's series, by its heading.

        It is the text of `generate_latest`, which checks every label of every series anew and takes four times as long.
        """
        return {_heading(family): "".join(map(_line, family.samples)).encode() for family in self.collect()}

    def _family(self, name: str, help: str, kind: str) -> Metric:
        if name not in self._families:
            self._families[name] = Metric(PREFIX + name, help, kind)
        return self._families[name]


def _heading(family: Metric) -> bytes:
    name = f"{family.name}_total" if family.type == "counter" else family.name
    return f"# HELP {name} {family.documentation}\n# TYPE {name} {family.type}\n".encode()


def _line(sample: Sample) -> str:
    labels = ",".join(map(_label, sorted(sample.labels.items())))
    value = floatToGoString(sample.value)  # type: ignore[no-untyped-call]
    return f"{sample.name}{{{labels}}} {value}\n" if labels else f"{sample.name} {value}\n"


@lru_cache(maxsize=20_000)
def _label(pair: tuple[str, str]) -> str:
    return f'{pair[0]}="{pair[1].translate(_ESCAPES)}"'
