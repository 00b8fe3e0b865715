"""Read every partition of some topics, as `monitor run` does."""

from collections.abc import Mapping, Sequence
from concurrent.futures import wait
from contextlib import closing
from threading import Event

from monitor.config.settings import KafkaSettings
from monitor.events.records import Records
from monitor.sources.kafka.background import RETRY_SECONDS, Notices, in_background
from monitor.sources.kafka.choice import client_for
from monitor.sources.kafka.client import BATCH_BYTES, Client
from monitor.sources.kafka.failures import Failure
from monitor.sources.kafka.fetcher import Fetcher
from monitor.sources.kafka.progress import Progress
from monitor.status import Partition, SourceStatus

_DENSE_BYTES = 256 << 10


class TopicReader:
    """Starts where the cursor `saved` says, or else at the earliest offsets. No call waits for the broker."""

    def __init__(
        self, settings: KafkaSettings, topics: Sequence[str], saved: bytes | None, is_dense: bool = False
    ) -> None:
        """With `is_dense`, two bytes may be an event that takes far more memory, so each poll gives fewer."""
        client = client_for(settings)
        start = Progress.from_cursor(saved) if saved else Progress()
        room = _DENSE_BYTES if is_dense else BATCH_BYTES
        topics, optional = list(dict.fromkeys(topics)), settings.incidents_topic
        self._fetcher = Fetcher(client, topics, start, Notices(), delivery_bytes=room, optional=optional)
        self._committer = _Committer(client)

    def poll(self, timeout: float) -> Sequence[Records]:
        return self._fetcher.poll(timeout)

    def status(self) -> SourceStatus:
        return self._fetcher.progress.status()

    def cursor(self) -> bytes:
        """Where to resume so as to read exactly the records that `poll` has not returned."""
        return self._fetcher.progress.cursor()

    def commit(self, cursor: bytes) -> None:
        """Show a cursor to lag tools. The monitor never reads these offsets back."""
        offsets, ends = Progress.from_cursor(cursor).offsets, self._fetcher.progress.ends
        self._committer.offer({partition: offset for partition, offset in offsets.items() if partition in ends})

    def close(self) -> None:
        self._fetcher.close(0)
        self._committer.close(0.2)
        self._fetcher.close(0.2)


class _Committer:
    """Has its own connection and thread, so that a group's trouble never holds up reading."""

    def __init__(self, client: Client) -> None:
        self._client = client
        self._offsets: Mapping[Partition, int] = {}
        self._has_news = Event()
        self._stop = Event()
        self._running = in_background(self._run)

    def offer(self, offsets: Mapping[Partition, int]) -> None:
        if offsets:
            self._offsets = offsets
            self._has_news.set()

    def close(self, timeout: float) -> None:
        self._stop.set()
        self._has_news.set()
        wait([self._running], timeout)

    def _run(self) -> None:
        notices = Notices()
        failures = 0
        while self._has_news.wait() and self._offsets:
            try:
                with closing(self._client.admin()) as admin:
                    while self._has_news.wait():
                        self._has_news.clear()
                        is_last = self._stop.is_set()
                        admin.commit(self._client.group, self._offsets)
                        failures = 0
                        if is_last:
                            return
            except Failure as failure:
                failures += 1
                # The first commit to a new cluster fails while it sets up its offsets topic.
                if failures > 2:
                    notices.warn("commit", f"lag tools will not see group {self._client.group!r} move: {failure}")
                if self._stop.wait(RETRY_SECONDS * min(failures, 30)):
                    return
                self._has_news.set()
