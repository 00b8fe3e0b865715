"""Fetch records on a background thread, one batch ahead of the caller, whatever happens to the cluster."""

import time
from collections.abc import Collection, Mapping, Sequence
from concurrent.futures import wait
from contextlib import closing, suppress
from dataclasses import replace
from itertools import chain
from queue import Empty, Full, Queue
from threading import Event

from monitor.events.records import Records
from monitor.sources.kafka.background import RETRY_SECONDS, Notices, in_background
from monitor.sources.kafka.client import BATCH_BYTES, Admin, Bounds, Client, Fetched, Topic
from monitor.sources.kafka.failures import Failure, Refusal, connection_failure, missing_topic
from monitor.sources.kafka.inquirer import Inquirer
from monitor.sources.kafka.progress import Progress
from monitor.sources.kafka.recovery import Recovery
from monitor.sources.kafka.transactions import OpenTransactions
from monitor.status import Partition

_SURVEY_SECONDS = 1.0
_SILENCE_MARGIN_SECONDS = 3.0
_STALL_PATIENCES = 4

Delivery = tuple[Sequence[Records], Progress]


class Fetcher:
    """Reads the topics' partitions, or `only` some of them, from where `start` says.

    Until it has connected, a refusal is raised from `poll`. After that, it is a problem like any other, and is retried.
    The `optional` topic may be missing or leaderless: the others then still speak of the present.
    """

    def __init__(
        self,
        client: Client,
        topics: Sequence[str],
        start: Progress,
        notices: Notices,
        only: Collection[Partition] | None = None,
        has_connected: bool = False,
        delivery_bytes: int = BATCH_BYTES,
        optional: str | None = None,
    ) -> None:
        self.progress = start
        """As of the last record that `poll` returned."""
        self._client = client
        self._heard_at = time.monotonic()
        self._loop = _Loop(client, topics, start.snapshot(), notices, only, has_connected, delivery_bytes, optional)
        self._running = in_background(self._loop.run)

    def poll(self, timeout: float) -> Sequence[Records]:
        deadline = time.monotonic() + timeout
        with suppress(Empty):
            while True:
                records, self.progress = self._loop.deliveries.get(timeout=max(0, deadline - time.monotonic()))
                self._heard_at = time.monotonic()
                if records:
                    return records
        if self._running.done():
            self._running.result()
        if time.monotonic() - self._heard_at > self._client.patience + _SILENCE_MARGIN_SECONDS:
            problem = self.progress.problem or str(connection_failure(self._client.servers, "no answer"))
            self.progress = replace(self.progress, problem=problem)
        return []

    def close(self, timeout: float) -> None:
        self._loop.stop.set()
        wait([self._running], timeout)


