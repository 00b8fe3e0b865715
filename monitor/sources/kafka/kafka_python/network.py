"""The network layer of a kafka-python client, with six of the library's faults mended.

A constructor waits for one silent address when it has others. If it cannot connect, it says only that time ran out, and
leaves its thread running. It accepts `allow_auto_create_topics` without passing it on, so that a consumer creates
whatever topic it asks about. A connection reads 4 kB at a time, and gives up the interpreter's lock for each. And each
answer is copied more than it need be.
"""

from collections.abc import Callable
from socket import socket
from typing import Any

from kafka import errors
from kafka.net.compat import KafkaNetClient
from kafka.net.manager import KafkaConnectionManager
from kafka.net.sasl.oauth import AbstractTokenProvider
from kafka.net.selector import NetworkSelector
from kafka.protocol import frame, parser

from monitor.oauth import NoToken, Tokens
from monitor.sources.kafka.failures import Failure, Refusal, connection_failure
from monitor.sources.kafka.login import Login

BAD_LOGIN = (errors.SaslAuthenticationFailedError, errors.UnsupportedSaslMechanismError, errors.IllegalSaslStateError)

_READ_BYTES = 1 << 20


class Network:
    def __init__(self, servers: str, login: Login) -> None:
        self.failure: Failure | None = None
        """Why no first connection was made."""
        self._servers = servers
        self._login = login
        self._manager: Any = None
        self._client: Any = None
        self._dropped_logins = 0

    def open(self, **config: object) -> Any:
        """For a constructor's `kafka_client` argument."""
        net = NetworkSelector(**config)
        if self._login.tokens:
            config["sasl_oauth_token_provider"] = _TokenProvider(net, self._login.tokens, self._login.extensions)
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
            failure = self._login.refused(str(error))
        elif self._dropped_logins > 1:
            failure = self._login.refused("the broker hung up during each attempt")
        if isinstance(failure, Refusal):
            self.failure = failure
            self._manager.close()
        # The last attempt is merely cut short by the deadline.
        self.failure = self.failure or failure


class _TokenProvider(AbstractTokenProvider):  # type: ignore[misc]
    """The library asks only in the middle of a login, on the thread that serves all of its connections.

    So this never waits. A timer, which ends with the client, has the token renewed ahead of time.
    """

    def __init__(self, net: Any, tokens: Tokens, extensions: dict[str, str]) -> None:
        self._net, self._tokens, self._extensions = net, tokens, extensions
        self._tend()

    def token(self) -> str:
        try:
            return self._tokens.get(0)
        except NoToken as error:
            raise errors.KafkaConnectionError(str(error)) from None

    def extensions(self) -> dict[str, str]:
        return self._extensions

    def _tend(self) -> None:
        self._net.call_later(self._tokens.tend(), self._tend)


class _WatchedManager(KafkaConnectionManager):  # type: ignore[misc]
    def __init__(self, net: object, on_failure: Callable[[Any, Exception], None], **config: Any) -> None:
        super().__init__(net, **config)
        self._on_failure = on_failure
        self._bootstrap_ms = float(config["bootstrap_timeout_ms"])
        self._tried: set[object] = set()

    def get_connection(self, node_id: object, *arguments: object, **options: Any) -> Any:
        if not self.bootstrapped and (left := options.get("timeout_ms")):
            options["timeout_ms"] = self._time_for(node_id, left)
        connection = super().get_connection(node_id, *arguments, **options)
        if not self.bootstrapped:
            connection.init_future.add_errback(self._on_failure, connection)
        return connection

    def _time_for(self, node_id: object, left_ms: float) -> float:
        """The library would give all its time to the first address that it picks, even a frozen broker's."""
        untried = {broker.node_id for broker in self.cluster.bootstrap_brokers()} - self._tried
        if untried and node_id not in untried:
            raise errors.NodeNotReadyError(node_id)  # It picks again.
        self._tried.add(node_id)
        # At most two are hurried, so that a slow link keeps most of its time.
        return self._bootstrap_ms / 5 if len(untried) > 1 and left_ms > 0.7 * self._bootstrap_ms else left_ms

    async def _build_transport(self, *arguments: object, **options: object) -> Any:
        transport = await super()._build_transport(*arguments, **options)
        transport._sock = _WideSocket(transport._sock)
        return transport


class _WideSocket:
    def __init__(self, inner: socket) -> None:
        self._inner = inner

    def __getattr__(self, name: str) -> Any:
        return getattr(self._inner, name)

    def recv(self, _: int) -> bytes:
        return self._inner.recv(_READ_BYTES)


class _Frame(frame.KafkaBytes):  # type: ignore[misc]
    """The buffer of one answer, filled and handed to its decoder through views."""

    def write(self, data: bytes) -> None:
        start = self.tell()
        self.seek(start + len(data))
        memoryview(self)[start : self.tell()] = data

    def read(self, size: int | None = None) -> Any:
        # The decoder of an old broker's short answer to a login needs bytes.
        return memoryview(self)[self.tell() :] if size is None and len(self) > _READ_BYTES else super().read(size)


parser.KafkaBytes = _Frame
