"""A worker's place in its group, and the terms for which it reads a share of the partitions."""

import logging
import time
import uuid
from collections.abc import Mapping, Sequence
from contextlib import closing
from threading import Event, Lock

from monitor.config.settings import KafkaSettings
from monitor.sources.kafka.background import RETRY_SECONDS, Notices
from monitor.sources.kafka.choice import client_for
from monitor.sources.kafka.client import Assignment, Committed, Membership, Sender, Topic
from monitor.sources.kafka.failures import Failure, Refusal, missing_topic
from monitor.sources.kafka.fetcher import Fetcher
from monitor.sources.kafka.group_lag import workers_group
from monitor.sources.kafka.inquirer import Inquirer
from monitor.sources.kafka.producer import partition_count
from monitor.sources.kafka.progress import CONNECTING, Progress
from monitor.status import Partition

JOINING = "joining the workers' group"

_TXN_OFFSET_COMMIT, _WITH_GENERATION = 28, 3

log = logging.getLogger(__package__)


class Term:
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


class Seat:
    """Stays in the group, on a thread of its own, and starts a new term whenever the last is over."""

    def __init__(self, settings: KafkaSettings, summary_topic: str) -> None:
        self.term: Term | None = None
        self.problem: str | None = JOINING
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
            self.term = term = Term(assignment, fetcher, sender, (self._summary_topic, outlet))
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