class _Loop:
    def __init__(
        self,
        client: Client,
        topics: Sequence[str],
        progress: Progress,
        notices: Notices,
        only: Collection[Partition] | None,
        has_connected: bool,
        delivery_bytes: int,
        optional: str | None,
    ) -> None:
        self.deliveries: Queue[Delivery] = Queue(1)
        self.stop = Event()
        self._client = client
        self._inquirer = Inquirer(client)
        self._recovery = Recovery(client, progress, notices)
        self._transactions = OpenTransactions(self._inquirer)
        self._topics = topics
        self._needed, self._optional = [each for each in topics if each != optional], optional
        self._progress = progress
        self._notices = notices
        self._only = only
        self._has_connected = has_connected
        self._delivery_bytes = delivery_bytes

    def run(self) -> None:
        with closing(self._inquirer):
            while not self.stop.is_set():
                try:
                    self._read()
                except Failure as failure:
                    if isinstance(failure, Refusal) and not self._has_connected:
                        raise
                    self._set_problem(str(failure))
                    self._deliver([])
                    self.stop.wait(RETRY_SECONDS)

    def _read(self) -> None:
        """Read with one consumer, until the topics change or it meets a fault."""
        progress = self._progress
        topics = self._survey()
        if not progress.ends:
            self._has_connected = True
            self._set_problem(self._lack(topics, self._needed))
            self._deliver([])
            self.stop.wait(RETRY_SECONDS)
            return
        silent = {topic for topic, _ in progress.ends}
        is_confirmed = False
        waiting_since: dict[tuple[Partition, int], float] = {}
        with closing(
            self._client.consumer({each: progress.offsets[each] for each in progress.ends}, dict(progress.epochs))
        ) as consumer:
            while not self.stop.is_set():
                is_survey_due = time.monotonic() - progress.surveyed_at >= _SURVEY_SECONDS
                if is_survey_due and (self._survey() != topics or self._has_stalled(waiting_since)):
                    return
                fetched = consumer.fetch(room=self._delivery_bytes)
                has_moved = any(offset != progress.offsets[each] for each, offset in fetched.offsets.items())
                is_confirmed &= not fetched.has_arrivals
                if has_moved and not is_confirmed:
                    if not self._are_the_same(topics):
                        return
                    is_confirmed = True
                if not self._recovery.follows_on(fetched, self._bounds):
                    return
                self._advance(fetched)
                if fetched.offsets:
                    # Only a fetch shows that reading is allowed.
                    silent -= {topic for topic, _ in fetched.offsets}
                    self._has_connected |= not silent
                    self._set_problem(self._lack(topics, self._needed))
                if fetched.offsets or is_survey_due:
                    self._deliver(fetched.records)
                if fetched.is_last:
                    bounds = self._bounds()
                    if self._are_the_same(topics):
                        self._recovery.recover(fetched, bounds)
                    return

    def _survey(self) -> dict[str, Topic]:
        """Learn which partitions there are, and where they end."""
        progress = self._progress
        asked_at = time.monotonic()
        topics, bounds = self._inquirer.ask(self._topics_and_bounds)
        for name, topic in topics.items():
            known_id = progress.ids.get(name)
            if known_id and topic.id and known_id != topic.id:
                progress.forget(name)
                progress.resets[name] += 1
                self._notices.warn(("recreated", name), f"topic {name!r} was recreated; reading it from its start")
            progress.ids[name] = topic.id or known_id or ""
        for partition, (start, _) in bounds.items():
            progress.offsets.setdefault(partition, start)
        progress.ends = {partition: end for partition, (_, end) in bounds.items()}
        progress.surveyed_at = asked_at
        was_held = any(map(self._transactions.problem, self._needed))
        self._transactions.look(progress.ends)
        if was_held or any(map(self._transactions.problem, self._needed)):
            self._set_problem(self._lack(topics, self._needed))
        if self._optional:
            was, progress.lack = progress.lack, self._lack(topics, [self._optional])
            if progress.lack and not was:
                self._notices.warn("lack", f"{progress.lack}; reading the other topics meanwhile")
        return topics

    def _bounds(self) -> dict[Partition, Bounds]:
        return self._inquirer.ask(self._topics_and_bounds)[1]

    def _topics_and_bounds(self, admin: Admin) -> tuple[dict[str, Topic], dict[Partition, Bounds]]:
        topics = admin.describe(self._topics)
        return topics, admin.bounds([*filter(self._is_mine, chain(*(topic.available for topic in topics.values())))])

    def _is_mine(self, partition: Partition) -> bool:
        return self._only is None or partition in self._only

    def _has_stalled(self, waiting_since: dict[tuple[Partition, int], float]) -> bool:
        """A library can stop fetching one partition, and say nothing. A new consumer costs little."""
        progress, now = self._progress, time.monotonic()
        unread = [(each, progress.offsets[each]) for each, end in progress.ends.items() if progress.offsets[each] < end]
        since = {at: waiting_since.get(at, now) for at in unread}
        waiting_since.clear()
        waiting_since |= since
        return now - min(since.values(), default=now) > _STALL_PATIENCES * self._client.patience

    def _lack(self, topics: Mapping[str, Topic], names: Sequence[str]) -> str | None:
        for name in names:
            if name not in topics:
                return f"{missing_topic(name)} yet"
            for _, number in filter(self._is_mine, sorted(topics[name].leaderless)):
                return f"{name}[{number}] has no leader"
            if hung := self._transactions.problem(name):
                return hung
        return None

    def _are_the_same(self, topics: Mapping[str, Topic]) -> bool:
        """Both libraries follow a topic's name to its replacement, at the old offsets, and say nothing.

        So what was fetched counts only if the topics still have their ids afterwards.
        """
        now = self._inquirer.ask(lambda admin: admin.describe(list(topics)))
        return all(name in now and now[name].id == topic.id for name, topic in topics.items())

    def _advance(self, fetched: Fetched) -> None:
        self._recovery.note_answers(fetched.offsets)
        self._progress.offsets |= fetched.offsets
        self._progress.epochs |= fetched.epochs
        self._progress.counts += fetched.counts
        for partition, newest in fetched.newest.items():
            self._progress.newest[partition] = max(newest, self._progress.newest.get(partition, 0.0))

    def _set_problem(self, problem: str | None) -> None:
        self._progress.problem = problem
        self._notices.state(problem)

    def _deliver(self, records: Sequence[Records]) -> None:
        delivery = records, self._progress.snapshot()
        while not self.stop.is_set():
            with suppress(Full):
                self.deliveries.put(delivery, timeout=0.05)
                return
