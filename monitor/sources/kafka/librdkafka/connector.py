"""Makes librdkafka's clients from the settings, and puts its errors in the monitor's words."""

import logging
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from typing import Any

import confluent_kafka as confluent
from confluent_kafka import KafkaError, KafkaException, TopicPartition

from monitor.oauth import Tokens
from monitor.redaction import redacted
from monitor.sources.kafka import client, failures
from monitor.sources.kafka.librdkafka.options import check_options, options_for
from monitor.status import Partition

# Even at level 0 the library writes fatal errors to the terminal, unless it is given a logger.
_SILENT = logging.getLogger("librdkafka")
_SILENT.disabled = True

DENIED = (
    KafkaError.TOPIC_AUTHORIZATION_FAILED,
    KafkaError.GROUP_AUTHORIZATION_FAILED,
    KafkaError.CLUSTER_AUTHORIZATION_FAILED,
    KafkaError.TRANSACTIONAL_ID_AUTHORIZATION_FAILED,
)
UNANSWERED = (KafkaError._TIMED_OUT, KafkaError._TRANSPORT, KafkaError._MSG_TIMED_OUT, KafkaError._ALL_BROKERS_DOWN)
GONE = (KafkaError.UNKNOWN_TOPIC_OR_PART, KafkaError.UNKNOWN_TOPIC_ID, KafkaError._UNKNOWN_PARTITION)
_RENEWAL_SECONDS = 0.3
"""Short, since closing a client waits for its callback."""
_PREFETCH = {
    # A fetch is unpacked at once, at some 400 bytes a record however well it was compressed. So fetches are small.
    "fetch.max.bytes": 1 << 20,
    "message.max.bytes": 1000,  # A consumer uses this only as the floor of fetch.max.bytes.
    "queued.min.messages": 3 * client.BATCH_RECORDS,
    "queued.max.messages.kbytes": 16 << 10,
    "fetch.queue.backoff.ms": 5,
}


class Connector(client.Client):
    def _check_options(self) -> None:
        check_options(self.properties)

    def create(self, kind: Any, fixed: Mapping[str, object], defaults: Mapping[str, object] = {}) -> Any:
        if lack := self.login.lack(self.patience):
            raise lack
        given = options_for(kind, self.properties)
        common = {
            "bootstrap.servers": self.servers,
            "log_level": 0,
            "logger": _SILENT,
            "allow.auto.create.topics": False,
        }
        if self.login.tokens:
            common["oauth_cb"] = partial(_token, self.login.tokens, self.login.extensions)
        try:
            return kind({"enable.metrics.push": False, **defaults, **given, **common, **fixed})
        except KafkaException as error:
            if error.args[0].code() == KafkaError.SASL_AUTHENTICATION_FAILED:  # Its own thread was slow to ask.
                raise failures.request_failure(self.servers, error.args[0].str()) from None
            raise failures.settings_refusal(error.args[0].str()) from None

    def create_consumer(self, fixed: Mapping[str, object]) -> Any:
        guarantees = {"isolation.level": "read_committed", "enable.auto.commit": False, "check.crcs": True}
        return self.create(confluent.Consumer, {**guarantees, "enable.auto.offset.store": False, **fixed}, _PREFETCH)

    @contextmanager
    def translated(self, topic: str | None = None) -> Iterator[None]:
        try:
            yield
        except KafkaException as error:
            raise self.failure(error.args[0], topic) from None

    def failure(self, error: KafkaError, topic: str | None = None) -> failures.Failure:
        if error.code() == KafkaError.TOPIC_AUTHORIZATION_FAILED and topic:
            return failures.access_refusal(f"topic {topic!r}")
        if error.code() in DENIED:
            return failures.access_refusal(f"what the monitor needs ({redacted(error.str())})")
        if is_bad_login(error):
            return self.login.refused(error.str())
        if error.code() in UNANSWERED:
            return self.login.lack(0) or failures.connection_failure(self.servers, error.str())
        return failures.request_failure(self.servers, error.str())


def _token(tokens: Tokens, extensions: dict[str, str], _: object) -> tuple[str, float, str, dict[str, str]]:
    """Called on a thread of the library's own, whether or not the client is polled.

    The library calls again after four fifths of the time that it is told, but only after ten seconds if this fails.
    So it always gets the latest token, with an expiry that brings it back when there may be a newer one.
    """
    seconds = tokens.tend(_RENEWAL_SECONDS)
    return tokens.latest, time.time() + seconds / 0.8, "", extensions


def is_bad_login(error: KafkaError) -> bool:
    """A connection that drops in the middle of a login has the same code, and a local cause."""
    return error.code() == KafkaError._AUTHENTICATION and "Local:" not in error.str()


def listed(offsets: Mapping[Partition, int]) -> list[TopicPartition]:
    return [TopicPartition(*partition, offset) for partition, offset in offsets.items()]


def without_errors(owner: Connector, partitions: list[TopicPartition]) -> list[TopicPartition]:
    for partition in partitions:
        if partition.error is not None:
            raise owner.failure(partition.error, partition.topic)
    return partitions
