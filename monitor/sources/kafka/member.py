"""Read a share of some topics, and publish summaries of it exactly once, as `monitor worker` does."""

import logging
import time
import uuid
from collections import Counter
from collections.abc import Mapping, Sequence
from concurrent.futures import Future, wait
from contextlib import closing
from dataclasses import replace
from threading import Event, Lock
from typing import Any

from monitor.config.settings import KafkaSettings
from monitor.errors import MonitorError
from monitor.events.records import Records
from monitor.sources.kafka.background import RETRY_SECONDS, Notices, in_background
from monitor.sources.kafka.choice import client_for
from monitor.sources.kafka.client import Assignment, Committed, Membership, Sender, Topic
from monitor.sources.kafka.failures import Failure, Refusal, missing_topic
from monitor.sources.kafka.fetcher import Fetcher
from monitor.sources.kafka.group_lag import GroupLag, workers_group
from monitor.sources.kafka.inquirer import Inquirer
from monitor.sources.kafka.producer import partition_count
from monitor.sources.kafka.progress import CONNECTING, Progress
from monitor.status import Partition, SourceStatus

__all__ = ["GroupLag", "GroupMember"]

_JOINING = "joining the workers' group"
_GRACE_SECONDS = 0.5
_TXN_OFFSET_COMMIT, _WITH_GENERATION = 28, 3
_COUNTERS = ("missed", "unreadable", "resets")

log = logging.getLogger(__package__)


class _Term:
    """Reading that starts at the group's committed offsets, and lasts until a rebalance or a failed transaction."""

    def __init__(self, assignment: Assignment, fetcher: Fetcher, sender: Sender, outlet: Partition) -> None:
        self.assignment = assignment
        self.fetcher = fetcher
        self.published = fetcher.progress
        self.is_over = False
        self._sender = sender
        self._outlet = outlet
        self._publishing = Lock()

    def publish(self, values: Sequence[bytes], progress: Progress) -> bool:
        with self._publishing:
            if self.is_over:
                return False
            before = self._offsets(self.published)
            moved = {each: at for each, at in self._offsets(progress).items() if at != before.get(each)}
            if moved or values:
                try:
                    # Offsets first: a member that the group has dropped is stopped before it writes anything.
                    self._sender.begin(moved, self.assignment)
                    self._sender.send(self._outlet, values)
                    self._sender.commit()
                except Failure:
                    self.is_over = True
                    raise
            self.published = progress
            return True

    def end(self) -> None:
        self.is_over = True
        self.fetcher.close(0)
        with self._publishing:
            pass

    def _offsets(self, progress: Progress) -> dict[Partition, Committed]:
        """Going back to a cut is not committed. The next member finds it again, or finds those records restored."""
        epochs = {each: progress.epoch_of(each) for each in progress.offsets}
        return {
            each: Committed(max(offset, progress.reached_in(each, epochs[each])), progress.ids[each[0]], epochs[each])
            for each, offset in progress.offsets.items()
        }


class GroupMember:
    """Between two calls of `publish` lies a period. Its summaries and its offsets are committed together, or neither.

    Only `publish` waits for the broker. Once `stop` is set, it waits for no more than half a second.
    """

    def __init__(self, settings: KafkaSettings, stop: Event | None = None) -> None:
        if settings.summary_topic is None:
            raise MonitorError("a worker needs `kafka.summary_topic`")
        self._seat = _Seat(settings, settings.summary_topic)
        self._running = in_background(self._seat.run)
        self._stop = stop or Event()
        self._term: _Term | None = None
        self._has_returned_records = False
        self._served_at = time.monotonic()
        self._failures_in_a_row: list[str] = []
        self._settled: dict[str, Counter[Any]] = {name: Counter() for name in _COUNTERS}
        self._shown: dict[str, Counter[Any]] = {name: Counter() for name in _COUNTERS}

    @property
    def spoiled(self) -> bool:
        """Whether this period's records will be read again. If so, `poll` returns nothing until `publish` is called."""
        return self._has_returned_records and self._term is not None and self._term.is_over

    def poll(self, timeout: float) -> Sequence[Records]:
        if self._running.done():
            self._running.result()
        if not self._has_returned_records and self._term is not self._seat.term:
            self._take_up(self._seat.term)
        if self._term is None or self._term.is_over:
            time.sleep(min(timeout, 0.05))
            return []
        records = self._term.fetcher.poll(timeout)
        progress = self._term.fetcher.progress
        if not progress.problem:
            self._seat.has_read, self._served_at = True, time.monotonic()
        self._has_returned_records |= bool(records)
        for name in _COUNTERS:
            # A loss that was not published is met again after a rewind. It is counted once, and no count falls.
            self._shown[name] |= self._settled[name] + getattr(progress, name)
        return records

    def publish(self, values: Sequence[bytes]) -> bool:
        """Commit the values with the offsets read. Call it with no values too: offsets also move past markers.

        After False, reading resumes from the committed offsets. If the answer to a commit was lost, those offsets
        show whether it took effect, so the period still counts exactly once.
        """
        term, self._has_returned_records = self._term, False
        if term is None:
            return False
        progress = term.fetcher.progress
        outcome = in_background(lambda: term.publish(values, progress))
        try:
            is_published = self._has_finished(outcome) and outcome.result()
        except Failure as failure:
            self._failures_in_a_row = [*self._failures_in_a_row[-1:], f"cannot publish summaries: {failure}"]
            self._seat.notices.warn("publish", f"{self._failures_in_a_row[-1]}; their events will be read again")
            return False
        if not is_published:
            term.is_over = True
        elif values or progress.status().behind_since is None:
            self._failures_in_a_row = []
        return is_published

    def status(self) -> SourceStatus:
        term = self._term
        if term is None or term.is_over or term.fetcher.progress.problem == CONNECTING:
            is_overdue = time.monotonic() - self._served_at > self._seat.rejoin_seconds
            problem = self._seat.problem or (_JOINING if is_overdue else None)
            status = SourceStatus(connected=not problem, problem=problem, behind_since=0.0)
        else:
            status = term.fetcher.progress.status()
        # One failure is what losing a race with a rebalance looks like.
        if status.connected and len(self._failures_in_a_row) > 1:
            status = replace(status, connected=False, problem=self._failures_in_a_row[-1], behind_since=0.0)
        missed, unreadable, resets = (dict(self._shown[name]) for name in _COUNTERS)
        return replace(status, missed=missed, unreadable=unreadable, resets=resets)

    def close(self) -> None:
        """Leave the group. What was not published is read again by another member."""
        self._seat.stop.set()
        wait([self._running], 0.45)

    def _take_up(self, term: _Term | None) -> None:
        if self._term:
            for name in _COUNTERS:
                self._settled[name] += getattr(self._term.published, name)
                # What another member will meet again must not hide this one's next loss. A reset has only its topic.
                kept = term.assignment.partitions if term else ()
                self._settled[name] |= Counter({at: count for at, count in self._shown[name].items() if at not in kept})
        self._term = term

    def _has_finished(self, outcome: Future[bool]) -> bool:
        while not self._stop.is_set():
            if wait([outcome], 0.05).done:
                return True
        return bool(wait([outcome], _GRACE_SECONDS).done)


