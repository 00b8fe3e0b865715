"""How far the workers are behind, as the process that merges their summaries sees it."""

from collections.abc import Mapping
from concurrent.futures import wait
from contextlib import closing
from threading import Event

from monitor.config.settings import KafkaSettings
from monitor.sources.kafka.background import Notices, in_background
from monitor.sources.kafka.choice import client_for
from monitor.sources.kafka.client import Admin
from monitor.sources.kafka.failures import Failure
from monitor.sources.kafka.inquirer import Inquirer
from monitor.status import Partition

_REFRESH_SECONDS = 1.0


def workers_group(settings: KafkaSettings) -> str:
    return f"{settings.group}-workers"


class GroupLag:
    def __init__(self, settings: KafkaSettings) -> None:
        self._client = client_for(settings)
        self._topics = settings.topics
        self._group = workers_group(settings)
        self._lag: Mapping[Partition, int] = {}
        self._stop = Event()
        self._running = in_background(self._run)

    def lag(self) -> Mapping[Partition, int]:
        """Offsets that no worker has published yet. Empty while that is not known."""
        if self._running.done():
            self._running.result()
        return self._lag

    def close(self) -> None:
        self._stop.set()
        wait([self._running], 0.2)

    def _run(self) -> None:
        notices = Notices()
        with closing(Inquirer(self._client)) as inquirer:
            while not self._stop.is_set():
                try:
                    self._lag = inquirer.ask(self._measure)
                except Failure as failure:
                    self._lag = {}
                    notices.warn("lag", f"cannot learn the workers' lag: {failure}")
                self._stop.wait(_REFRESH_SECONDS)

    def _measure(self, admin: Admin) -> dict[Partition, int]:
        bounds = admin.bounds([each for topic in admin.describe(self._topics).values() for each in topic.available])
        committed = admin.committed(self._group, bounds)
        return {each: max(0, end - max(start, committed.get(each, 0))) for each, (start, end) in bounds.items()}
