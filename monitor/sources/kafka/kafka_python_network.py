"""The network layer of a kafka-python client, with three of the library's faults mended.

A constructor that cannot connect says only that time ran out; it leaves its thread running; and it accepts
`allow_auto_create_topics` without passing it on, so that a consumer creates whatever topic it asks about.
"""

from collections.abc import Callable
from typing import Any

from kafka import errors
from kafka.net.compat import KafkaNetClient
from kafka.net.manager import KafkaConnectionManager
from kafka.net.selector import NetworkSelector

from monitor.sources.kafka.failures import Failure, Refusal, connection_failure, login_refusal

BAD_LOGIN = (errors.SaslAuthenticationFailedError, errors.UnsupportedSaslMechanismError, errors.IllegalSaslStateError)


class Network:
    def __init__(self, servers: str) -> None:
        self.failure: Failure | None = None
        """Why no first connection was made."""
        self._servers = servers
        self._manager: Any = None
        self._client: Any = None
        self._dropped_logins = 0

    def open(self, **config: object) -> Any:
        """For a constructor's `kafka_client` argument."""
        net = NetworkSelector(**config)
        self._manager = _WatchedManager(net, self._note, **config)
        self._manager.cluster.config["allow_auto_create_topics"] = config.get("allow_auto_create_topics", False)
        self._client = KafkaNetClient(net, self._manager)
        return self._client

    def close(self) -> None:
        if self._client:
            self._client.close()

    def _note(self, connection: Any, error: Exception) -> None:
        if isinstance(self.failure, Refusal):
            return
        # A broker refuses a login and hangs up at once. When both arrive together, the library drops the refusal.
        was_logging_in = connection.sasl_enabled and connection.broker_version is not None
        is_dropped_login = was_logging_in and isinstance(error, errors.KafkaConnectionError)
        self._dropped_logins = self._dropped_logins + 1 if is_dropped_login else 0
        failure = connection_failure(self._servers, str(error))
        if isinstance(error, BAD_LOGIN):
            failure = login_refusal(self._servers, str(error))
        elif self._dropped_logins > 1:
            failure = login_refusal(self._servers, "the broker hung up during each attempt")
        if isinstance(failure, Refusal):
            self.failure = failure
            self._manager.close()
        # The last attempt is merely cut short by the deadline.
        self.failure = self.failure or failure


class _WatchedManager(KafkaConnectionManager):  # type: ignore[misc]
    def __init__(self, net: object, on_failure: Callable[[Any, Exception], None], **config: object) -> None:
        super().__init__(net, **config)
        self._on_failure = on_failure

    def get_connection(self, node_id: object, *arguments: object, **options: object) -> Any:
        connection = super().get_connection(node_id, *arguments, **options)
        if not self.bootstrapped:
            connection.init_future.add_errback(self._on_failure, connection)
        return connection