class _Seat:
    """Stays in the group, on a thread of its own, and starts a new term whenever the last is over."""

    def __init__(self, settings: KafkaSettings, summary_topic: str) -> None:
        self.term: _Term | None = None
        self.problem: str | None = _JOINING
        self.has_read = False
        self.notices = Notices()
        self.stop = Event()
        self._client = client_for(settings)
        self.rejoin_seconds = self._client.rejoin_ms / 1000
        self._inquirer = Inquirer(self._client)
        self._topics = settings.topics
        self._summary_topic = summary_topic
        self._group = workers_group(settings)
        self._identity = uuid.uuid4()

    def run(self) -> None:
        with closing(self._inquirer):
            self._keep_seat()

    def _keep_seat(self) -> None:
        while not self.stop.is_set():
            try:
                self._refuse_old_broker()
                with closing(self._client.membership(self._group, self._topics)) as membership:
                    while not self.stop.is_set():
                        self._serve_term(membership)
            except Failure as failure:
                if isinstance(failure, Refusal) and not self.has_read:
                    raise
                self._set_problem(str(failure))
                self.stop.wait(RETRY_SECONDS)

    def _refuse_old_broker(self) -> None:
        """Both libraries would do without stable offsets and fencing by generation, and say nothing."""
        has_ids = any(topic.id for topic in self._describe().values())  # These came later still.
        if (
            not has_ids
            and self._inquirer.ask(lambda admin: admin.newest_version(_TXN_OFFSET_COMMIT)) < _WITH_GENERATION
        ):
            raise Refusal(
                f"workers need Kafka 2.5 or later, and Kafka at {self._client.servers} is older or has no "
                "transactions, so events could count twice: upgrade it, or use `monitor run` with no "
                "`kafka.summary_topic`"
            )

    def _describe(self) -> dict[str, Topic]:
        return self._inquirer.ask(lambda admin: admin.describe(self._topics))

    def _set_problem(self, problem: str) -> None:
        self.problem = problem
        self.notices.state(problem)

    def _serve_term(self, membership: Membership) -> None:
        # The sender comes first: only once it has settled the last term's transaction are the committed offsets final.
        with closing(self._client.sender(f"{self._group}-{self._identity}")) as sender:
            if not (assignment := self._await_assignment(membership)):
                return
            outlet = self._identity.int % partition_count(self._client, sender, self._summary_topic)
            start = self._start(membership.committed(assignment.partitions))
            share = set(assignment.partitions)
            fetcher = Fetcher(self._client, self._topics, start, self.notices, share, has_connected=self.has_read)
            self.term = term = _Term(assignment, fetcher, sender, (self._summary_topic, outlet))
            log.info("reading %d partitions of %s", len(share), " and ".join(map(repr, self._topics)))
            try:
                while not (term.is_over or self.stop.is_set()) and membership.poll(0.1) is assignment:
                    if fetcher.progress.problem != CONNECTING:
                        self.problem = fetcher.progress.problem  # It stands until the next term knows better.
            finally:
                term.end()

    def _await_assignment(self, membership: Membership) -> Assignment | None:
        check_at = 0.0
        while not self.stop.is_set():
            if time.monotonic() >= check_at:
                check_at = time.monotonic() + RETRY_SECONDS
                if missing := set(self._topics) - self._describe().keys():
                    self._set_problem(f"{missing_topic(min(missing))} yet")
            if assignment := membership.poll(0.1):
                return assignment
        return None

    def _start(self, committed: Mapping[Partition, Committed]) -> Progress:
        """An offset committed just as the topic was recreated belongs to the old topic, and is left out."""
        ids = {name: topic.id for name, topic in self._describe().items()}
        kept = {each: at for each, at in committed.items() if each[0] in ids and at.topic_id in ("", ids[each[0]])}
        return Progress(
            ids, {each: at.offset for each, at in kept.items()}, {each: at.epoch for each, at in kept.items()}
        )
