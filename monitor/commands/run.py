"""`monitor run` and `monitor worker`."""

import logging
import math
import socket
import time
from collections.abc import Collection
from contextlib import ExitStack, closing
from threading import Event

import msgspec

from monitor.commands.earlier_counts import adopt_earlier_counts
from monitor.config.settings import Settings
from monitor.errors import MonitorError
from monitor.outputs.server import listen, url_of
from monitor.service.loop import Loop
from monitor.service.saver import Saver
from monitor.sources.files import FileSource, Roles
from monitor.sources.kafka.group_lag import GroupLag
from monitor.sources.kafka.member import GroupMember
from monitor.sources.kafka.progress import Progress
from monitor.sources.kafka.reader import TopicReader
from monitor.state.database import folder_for
from monitor.wiring import engine_for, stored_engine
from monitor.workers.merger import Merger
from monitor.workers.worker import Worker

log = logging.getLogger(__name__)


def run_on_kafka(settings: Settings, reset: bool, stop: Event) -> None:
    kafka = settings.kafka
    check_incidents(settings)
    if kafka.summary_topic:
        settings = _without_count_windows(settings)
    own = [kafka.summary_topic] if kafka.summary_topic else kafka.topics
    topics = list(dict.fromkeys(filter(None, [*own, kafka.labels_topic, kafka.incidents_topic])))
    with ExitStack() as stack:
        listener = listen(settings.listen)
        folder = folder_for(settings)
        if not (reset or settings.state_dir or folder.exists()):
            adopt_earlier_counts(kafka, own, folder, stop)
            if stop.is_set():
                return
        engine, checkpoints = stack.enter_context(stored_engine(settings, time.time(), folder, reset))
        is_dense = bool(engine.join) and engine.decoder.has_batches
        if (cursor := checkpoints.cursor) and kafka.incidents_topic and not checkpoints.has_ranges:
            (progress := Progress.from_cursor(cursor)).forget(kafka.incidents_topic)
            cursor = progress.cursor()
        reader = stack.enter_context(closing(TopicReader(kafka, topics, cursor, is_dense)))
        merger = None
        if kafka.summary_topic:
            lag = stack.enter_context(closing(GroupLag(kafka))).lag
            merger = Merger(engine.ledger, lag, time.time() if checkpoints.cursor else -math.inf)
        log.info("Reading %s from %s, with checkpoints in %s.", " and ".join(topics), kafka.servers, folder)
        if checkpoints.cursor and not kafka.summary_topic:
            _announce_new_topics(settings, Progress.from_cursor(checkpoints.cursor).ids)
        announce(settings, listener)
        saver = stack.enter_context(closing(Saver(checkpoints, engine, reader)))
        Loop(engine, reader, saver, merger).run(listener, stop)


def run_on_file(settings: Settings, path: str, stop: Event) -> None:
    engine = engine_for(settings, time.time())
    with closing(FileSource(path, engine.decoder.keys, roles=Roles.of(settings))) as source:
        listener = listen(settings.listen)
        if settings.state_dir or settings.kafka.labels_topic or settings.kafka.incidents_topic:
            log.info("With --input nothing is stored, and no labels or ranges are read from Kafka.")
        announce(settings, listener)
        Loop(engine, source).run(listener, stop)


def work(settings: Settings, stop: Event) -> None:
    kafka = settings.kafka
    if not kafka.summary_topic:
        raise MonitorError("A worker needs `kafka.summary_topic`, the topic to which it writes its tallies.")
    check_incidents(settings)
    settings = _without_count_windows(settings)
    listener = listen(settings.listen)
    with closing(GroupMember(kafka, stop)) as member:
        topics = " and ".join(kafka.topics)
        log.info("Summarising %s into %s. Health and lag: %s/metrics", topics, kafka.summary_topic, url_of(listener))
        Worker(settings, member).run(listener, stop)


def check_incidents(settings: Settings) -> None:
    """Refuses the ways of reading Kafka under which they could not be counted exactly."""
    kafka = settings.kafka
    on = "They are on with `incidents.enabled`, `fields.entity`, `kafka.incidents_topic` or an objective by incident."
    if settings.has_incidents and kafka.summary_topic:
        raise MonitorError(
            "Workers cannot count incidents exactly: each would lose its entities' runs when partitions move. "
            f"Judge incidents in a `monitor run` of their own, with no `kafka.summary_topic`. {on}"
        )
    if settings.has_incidents and kafka.labels_topic and not kafka.incidents_topic:
        raise MonitorError(
            "With `kafka.labels_topic`, incidents need ranges, since joined labels come in no order: "
            f"set `kafka.incidents_topic`, or turn incidents off. {on}"
        )


def announce(settings: Settings, listener: socket.socket) -> None:
    log.info("The page is at %s/ and the gauges at %s/metrics", url_of(listener), url_of(listener))
    if not any(each.objectives for each in settings.for_each_model):
        log.warning(
            "No objectives are set, so recall and FPR cannot page: set `objectives`, or --min-recall and --max-fpr."
        )


def _announce_new_topics(settings: Settings, known: Collection[str]) -> None:
    for topic in (each for each in settings.kafka.topics if each not in known):
        log.info("%s has not been read before, so it is read from its start.", topic)
        if settings.kafka.labels_topic and settings.labels.default_label is not None:
            log.warning(
                "Labels wait only for `labels.max_age` (%s). Older predictions in %s will take the default label.",
                settings.labels.max_age,
                topic,
            )


def _without_count_windows(settings: Settings) -> Settings:
    if counted := [window for window in settings.windows if window not in settings.time_windows]:
        log.warning("Count windows (%s) are left out: workers cannot tell which events came last.", ", ".join(counted))
    return msgspec.structs.replace(settings, windows=list(settings.time_windows))
