"""Makes kafka-python's clients from the settings, and puts its errors in the monitor's words."""

import logging
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import kafka
from kafka import errors

from monitor.redaction import redacted
from monitor.sources.kafka import client, failures
from monitor.sources.kafka.background import in_background
from monitor.sources.kafka.kafka_python.network import BAD_LOGIN, Network
from monitor.sources.kafka.kafka_python.options import check_options, options_for

logging.getLogger("kafka").setLevel(logging.CRITICAL)

_UNANSWERED = (TimeoutError, errors.KafkaTimeoutError, errors.KafkaConnectionError, errors.NodeNotReadyError)


class Connector(client.Client):
    def _check_options(self) -> None:
        check_options(self.properties)

    def connect(self, kind: Any, defaults: Mapping[str, object] = {}, **fixed: object) -> Any:
        if lack := self.login.lack(self.patience):
            raise lack
        config: dict[str, Any] = {**defaults, **options_for(kind, self.properties)}
        network = Network(self.servers, self.login)
        config |= {"bootstrap_servers": self.servers, "bootstrap_timeout_ms": self.patience * 1000, **fixed}
        if "max_request_size" in config and "batch_size" in config:  # The library would send a larger batch whole.
            config["batch_size"] = min(config["batch_size"], config["max_request_size"])
        try:
            return in_background(lambda: kind(**config, kafka_client=network.open)).result(self.patience + 0.5)
        except (errors.KafkaError, TimeoutError) as error:
            failure = network.failure or self.failure(error)
            network.close()
            raise failure from None

    def connect_consumer(self, defaults: Mapping[str, object] = {}, **fixed: object) -> Any:
        fixed |= {"isolation_level": "read_committed", "enable_auto_commit": False, "allow_auto_create_topics": False}
        return self.connect(kafka.KafkaConsumer, defaults, metrics_enabled=False, **fixed)

    @contextmanager
    def translated(self) -> Iterator[None]:
        try:
            yield
        except (errors.KafkaError, TimeoutError) as error:
            raise self.failure(error) from None

    def failure(self, error: BaseException) -> failures.Failure:
        if isinstance(error, errors.KafkaConfigurationError):
            return failures.settings_refusal(str(error))
        if isinstance(error, BAD_LOGIN):
            return self.login.refused(str(error))
        if isinstance(error, errors.TopicAuthorizationFailedError) and error.args:
            topics = [error.args[0]] if isinstance(error.args[0], str) else sorted(error.args[0])
            return failures.access_refusal(f"topic {topics[0]!r}")
        if isinstance(error, errors.AuthorizationError):
            return failures.access_refusal(f"what the monitor needs ({redacted(str(error))})")
        if isinstance(error, _UNANSWERED):
            return self.login.lack(0) or failures.connection_failure(self.servers, str(error) or "no answer")
        return failures.request_failure(self.servers, str(error))
